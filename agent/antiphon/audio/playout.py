"""A reply's audio on its way out: one frame at every tick, and an exact record of how far it got."""

from enum import Enum, auto

import numpy as np

from antiphon.audio.pcm import FRAME_MS, SPEAK_RATE, Samples, ramp, samples_in, silence

FRAME = samples_in(FRAME_MS, SPEAK_RATE)
FADE = samples_in(10, SPEAK_RATE)
FIRST_LEAD = 2 * FRAME
LEAD_AFTER_UNDERRUN = 6 * FRAME  # one longer gap is kinder than a stutter
DUCKED_GAIN = 0.5
LONGEST_REWIND = SPEAK_RATE


class Hold(Enum):
    """How far the voice gives way to a sound."""

    NONE = auto()
    DUCK = auto()
    CATCH = auto()  # silent for an instant, and on from the same sample
    PAUSE = auto()  # and on from the start of the word


class Tape:
    """Audio that is written at one end while it plays at the other. Positions are in samples."""

    def __init__(self) -> None:
        self.position = 0
        self.reached = 0  # the furthest that `position` has been
        self.written = 0
        self.complete = False
        self.underruns = 0
        self._kept = silence(0)  # the end of what was written, from a little before `position`
        self._word_starts: list[int] = []

    @property
    def in_hand(self) -> int:
        return self.written - self.position

    @property
    def played_out(self) -> bool:
        return self.complete and not self.in_hand

    def write(self, samples: Samples) -> None:
        needed = self._kept[max(0, len(self._kept) - self.in_hand - LONGEST_REWIND) :]
        self._kept = np.concatenate([needed, samples])
        self.written += len(samples)

    def mark_word(self, start: int) -> None:
        self._word_starts.append(start)

    def read(self, length: int) -> Samples:
        samples = self.peek(length)
        self.position += len(samples)
        self.reached = max(self.reached, self.position)
        return samples

    def peek(self, length: int) -> Samples:
        return self._kept[len(self._kept) - self.in_hand :][:length]

    def rewind_to_word(self) -> None:
        earliest = max(self.position - LONGEST_REWIND, self.written - len(self._kept))
        starts = (start for start in self._word_starts if earliest <= start <= self.position)
        self.position = max(starts, default=self.position)


class Playout:
    """Every start, stop and change of level is a fade, so nothing clicks."""

    def __init__(self) -> None:
        self.hold = Hold.NONE
        self._tape: Tape | None = None
        self._gain = 0.0  # at the end of the last frame; zero when not flowing
        self._fade_out = silence(0)

    def play(self, tape: Tape) -> None:
        self.stop()
        self._tape = tape

    def stop(self) -> None:
        self._cut()
        self._tape = None

    def next_frame(self) -> Samples:
        frame = silence(FRAME)
        if self._tape:
            samples = self._advance(self._tape)
            frame[: len(samples)] = samples
        frame[: len(self._fade_out)] += self._fade_out
        self._fade_out = silence(0)
        return frame

    def _advance(self, tape: Tape) -> Samples:
        # A reply that has not begun waits for even a doubtful sound, rather than begin on top of it.
        if self.hold in (Hold.CATCH, Hold.PAUSE) or (self.hold is Hold.DUCK and not tape.reached):
            self._cut()
            if self.hold is Hold.PAUSE:
                tape.rewind_to_word()
            return silence(0)
        lead = LEAD_AFTER_UNDERRUN if tape.underruns else FIRST_LEAD
        if not self._gain and not tape.complete and tape.in_hand < lead:
            return silence(0)

        gain = DUCKED_GAIN if self.hold is Hold.DUCK else 1.0
        gains = np.full(FRAME, gain, np.float32)
        gains[:FADE] = ramp(self._gain, gain, FADE)
        samples = tape.read(FRAME)
        samples = samples * gains[: len(samples)]
        self._gain = gain
        if tape.in_hand < FADE and len(samples):  # too little is left to fade out with later
            if tape.complete:
                tape.read(FADE)
            else:
                tape.underruns += 1
            samples[-FADE:] *= ramp(1, 0, min(FADE, len(samples)))
            self._gain = 0.0
        return samples

    def _cut(self) -> None:
        if self._tape and self._gain:
            rest = self._tape.peek(FADE)
            self._fade_out = rest * ramp(self._gain, 0, len(rest))
        self._gain = 0.0
