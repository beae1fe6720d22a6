const WINDOW_SAMPLES = 2048;
const QUIET_DB = -60;
const LOUD_DB = -10;

/** Tells how loud each voice is right now. It only listens: the sound itself never passes through here. */
export class Meters {
  // Large buffers wake the audio thread less often.
  #context = new AudioContext({ latencyHint: "playback" });
  #taps = new Map();
  #samples = new Float32Array(WINDOW_SAMPLES);

  /** `null` leaves that voice silent. */
  listen(voice, stream) {
    this.#taps.get(voice)?.source.disconnect();
    this.#taps.delete(voice);
    if (!stream) return;
    const source = this.#context.createMediaStreamSource(stream);
    const analyser = source.connect(new AnalyserNode(this.#context, { fftSize: WINDOW_SAMPLES }));
    this.#taps.set(voice, { source, analyser });
  }

  /** From 0 to 1. */
  level(voice) {
    const tap = this.#taps.get(voice);
    if (!tap) return 0;
    tap.analyser.getFloatTimeDomainData(this.#samples);
    const power = this.#samples.reduce((sum, sample) => sum + sample * sample, 0) / WINDOW_SAMPLES;
    const share = (10 * Math.log10(power) - QUIET_DB) / (LOUD_DB - QUIET_DB);
    // Speech crowds the top of a decibel scale. Squaring spreads it, so that syllables show.
    return Math.min(1, Math.max(0, share)) ** 2;
  }

  resume() {
    this.#context.resume();
  }

  close() {
    this.#context.close();
  }
}
