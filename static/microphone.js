import { Emitter } from "./emitter.js";
import { microphoneFailed, microphoneUnplugged, plainHttp } from "./problems.js";

const PROCESSING = { channelCount: 1, echoCancellation: true, noiseSuppression: true, autoGainControl: true };

async function capture(deviceId) {
  const audio = deviceId ? { ...PROCESSING, deviceId: { exact: deviceId } } : PROCESSING;
  try {
    return (await navigator.mediaDevices.getUserMedia({ audio })).getAudioTracks()[0];
  } catch (error) {
    const chosenOneIsGone = deviceId && ["OverconstrainedError", "NotFoundError"].includes(error.name);
    if (chosenOneIsGone) return capture("");
    throw error;
  }
}

/** Browsers name the devices only once the user has allowed one. */
export async function listMicrophones() {
  const devices = (await navigator.mediaDevices?.enumerateDevices()) ?? [];
  return devices.filter(({ kind, label, deviceId }) => kind === "audioinput" && label && deviceId !== "default");
}

/** Emits "change" when `track` is replaced, and "problem". */
export class Microphone extends Emitter {
  track = null;
  #request = null;

  async open(deviceId) {
    // Phones can't hold two microphones at once.
    this.close();
    if (!window.isSecureContext) return this.emit("problem", plainHttp());
    const request = (this.#request = capture(deviceId));
    try {
      const track = await request;
      // The call may have ended, or another device been chosen, while the browser was asking.
      if (request === this.#request) this.#use(track);
      else track.stop();
    } catch (error) {
      if (request === this.#request) this.emit("problem", microphoneFailed(error));
    }
  }

  close() {
    this.#request = null;
    this.track?.stop();
    this.track = null;
    this.emit("change");
  }

  #use(track) {
    track.onended = () => {
      this.close();
      this.emit("problem", microphoneUnplugged());
    };
    this.track = track;
    this.emit("change");
  }
}
