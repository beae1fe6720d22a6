const WINDOW_SAMPLES = 2048;
const QUIET_DB = -60;
const LOUD_DB = -10;

export const analyserFor = (context) => new AnalyserNode(context, { fftSize: WINDOW_SAMPLES });

const samples = new Float32Array(WINDOW_SAMPLES);

/** From 0 to 1. */
export function loudness(analyser) {
  analyser.getFloatTimeDomainData(samples);
  const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / WINDOW_SAMPLES;
  const share = (10 * Math.log10(power) - QUIET_DB) / (LOUD_DB - QUIET_DB);
  // Speech crowds the top of a decibel scale. Squaring spreads it, so that syllables show.
  return Math.min(1, Math.max(0, share)) ** 2;
}

/** Tells how loud each voice is right now. It only listens: the sound itself never passes through here. */
export class Meters {
  // Large buffers wake the audio thread less often.
  #context = new AudioContext({ latencyHint: "playback" });
  #taps = new Map();

  /** `null` leaves that voice silent. */
  listen(voice, stream) {
    this.#taps.get(voice)?.source.disconnect();
    this.#taps.delete(voice);
    if (!stream) return;
    const source = this.#context.createMediaStreamSource(stream);
    const analyser = source.connect(analyserFor(this.#context));
    this.#taps.set(voice, { source, analyser });
  }

  level(voice) {
    const tap = this.#taps.get(voice);
    return tap ? loudness(tap.analyser) : 0;
  }

  resume() {
    this.#context.resume();
  }

  close() {
    this.#context.close();
  }
}
