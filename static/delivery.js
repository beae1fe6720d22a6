import { byId } from "./dom.js";
import { recall, remember } from "./storage.js";
import { voiceGroups } from "./voices.js";

const ENGINES = { piper: "Piper", vibevoice: "VibeVoice" };

/** The Speak tab's form: a voice, and the controls that only VibeVoice has. */
export class Delivery {
  #fields = byId("speak-form").elements;
  #voices = [];
  #chosen = recall("speak");

  constructor() {
    byId("speak-form").oninput = ({ target }) => {
      this.#chosen[target.name] = target.value;
      remember("speak", this.#chosen);
      this.#render();
    };
  }

  /** For /stream. What is left out is the server's to choose. */
  get query() {
    const { voice, guidance, steps } = this.#fields;
    if (this.#engine !== "vibevoice") return { voice: voice.value };
    return { voice: voice.value, cfg: guidance.value, steps: steps.value };
  }

  /** Fills in what this server has to offer. */
  offer({ models, voices, sampling }) {
    const { voice } = this.#fields;
    this.#voices = voices;
    voice.replaceChildren(...voiceGroups(voices));
    voice.value = voices.some(({ name }) => name === this.#chosen.voice) ? this.#chosen.voice : models.voice;
    voice.disabled = false;
    for (const [name, { value, max }] of Object.entries(sampling)) {
      Object.assign(this.#fields[name], { max, value: this.#chosen[name] ?? value });
    }
    this.#render();
  }

  get #engine() {
    return this.#voices.find(({ name }) => name === this.#fields.voice.value)?.engine;
  }

  #render() {
    byId("speak-engine").textContent = ENGINES[this.#engine] ?? "";
    byId("speak-sampling").hidden = this.#engine !== "vibevoice";
    for (const slider of [this.#fields.guidance, this.#fields.steps]) slider.nextElementSibling.textContent = slider.value;
  }
}
