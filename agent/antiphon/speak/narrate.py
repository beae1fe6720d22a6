"""From an LLM's tokens to speech whose words are the reply as it was written."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing
from typing import Protocol

from antiphon.audio.pcm import silence
from antiphon.inference.scheduler import Lane
from antiphon.speak.reader import Reader
from antiphon.speak.text.script import Cue, Script
from antiphon.speak.voice import Speech, Voice, Word
from antiphon.speak.windows import Hinted

SETTLE_SECONDS = 0.3  # a dot that nothing follows for this long is a full stop, not part of an address
MOST_CHARACTERS = 80  # a long token is worked through as the voice needs it, not all at once


class Timekeeper(Protocol):
    """Finds the times of the written words."""

    def expect(self, cues: Iterable[Cue]) -> str:
        """Returns the text for the voice."""
        ...

    def time(self, speech: Speech) -> tuple[Word, ...]: ...

    def rest(self) -> tuple[Word, ...]:
        """Called once the voice has said everything."""
        ...


async def narrate(
    tokens: AsyncIterator[str],
    voice: Voice,
    lane: Lane,
    timekeeper: Timekeeper | None = None,
    script: Script | None = None,
) -> AsyncGenerator[Speech, None]:
    """Speak a reply while it is written. If `tokens` fails, its whole words are spoken before the error."""
    captions = timekeeper or Captions()
    script = script or Script(voice.language)
    failure: Exception | None = None

    async def speakable(reader: Reader) -> AsyncGenerator[str, None]:
        nonlocal failure
        try:
            async with aclosing(_read_cues(reader, script)) as batches:
                async for cues in batches:
                    yield Hinted(captions.expect(cues), script.upcoming)
        except Exception as error:
            failure = error
            yield captions.expect(script.break_off())

    async with (
        aclosing(Reader(tokens)) as reader,
        aclosing(speakable(reader)) as text,
        aclosing(voice.speak(text, lane)) as speeches,
    ):
        async for speech in speeches:
            yield Speech(speech.samples, captions.time(speech))
    if rest := captions.rest():
        yield Speech(silence(0), rest)
    if failure:
        raise failure


async def _read_cues(reader: Reader, script: Script) -> AsyncGenerator[list[Cue], None]:
    while (token := await reader.read(SETTLE_SECONDS if script.may_have_stopped else None)) is not None:
        if not token:
            yield script.settle()
        for start in range(0, len(token), MOST_CHARACTERS):
            if start:
                await asyncio.sleep(0)  # a long code block gives the voice nothing to wait for
            yield script.push(token[start : start + MOST_CHARACTERS])
    yield script.finish()


class Captions:
    """Gives written words the times of the spoken words that stand for them.

    The two are matched by counting characters other than spaces, so a voice may cut words as it likes.
    """

    def __init__(self) -> None:
        self._cues: deque[tuple[str, int, int]] = deque()  # written text, and its span of spoken characters
        self._expected = self._timed = 0
        self._end = 0.0

    def expect(self, cues: Iterable[Cue]) -> str:
        text = ""
        for cue in cues:
            first, self._expected = self._expected, self._expected + _count(cue.spoken)
            self._cues.append((cue.written, first, self._expected))
            text += cue.spoken
        return text

    def time(self, speech: Speech) -> tuple[Word, ...]:
        """The written words that start in its spoken ones. One that runs on ends with the last of them."""
        words: list[Word] = []
        reach = 0  # where the last of `words` ends among the spoken characters
        for word in speech.words:
            if self._timed < reach:
                words[-1] = Word(words[-1].text, words[-1].start, word.end)
            self._timed += _count(word.text)
            while self._cues and self._cues[0][1] < self._timed:
                written, first, reach = self._cues.popleft()
                start = max(word.start, words[-1].end if words else self._end)
                words.append(Word(written, start, word.end if reach > first else start))
            self._end = word.end
        return tuple(word for word in words if word.text)

    def rest(self) -> tuple[Word, ...]:
        """What follows the last spoken word."""
        return tuple(Word(written, self._end, self._end) for written, _, _ in self._cues if written)


def _count(text: str) -> int:
    return len("".join(text.split()))
