"""What the routes for speech without a call share: places, voices, and patience with a client."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterator
from typing import Any

from aiohttp import web

from antiphon.audio.pcm import Samples
from antiphon.call.models import Models
from antiphon.errors import AntiphonError
from antiphon.settings import Settings
from antiphon.speak.catalogue import list_voices
from antiphon.speak.recital import Recital
from antiphon.speak.voice import Sampling

log = logging.getLogger(__name__)

LONGEST_TEXT = 50_000  # characters: about an hour of speech
LARGEST_TEXT_BYTES = 12 * LONGEST_TEXT + 4096  # with every character escaped, in a URL or in JSON
PATIENCE_SECONDS = 60.0
SEND_BUFFER_BYTES = 64 * 1024


class Busy(AntiphonError):
    pass


class BadText(AntiphonError):
    """The client's fault, and for the client to read."""


class Studio:
    def __init__(self, models: Models, settings: Settings) -> None:
        self.streams: set[asyncio.Task[Any]] = set()
        self.default_voice = models.voice.name
        self.sampling = settings.sampling
        self._models = models
        self._most_streams = settings.max_streams

    def voices(self) -> list[str]:
        return sorted({self.default_voice, *(entry.name for entry in list_voices())})

    def has_voice(self, name: str) -> bool:
        """Only a listed voice: a client's text is never taken for a path."""
        return self._models.loaded_voice(name) is not None or name in self.voices()

    @contextlib.contextmanager
    def place(self, request: web.Request) -> Iterator[None]:
        if len(self.streams) >= self._most_streams:
            raise Busy(f"All {self._most_streams} streams are in use. Try again, or raise --max-streams.")
        # The system would take minutes of audio for a client that reads none, and hide that it has stalled.
        if connection := request.get_extra_info("socket"):
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        self.streams.add(request.task)
        try:
            yield
        finally:
            self.streams.discard(request.task)

    async def stop(self, app: web.Application) -> None:
        """Or a server that is stopping would wait for its streams."""
        for task in self.streams:
            task.cancel()

    async def speak(
        self, text: str | AsyncIterator[str], name: str, sampling: Sampling, speed: float = 1.0
    ) -> AsyncGenerator[Samples, None]:
        """A voice that is not on offer means the server's own. Every error is fit for a client to read."""
        models = self._models
        name = name if name and self.has_voice(name) else self.default_voice
        try:
            voice = await models.load_voice(name)
            recital = Recital(voice.sampled(sampling), models.scheduler, speed)
            async with contextlib.aclosing(recital.audio(text)) as audio:
                async for samples in audio:
                    yield samples
        except BadText:
            raise
        except Exception as error:
            log.error("The voice %s failed: %s", name, error, exc_info=not isinstance(error, AntiphonError))
            raise AntiphonError(f"The voice {name} failed. The server's log has the cause.") from error


def check_length(text: str) -> None:
    if len(text) > LONGEST_TEXT:
        raise BadText(f"The text has over {LONGEST_TEXT:,} characters. Send it in parts.")


async def deliver(request: web.Request, sending: Awaitable[object]) -> None:
    """Raises ConnectionError if the client has gone, or has stalled and is dropped."""
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            await sending
    except TimeoutError:
        if request.transport:
            request.transport.abort()
        raise ConnectionAbortedError("The client stalled") from None
