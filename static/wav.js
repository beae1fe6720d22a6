import { element } from "./dom.js";

const short = (...values) => Uint16Array.from(values);
const long = (...values) => Uint32Array.from(values);

/** Downloads frames of 16-bit mono samples as a WAV file. */
export function saveWav(name, frames, rate) {
  const samples = new Blob(frames);
  const format = ["fmt ", long(16), short(1, 1), long(rate, 2 * rate), short(2, 16)];
  const parts = ["RIFF", long(36 + samples.size), "WAVE", ...format, "data", long(samples.size), samples];
  const href = URL.createObjectURL(new Blob(parts, { type: "audio/wav" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
