"""A user's async generator as the LLM."""

import asyncio
import contextlib
import copy
import importlib
import inspect
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Sequence
from pathlib import Path
from typing import Any, Self

from antiphon.errors import AntiphonError
from antiphon.inference.scheduler import Lane
from antiphon.think.llm import Message

Plugin = Callable[[list[Message]], AsyncGenerator[str, None]]

_READ_AHEAD = 256  # pieces of text; beyond that the plug-in waits
_LAST_WORDS_S = 2.0  # for a plug-in's `finally` blocks, at shutdown


class PluginLLM:
    """Runs the plug-in on an event loop of its own, so that a blocking call in it can't stall the audio."""

    takes_drafts = False

    def __init__(self, plugin: Plugin) -> None:
        self.name = getattr(plugin, "__name__", type(plugin).__name__)
        if not callable(plugin) or not any(map(inspect.isasyncgenfunction, (plugin, type(plugin).__call__))):
            raise AntiphonError(
                f"{self.name} is not an async generator. Write it with `async def` and `yield`."
            )
        self._plugin = plugin
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run_loop, name="antiphon-plugin", daemon=True)
        self._thread.start()

    def start_chat(self) -> Self:
        return self

    async def prepare(self, messages: Sequence[Message], lane: Lane) -> None:
        pass

    async def reply(self, messages: Sequence[Message], lane: Lane) -> AsyncGenerator[str, None]:
        pieces: asyncio.Queue[str | Exception | None] = asyncio.Queue(_READ_AHEAD)
        pump = self._pump(copy.deepcopy(list(messages)), pieces, asyncio.get_running_loop())
        pumping = asyncio.run_coroutine_threadsafe(pump, self._loop)
        try:
            while (piece := await pieces.get()) is not None:
                if isinstance(piece, Exception):
                    raise piece
                yield piece
        finally:
            pumping.cancel()

    async def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        await asyncio.to_thread(self._thread.join, _LAST_WORDS_S)

    def _run_loop(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:  # on exit it ends the loop's tasks
            runner.get_loop().run_forever()

    async def _pump(
        self,
        messages: list[Message],
        pieces: asyncio.Queue[str | Exception | None],
        media_loop: asyncio.AbstractEventLoop,
    ) -> None:
        async def hand_over(piece: str | Exception | None) -> None:
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(pieces.put(piece), media_loop))

        try:
            async with contextlib.aclosing(self._plugin(messages)) as stream:
                async for piece in stream:
                    if not isinstance(piece, str):
                        raise AntiphonError(f"{self.name} yielded a {type(piece).__name__}. Yield only text.")
                    await hand_over(piece)
        except Exception as error:
            await hand_over(error)
        except (SystemExit, asyncio.CancelledError) as stop:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # It is the plug-in's own, and would leave the reply waiting for ever.
            await hand_over(AntiphonError(f"{self.name} was stopped by {stop!r}. Raise an error instead."))
        else:
            await hand_over(None)


def import_plugin(reference: str) -> Any:
    """Find `module:name`, in the working folder too, as other Python servers do."""
    module, _, name = reference.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), name)):
        raise AntiphonError(
            f"Can't load {reference}. Give it as module:name, such as mybot:reply for mybot.py."
        )
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise AntiphonError(
            f"Can't load {reference}: {error}. Check the name and the working folder."
        ) from error
