"""One caller's audio, from frames to words. Transcription goes on while the caller speaks."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from antiphon.audio.pcm import FRAME_MS, LISTEN_RATE, Samples, silence
from antiphon.inference.scheduler import Scheduler, Urgency
from antiphon.listen.gate import Activity, Gate
from antiphon.listen.prosody import Prosody
from antiphon.listen.segmenter import PRE_ROLL, Segmenter
from antiphon.listen.silero import SileroStream
from antiphon.listen.stt import STT, Transcript
from antiphon.tasks import Tasks

CAPTION_EVERY = 600 // FRAME_MS
RECENT_AUDIO = 8 * LISTEN_RATE
# Whisper reads "Thank you." into a breath, and sentences into babble. So either it or Silero must be sure.
CLEAR_PROBABILITY, CLEAR_FRAMES, CLEAR_SHARE = 0.9, 140 // FRAME_MS, 0.3
CLEAR_AFTER_ECHO = 0.7  # Silero is less sure of a voice that has had an echo cut out of it
MOST_DOUBT = 1.1


@dataclass(frozen=True)
class _Reading:
    """A transcript, in the making, of the turn up to some point of a segment."""

    length: int  # of the segment at that point, in samples
    result: asyncio.Task[Transcript]


class Listener:
    def __init__(
        self,
        vad: SileroStream,
        stt: STT,
        scheduler: Scheduler,
        urgency: Callable[[], Urgency],
        on_caption: Callable[[str], None],
        on_failure: Callable[[Exception], None],
    ) -> None:
        """`urgency` says how badly the turn's words are needed now. `on_caption` gets all of them so far."""
        self._vad = vad
        self._stt = stt
        self._scheduler = scheduler
        self._urgency = urgency
        self._on_caption = on_caption
        self._on_failure = on_failure
        self.gate = Gate()
        self._prosody = Prosody()
        self._segmenter = Segmenter()
        self._tasks = Tasks()
        self._settled: asyncio.Task[Transcript] | None = None  # all closed segments of this turn
        self._latest: _Reading | None = None
        self._guess = ""
        self._clear: list[bool] = []  # for each frame of speech in the open segment
        self._clear_from = CLEAR_PROBABILITY
        self._doubted = 0  # frames of clear speech that may be echo; they count if speech follows
        self._last_closed = silence(0)
        self._unread = 0

    async def hear(self, frame: Samples, may_be_echo: bool = False, follows_echo: bool = False) -> Activity:
        """Take the next 20 ms. What may be echo is at most a sound, however much it is like speech.

        `follows_echo` says that the sound just before has proved to be echo, so it is no pre-roll.
        """
        if follows_echo:
            self._clear_from = CLEAR_AFTER_ECHO
            for _ in range(PRE_ROLL):
                self._segmenter.push(silence(len(frame)), is_speech=False)
        probability = await self._vad.speech_probability(frame)
        activity = self.gate.classify(frame, 0.0 if may_be_echo else probability)
        closed = self._segmenter.push(frame, activity is Activity.SPEECH)
        if closed is not None:
            self._settled = self._read(closed)
            self._latest, self._guess, self._last_closed = None, "", closed
            del self._clear[: max(0, len(self._clear) - self._segmenter.carried_over)]
        if activity is Activity.SPEECH:
            self._prosody.hear(frame)
            self._clear += [True] * self._doubted + [probability >= self._clear_from]
            self._unread += 1
            if self._unread >= CAPTION_EVERY and (not self._latest or self._latest.result.done()):
                self.transcript()
        is_doubted = activity is Activity.SOUND and probability >= self._clear_from
        self._doubted = min(self._doubted + 1, CLEAR_FRAMES) if is_doubted else 0
        return activity

    def transcript(self) -> asyncio.Task[Transcript]:
        """All the turn's words so far. A later call cancels this task, if there has been speech since."""
        return self._read(self._segmenter.open_segment())

    def recent_audio(self) -> Samples:
        return np.concatenate([self._last_closed, self._segmenter.open_segment()])[-RECENT_AUDIO:]

    def next_turn(self) -> None:
        """Start afresh. A transcript that was asked for still comes."""
        self._segmenter.clear()
        self._settled, self._latest, self._guess, self._clear = None, None, "", []
        self._prosody, self._last_closed = Prosody(), silence(0)

    async def close(self) -> None:
        await self._tasks.close()

    def _read(self, segment: Samples) -> asyncio.Task[Transcript]:
        if not self._latest or self._latest.length != len(segment):
            if self._latest:
                self._latest.result.cancel()
            is_clear = sum(self._clear) > max(CLEAR_FRAMES, CLEAR_SHARE * len(self._clear))
            reading = self._transcribe(segment, self._settled, self._guess, is_clear, self._prosody.cadence)
            self._latest, self._unread = _Reading(len(segment), self._tasks.start(reading)), 0
        return self._latest.result

    async def _transcribe(
        self,
        segment: Samples,
        settled: asyncio.Task[Transcript] | None,
        guess: str,
        is_clear: bool,
        cadence: float,
    ) -> Transcript:
        before = await asyncio.shield(settled) if settled else Transcript("")
        if not len(segment):
            return before
        this = asyncio.current_task()

        def is_latest() -> bool:
            return self._latest is not None and self._latest.result is this

        lane = self._scheduler.lane(
            lambda: self._urgency() if is_latest() else min(self._urgency(), Urgency.SETTLED)
        )
        try:
            words = await self._stt.transcribe(segment, lane, before=before.text, guess=guess)
        except Exception as error:  # the rest of the turn is still worth having
            self._on_failure(error)
            words = Transcript(guess)
        if not is_clear and words.doubt > MOST_DOUBT:
            words = Transcript("")
        if is_latest():
            self._guess = words.text
            self._on_caption((before + words).text)
        return before + replace(words, cadence=cadence)
