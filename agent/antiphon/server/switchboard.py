"""The calls in progress. It admits each one, owns its task and sees to its end."""

import logging

from antiphon.call.models import Models
from antiphon.settings import Settings
from antiphon.tasks import Tasks
from antiphon.transports.webrtc import WebRTCCall
from antiphon.wire.events import SessionChange, new_id

log = logging.getLogger(__name__)


class Switchboard:
    def __init__(self, models: Models, settings: Settings) -> None:
        self.calls: dict[str, WebRTCCall] = {}
        self._models = models
        self._settings = settings
        self._tasks = Tasks()

    @property
    def full(self) -> bool:
        return len(self.calls) >= self._settings.max_calls

    async def answer(self, offer: str, session: SessionChange) -> tuple[str, str]:
        """Gives the call's id and the SDP answer. The call holds its place from the first moment."""
        call_id = new_id("rtc")
        call = self.calls[call_id] = WebRTCCall(self._models, self._settings)
        try:
            answer = await call.answer(offer, session)
        except BaseException:
            await self.hang_up(call_id)
            raise
        self._tasks.start(self._run(call_id))
        return call_id, answer

    async def close(self) -> None:
        await self._tasks.close()
        for call_id in list(self.calls):
            await self.hang_up(call_id)

    async def _run(self, call_id: str) -> None:
        try:
            await self.calls[call_id].run()
        except Exception:
            log.exception("A call failed")
        await self.hang_up(call_id)

    async def hang_up(self, call_id: str) -> None:
        if call := self.calls.get(call_id):
            await call.close()
            self.calls.pop(call_id, None)
