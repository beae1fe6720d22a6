"""A call in which nobody speaks: prompt the caller, and in the end give up."""

import asyncio

from antiphon.audio.pcm import FRAME_MS
from antiphon.call.announcer import Announcer
from antiphon.call.responder import Responder
from antiphon.call.session import Session
from antiphon.wire.events import RequestError


class Silence:
    """Only words and events break it, so a noisy room can't keep a call open."""

    def __init__(self, limit_s: float, session: Session, responder: Responder, announcer: Announcer) -> None:
        """A limit of 0 is none."""
        self.too_long = asyncio.Event()  # and the client has been told
        self._limit_s = limit_s
        self._session = session
        self._responder = responder
        self._announcer = announcer
        self._idle_ms = 0  # since the last words of either side
        self._unattended_ms = 0  # since the caller's, without the time that replies took

    def broken(self) -> None:
        self._idle_ms = self._unattended_ms = 0

    def tick(self, may_be_words: bool, item_id: str, clock_ms: int) -> None:
        """Count one frame. `item_id` is for the caller's next turn, and `clock_ms` is that of their audio."""
        if self._responder.response:
            self._idle_ms = 0
            return
        self._idle_ms += FRAME_MS
        self._unattended_ms += FRAME_MS
        if may_be_words or self.too_long.is_set():
            return
        if 0 < self._limit_s * 1000 <= self._unattended_ms:
            message = f"The call was ended after {self._limit_s:g} s of silence."
            self._announcer.refusal(RequestError("silence_limit_reached", message), event_id=None)
            self.too_long.set()
        elif (timeout_ms := self._session.idle_timeout_ms) and self._idle_ms >= timeout_ms:
            self._prompt(item_id, clock_ms)

    def _prompt(self, item_id: str, clock_ms: int) -> None:
        detection = self._session.turn_detection
        if detection and detection.idle_timeout_ms:  # a client that hasn't asked may hang up on this event
            self._announcer.send(
                "input_audio_buffer.timeout_triggered",
                item_id=item_id,
                audio_start_ms=max(0, clock_ms - self._idle_ms),
                audio_end_ms=clock_ms,
            )
        self._idle_ms = 0
        if not detection or detection.create_response:
            self._responder.say(self._session.idle_prompt)
