"""Is this sound an echo of what was played, and how late is it?

A correlation of phases alone (GCC-PHAT), over the last few frames and every delay at once. A lag is the
count of samples heard less the count played, for one and the same sound, so jitter doesn't move it.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from antiphon.audio.pcm import LISTEN_RATE, Framer, Samples, samples_in, silence
from antiphon.listen.echo_spectra import HOP, WINDOW, Spectrum, phase_of, power_of, spectrum_of

LONGEST_DELAY = samples_in(900, LISTEN_RATE)
SAME_LAG = 4  # samples
BAND = slice(6, 150)  # 150 to 3750 Hz, which a telephone line passes
FEWEST_BINS = 6
FRAMES, FADING = 6, 0.8

_STEP = HOP // 2  # between two spectra of what was played
_STEPS = LONGEST_DELAY // _STEP
_SHIFTS = WINDOW // 2  # around each step, two samples apart
_FAINT = 0.01  # a bin that was played this softly counts half


@dataclass(frozen=True)
class Match:
    lag: int
    score: float  # in standard deviations of chance; two unrelated voices reach about 6


class DelayFinder:
    def __init__(self) -> None:
        self._steps = Framer(_STEP)
        self._window = silence(WINDOW)
        self._played = np.zeros((_STEPS + 2 * FRAMES, BAND.stop - BAND.start), np.complex64)
        self._heard: deque[Spectrum] = deque(maxlen=FRAMES)  # the latest first
        self._played_count = self._heard_count = 0

    def play(self, samples: Samples) -> None:
        for step in self._steps.push(samples):
            self._window = np.concatenate([self._window[_STEP:], step])
            self._played[:-1] = self._played[1:]
            self._played[-1] = phase_of(spectrum_of(self._window)[BAND], _FAINT)
            self._played_count += _STEP

    def hear(self, sound: Spectrum) -> None:
        """Take the next frame, with zeros where it holds only noise."""
        self._heard.appendleft(phase_of(sound[BAND]))
        self._heard_count += HOP

    def best_match(self, known_lag: int | None = None) -> Match | None:
        """None if there is too little sound to tell, or if `known_lag` fits nearly as well."""
        if np.count_nonzero(self._heard[0]) < FEWEST_BINS:
            return None
        scores = self._scores()
        step, shift = divmod(int(scores.argmax()), _SHIFTS)
        oldest = self._heard_count - self._played_count + (_STEPS - 1) * _STEP
        lag = oldest - step * _STEP - 2 * ((shift + _SHIFTS // 2) % _SHIFTS - _SHIFTS // 2)
        best = Match(lag, float(scores[step, shift]))
        if known_lag is not None and 0 <= (step := round((oldest - known_lag) / _STEP)) < _STEPS:
            shift = (oldest - known_lag - step * _STEP) // 2
            if 1.5 * scores[step].take(range(shift - 2, shift + 3), mode="wrap").max() > best.score:
                return None
        return best

    def _scores(self) -> Samples:
        strength = power_of(self._played)
        cross = np.zeros((_STEPS, _SHIFTS // 2 + 1), np.complex64)
        chance = np.full(_STEPS, 4, np.float32)  # a few bins prove nothing
        for age, heard in enumerate(self._heard):
            then = slice(2 * (FRAMES - age), 2 * (FRAMES - age) + _STEPS)
            cross[:, BAND] += self._played[then] * (FADING**age * heard.conj())
            chance += strength[then] @ np.abs(heard) * (FADING ** (2 * age) / 2)
        return np.abs(np.fft.irfft(cross) * (_SHIFTS / 2 / np.sqrt(chance))[:, None], dtype=np.float32)
