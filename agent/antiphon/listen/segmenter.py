"""Cutting the caller's speech into segments that Whisper does well on."""

from collections import deque

import numpy as np

from antiphon.audio.pcm import FRAME_MS, Samples, level_db, silence

PRE_ROLL = 500 // FRAME_MS  # Silero confirms a soft onset late
# This much quiet is a pause, at which the turn is transcribed. A segment keeps just that much, so the
# transcript stays good however long the pause gets. With much more, Whisper would repeat itself.
PAUSE_MS = 60
TAIL = PAUSE_MS // FRAME_MS
LONGEST = 12_000 // FRAME_MS
# A segment at least this long closes at a pause at least that long, both in milliseconds.
CLOSING_PAUSES = ((5_500, 300), (8_000, 120))


class Segmenter:
    """Keeps speech, and the little around it that belongs to it. Long pauses shrink to the pre-roll."""

    def __init__(self) -> None:
        self._open: list[Samples] = []
        self._before: deque[Samples] = deque(maxlen=PRE_ROLL)
        self._pause = 0
        self.carried_over = 0  # frames that the last cut, if it was forced, left to the open segment

    def open_segment(self) -> Samples:
        return np.concatenate([silence(0), *self._open])

    def push(self, frame: Samples, is_speech: bool) -> Samples | None:
        """Gives a segment when one closes."""
        if not is_speech:
            self._pause += 1
            (self._open if self._open and self._pause <= TAIL else self._before).append(frame)
            return None
        closed = self._close_if_due()
        self._open += [*self._before, frame]
        self._before.clear()
        self._pause = 0
        return closed

    def clear(self) -> None:
        """Drop the open segment. What has come since stays as pre-roll."""
        self._open = []

    def _close_if_due(self) -> Samples | None:
        length_ms, pause_ms = len(self._open) * FRAME_MS, self._pause * FRAME_MS
        if any(length_ms >= length and pause_ms >= pause for length, pause in CLOSING_PAUSES):
            return self._close(len(self._open))
        if len(self._open) >= LONGEST:
            return self._close(min(range(LONGEST // 2, LONGEST - PRE_ROLL), key=self._level_around))
        return None

    def _level_around(self, index: int) -> float:
        return level_db(np.concatenate(self._open[index - 2 : index + 2]))

    def _close(self, length: int) -> Samples:
        closed, self._open = self._open[:length], self._open[length:]
        self.carried_over = len(self._open)
        return np.concatenate(closed)
