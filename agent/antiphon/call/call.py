"""A call as a transport sees it: audio and events in, audio and events out."""

import asyncio
import logging
from collections.abc import Callable

from antiphon.audio.pcm import FRAME_MS, LISTEN_RATE, Framer, Samples, samples_in, silence
from antiphon.audio.resample import Resampler
from antiphon.call.announcer import Announcer
from antiphon.call.assistant import Assistant
from antiphon.call.models import Models
from antiphon.call.session import Session
from antiphon.settings import Settings
from antiphon.think.history import Item
from antiphon.wire import events
from antiphon.wire.events import Event, RequestError

log = logging.getLogger(__name__)

WAITING_FRAMES = 30_000 // FRAME_MS  # beyond this the oldest are dropped
WAITING_MESSAGES = 256  # beyond this new ones are refused


class Call:
    def __init__(
        self, models: Models, settings: Settings, input_rate: int, send: Callable[[Event], None]
    ) -> None:
        self.session = Session(models, settings)
        self._greeting = settings.greeting
        self._announcer = Announcer(send)
        self._assistant = Assistant(models, settings, self.session, self._announcer)
        self._responder = self._assistant.responder
        self._history = self._assistant.history
        self._resampler = Resampler(input_rate, LISTEN_RATE)
        self._framer = Framer(samples_in(FRAME_MS, LISTEN_RATE))
        # The resampler keeps a little back. Without this head start a frame would wait for the next packet.
        self._framer.push(silence(samples_in(2, LISTEN_RATE)))
        self._frames: asyncio.Queue[Samples] = asyncio.Queue(WAITING_FRAMES)
        self._messages: asyncio.Queue[str | bytes] = asyncio.Queue(WAITING_MESSAGES)

    def receive_audio(self, samples: Samples) -> None:
        for frame in self._framer.push(self._resampler.push(samples)):
            if self._frames.full():
                self._frames.get_nowait()
                self._frames.task_done()
            self._frames.put_nowait(frame)

    def receive_message(self, message: str | bytes) -> None:
        try:
            self._messages.put_nowait(message)
        except asyncio.QueueFull:
            error = RequestError("rate_limit_exceeded", "Too many events are waiting. This one was dropped.")
            self._announcer.refusal(error, events.event_id_of(message))

    def next_frame(self) -> Samples:
        """The next 20 ms for the caller."""
        return self._responder.next_frame()

    async def run(self) -> None:
        """Hold the conversation, from when the caller can hear until cancelled."""
        self._announcer.send("session.created", session=self.session.describe())
        if self._greeting:
            self._responder.say(self._greeting)
        self._responder.prepare()
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._listen())
                group.create_task(self._serve_requests())
        finally:
            await self._assistant.close()

    async def _listen(self) -> None:
        while True:
            await self._assistant.hear(await self._frames.get())
            self._frames.task_done()

    async def _serve_requests(self) -> None:
        while True:
            message = await self._messages.get()
            try:
                await self._carry_out(events.parse_event(message))
            except RequestError as error:
                self._announcer.refusal(error, events.event_id_of(message))
            except Exception:
                log.exception("A client's event failed")
                failure = "That failed. The server's log has the cause."
                self._announcer.fault("request_failed", failure, events.event_id_of(message))

    async def _carry_out(self, event: events.ClientEvent) -> None:
        match event:
            case events.SessionUpdate():
                await self.session.update(event.session)
                self._announcer.send("session.updated", session=self.session.describe())
                self._responder.prepare()
            case events.ItemCreate():
                self._create_item(event.item, event.previous_item_id)
            case events.ItemDelete():
                self._position_of(event.item_id, "item_id")
                self._history.remove(event.item_id)
                self._announcer.send("conversation.item.deleted", item_id=event.item_id)
            case events.ResponseCreate():
                if self._responder.response:
                    raise RequestError(
                        "conversation_already_has_active_response", "A response is in progress."
                    )
                self._assistant.respond(event.response)
            case events.Command(type="response.cancel"):
                active = self._responder.response
                if not active or event.response_id not in (None, active.id):
                    raise RequestError(
                        "response_cancel_not_active", "Cancellation failed: no such active response."
                    )
                self._responder.end("client_cancelled")
            case events.Command(type="output_audio_buffer.clear"):
                self._responder.end("client_cancelled")
            case events.Command(type="input_audio_buffer.commit"):
                await self._frames.join()
                if not await self._assistant.commit():
                    raise RequestError("input_audio_buffer_commit_empty", "No words were heard in this turn.")
            case events.Command(type="input_audio_buffer.clear"):
                await self._frames.join()
                self._assistant.clear()
                self._announcer.send("input_audio_buffer.cleared")
            case events.Command(type="antiphon.subscribe"):
                self._announcer.sends_extras = True

    def _create_item(self, new: events.NewItem, after: str | None) -> None:
        item = Item(new.id or events.new_id("item"), new.role, " ".join(part.text for part in new.content))
        if self._history.index_of(item.id) is not None:
            raise RequestError(
                "item_create_duplicate_item_id", f"There is already an item {item.id}.", "item.id"
            )
        index = None
        if after:
            index = 0 if after == "root" else self._position_of(after, "previous_item_id") + 1
        self._announcer.item_added(item, self._history.add(item, index))

    def _position_of(self, item_id: str, param: str) -> int:
        index = self._history.index_of(item_id)
        if index is None:
            raise RequestError("item_not_found", f"There is no item {item_id}.", param)
        return index
