"""`GET /config` and the WebSocket `/stream`: the protocol of VibeVoice's own web demo."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from typing import TypeVar

import numpy as np
from aiohttp import WSCloseCode, WSMsgType, web

from antiphon.audio.pcm import SPEAK_RATE, Framer, Samples, silence
from antiphon.errors import AntiphonError
from antiphon.server.inbox import Inbox
from antiphon.server.refusal import refusal
from antiphon.server.studio import LARGEST_TEXT_BYTES, Busy, Studio, check_length, deliver
from antiphon.speak.voice import MOST_GUIDANCE, MOST_STEPS
from antiphon.tasks import cancel_and_wait

Number = TypeVar("Number", int, float)

FRAME_LENGTH = 3200
_LOG_ZONE = timezone(timedelta(hours=8))  # the protocol's timestamps name no zone, and are in this one


async def stream_config(studio: Studio, request: web.Request) -> web.Response:
    return web.json_response({"voices": studio.voices(), "default_voice": studio.default_voice})


async def stream(studio: Studio, request: web.Request) -> web.StreamResponse:
    # Audio hardly shrinks, and trying would take the loop's time from calls.
    socket = web.WebSocketResponse(compress=False, max_msg_size=LARGEST_TEXT_BYTES)
    if not socket.can_prepare(request):
        return refusal(400, "/stream is a WebSocket. For plain HTTP, use POST /v1/audio/speech.")
    await socket.prepare(request)
    with contextlib.suppress(ConnectionError):
        await _Stream(studio, request, socket).run()
    return socket


class _Stream:
    def __init__(self, studio: Studio, request: web.Request, socket: web.WebSocketResponse) -> None:
        self._studio = studio
        self._request = request
        self._socket = socket
        self._inbox = Inbox()

    async def run(self) -> None:
        try:
            with self._studio.place(self._request):
                await self._speak_until_left()
        except Busy as busy:
            await self._log("backend_busy", message=str(busy))
            await self._close(WSCloseCode.TRY_AGAIN_LATER, b"Service busy")
        else:
            await self._log("backend_stream_complete")
            await self._close(WSCloseCode.OK)

    async def _speak_until_left(self) -> None:
        tasks = [asyncio.create_task(self._speak()), asyncio.create_task(self._listen())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            await cancel_and_wait(*tasks)

    async def _listen(self) -> None:
        """Reading is also what answers pings, and notices that the client has left."""
        async for message in self._socket:
            if message.type in (WSMsgType.TEXT, WSMsgType.BINARY) and "text" not in self._request.query:
                self._inbox.put(message.data)
            await asyncio.sleep(0)  # a burst of messages must not hold the loop

    async def _speak(self) -> None:
        query, default = self._request.query, self._studio.sampling
        text, voice, steps = query.get("text"), query.get("voice"), _positive(query, "steps", int, MOST_STEPS)
        guidance = _positive(query, "cfg", float, MOST_GUIDANCE) or default.guidance
        sampling = replace(default, guidance=guidance, steps=steps or default.steps)
        await self._log(
            "backend_request_received",
            text_length=len(text or ""),
            cfg_scale=guidance,
            inference_steps=steps,
            voice=voice,
        )
        try:
            check_length(text or "")
            audio = self._studio.speak(self._inbox.text() if text is None else text, voice or "", sampling)
            async with contextlib.aclosing(audio):
                await self._send_audio(audio)
        except AntiphonError as error:
            await self._log("generation_error", message=str(error))
            await self._log("backend_error", message=str(error))

    async def _send_audio(self, audio: AsyncGenerator[Samples, None]) -> None:
        sent = 0
        async with contextlib.aclosing(_frames(audio)) as frames:
            async for frame in frames:
                await deliver(self._request, self._socket.send_bytes(_pcm16(frame)))
                sent += FRAME_LENGTH
                await self._log(
                    "model_progress", generated_sec=sent / SPEAK_RATE, chunk_sec=FRAME_LENGTH / SPEAK_RATE
                )
                if sent == FRAME_LENGTH:
                    await self._log("backend_first_chunk_sent")

    async def _log(self, event: str, **data: object) -> None:
        now = datetime.now(_LOG_ZONE).replace(tzinfo=None).isoformat(" ", "milliseconds")
        message = {"type": "log", "event": event, "data": data, "timestamp": now}
        await deliver(self._request, self._socket.send_json(message))

    async def _close(self, code: WSCloseCode, reason: bytes = b"") -> None:
        await deliver(self._request, self._socket.close(code=code, message=reason))


def _positive(
    query: Mapping[str, str], name: str, kind: Callable[[str], Number], most: Number
) -> Number | None:
    """Anything but a positive number counts as not given."""
    try:
        value = kind(query.get(name, ""))
    except ValueError:
        return None
    return min(value, most) if value > 0 else None


async def _frames(audio: AsyncGenerator[Samples, None]) -> AsyncGenerator[Samples, None]:
    """Silence fills the last one."""
    framer = Framer(FRAME_LENGTH)
    async for samples in audio:
        for frame in framer.push(samples):
            yield frame
    for frame in framer.push(silence(FRAME_LENGTH - 1)):
        yield frame


def _pcm16(frame: Samples) -> bytes:
    return (frame / max(1.0, float(np.abs(frame).max())) * 32767).astype("<i2").tobytes()
