"""Audio as Antiphon passes it around: mono float32 between -1 and 1."""

import math

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

FRAME_MS = 20
LISTEN_RATE = 16_000  # what Silero and Whisper take
SPEAK_RATE = 24_000  # what playout gives, and the Realtime protocol's rate
SILENT_DB = -120.0


def samples_in(milliseconds: float, rate: int) -> int:
    return round(milliseconds * rate / 1000)


def silence(length: int) -> Samples:
    return np.zeros(length, np.float32)


def level_db(samples: Samples) -> float:
    """The RMS level in dBFS."""
    power = float(np.square(samples).mean()) if len(samples) else 0.0
    return max(10 * math.log10(power), SILENT_DB) if power else SILENT_DB


def ramp(start: float, end: float, length: int) -> Samples:
    """Gains that leave `start` and arrive at `end` on the last sample."""
    return np.linspace(start, end, length + 1, dtype=np.float32)[1:]


def crossfade(leaving: Samples, entering: Samples) -> Samples:
    """Blend two stretches of equal length, at equal gain."""
    gain = ramp(0, 1, len(leaving))
    return leaving * (1 - gain) + entering * gain


class Framer:
    """Cuts a stream that comes in any sizes into frames of one size."""

    def __init__(self, frame_length: int) -> None:
        self._frame_length = frame_length
        self._rest = silence(0)

    def push(self, samples: Samples) -> list[Samples]:
        joined = np.concatenate([self._rest, samples])
        whole = len(joined) - len(joined) % self._frame_length
        self._rest = joined[whole:]
        return list(joined[:whole].reshape(-1, self._frame_length))
