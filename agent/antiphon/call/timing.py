"""Where the time went between the caller's last word and the reply's first sound."""

import time
from dataclasses import dataclass, field


@dataclass
class Timing:
    """Moments on the monotonic clock. A turn without speech begins when its reply is asked for."""

    speech_end: float | None = None
    stt_seconds: float = 0.0
    started: float = field(default_factory=time.monotonic)
    last_token: float = 0.0  # the last that the first audio had to wait for
    first_audio: float = 0.0
    released: float = 0.0

    def stages_ms(self, first_frame: float) -> dict[str, float]:
        """They add up to the whole. Models work during the wait, so `wait` is only the part left idle."""
        ready = max(self.first_audio, self.released)
        work = {
            "stt": self.stt_seconds,
            "llm": max(self.last_token - self.started, 0),
            "tts": self.first_audio - max(self.last_token, self.started),
        }
        wait = ready - (self.speech_end or self.started) - sum(work.values())
        stages = {"wait": max(wait, 0), **work, "playout": first_frame - ready}
        return {stage: round(seconds * 1000, 1) for stage, seconds in stages.items()}
