"""The turn latency scenario: say each clip, hear the reply out, and sum up."""

import asyncio
import contextlib
import math
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus

from antiphon.errors import AntiphonError
from antiphon.probe.caller import ANSWER_SECONDS, FINISHED_SECONDS, REPLY_SECONDS, CallEnded, Caller
from antiphon.probe.clips import Clip
from antiphon.probe.measures import Turn, measure_turn, percentile
from antiphon.probe.signalling import Refused
from antiphon.probe.timeline import Span

BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
REDIAL_SECONDS = (0.25, 0.5, 1.0, 2.0)  # an agent may need a moment to free the last call's place


@dataclass(frozen=True)
class Summary:
    """Latencies are in seconds, and infinite where they fall on an unanswered turn."""

    turns: int
    p50: float
    p95: float
    cut_ins: int
    unanswered: int

    @classmethod
    def of(cls, turns: Sequence[Turn]) -> "Summary":
        latencies = [turn.latency for turn in turns]
        return cls(
            turns=len(turns),
            p50=percentile(latencies, 50),
            p95=percentile(latencies, 95),
            cut_ins=sum(turn.cut_in for turn in turns),
            unanswered=latencies.count(math.inf),
        )

    @property
    def cut_in_rate(self) -> float:
        return self.cut_ins / self.turns


async def measure_latency(
    new_caller: Callable[[], Caller],
    clips: Sequence[Clip],
    *,
    turns_per_call: int = 5,
    patience: float = ANSWER_SECONDS,
    quiet: float = FINISHED_SECONDS,
    on_turn: Callable[[Clip, Turn], None] = lambda clip, turn: None,
) -> list[Turn]:
    """One turn for each clip, in order. None is left out, whatever the agent does with it."""
    unsaid = deque(clips)
    turns: list[Turn] = []
    while unsaid:
        async with _dial(new_caller) as caller:
            await _hear_greeting(caller, quiet)
            for _ in range(min(turns_per_call, len(unsaid))):
                clip = unsaid.popleft()
                turns.append(turn := await _take_turn(caller, clip, patience, quiet))
                on_turn(clip, turn)
                # A late or endless reply would be taken for the next turn's.
                if caller.ended or not turn.reply or caller.now - caller.heard.quiet_since < quiet:
                    break
    return turns


@contextlib.asynccontextmanager
async def _dial(new_caller: Callable[[], Caller]) -> AsyncIterator[Caller]:
    async with contextlib.AsyncExitStack() as stack:
        for pause in (*REDIAL_SECONDS, None):
            try:
                caller = await stack.enter_async_context(new_caller())
                break
            except Refused as refusal:
                if pause is None or refusal.status not in BUSY:
                    raise
                await asyncio.sleep(pause)
        yield caller


async def _hear_greeting(caller: Caller, quiet: float) -> None:
    try:
        await caller.wait_for_quiet(quiet)
    except TimeoutError:
        raise AntiphonError(
            f"The agent made sound for {REPLY_SECONDS:g} s without a pause. Turn off any background audio."
        ) from None


async def _take_turn(caller: Caller, clip: Clip, patience: float, quiet: float) -> Turn:
    began = caller.now
    try:
        return await caller.ask(clip.samples, patience=patience, quiet=quiet)
    except CallEnded:  # in the middle of the clip, so the caller never finished
        return measure_turn(Span(began, math.inf), caller.heard.sounds)
