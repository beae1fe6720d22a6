"""How a voice ends. At the end of a turn it tends to sink and fade; before a pause it stays level."""

from collections import deque

import numpy as np

from antiphon.audio.pcm import FRAME_MS, LISTEN_RATE, Samples, level_db, silence

LOWEST_HZ, HIGHEST_HZ = 60, 450
PERIODIC = 0.7  # the least correlation between one period of a voice and the next
REMEMBERED = 6000 // FRAME_MS
LAST_PITCHES, LAST_LEVELS = 100 // FRAME_MS, 200 // FRAME_MS
FULL_FALL_SEMITONES, FULL_FADE_DB = 6.0, 10.0


class Prosody:
    """Takes the frames of one turn's speech."""

    def __init__(self) -> None:
        self._previous = silence(0)
        self._semitones: deque[float] = deque(maxlen=REMEMBERED)
        self._levels: deque[float] = deque(maxlen=REMEMBERED)

    def hear(self, frame: Samples) -> None:
        self._levels.append(level_db(frame))
        if len(self._previous) and (hertz := pitch(np.concatenate([self._previous, frame]))):
            self._semitones.append(12 * np.log2(hertz))
        self._previous = frame

    @property
    def cadence(self) -> float:
        """From 0 for a level voice, to 1 for one that has both sunk and faded."""
        if not self._semitones:
            return 0.0
        semitones, levels = np.array(self._semitones), np.array(self._levels)
        fall = np.median(semitones) - np.median(semitones[-LAST_PITCHES:])
        fade = np.percentile(levels, 90) - levels[-LAST_LEVELS:].max()
        return float(np.clip([fall / FULL_FALL_SEMITONES, fade / FULL_FADE_DB], 0, 1).mean())


def pitch(samples: Samples) -> float | None:
    """Of 40 ms, in Hz, by normalised autocorrelation. None if it is no voice."""
    samples = samples - samples.mean()
    lags = np.arange(1, LISTEN_RATE // LOWEST_HZ)
    products = np.fft.irfft(np.abs(np.fft.rfft(samples, 2 * len(samples))) ** 2)[lags]
    energy = np.cumsum(np.square(samples, dtype=np.float64))
    likeness = products / (np.sqrt(energy[-1 - lags] * (energy[-1] - energy[lags - 1])) + 1e-12)
    likeness[np.minimum.accumulate(likeness) > 0] = 0  # any sound resembles itself a moment later
    # Two periods match as well as one, so take the first peak that comes close to the best.
    peaks = (likeness[:-1] >= max(0.9 * likeness.max(), PERIODIC)) & (likeness[:-1] >= likeness[1:])
    hertz = LISTEN_RATE / float(lags[peaks.argmax()])
    return hertz if peaks.any() and hertz <= HIGHEST_HZ else None
