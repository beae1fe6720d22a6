"""Making and reading the streams that voices take and give."""

import asyncio
import re

import numpy as np


def tokens_of(text):
    return re.findall(r"\s*\w+|\s*\S|\s+", text)


class Stream:
    """Gives its pieces and counts them. Then it ends, raises `error`, or stalls until it is cancelled."""

    def __init__(self, pieces, *, stall=False, error=None):
        self._pieces, self._stall, self._error = list(pieces), stall, error
        self.read = 0

    def __aiter__(self):
        return self

    async def __anext__(self):
        if self.read < len(self._pieces):
            self.read += 1
            return self._pieces[self.read - 1]
        if self._stall:
            await asyncio.Event().wait()
        raise self._error or StopAsyncIteration


async def collect(speeches):
    """All the samples and all the words."""
    speeches = [speech async for speech in speeches]
    samples = np.concatenate([np.zeros(0, np.float32), *(speech.samples for speech in speeches)])
    return samples, [word for speech in speeches for word in speech.words]
