"""A headless caller that speaks clips, and keeps what it hears with the time of each sound.

async with Caller("http://127.0.0.1:8080") as caller:
    turn = await caller.ask(samples)
    print(turn.latency, turn.cut_in)
"""

import asyncio
import contextlib
import json
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from antiphon.audio.pcm import Samples
from antiphon.errors import AntiphonError
from antiphon.probe.measures import Turn, measure_turn
from antiphon.probe.microphone import Microphone, Surroundings
from antiphon.probe.signalling import calls_url, is_loopback, post_offer
from antiphon.probe.timeline import Span, Timeline
from antiphon.tasks import Tasks
from antiphon.wire.aiortc_hooks import LOOPBACK
from antiphon.wire.peer import RECEIVE_RATE, Peer, PeerStats

ANSWER_SECONDS = 15.0  # a turn with no reply by then is unanswered
FINISHED_SECONDS = 1.5  # this much quiet ends a reply
REPLY_SECONDS = 60.0  # the longest reply that is waited out
KEPT_EVENTS = 20_000  # the oldest are dropped


class CallEnded(AntiphonError):
    def __init__(self) -> None:
        super().__init__("The agent hung up, or the connection was lost. Look at the agent's log.")


@dataclass(eq=False)
class Event:
    """A message from the agent. `event["item"]` reads a field."""

    at: float
    data: dict[str, Any]
    taken: bool = False  # `Caller.event` has returned it

    @property
    def type(self) -> str:
        return str(self.data.get("type"))

    def __getitem__(self, key: str) -> Any:
        return self.data[key]


class Caller:
    """One call. All times are seconds on its own clock, `now`. Every wait ends if the call does."""

    def __init__(
        self, url: str, *, ice_address: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        self.heard = Timeline(RECEIVE_RATE)
        self.events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._url = calls_url(url)
        self._headers = headers or {}
        self._microphone = Microphone()
        self._speaking = asyncio.Lock()
        self._changed = asyncio.Event()
        self._tasks = Tasks()
        self._placed_at = time.monotonic()
        self._connected = self._ended = False
        self._peer = Peer(
            next_frame=self._next_frame,
            on_audio=self._hear,
            on_message=self._note_event,
            on_connected=self._note_connection,
            ice_address=ice_address or (LOOPBACK if is_loopback(self._url) else None),
        )

    async def __aenter__(self) -> Self:
        try:
            await self._connect()
        except BaseException:
            await self.hang_up()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.hang_up()

    @property
    def now(self) -> float:
        return time.monotonic() - self._placed_at

    @property
    def ended(self) -> bool:
        return self._ended

    @property
    def stats(self) -> PeerStats:
        return self._peer.stats

    async def hang_up(self) -> None:
        self._note_end()
        await self._tasks.close()
        await self._peer.close()

    def surround(self, surroundings: Surroundings | None) -> None:
        """Put a room or a line between the caller and the call. Times stay those of the clips."""
        self._microphone.surround(surroundings)

    def send(self, event: Mapping[str, Any]) -> None:
        self._peer.send(json.dumps(event))

    async def say(self, samples: Samples) -> Span:
        """Speak a clip at SPEAK_RATE to its end. Returns when the speech in it began and ended."""
        async with self._speaking:
            utterance = self._microphone.start(samples)
            try:
                await self.until(lambda: not utterance.unsent, seconds=None)
            finally:
                self._microphone.stop()
            return utterance.speech

    async def ask(
        self, samples: Samples, *, patience: float = ANSWER_SECONDS, quiet: float = FINISHED_SECONDS
    ) -> Turn:
        """Speak a clip, wait up to `patience` for the reply, and let it finish."""
        speech = await self.say(samples)

        def turn() -> Turn:
            return measure_turn(speech, self.heard.sounds)

        with contextlib.suppress(TimeoutError, CallEnded):
            await self.until(lambda: turn().reply is not None, patience)
            await self.wait_for_quiet(quiet)
        return turn()

    async def event(self, kind: str, seconds: float = REPLY_SECONDS) -> Event:
        """The earliest event of a type that this method hasn't returned yet, even if it came long ago."""

        def find() -> Event | None:
            return next((event for event in self.events if not event.taken and event.type == kind), None)

        try:
            await self.until(lambda: find() is not None, seconds)
        except TimeoutError:
            latest = ", ".join([event.type for event in self.events][-5:]) or "none"
            raise TimeoutError(f"No {kind} in {seconds:g} s. The latest events: {latest}.") from None
        event = find()
        assert event
        event.taken = True
        return event

    async def wait_for_sound(self, after: float = 0.0, seconds: float = ANSWER_SECONDS) -> float:
        """Returns when the agent was first audible from the time `after` on."""
        await self.until(lambda: self.heard.quiet_since > after, seconds)
        return next(max(sound.start, after) for sound in self.heard.sounds if sound.end > after)

    async def wait_for_quiet(self, quiet: float = FINISHED_SECONDS, seconds: float = REPLY_SECONDS) -> None:
        """Listen until `quiet` seconds have passed without a sound, counted from now at the earliest."""
        began = self.now
        await self.until(lambda: self.now - max(self.heard.quiet_since, began) >= quiet, seconds)

    async def until(self, condition: Callable[[], object], seconds: float | None = REPLY_SECONDS) -> None:
        """Checks at least once a tick. Raises TimeoutError after `seconds`, and CallEnded."""
        async with asyncio.timeout(seconds):
            while not condition():
                if self._ended:
                    raise CallEnded
                self._changed.clear()
                await self._changed.wait()

    async def _connect(self) -> None:
        offer = await self._peer.offer()
        await self._peer.accept(await post_offer(self._url, offer, self._headers))
        self._tasks.start(self._watch())
        try:
            await self.until(lambda: self._connected, seconds=None)
        except CallEnded:
            raise AntiphonError(
                "The agent answered, but no media connection came up. "
                "Check that UDP gets through, and --ice-address at both ends."
            ) from None

    async def _watch(self) -> None:
        await self._peer.wait_closed()
        self._note_end()

    def _next_frame(self) -> Samples:
        self._changed.set()
        return self._microphone.next_frame(self.now)

    def _hear(self, samples: Samples) -> None:
        self.heard.add(samples, self.now)
        self._microphone.overhear(samples)

    def _note_event(self, message: str | bytes) -> None:
        with contextlib.suppress(ValueError):  # the figures come from the audio, whatever else is sent
            if isinstance(data := json.loads(message), dict):
                self.events.append(Event(self.now, data))
                self._changed.set()

    def _note_connection(self) -> None:
        self._connected = True
        self._changed.set()

    def _note_end(self) -> None:
        self._ended = True
        self._changed.set()
