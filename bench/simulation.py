"""A call on the sample clock, many times faster than a real one and undisturbed by other work.

The assistant is the product's, with Silero and Whisper, and the caller's audio goes through Opus. The LLM and
the voice are stand-ins, and every stage takes its median time from docs/performance.md. What Opus and the
models give is kept on disk, so a change to the turn taker is judged in seconds.
"""

# ruff: noqa: ASYNC110 (the clock is a count of frames, which these loops watch)

import asyncio
import functools
import hashlib
import inspect
import itertools
import shelve
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from antiphon.audio.opus import OPUS_RATE, OpusDecoder, OpusEncoder
from antiphon.audio.pcm import FRAME_MS, LISTEN_RATE, SPEAK_RATE, Framer, Samples, samples_in, silence
from antiphon.audio.resample import resample
from antiphon.call.announcer import Announcer
from antiphon.call.assistant import Assistant
from antiphon.call.models import Models
from antiphon.call.session import Session
from antiphon.inference.scheduler import Urgency
from antiphon.listen.silero import Silero
from antiphon.listen.whisper import Whisper
from antiphon.paths import cache_folder
from antiphon.probe.measures import find_speech
from antiphon.probe.timeline import FRAME, Span, Timeline
from antiphon.settings import Settings
from antiphon.speak.voice import Speech, Word
from antiphon.wire.events import SessionChange

STT_MS, FIRST_AUDIO_MS = 60, 80
TRANSPORT_S = 0.06  # both ways together
LEAD_IN_S = 2.0  # Opus and Silero hear this much silence before a clip, as they would in a call
WORD_S = 0.3
HUSH = silence(samples_in(FRAME_MS, LISTEN_RATE))


@functools.cache
def _memory():
    cache_folder().mkdir(parents=True, exist_ok=True)
    return shelve.open(cache_folder() / "simulation")


def _key(*parts):
    return hashlib.sha256(
        b"".join(p.encode() if isinstance(p, str) else p.tobytes() for p in parts)
    ).hexdigest()


@dataclass(frozen=True)
class Recording:
    """A clip as the server gets it: each frame with Silero's probability."""

    name: str
    frames: list[tuple[Samples, float]]
    speech: Span  # by the probe's rule


@functools.cache
def _silero():
    return Silero()


async def record(name, samples, speech=None):
    """`samples` are at SPEAK_RATE. `speech` is needed if noise hides it from the probe."""
    if (key := _key(samples)) not in _memory():
        encoder, decoder, vad = OpusEncoder(SPEAK_RATE), OpusDecoder(), _silero().stream()
        padded = np.pad(samples, (round(LEAD_IN_S * SPEAK_RATE), SPEAK_RATE // 4))
        sent = Framer(samples_in(FRAME_MS, SPEAK_RATE)).push(padded)
        received = np.concatenate([decoder.decode(encoder.encode(frame)) for frame in sent])
        frames = Framer(len(HUSH)).push(resample(received, OPUS_RATE, LISTEN_RATE))
        heard = [(frame, await vad.speech_probability(frame)) for frame in frames]
        _memory()[key] = heard[round(LEAD_IN_S / FRAME) :]
    return Recording(name, _memory()[key], speech or find_speech(samples, SPEAK_RATE))


_whisper = functools.cache(Whisper)


@functools.cache
def _whisper_source():
    return "".join(map(Path.read_text, sorted(Path(inspect.getfile(Whisper)).parent.glob("whisper*.py"))))


class _Engines:
    """The VAD, the STT, the LLM and the voice of one call."""

    name, rate, takes_drafts, times_words = "simulated", SPEAK_RATE, True, True

    def __init__(self, settings, answer):
        self.language = settings.language
        self.probability = 0.0
        self.frames_heard = 0
        self.working = 0  # the clock stands still while Whisper really runs
        self._stt = settings.stt
        self._answer = answer

    def stream(self):
        return self

    start_chat = stream

    async def speech_probability(self, frame):
        return self.probability

    async def transcribe(self, audio, lane, *, before="", guess=""):
        while lane.urgency() is Urgency.CAPTION:  # they change no decision, and would be most of the work
            await asyncio.sleep(0)
        await self._take(STT_MS)
        if (key := _key(_whisper_source(), self._stt, self.language, before, audio)) not in _memory():
            self.working += 1
            _memory()[key] = await _whisper(self._stt, self.language).transcribe(audio, lane, before=before)
            self.working -= 1
        return _memory()[key]

    async def prepare(self, messages, lane):
        pass

    async def reply(self, messages, lane):
        await self._take(FIRST_AUDIO_MS)
        yield self._answer

    async def speak(self, text, lane):
        starts = itertools.count(0, WORD_S)
        async for piece in text:
            for word, start in zip(piece.split(), starts, strict=False):
                samples = np.full(round(WORD_S * self.rate), 0.1, np.float32)
                yield Speech(samples, (Word(f" {word}", start, start + WORD_S),))

    async def _take(self, ms):
        until = self.frames_heard + ms // FRAME_MS
        while self.frames_heard < until:
            await asyncio.sleep(0)


class SimulatedCall:
    def __init__(self, *, words=8, detection=None, **settings):
        """Each reply has this many `words`. `detection` is a Realtime `turn_detection`."""
        settings = Settings(**settings)
        self.heard = Timeline(SPEAK_RATE)
        self.events = []
        self._next_frame = silence(0)
        self._engines = engines = _Engines(settings, "word " * (words - 1) + "end.")
        self._models = Models(engines, engines, engines, vad=engines)
        session = Session(self._models, settings)
        if detection:
            session.update(SessionChange(audio={"input": {"turn_detection": detection}}))
        self.assistant = Assistant(self._models, settings, session, Announcer(self.events.append))

    async def __aenter__(self):
        await self.wait(1.0)
        return self

    async def __aexit__(self, *exception):
        await self.assistant.close()
        self._models.scheduler.close()

    @property
    def now(self):
        return self._engines.frames_heard * FRAME

    @property
    def said(self):
        """The caller's messages in the history."""
        return [item.text for item in self.assistant.history.items if item.role == "user"]

    async def say(self, recording):
        """Gives when the speech in it began and ended."""
        began = self.now
        for frame, probability in recording.frames:
            await self._tick(frame, probability)
        return Span(began + recording.speech.start, began + recording.speech.end)

    async def wait(self, seconds):
        for _ in range(round(seconds / FRAME)):
            await self._tick(HUSH, 0.0)

    async def hear_out(self, patience=4.0):
        """Until the agent has had its chance to answer, and has finished."""
        deadline = self.now + patience
        while self.now < deadline and not self.assistant.responder.response:
            await self.wait(FRAME)
        while self.assistant.responder.response:
            await self.wait(FRAME)
        await self.wait(1.0)

    async def _tick(self, frame, probability):
        engines = self._engines
        engines.probability = probability
        engines.frames_heard += 1
        await self.assistant.hear(frame)
        for _ in range(5):
            await asyncio.sleep(0)
            while engines.working:
                await asyncio.sleep(0.005)
        # As from a real track, the frame that leaves now was made up before this one came.
        self.heard.add(self._next_frame, self.now + TRANSPORT_S - FRAME)
        self._next_frame = self.assistant.next_frame()
