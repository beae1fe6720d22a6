"""A call over WebRTC."""

import asyncio
import json

from antiphon.call.call import Call
from antiphon.call.models import Models
from antiphon.settings import Settings
from antiphon.wire.events import Event, SessionChange
from antiphon.wire.peer import RECEIVE_RATE, Peer

LAST_EVENT_S = 0.5  # for the reason to reach the client before the line goes dead


class WebRTCCall:
    def __init__(self, models: Models, settings: Settings) -> None:
        self._call = Call(models, settings, RECEIVE_RATE, self._send)
        self._connected = asyncio.Event()
        self._peer = Peer(
            next_frame=self._call.next_frame,
            on_audio=self._call.receive_audio,
            on_message=self._call.receive_message,
            on_connected=self._connected.set,
            ice_address=str(settings.ice_address) if settings.ice_address else None,
        )

    async def answer(self, offer: str, session: SessionChange) -> str:
        self._call.session.update(session)
        await self._call.session.load_voice()
        return await self._peer.answer(offer)

    async def run(self) -> None:
        """Until the caller is gone, or the call ends itself."""
        async with asyncio.TaskGroup() as group:
            conversation = group.create_task(self._converse())
            await self._peer.wait_closed()
            conversation.cancel()

    async def close(self) -> None:
        await self._peer.close()

    async def _converse(self) -> None:
        await self._connected.wait()
        await self._call.run()
        await asyncio.sleep(LAST_EVENT_S)
        await self._peer.close()

    def _send(self, event: Event) -> None:
        self._peer.send(json.dumps(event))
