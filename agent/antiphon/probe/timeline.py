"""Audio with the time at which it sounded. Times are seconds since the call was placed."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from antiphon.audio.pcm import FRAME_MS, Framer, Samples, level_db, samples_in, silence

FRAME = FRAME_MS / 1000
AUDIBLE_DB = -45.0
KEPT_FRAMES = 30_000  # ten minutes; the oldest are dropped
# After this much quiet the loudspeaker starts afresh, as a browser's buffer does between utterances.
RESTED = 0.3


@dataclass(frozen=True)
class Span:
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class _Frame:
    start: float
    samples: Samples
    audible: bool


class Timeline:
    """An ideal loudspeaker: it plays each 20 ms on arrival, or as soon as the one before has finished."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self._framer = Framer(samples_in(FRAME_MS, rate))
        self._frames: deque[_Frame] = deque(maxlen=KEPT_FRAMES)
        self._sounds: deque[Span] = deque(maxlen=KEPT_FRAMES)

    @property
    def sounds(self) -> list[Span]:
        """The unbroken stretches that were audible, in order."""
        return list(self._sounds)

    @property
    def quiet_since(self) -> float:
        return self._sounds[-1].end if self._sounds else 0.0

    def add(self, samples: Samples, arrival: float) -> None:
        for frame in self._framer.push(samples):
            rested = not self._sounds or arrival - self.quiet_since > RESTED
            start = arrival if rested else max(arrival, self._frames[-1].start + FRAME)
            audible = level_db(frame) > AUDIBLE_DB
            if audible:
                self._add_sound(start)
            self._frames.append(_Frame(start, frame, audible))

    def audio(self, start: float = 0.0, end: float = np.inf) -> Samples:
        """The samples that sounded between two times, joined as they were sent."""
        chosen = (frame.samples for frame in self._frames if start - FRAME < frame.start < end)
        return np.concatenate([silence(0), *chosen])

    def _add_sound(self, start: float) -> None:
        goes_on = self._frames and self._frames[-1].audible and start - self.quiet_since < FRAME
        self._sounds.append(Span(self._sounds.pop().start if goes_on else start, start + FRAME))
