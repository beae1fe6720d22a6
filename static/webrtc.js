import { Emitter } from "./emitter.js";
import { callDropped, mediaBlocked, noWebRtc } from "./problems.js";
import { placeCall } from "./server.js";

const CONNECT_TIMEOUT_MS = 15_000;
// Browsers take up to 30 s to give up on a silent peer, which is longer than anyone waits.
const RECOVERY_TIMEOUT_MS = 5_000;

/**
 * Carries one call's audio and events, and is all that the page knows of WebRTC.
 * Emits "open", "event" (a server event), "audio" (the agent's MediaStream) and "lost" (a Problem).
 */
export class WebRtcLink extends Emitter {
  #peer;
  #channel;
  #audio;
  #deadline;
  #closing = new AbortController();
  #buffered = { seconds: 0, samples: 0 };

  constructor() {
    super();
    if (!window.RTCPeerConnection) throw noWebRtc();
    this.#peer = new RTCPeerConnection({ iceServers: [], bundlePolicy: "max-bundle" });
    this.#peer.ontrack = ({ track }) => this.emit("audio", new MediaStream([track]));
    this.#peer.onconnectionstatechange = () => this.#watchConnection();
    // Two-way even without a microphone, so that one can join later with no new offer.
    this.#audio = this.#peer.addTransceiver("audio", { direction: "sendrecv" });
    this.#channel = this.#peer.createDataChannel("oai-events");
    this.#channel.onmessage = ({ data }) => this.emit("event", JSON.parse(data));
    this.#channel.onclose = () => this.#lose(callDropped());
    this.#channel.onopen = () => {
      clearTimeout(this.#deadline);
      this.emit("open");
    };
  }

  async open(session) {
    if (this.#closed) return;
    try {
      // The server learns our address from our own checks, so the offer needs no candidates.
      await this.#peer.setLocalDescription();
      const sdp = await placeCall(this.#peer.localDescription.sdp, session, this.#closing.signal);
      this.#loseAfter(CONNECT_TIMEOUT_MS, mediaBlocked());
      await this.#peer.setRemoteDescription({ type: "answer", sdp });
    } catch (error) {
      this.#lose(error.remedy ? error : callDropped());
    }
  }

  send(event) {
    if (this.#channel.readyState === "open") this.#channel.send(JSON.stringify(event));
  }

  /** `null` sends nothing. */
  sendAudio(track) {
    if (!this.#closed) this.#audio.sender.replaceTrack(track);
  }

  /** Milliseconds that the server can't see: the round trip, and our jitter buffer's mean since last asked. */
  async delays() {
    const stats = [...(await this.#peer.getStats()).values()];
    const route = stats.find(({ type, nominated }) => type === "candidate-pair" && nominated);
    const inbound = stats.find(({ type }) => type === "inbound-rtp");
    const before = this.#buffered;
    const now = { seconds: inbound?.jitterBufferDelay ?? 0, samples: inbound?.jitterBufferEmittedCount ?? 0 };
    this.#buffered = now;
    return {
      network: 1000 * (route?.currentRoundTripTime ?? 0),
      buffer: (1000 * (now.seconds - before.seconds)) / Math.max(1, now.samples - before.samples),
    };
  }

  close() {
    clearTimeout(this.#deadline);
    this.#closing.abort();
    this.#peer.close();
  }

  get #closed() {
    return this.#closing.signal.aborted;
  }

  #watchConnection() {
    const state = this.#peer.connectionState;
    if (this.#channel.readyState === "connecting") {
      if (state === "failed") this.#lose(mediaBlocked());
    } else if (state === "connected") {
      clearTimeout(this.#deadline);
    } else {
      this.#loseAfter(state === "failed" ? 0 : RECOVERY_TIMEOUT_MS, callDropped());
    }
  }

  #loseAfter(milliseconds, problem) {
    clearTimeout(this.#deadline);
    this.#deadline = setTimeout(() => this.#lose(problem), milliseconds);
  }

  #lose(problem) {
    if (!this.#closed) this.emit("lost", problem);
  }
}
