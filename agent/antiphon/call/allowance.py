"""The longer wait for a caller who has been cut into."""

MARGIN_MS = 100
MOST_MS = 1500
# One very long pause was more likely a second thought than a habit, so it takes two to earn that much.
LONGEST_HABIT_MS, AFTER_A_SECOND_THOUGHT_MS = 1100, 500
KEPT = 0.8  # after a turn that didn't need it, so one slip doesn't slow the whole call


class Allowance:
    def __init__(self) -> None:
        self.ms = 0.0
        self._needed = False  # in this turn
        self._paused_long = False

    def cut_into(self, pause_ms: int) -> None:
        is_habit = pause_ms <= LONGEST_HABIT_MS or self._paused_long
        self._paused_long |= pause_ms > LONGEST_HABIT_MS
        enough = min(pause_ms + MARGIN_MS, MOST_MS) if is_habit else AFTER_A_SECOND_THOUGHT_MS
        self.ms, self._needed = max(self.ms, enough), True

    def went_on(self, pause_ms: int) -> None:
        self._needed |= pause_ms >= self.ms / 2

    def turn_ended(self) -> None:
        self.ms *= 1 if self._needed else KEPT
        self._needed = False
