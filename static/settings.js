import { byId } from "./dom.js";
import { Emitter } from "./emitter.js";
import { listMicrophones } from "./microphone.js";
import { recall, remember } from "./storage.js";
import { voiceGroups } from "./voices.js";

/** The settings form. Emits "change" with the one setting that changed. */
export class Settings extends Emitter {
  #fields = byId("settings-form").elements;
  #defaults = { microphone: "", pushToTalk: false };
  // Only departures from the defaults, so that a new default on the server reaches everyone else.
  #chosen = recall("settings");
  #voiceInCall = null;

  constructor() {
    super();
    byId("settings-form").onchange = ({ target }) =>
      this.#choose(target.name, target.type === "checkbox" ? target.checked : target.value);
    byId("reset-instructions").onclick = () => {
      this.#choose("instructions", this.#defaults.instructions);
      this.#fields.instructions.focus();
    };
    navigator.mediaDevices?.addEventListener("devicechange", () => this.refreshMicrophones());
    this.refreshMicrophones();
    this.#render();
  }

  get values() {
    return { ...this.#defaults, ...this.#chosen };
  }

  /** Fills in what this server has to offer. */
  offer({ models, instructions, voices }) {
    const offered = (voice) => voices.some(({ name }) => name === voice);
    Object.assign(this.#defaults, { voice: models.voice, instructions });
    if (!offered(this.#chosen.voice)) delete this.#chosen.voice;
    this.#fields.voice.replaceChildren(...voiceGroups(voices));
    if (!offered(models.voice)) this.#fields.voice.prepend(new Option(models.voice, models.voice));
    this.#fields.voice.disabled = this.#fields.instructions.disabled = false;
    byId("model-stt").textContent = models.stt;
    byId("model-llm").textContent = models.llm;
    this.#render();
  }

  async refreshMicrophones() {
    const options = (await listMicrophones()).map(({ label, deviceId }) => new Option(label, deviceId));
    const select = this.#fields.microphone;
    select.replaceChildren(select.options[0], ...options);
    select.value = this.values.microphone;
    if (select.selectedIndex < 0) select.value = "";
  }

  follow(call) {
    const settle = (status) => {
      byId("settings-status").textContent = status;
      this.#renderVoice();
    };
    call.on("session.created", ({ session }) => (this.#voiceInCall = session.audio.output.voice));
    call.on("session.updated", ({ session }) => {
      this.#voiceInCall = session.audio.output.voice;
      settle(this.#voiceInCall === this.values.voice ? "Applied to this call" : "Loading the voice…");
    });
    call.on("settings-refused", () => {
      this.#keep("voice", this.#voiceInCall);
      settle("Not applied");
    });
    call.on("end", () => {
      this.#voiceInCall = null;
      settle("");
    });
  }

  #choose(name, value) {
    this.#keep(name, value);
    if (name === "voice" && this.#voiceInCall) byId("settings-status").textContent = "Loading the voice…";
    this.emit("change", { [name]: value });
    if (name === "instructions") this.#render();
  }

  #keep(name, value) {
    if (value === this.#defaults[name]) delete this.#chosen[name];
    else this.#chosen[name] = value;
    remember("settings", this.#chosen);
    this.#renderVoice();
  }

  #render() {
    const { instructions = "", pushToTalk } = this.values;
    this.#fields.instructions.value = instructions;
    this.#fields.pushToTalk.checked = pushToTalk;
    byId("reset-instructions").hidden = this.#fields.instructions.disabled || !("instructions" in this.#chosen);
    this.#renderVoice();
  }

  /** Apart from the rest, because the server's answer may come while instructions are being typed. */
  #renderVoice() {
    this.#fields.voice.value = this.values.voice;
    byId("model-voice").textContent = this.#voiceInCall ?? this.values.voice ?? "–";
  }
}
