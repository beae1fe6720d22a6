"""Reading a stream of text without waiting for ever."""

import asyncio
from collections.abc import AsyncIterator


class Reader:
    """Reads only when asked. A read that runs out of patience goes on, and the next one picks it up."""

    def __init__(self, stream: AsyncIterator[str]) -> None:
        self._stream = stream
        self._reading: asyncio.Task[str | None] | None = None

    async def read(self, patience: float | None = None) -> str | None:
        """The next piece; an empty one if none came in `patience` seconds; None at the end."""
        if not self._reading:
            if patience is None:
                # Without a task in between, a local model queues its next step ahead of lesser work.
                return await self._next()
            self._reading = asyncio.create_task(self._next())
        done, _ = await asyncio.wait([self._reading], timeout=patience)
        if not done:
            return ""
        self._reading = None
        return done.pop().result()

    async def aclose(self) -> None:
        if self._reading:
            self._reading.cancel()
            await asyncio.gather(self._reading, return_exceptions=True)

    async def _next(self) -> str | None:
        async for piece in self._stream:
            if piece:
                return piece
        return None
