"""A call in which nobody speaks: when to prompt the caller, and when to give up."""

from antiphon.audio.pcm import FRAME_MS


class Silence:
    """Only words break it, so a noisy room can't keep a call open."""

    def __init__(self, limit_s: float) -> None:
        """A limit of 0 is none."""
        self.idle_ms = 0  # since the last words of either side
        self.limit_s = limit_s
        self._unattended_ms = 0  # since the caller's, not counting the time that replies took

    @property
    def too_long(self) -> bool:
        return 0 < self.limit_s * 1000 <= self._unattended_ms

    def tick(self, replying: bool) -> None:
        if replying:
            self.idle_ms = 0
        else:
            self.idle_ms += FRAME_MS
            self._unattended_ms += FRAME_MS

    def broken(self) -> None:
        """The caller has said or sent something."""
        self.idle_ms = self._unattended_ms = 0
