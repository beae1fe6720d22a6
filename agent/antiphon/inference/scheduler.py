"""One thread runs every model, a short step at a time, the most urgent step first.

Two models at once on the same cores are two to three times slower than one after the other, so steps
never overlap. That also makes a step the only place where a model's state needs no lock.
"""

import asyncio
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
A = TypeVar("A")
T = TypeVar("T")


class Urgency(IntEnum):
    """Lower goes first."""

    PLAYING = auto()  # audio that a playing reply is about to need
    INTERRUPTION = auto()  # the transcript of a sound during a reply
    FIRST_AUDIO = auto()  # everything between a finished turn and its first audio
    SETTLED = auto()  # a closed segment of a turn that goes on
    DRAFT = auto()
    AHEAD = auto()  # audio for a reply that has enough in hand
    CAPTION = auto()
    IDLE = auto()


@dataclass(frozen=True, eq=False)
class Batch(Generic[A, T]):
    """Work that is cheaper for several items at once. It gives a result for each, in order."""

    work: Callable[[list[A]], Sequence[T]]
    most: int
    takes_less_urgent: bool = True  # right where a further item costs next to nothing


_ALONE: Batch[Callable[[], Any], Any] = Batch(lambda works: [work() for work in works], most=1)


@dataclass(eq=False)
class _Step:
    batch: Batch[Any, Any]
    item: Any
    urgency: Callable[[], Urgency]
    result: asyncio.Future[Any]


class Scheduler:
    """Each task waits for its step, so the queue is never longer than the list of tasks."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="antiphon-models")
        self._waiting: list[_Step] = []
        self._busy = False

    def lane(self, urgency: Urgency | Callable[[], Urgency]) -> "Lane":
        """A function is asked anew at every choice, so work that is waiting can become urgent."""
        return Lane(self, urgency if callable(urgency) else lambda: urgency)

    def close(self) -> None:
        self._thread.shutdown()

    def _submit(self, step: _Step) -> None:
        self._waiting.append(step)
        if not self._busy:
            self._start_next()

    def _start_next(self) -> None:
        self._waiting = [step for step in self._waiting if not step.result.cancelled()]
        self._busy = bool(self._waiting)
        if self._waiting:
            urgency = {step: step.urgency() for step in self._waiting}
            by_urgency = sorted(self._waiting, key=urgency.__getitem__)
            batch, loop = by_urgency[0].batch, by_urgency[0].result.get_loop()
            steps = [step for step in by_urgency if step.batch is batch][: batch.most]
            if not batch.takes_less_urgent:
                steps = [step for step in steps if urgency[step] == urgency[steps[0]]]
            for step in steps:
                self._waiting.remove(step)
            running = loop.run_in_executor(self._thread, batch.work, [step.item for step in steps])
            running.add_done_callback(functools.partial(self._finish, steps))

    def _finish(self, steps: list[_Step], running: asyncio.Future[Sequence[Any]]) -> None:
        error = running.exception()
        for index, step in enumerate(steps):
            if step.result.cancelled():
                continue
            if error:
                step.result.set_exception(error)
            else:
                step.result.set_result(running.result()[index])
        # The tasks just woken run first and queue their next steps, so lesser work can't slip in between.
        running.get_loop().call_soon(self._start_next)


@dataclass(frozen=True)
class Lane:
    """The way to the scheduler for one piece of work. Models take a lane and know nothing of urgency."""

    scheduler: Scheduler
    urgency: Callable[[], Urgency]

    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run one step of about 40 ms. Cancelling drops a waiting step, and lets a running one end."""
        step: Callable[[], Any] = functools.partial(work, *args, **kwargs)
        result: T = await self.join(_ALONE, step)
        return result

    async def join(self, batch: Batch[A, T], item: A) -> T:
        """Run one step together with the others that wait for this batch, when the most urgent is due."""
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self.scheduler._submit(_Step(batch, item, self.urgency, result))
        return await result
