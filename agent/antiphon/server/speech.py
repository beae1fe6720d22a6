"""`POST /v1/audio/speech`: OpenAI's endpoint, answered while the audio is made."""

import base64
import contextlib
import json
from collections.abc import AsyncGenerator
from typing import Literal

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from antiphon.audio.encode import StreamEncoder
from antiphon.audio.formats import FASTEST, FORMATS, SLOWEST, Format
from antiphon.audio.pcm import SPEAK_RATE, Samples, samples_in, silence
from antiphon.errors import AntiphonError
from antiphon.server.refusal import fault, refusal
from antiphon.server.studio import LARGEST_TEXT_BYTES, LONGEST_TEXT, Busy, Studio, deliver

# These stand for the server's own voice.
OPENAI_VOICES = {
    *("alloy", "ash", "ballad", "cedar", "coral", "echo", "fable"),
    *("marin", "nova", "onyx", "sage", "shimmer", "verse"),
}


class _VoiceId(BaseModel):
    id: str


class _Order(BaseModel):
    """`model` and `instructions` are ignored."""

    input: str = Field(min_length=1, max_length=LONGEST_TEXT)
    voice: str | _VoiceId = ""
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] = "mp3"
    speed: float = Field(1.0, ge=SLOWEST, le=FASTEST)
    stream_format: Literal["audio", "sse"] = "audio"


async def create_speech(studio: Studio, request: web.Request) -> web.StreamResponse:
    try:
        order = _Order.model_validate_json(await request.clone(client_max_size=LARGEST_TEXT_BYTES).read())
    except web.HTTPRequestEntityTooLarge:
        return refusal(413, f"The request is too large. Send {LONGEST_TEXT:,} characters at most.", "input")
    except ValidationError as error:
        first = error.errors()[0]
        param = str(first["loc"][0]) if first["loc"] else None
        return refusal(400, f"Bad value for {param or 'the body'}: {first['msg']}.", param)
    voice = order.voice if isinstance(order.voice, str) else order.voice.id
    if not voice or voice in OPENAI_VOICES:
        voice = studio.default_voice
    if not studio.has_voice(voice):
        return refusal(400, f"No voice is named {voice[:80]}. GET /config lists the voices.", "voice")

    format = FORMATS[order.response_format]
    audio = studio.speak(order.input, voice, studio.sampling, order.speed)
    try:
        with studio.place(request):
            async with contextlib.aclosing(audio), contextlib.aclosing(_encode(audio, format)) as chunks:
                answer = _Events() if order.stream_format == "sse" else _Audio(format.media_type)
                return await answer.send(request, chunks)
    except AntiphonError as error:
        return refusal(503 if isinstance(error, Busy) else 500, str(error))


async def _encode(audio: AsyncGenerator[Samples, None], format: Format) -> AsyncGenerator[bytes, None]:
    encoder = StreamEncoder(format, SPEAK_RATE)
    # Text such as "..." has no sound, and most formats can't be empty.
    yield encoder.push(await anext(audio, silence(samples_in(100, SPEAK_RATE))))
    async for samples in audio:
        yield encoder.push(samples)
    yield encoder.flush()


class _Audio:
    """The bare bytes."""

    def __init__(self, media_type: str) -> None:
        self._response = web.StreamResponse(headers={"Content-Type": media_type, "X-Accel-Buffering": "no"})

    async def send(self, request: web.Request, chunks: AsyncGenerator[bytes, None]) -> web.StreamResponse:
        """The status waits for the first audio, so a voice that fails before that is a plain error."""
        first = await anext(chunks)
        with contextlib.suppress(ConnectionError):
            await self._response.prepare(request)
            try:
                await self._write(request, self._wrap(first))
                async for chunk in chunks:
                    await self._write(request, self._wrap(chunk))
            except AntiphonError as error:
                await self._fail(request, error)
            else:
                await self._finish(request)
        return self._response

    def _wrap(self, chunk: bytes) -> bytes:
        return chunk

    async def _finish(self, request: web.Request) -> None:
        await deliver(request, self._response.write_eof())

    async def _fail(self, request: web.Request, error: AntiphonError) -> None:
        """Only a body without its end tells the client that the audio is not whole."""
        if request.transport:
            request.transport.close()

    async def _write(self, request: web.Request, content: bytes) -> None:
        if content:
            await deliver(request, self._response.write(content))


class _Events(_Audio):
    """The same bytes in server-sent events."""

    def __init__(self) -> None:
        super().__init__("text/event-stream")

    def _wrap(self, chunk: bytes) -> bytes:
        return chunk and _event(type="speech.audio.delta", audio=base64.b64encode(chunk).decode())

    async def _finish(self, request: web.Request) -> None:
        usage = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
        await self._write(request, _event(type="speech.audio.done", usage=usage))
        await super()._finish(request)

    async def _fail(self, request: web.Request, error: AntiphonError) -> None:
        await self._write(request, _event(type="error", error=fault(500, str(error))))


def _event(**fields: object) -> bytes:
    return f"data: {json.dumps(fields)}\n\n".encode()
