"""The longer wait for a caller who has been cut into."""

from antiphon.audio.pcm import FRAME_MS

MARGIN_MS = 100
MOST_MS = 1500
# One very long pause was more likely a second thought than a habit, so it takes two to earn that much.
LONGEST_HABIT_MS, AFTER_A_SECOND_THOUGHT_MS = 1100, 500
KEPT = 0.8  # after a turn that didn't need it, so one slip doesn't slow the whole call
LONG_PAUSE = 0.5  # of the allowance: such a pause shows that it is needed
FLUENT_MS = 8000  # after this much speech without one, it is set aside


class Allowance:
    def __init__(self) -> None:
        self._granted_ms = 0.0
        self._fluent_ms = 0
        self._needed = False  # in this turn
        self._paused_long = False

    @property
    def ms(self) -> float:
        return self._granted_ms if self._fluent_ms < FLUENT_MS else 0.0

    def cut_into(self, pause_ms: int) -> None:
        is_habit = pause_ms <= LONGEST_HABIT_MS or self._paused_long
        self._paused_long |= pause_ms > LONGEST_HABIT_MS
        enough = min(pause_ms + MARGIN_MS, MOST_MS) if is_habit else AFTER_A_SECOND_THOUGHT_MS
        self._granted_ms, self._needed, self._fluent_ms = max(self._granted_ms, enough), True, 0

    def speech(self, after_pause_ms: int) -> None:
        """Take one frame of it."""
        if 0 < self._granted_ms * LONG_PAUSE <= after_pause_ms:
            self._fluent_ms, self._needed = 0, True
        self._fluent_ms += FRAME_MS

    def turn_ended(self) -> None:
        self._granted_ms *= 1 if self._needed else KEPT
        self._fluent_ms, self._needed = 0, False
