"""A user's own end-of-turn detector. It runs on threads of its own, and no turn depends on its answer."""

import asyncio
import inspect
import logging
import math
import threading
from collections.abc import Callable
from typing import Any

from antiphon.call.ending import Pause
from antiphon.tasks import in_daemon_thread

log = logging.getLogger(__name__)

LONGEST_WAIT_MS = 10_000
_FREE_THREADS = threading.Semaphore(16)  # a detector that hangs keeps its thread for ever


async def consult(detector: Callable[[Pause], Any], pause: Pause) -> float | None:
    """The silence that ends the turn, in milliseconds. None if the detector has no view, or fails."""
    if not _FREE_THREADS.acquire(blocking=False):
        log.warning("The turn detector has yet to return from many earlier pauses, so it was not asked.")
        return None

    def ask() -> float | None:
        wait_ms = _ask(detector, pause)
        _FREE_THREADS.release()
        return wait_ms

    return await in_daemon_thread(ask, "antiphon-detector")


def _ask(detector: Callable[[Pause], Any], pause: Pause) -> float | None:
    try:
        answer = detector(pause)
        if inspect.iscoroutine(answer):
            answer = asyncio.run(answer)
        if answer is None:
            return None
        if isinstance(answer, bool) or math.isnan(answer) or answer < 0:
            raise ValueError(f"It returned {answer!r}. Return a wait in milliseconds, or None.")
        return min(float(answer), LONGEST_WAIT_MS)
    except BaseException:  # even an exit would end only this thread
        log.exception("The turn detector failed, so the built-in wait applies.")
        return None
