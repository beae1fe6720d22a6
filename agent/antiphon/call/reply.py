"""One reply: text through a voice onto a tape, a little ahead of playout."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable

from antiphon.audio.pcm import SPEAK_RATE
from antiphon.audio.playout import Tape
from antiphon.audio.resample import Resampler
from antiphon.call.follower import Follower
from antiphon.call.timing import Timing
from antiphon.inference.scheduler import Lane, Scheduler, Urgency
from antiphon.listen.stt import STT
from antiphon.speak.narrate import narrate
from antiphon.speak.voice import Voice, Word

LEAD = 2 * SPEAK_RATE
RUNNING_LOW = SPEAK_RATE

Source = Callable[[Lane], AsyncGenerator[str, None]]


class Reply:
    """It has no effects of its own, so until it is released it is a draft."""

    def __init__(self, source: Source, voice: Voice, timing: Timing, stt: STT) -> None:
        self.tape = Tape()
        self.timing = timing
        self.error: Exception | None = None
        self.written: list[str] = []  # the text so far, which runs ahead of what has been heard
        self._source = source
        self._voice = voice
        self._unheard: deque[Word] = deque()
        self._follower = None if voice.times_words else Follower(stt, voice.rate, self.tape)
        self._wants_more = asyncio.Event()

    @property
    def all_heard(self) -> bool:
        """Only the end of the last word may be left, and silence."""
        return self.tape.complete and not self._unheard and not (self._follower and self._follower.has_words)

    def release(self) -> None:
        self.timing.released = time.monotonic()

    def newly_heard(self) -> str:
        """Call after each frame. Gives the words that have now been heard, which is past their middle."""
        if self.tape.in_hand < LEAD:
            self._wants_more.set()
        if self._follower:
            self._add_words(self._follower.due())
        reached_s = self.tape.reached / SPEAK_RATE
        text = ""
        while self._unheard:
            word = self._unheard[0]
            if (word.start + word.end) / 2 >= reached_s and not self.tape.played_out:
                break
            text += self._unheard.popleft().text
        return text

    async def produce(self, scheduler: Scheduler) -> None:
        """If the LLM or the voice fails, what is on the tape still plays, and `error` says why it ends."""
        async with asyncio.TaskGroup() as tasks:
            if self._follower:
                tasks.create_task(self._follower.run(scheduler.lane(Urgency.AHEAD)))
            try:
                await self._record(scheduler.lane(self._urgency))
            except Exception as error:
                self.error = error
            self.tape.complete = True

    async def _record(self, lane: Lane) -> None:
        resampler = Resampler(self._voice.rate, SPEAK_RATE)
        async with (
            contextlib.aclosing(self._tokens(lane)) as tokens,
            contextlib.aclosing(narrate(tokens, self._voice, lane, self._follower)) as narration,
        ):
            async for speech in narration:
                self.tape.write(resampler.push(speech.samples))
                self._add_words(speech.words)
                if self.tape.written and not self.timing.first_audio:
                    self.timing.first_audio = time.monotonic()
                while self.tape.in_hand >= LEAD:
                    self._wants_more.clear()
                    await self._wants_more.wait()
        self.tape.write(resampler.flush())

    def _add_words(self, words: Iterable[Word]) -> None:
        for word in words:
            self._unheard.append(word)
            self.tape.mark_word(round(word.start * SPEAK_RATE))

    async def _tokens(self, lane: Lane) -> AsyncGenerator[str, None]:
        async with contextlib.aclosing(self._source(lane)) as tokens:
            async for token in tokens:
                if not self.timing.first_audio:
                    self.timing.last_token = time.monotonic()
                self.written.append(token)
                yield token

    def _urgency(self) -> Urgency:
        if self.tape.in_hand >= RUNNING_LOW:
            return Urgency.AHEAD
        if not self.timing.released:
            return Urgency.DRAFT
        return Urgency.PLAYING if self.tape.reached else Urgency.FIRST_AUDIO
