"""The outbound track. aiortc sends whatever a track gives it at once, so this is the call's clock."""

import asyncio
import logging
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import av
import numpy as np
from aiortc import MediaStreamTrack

from antiphon.audio.opus import OpusEncoder
from antiphon.audio.pcm import FRAME_MS, SPEAK_RATE, Samples, ramp, samples_in, silence

log = logging.getLogger(__name__)

TICK = FRAME_MS / 1000
FRAME_LENGTH = samples_in(FRAME_MS, SPEAK_RATE)
# Ticks missed in a short stall are made up, to refill the far end's buffer. After a longer one that
# buffer has run dry and moved on, so a burst would only sit in it as delay.
MAX_CATCH_UP = 0.100


class Metronome:
    """Ticks that aim at the start plus a whole number of frames, so that lateness doesn't add up."""

    def __init__(self) -> None:
        self.late_ticks = 0  # by a whole frame or more
        self._deadline: float | None = None

    def wait_at(self, now: float) -> float:
        """How long until the next tick."""
        return 0.0 if self._deadline is None else max(self._deadline - now, 0.0)

    def tick(self, now: float) -> None:
        deadline = now if self._deadline is None else self._deadline
        self.late_ticks += now - deadline >= TICK
        self._deadline = (now if now - deadline > MAX_CATCH_UP else deadline) + TICK


class OutboundTrack(MediaStreamTrack):
    """One Opus packet on every tick, whatever `next_frame` does.

    Encoding here keeps aiortc from resampling, which holds back a frame, and from queueing on the
    default executor behind other work.
    """

    kind = "audio"

    def __init__(self, next_frame: Callable[[], Samples]) -> None:
        super().__init__()
        self.metronome = Metronome()
        self.frames_sent = 0
        self.frames_failed = 0
        self._next_frame = next_frame
        self._encoder = OpusEncoder(SPEAK_RATE)
        self._previous: Samples | None = silence(FRAME_LENGTH)  # None after a frame that failed

    async def recv(self) -> "av.Packet[Any]":
        clock = asyncio.get_running_loop().time
        await asyncio.sleep(self.metronome.wait_at(clock()))
        self.metronome.tick(clock())
        packet = av.Packet(self._encoder.encode(self._frame()))
        packet.pts = self.frames_sent * FRAME_LENGTH
        packet.time_base = Fraction(1, SPEAK_RATE)
        self.frames_sent += 1
        return packet

    def _frame(self) -> Samples:
        previous = self._previous
        try:
            frame = np.asarray(self._next_frame(), np.float32).reshape(FRAME_LENGTH)
        except Exception:  # aiortc would stop sending for good
            if not self.frames_failed:
                log.exception("No audio for a tick, so it is filled. Further ones are only counted.")
            self.frames_failed += 1
            self._previous = None
            return silence(FRAME_LENGTH) if previous is None else previous[::-1] * ramp(1, 0, FRAME_LENGTH)
        frame = self._previous = np.nan_to_num(frame).clip(-1, 1)
        return frame * ramp(0, 1, FRAME_LENGTH) if previous is None else frame
