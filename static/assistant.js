import { Call } from "./call.js";
import { Captions } from "./captions.js";
import { renderControls } from "./controls.js";
import { announce, byId } from "./dom.js";
import { LatencyPanel } from "./latency.js";
import { Meters } from "./meters.js";
import { Microphone } from "./microphone.js";
import { clearNotice, showNotice } from "./notices.js";
import { autoplayRefused } from "./problems.js";
import { Score } from "./score.js";
import { TalkButton } from "./talk-button.js";
import { WebRtcLink } from "./webrtc.js";

/** Talking with the agent: joins the controls, the microphone and the speaker to one call at a time. */
export class Assistant {
  #settings;
  #microphone = new Microphone();
  #speaker = byId("speaker");
  #talk = new TalkButton(byId("talk"));
  #score = new Score(byId("score"));
  #captions = new Captions();
  #latency = new LatencyPanel();
  // These three last as long as one call.
  #call = null;
  #link = null;
  #meters = null;
  #muted = false;
  #asking = false;

  constructor(settings) {
    this.#settings = settings;
    settings.on("change", (changes) => this.#apply(changes));
    this.#microphone.on("change", () => this.#routeMicrophone());
    this.#microphone.on("problem", (problem) => this.#offerMicrophoneAgain(problem));
    this.#talk.on("begin", () => this.#markTurn(() => this.#call.beginTurn()));
    this.#talk.on("end", () => this.#markTurn(() => this.#call.endTurn()));
    byId("dial").onclick = () => (this.#call ? this.#call.hangUp() : this.#dial({ withMicrophone: true }));
    byId("mute").onclick = () => (this.#microphone.track ? this.#toggleMute() : this.#openMicrophone());
    byId("composer").onsubmit = (event) => this.#submit(event);
    addEventListener("pagehide", () => this.#call?.hangUp());
  }

  async #dial({ withMicrophone }) {
    if (!this.#prepareCall()) return;
    const call = this.#call;
    this.#asking = withMicrophone;
    this.#update();
    if (withMicrophone) await this.#openMicrophone();
    if (call !== this.#call) return;
    this.#asking = false;
    this.#update();
    call.connect(this.#settings.values);
  }

  #prepareCall() {
    for (const topic of ["call", "turn"]) clearNotice(topic);
    try {
      this.#link = new WebRtcLink();
    } catch (problem) {
      showNotice(problem);
      return false;
    }
    const call = (this.#call = new Call(this.#link));
    this.#meters = new Meters();
    this.#link.on("audio", (stream) => this.#routeSpeaker(stream));
    call.on("open", () => this.#connected());
    call.on("change", () => this.#update());
    call.on("problem", showNotice);
    call.on("response.created", () => clearNotice("turn"));
    call.on("end", () => this.#ended());
    for (const view of [this.#captions, this.#latency, this.#settings]) view.follow(call, this.#link);
    return true;
  }

  #connected() {
    announce("Connected");
    this.#score.start(this.#meters);
    // On the call button, the first press of Space would hang up.
    if (document.activeElement === byId("dial") && !byId("talk").hidden) byId("talk").focus();
  }

  #ended() {
    announce("Call ended");
    if (document.activeElement.matches("#mute, #talk")) byId("dial").focus();
    this.#score.stop();
    this.#talk.reset();
    this.#meters.close();
    this.#call = this.#link = this.#meters = this.#speaker.srcObject = null;
    this.#muted = false;
    this.#microphone.close();
    clearNotice("sound");
  }

  #submit(event) {
    event.preventDefault();
    const field = event.target.elements.message;
    const text = field.value.trim();
    if (!text) return;
    // Someone who begins by typing is not asked for the microphone.
    if (!this.#call) this.#dial({ withMicrophone: false });
    if (!this.#call) return;
    this.#call.say(text);
    field.value = "";
  }

  #apply(changes) {
    if (!this.#call) return;
    if ("microphone" in changes) return this.#openMicrophone();
    if ("pushToTalk" in changes) this.#talk.reset();
    this.#call.configure(changes);
    this.#update();
  }

  #markTurn(mark) {
    mark();
    this.#update();
  }

  #toggleMute() {
    this.#muted = !this.#muted;
    this.#update();
  }

  async #openMicrophone() {
    clearNotice("microphone");
    await this.#microphone.open(this.#settings.values.microphone);
    this.#settings.refreshMicrophones();
  }

  #offerMicrophoneAgain(problem) {
    const run = () => (this.#call ? this.#openMicrophone() : this.#dial({ withMicrophone: true }));
    showNotice(problem, window.isSecureContext ? { label: "Try again", run } : undefined);
  }

  #routeMicrophone() {
    const { track } = this.#microphone;
    this.#update();
    this.#link?.sendAudio(track);
    this.#meters?.listen("user", track && new MediaStream([track]));
  }

  /** Through a media element, which is where the browser's echo canceller expects the far voice. */
  #routeSpeaker(stream) {
    this.#speaker.srcObject = stream;
    this.#meters.listen("assistant", stream);
    this.#play();
  }

  #play() {
    this.#meters.resume();
    this.#speaker.play().catch(({ name }) => {
      if (name === "NotAllowedError") showNotice(autoplayRefused(), { label: "Play sound", run: () => this.#play() });
    });
  }

  get #phase() {
    if (!this.#call) return "idle";
    if (this.#asking) return "asking";
    return this.#talk.talking ? "hearing" : this.#call.phase;
  }

  #update() {
    const { track } = this.#microphone;
    const { pushToTalk } = this.#settings.values;
    // A disabled track carries silence, so nothing leaves the browser unless the user means it to.
    if (track) track.enabled = pushToTalk ? this.#talk.talking : !this.#muted;
    renderControls({ phase: this.#phase, hasMicrophone: Boolean(track), pushToTalk, muted: this.#muted });
  }
}
