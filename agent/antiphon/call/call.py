"""A call as a transport sees it: audio and events in, audio and events out."""

import asyncio
from collections.abc import Callable

from antiphon.audio.pcm import FRAME_MS, LISTEN_RATE, SPEAK_RATE, Framer, Samples, samples_in, silence
from antiphon.audio.resample import Resampler
from antiphon.call.announcer import Announcer
from antiphon.call.assistant import Assistant
from antiphon.call.models import Models
from antiphon.call.requests import Requests
from antiphon.call.session import Session
from antiphon.listen.echo import EchoFilter
from antiphon.settings import Settings
from antiphon.wire.events import Event

WAITING_FRAMES = 30_000 // FRAME_MS  # beyond this the oldest are dropped


class Call:
    def __init__(
        self, models: Models, settings: Settings, input_rate: int, send: Callable[[Event], None]
    ) -> None:
        self.session = Session(models, settings)
        self._greeting = settings.greeting
        self._announcer = Announcer(send)
        self._assistant = Assistant(models, settings, self.session, self._announcer)
        self._responder = self._assistant.responder
        self._resampler = Resampler(input_rate, LISTEN_RATE)
        self._framer = Framer(samples_in(FRAME_MS, LISTEN_RATE))
        # The resampler keeps a little back. Without this head start a frame would wait for the next packet.
        self._framer.push(silence(samples_in(2, LISTEN_RATE)))
        self._echo = EchoFilter()
        self._played_resampler = Resampler(SPEAK_RATE, LISTEN_RATE)
        self._frames: asyncio.Queue[Samples] = asyncio.Queue(WAITING_FRAMES)
        self._requests = Requests(self.session, self._assistant, self._announcer, self.audio_caught_up)

    def receive_audio(self, samples: Samples) -> None:
        for frame in self._framer.push(self._resampler.push(samples)):
            if self._frames.full():
                self._frames.get_nowait()
                self._frames.task_done()
            self._frames.put_nowait(frame)

    async def audio_caught_up(self) -> None:
        """Until all the audio so far has been heard."""
        await self._frames.join()

    def receive_message(self, message: str | bytes) -> None:
        self._requests.receive(message)

    def next_frame(self) -> Samples:
        """The next 20 ms for the caller."""
        frame = self._assistant.next_frame()
        self._echo.play(self._played_resampler.push(frame))
        return frame

    async def run(self) -> None:
        """Hold the conversation, from when the caller can hear until cancelled or silent for too long."""
        self._announcer.send("session.created", session=self.session.describe())
        if self._greeting:
            self._responder.say(self._greeting)
        self._responder.prepare()
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self._listen()), group.create_task(self._requests.serve())]
                await self._assistant.silence.too_long.wait()
                for task in tasks:
                    task.cancel()
        finally:
            await self._assistant.close()

    async def _listen(self) -> None:
        while True:
            await self._assistant.hear(*self._echo.clean(await self._frames.get()))
            self._frames.task_done()
