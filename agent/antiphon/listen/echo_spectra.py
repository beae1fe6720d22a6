"""Short spectra, in which echo is found and removed."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from antiphon.audio.pcm import FRAME_MS, LISTEN_RATE, Samples, samples_in, silence

Spectrum = NDArray[np.complex64]
Power = NDArray[np.float32]

HOP = samples_in(FRAME_MS, LISTEN_RATE)
WINDOW = 2 * HOP
BINS = HOP + 1  # 25 Hz each
NO_POWER = 1e-7  # in a bin, about -95 dBFS

_TAPER = np.sin(np.pi * (np.arange(WINDOW) + 0.5) / WINDOW).astype(np.float32)


def spectrum_of(windows: Samples) -> Spectrum:
    return np.fft.rfft(windows * _TAPER).astype(np.complex64, copy=False)


def power_of(spectrum: Spectrum) -> Power:
    return np.square(np.abs(spectrum))


def phase_of(spectrum: Spectrum, faint: float = 1e-9) -> Spectrum:
    """Every bin at a size of one, except those that are `faint` or less."""
    return spectrum * (1 / (np.abs(spectrum) + np.float32(faint)))


def blurred(power: Power, bins: int) -> Power:
    return np.convolve(power, np.full(bins, 1 / bins, np.float32), "same").astype(np.float32, copy=False)


class Synthesis:
    """Spectra back to frames, one frame late."""

    def __init__(self) -> None:
        self._overlap = silence(HOP)

    def push(self, spectrum: Spectrum) -> Samples:
        window = np.fft.irfft(spectrum).astype(np.float32, copy=False) * _TAPER
        frame, self._overlap = self._overlap + window[:HOP], window[HOP:]
        return frame


class Background:
    """The steady noise of the caller's room: the least that each bin has held lately."""

    def __init__(self) -> None:
        self.power = np.full(BINS, NO_POWER, np.float32)
        self._latest: deque[Power] = deque(maxlen=4)
        self._past: deque[Power] = deque(maxlen=20)
        self._random = np.random.default_rng(0)

    def is_exceeded(self, spectrum: Spectrum) -> NDArray[np.bool_]:
        return power_of(spectrum) > 3 * self.power

    def hear(self, power: Power) -> None:
        self._latest.append(power)
        if len(self._latest) == self._latest.maxlen:
            self._past.append(blurred(np.mean(self._latest, 0), 9))
            self._latest.clear()
            self.power = 1.5 * np.min(self._past, 0) + NO_POWER

    def imitation(self) -> Spectrum:
        noise = self._random.standard_normal(2 * BINS, np.float32).view(np.complex64)
        return noise * np.sqrt(self.power)
