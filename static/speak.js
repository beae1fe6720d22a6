import { label } from "./controls.js";
import { Delivery } from "./delivery.js";
import { announce, byId } from "./dom.js";
import { milliseconds } from "./latency.js";
import { clearNotice, showNotice } from "./notices.js";
import { Player } from "./player.js";
import { RATE, Recital } from "./recital.js";
import { Score } from "./score.js";
import { saveWav } from "./wav.js";

const STATUS = { idle: "Ready when you are", thinking: "Waiting for the voice…", speaking: "Speaking" };

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

/** The Speak tab: joins the text, the form and the speaker to one recital at a time. */
export class Speak {
  #delivery = new Delivery();
  #score = new Score(byId("speak-score"), { solo: true });
  #recital = null; // the latest, kept for saving
  #player = null; // only until its speech has been played or stopped

  constructor() {
    const form = byId("speak");
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#start();
    };
    byId("speak-start").onclick = (event) => {
      if (!this.#player) return;
      event.preventDefault();
      this.stop();
    };
    byId("speak-save").onclick = () => saveWav("speech.wav", this.#recital.frames, RATE);
    addEventListener("keydown", (event) => {
      if (byId("speak-view").hidden || event.repeat || event.isComposing) return;
      if (event.key === "Escape") this.stop();
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      form.requestSubmit();
    });
  }

  offer(info) {
    this.#delivery.offer(info);
  }

  stop() {
    const player = this.#player;
    if (!player) return;
    this.#player = null;
    player.close();
    this.#recital.stop();
    this.#score.stop();
    const { seconds, firstAudioMs } = this.#recital;
    if (seconds) announce(`${seconds.toFixed(1)} seconds of speech. First audio after ${Math.round(firstAudioMs)} ms.`);
    this.#render();
  }

  #start() {
    this.stop();
    clearNotice("speech");
    const player = (this.#player = new Player(RATE));
    this.#recital = new Recital(byId("speak-text").value, this.#delivery.query);
    this.#recital.on("frame", (frame) => {
      player.add(frame);
      if (this.#recital.frames.length === 1) this.#render();
    });
    this.#recital.on("end", (problem) => {
      if (problem) showNotice(problem);
      this.#advance();
    });
    player.on("played", () => this.#advance());
    this.#score.start(player);
    this.#render();
  }

  /** What has arrived is played out, even if the rest never comes. */
  #advance() {
    if (this.#recital.ended && !this.#player?.playing) this.stop();
    else this.#render();
  }

  #render() {
    const player = this.#player;
    const { seconds, firstAudioMs, elapsedMs, ended } = this.#recital;
    const phase = !player ? "idle" : player.playing ? "speaking" : "thinking";
    byId("speak").dataset.phase = phase;
    byId("speak-status").textContent = STATUS[phase];
    label(byId("speak-start"), ...(player ? ["Stop", "stop"] : ["Speak", "play"]));
    byId("speak-save").disabled = !(ended && seconds);
    byId("speak-clock").textContent = seconds ? `${player ? `${clock(player.seconds)} / ` : ""}${clock(seconds)}` : "";
    byId("speak-first").replaceChildren(...milliseconds(firstAudioMs));
    byId("speak-factor").textContent = seconds ? (elapsedMs / 1000 / seconds).toFixed(2) : "–";
  }
}
