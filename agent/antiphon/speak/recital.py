"""Speech without a call: text of any length to audio, in the time that calls leave free."""

import asyncio
import re
import time
import unicodedata
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing

import numpy as np

from antiphon.audio.pcm import SPEAK_RATE, Samples
from antiphon.audio.resample import Resampler
from antiphon.audio.tempo import Tempo
from antiphon.inference.scheduler import Scheduler, Urgency
from antiphon.speak.narrate import MOST_CHARACTERS, narrate
from antiphon.speak.text.script import Cue, Script
from antiphon.speak.voice import Speech, Voice, Word

OPENING_SECONDS = 0.15
RUNNING_LOW_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 1.0

# Blanks at the end of a line, and a terminal's colour codes.
_UNSEEN = re.compile(r"(?<![^\S\n])[^\S\n]++(?=\n)|\x1b\[[\d;?]*+[A-Za-z]")


class Recital:
    """One text, spoken as fast as its audio is taken. Its clock starts with the first of the text."""

    def __init__(self, voice: Voice, scheduler: Scheduler, speed: float = 1.0) -> None:
        self.characters = 0  # taken by the voice so far
        self.seconds = 0.0  # of audio so far
        self.first_audio_seconds = 0.0
        self._voice = voice
        self._speed = speed
        self._lane = scheduler.lane(self._urgency)
        self._began = self._last_audio = self._silent_at = time.monotonic()

    @property
    def real_time_factor(self) -> float:
        return (self._last_audio - self._began) / self.seconds

    async def audio(self, text: str | AsyncIterator[str]) -> AsyncGenerator[Samples, None]:
        """Stretches at `SPEAK_RATE`, none of them empty."""
        async with aclosing(self._stretches(_whole(text) if isinstance(text, str) else text)) as stretches:
            async for samples in stretches:
                if len(samples):
                    self._count(len(samples) / SPEAK_RATE)
                    yield samples

    async def _stretches(self, text: AsyncIterator[str]) -> AsyncGenerator[Samples, None]:
        resampler, tempo = Resampler(self._voice.rate, SPEAK_RATE), Tempo(self._speed, SPEAK_RATE)
        while True:
            script = Script(self._voice.language)
            async with (
                aclosing(self._take(text)) as tokens,
                aclosing(narrate(tokens, self._voice, self._lane, _Untimed(), script)) as narration,
            ):
                async for speech in narration:
                    yield tempo.push(resampler.push(speech.samples))
            # In a text that somebody wrote, a stray ``` or <think> must not silence all that follows.
            if not (rest := script.unclosed):
                break
            text = _whole(rest)
            self.characters -= len(rest)
        yield np.concatenate([tempo.push(resampler.flush()), tempo.flush()])

    async def _take(self, text: AsyncIterator[str]) -> AsyncGenerator[str, None]:
        async for piece in text:
            if not self.characters:
                self._began = self._last_audio = time.monotonic()
            # Text that looks the same must sound the same.
            piece = unicodedata.normalize("NFC", _UNSEEN.sub("", piece))
            for start in range(0, len(piece), MOST_CHARACTERS):
                if start:
                    await asyncio.sleep(0)  # text with no sound in it gives the voice nothing to wait for
                token = piece[start : start + MOST_CHARACTERS]
                self.characters += len(token)
                yield token

    def _count(self, seconds: float) -> None:
        now = self._last_audio = time.monotonic()
        if not self.seconds:
            self.first_audio_seconds = now - self._began
        self.seconds += seconds
        self._silent_at = max(self._silent_at, now) + seconds

    def _urgency(self) -> Urgency:
        """Always after a call's turn, and after any audio that a call is about to need.

        Among recitals, one that has yet to start or is starving goes first, and one that is far ahead last.
        """
        now = time.monotonic()
        if self.seconds < OPENING_SECONDS or now - self._last_audio > LONGEST_WAIT_SECONDS:
            return Urgency.AHEAD
        return Urgency.CAPTION if self._silent_at - now < RUNNING_LOW_SECONDS else Urgency.IDLE


class _Untimed:
    """Nobody reads captions here, and a book's words would pile up while they wait for their times."""

    def expect(self, cues: Iterable[Cue]) -> str:
        return "".join(cue.spoken for cue in cues)

    def time(self, speech: Speech) -> tuple[Word, ...]:
        return ()

    def rest(self) -> tuple[Word, ...]:
        return ()


async def _whole(text: str) -> AsyncGenerator[str, None]:
    yield text
