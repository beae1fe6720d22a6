import { Emitter } from "./emitter.js";
import { analyserFor, loudness } from "./meters.js";

const MOST_SCHEDULED = 16;
const OPENING_LEAD_SECONDS = 0.05;
// A voice that has fallen behind once will again, and few long gaps are easier to follow than many short ones.
const RECOVERY_LEAD_SECONDS = 0.5;

/** Plays frames of 16-bit samples end to end as they arrive. Emits "played" after each. */
export class Player extends Emitter {
  seconds = 0;
  #context;
  #analyser;
  #waiting = [];
  #scheduled = 0;
  #nextSample = 0;

  /** At the frames' own rate, the browser resamples them as one sound and the joins don't click. */
  constructor(sampleRate) {
    super();
    this.#context = new AudioContext({ sampleRate });
    this.#analyser = analyserFor(this.#context);
    this.#analyser.connect(this.#context.destination);
  }

  get playing() {
    return this.#scheduled > 0;
  }

  add(frame) {
    this.#waiting.push(frame);
    this.#schedule();
  }

  /** As for Meters, so that a Score can draw it. */
  level(voice) {
    return voice === "assistant" ? loudness(this.#analyser) : 0;
  }

  close() {
    this.#context.close();
  }

  #schedule() {
    const { sampleRate, currentTime, state } = this.#context;
    while (state !== "closed" && this.#waiting.length && this.#scheduled < MOST_SCHEDULED) {
      if (this.#nextSample <= currentTime * sampleRate) {
        const lead = this.#nextSample ? RECOVERY_LEAD_SECONDS : OPENING_LEAD_SECONDS;
        this.#nextSample = Math.round((currentTime + lead) * sampleRate);
      }
      const frame = this.#waiting.shift();
      const buffer = new AudioBuffer({ length: frame.length, sampleRate });
      buffer.copyToChannel(Float32Array.from(frame, (sample) => sample / 32768), 0);
      const source = new AudioBufferSourceNode(this.#context, { buffer });
      source.connect(this.#analyser);
      source.onended = () => this.#played(buffer);
      source.start(this.#nextSample / sampleRate);
      this.#nextSample += frame.length;
      this.#scheduled++;
    }
  }

  #played({ duration }) {
    this.seconds += duration;
    this.#scheduled--;
    this.#schedule();
    this.emit("played");
  }
}
