import { Emitter } from "./emitter.js";
import { nothingToSay, speechDropped, speechFailed, speechRefused } from "./problems.js";
import { openStream } from "./server.js";

export const RATE = 24_000;

const PIECE = /.{1,10000}/gsu;

/** One text on its way through /stream. Emits "frame" (16-bit samples), and "end" with a Problem if there is one. */
export class Recital extends Emitter {
  frames = [];
  seconds = 0;
  firstAudioMs;
  elapsedMs = 0;
  ended = false;
  #began = performance.now();
  #socket;

  constructor(text, query) {
    super();
    this.#socket = openStream(query);
    this.#socket.onopen = () => {
      for (const [piece] of text.toWellFormed().matchAll(PIECE)) this.#send({ text: piece });
      this.#send({ end: true });
    };
    this.#socket.onmessage = ({ data }) => (typeof data === "string" ? this.#read(JSON.parse(data)) : this.#keep(data));
    this.#socket.onclose = () => this.#end(speechDropped());
  }

  stop() {
    this.#end();
  }

  #send(message) {
    this.#socket.send(JSON.stringify(message));
  }

  #keep(bytes) {
    const frame = new Int16Array(bytes);
    this.frames.push(frame);
    this.seconds += frame.length / RATE;
    this.elapsedMs = performance.now() - this.#began;
    this.firstAudioMs ??= this.elapsedMs;
    this.emit("frame", frame);
  }

  #read({ event, data }) {
    if (event === "backend_busy") this.#end(speechRefused(data));
    else if (event === "backend_error") this.#end(speechFailed(data));
    else if (event === "backend_stream_complete") this.#end(this.frames.length ? undefined : nothingToSay());
  }

  #end(problem) {
    if (this.ended) return;
    this.ended = true;
    this.#socket.onmessage = null;
    this.#socket.close();
    this.emit("end", problem);
  }
}
