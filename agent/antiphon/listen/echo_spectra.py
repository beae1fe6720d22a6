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
    """The steady noise of the caller's room: the least that each bin has held, in blocks of 80 ms."""

    BLOCK, REMEMBERED = 80 // FRAME_MS, 50
    # Digital silence may be a microphone that shuts between words, or only the start of the call.
    SILENCE_REMEMBERED = 15

    def __init__(self) -> None:
        self.power = np.full(BINS, NO_POWER, np.float32)
        self._block: list[Power] = []
        self._blocks: deque[Power] = deque(maxlen=self.REMEMBERED)
        self._since_silence = self.SILENCE_REMEMBERED
        self._random = np.random.default_rng(0)

    def is_exceeded(self, spectrum: Spectrum) -> NDArray[np.bool_]:
        return power_of(spectrum) > 3 * self.power

    def hear(self, power: Power) -> None:
        self._block.append(power)
        if len(self._block) < self.BLOCK:
            return
        block, self._block = np.array(self._block), []
        self._since_silence = self._since_silence + 1 if block.mean(1).min() > NO_POWER else 0
        if self._since_silence:
            self._blocks.append(blurred(block.mean(0), 9))
        self.power = np.full(BINS, NO_POWER, np.float32)
        if self._since_silence > self.SILENCE_REMEMBERED:
            self.power += 1.5 * np.min(self._blocks, 0)  # the least is below the mean

    def imitation(self) -> Spectrum:
        return self._random.standard_normal(2 * BINS, np.float32).view(np.complex64) * np.sqrt(self.power)
