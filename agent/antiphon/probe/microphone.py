"""The caller's voice, one frame a tick."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from antiphon.audio.pcm import SPEAK_RATE, Framer, Samples, silence
from antiphon.audio.resample import Resampler
from antiphon.probe.measures import find_speech
from antiphon.probe.timeline import FRAME, Span
from antiphon.wire.peer import RECEIVE_RATE
from antiphon.wire.track import FRAME_LENGTH

# From the 20 ms that the loudspeaker plays and the 20 ms that the caller says, to what is sent.
Surroundings = Callable[[Samples, Samples], Samples]
UNPLAYED_FRAMES = 10  # the oldest are dropped


@dataclass
class Utterance:
    """A clip, and when each of its frames left."""

    unsent: deque[Samples]
    spoken: Span  # within the clip
    left_at: list[float] = field(default_factory=list)

    @property
    def speech(self) -> Span:
        """As from a microphone, a frame leaves at the moment its last sample has been spoken."""
        first, last = round(self.spoken.start / FRAME), round(self.spoken.end / FRAME) - 1
        return Span(self.left_at[first] - FRAME, self.left_at[last])


class Microphone:
    """Says one clip at a time, and sends digital silence between them."""

    def __init__(self) -> None:
        self._current: Utterance | None = None
        self._surroundings: Surroundings | None = None
        self._resampler = Resampler(RECEIVE_RATE, SPEAK_RATE)
        self._framer = Framer(FRAME_LENGTH)
        self._unplayed: deque[Samples] = deque(maxlen=UNPLAYED_FRAMES)

    def surround(self, surroundings: Surroundings | None) -> None:
        self._surroundings = surroundings

    def overhear(self, samples: Samples) -> None:
        """Take the agent's audio as it arrives. A late frame delays all that follow, as in a real buffer."""
        if self._surroundings:
            self._unplayed += self._framer.push(self._resampler.push(samples))

    def start(self, samples: Samples) -> Utterance:
        """Whatever is left of the last clip is dropped."""
        padding = silence(-len(samples) % FRAME_LENGTH if len(samples) else FRAME_LENGTH)
        frames = Framer(FRAME_LENGTH).push(np.concatenate([samples, padding]))
        spoken = find_speech(samples, SPEAK_RATE) or Span(0.0, len(frames) * FRAME)
        self._current = Utterance(deque(frames), spoken)
        return self._current

    def stop(self) -> None:
        self._current = None

    def next_frame(self, now: float) -> Samples:
        said = self._say(now)
        played = self._unplayed.popleft() if self._unplayed else silence(FRAME_LENGTH)
        return self._surroundings(played, said) if self._surroundings else said

    def _say(self, now: float) -> Samples:
        if not (self._current and self._current.unsent):
            return silence(FRAME_LENGTH)
        self._current.left_at.append(now)
        return self._current.unsent.popleft()
