"""The longer wait for a caller who has been cut into."""

import numpy as np

from antiphon.audio.pcm import FRAME_MS

MARGIN_MS = 100
MOST_MS = 1200
SLOW_SPEAKER_MS = 500  # after a pause that was too long to wait out at every turn
KEPT = 0.85  # after a turn that didn't need it, so one slip doesn't slow the whole call
# Slow speakers talk in short phrases. Over this much speech with no long pause, it is set aside.
FLUENT_MS = (2000, 4000)


class Allowance:
    def __init__(self) -> None:
        self._granted_ms = 0.0
        self._fluent_ms = 0
        self._needed = False  # in this turn

    @property
    def ms(self) -> float:
        return float(np.interp(self._fluent_ms, FLUENT_MS, (self._granted_ms, 0)))

    def cut_into(self, pause_ms: int) -> None:
        enough = pause_ms + MARGIN_MS
        self._granted_ms = max(self._granted_ms, enough if enough <= MOST_MS else SLOW_SPEAKER_MS)
        self._needed = True

    def speech(self, after_pause_ms: int) -> None:
        """Take one frame of it."""
        if 0 < self._granted_ms / 2 <= after_pause_ms:
            self._fluent_ms, self._needed = 0, True
        self._fluent_ms += FRAME_MS

    def turn_ended(self) -> None:
        self._granted_ms *= 1 if self._needed else KEPT
        self._fluent_ms, self._needed = 0, False
