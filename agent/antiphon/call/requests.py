"""Carrying out a client's events, one at a time and in order."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator

from antiphon.call.announcer import Announcer
from antiphon.call.assistant import Assistant
from antiphon.call.session import Session
from antiphon.tasks import Tasks
from antiphon.think.history import Item
from antiphon.wire import events
from antiphon.wire.events import RequestError

log = logging.getLogger(__name__)

WAITING_MESSAGES = 256  # beyond this new ones are refused


class Requests:
    def __init__(
        self,
        session: Session,
        assistant: Assistant,
        announcer: Announcer,
        audio_caught_up: Callable[[], Awaitable[None]],
    ) -> None:
        self._session = session
        self._assistant = assistant
        self._responder = assistant.responder
        self._history = assistant.history
        self._announcer = announcer
        self._audio_caught_up = audio_caught_up
        self._messages: asyncio.Queue[str | bytes] = asyncio.Queue(WAITING_MESSAGES)
        self._background = Tasks()

    def receive(self, message: str | bytes) -> None:
        with self._reporting_errors(message):
            if self._messages.full():
                raise RequestError(
                    "rate_limit_exceeded", "Too many events are waiting. This one was dropped."
                )
            self._messages.put_nowait(message)

    async def serve(self) -> None:
        """Until cancelled."""
        try:
            while True:
                message = await self._messages.get()
                with self._reporting_errors(message):
                    self._assistant.silence.broken()
                    await self._carry_out(events.parse_event(message), message)
        finally:
            await self._background.close()

    @contextlib.contextmanager
    def _reporting_errors(self, message: str | bytes) -> Iterator[None]:
        try:
            yield
        except RequestError as error:
            self._announcer.refusal(error, events.event_id_of(message))
        except Exception:
            log.exception("A client's event failed")
            failure = "That failed. The server's log has the cause."
            self._announcer.fault("request_failed", failure, events.event_id_of(message))

    async def _carry_out(self, event: events.ClientEvent, message: str | bytes) -> None:
        match event:
            case events.SessionUpdate():
                await self._update_session(event.session, message)
            case events.ItemCreate():
                self._create_item(event.item, event.previous_item_id)
            case events.ItemDelete():
                self._position_of(event.item_id, "item_id")
                if self._responder.response and self._responder.response.item.id == event.item_id:
                    self._responder.end("client_cancelled")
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
                await self._audio_caught_up()
                if not await self._assistant.commit():
                    raise RequestError("input_audio_buffer_commit_empty", "No words were heard in this turn.")
            case events.Command(type="input_audio_buffer.clear"):
                await self._audio_caught_up()
                self._assistant.clear()
                self._announcer.send("input_audio_buffer.cleared")
            case events.Command(type="antiphon.subscribe"):
                self._announcer.sends_extras = True

    async def _update_session(self, change: events.SessionChange, message: str | bytes) -> None:
        was_automatic = self._session.policy.automatic
        self._session.update(change)
        if self._session.policy.automatic != was_automatic:
            self._assistant.clear()
        await self._background.close()
        if self._session.voice_to_load:  # a download must not hold up the events that follow
            self._background.start(self._confirm_session(message))
        else:
            await self._confirm_session(message)

    async def _confirm_session(self, message: str | bytes) -> None:
        with self._reporting_errors(message):
            await self._session.load_voice()
            self._announcer.send("session.updated", session=self._session.describe())
            self._responder.prepare()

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
