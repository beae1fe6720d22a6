"""A call on the sample clock, with stand-in models whose audio spells out their words."""

import asyncio
import itertools
import json
import re

import numpy as np
from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter

from antiphon.audio.pcm import LISTEN_RATE, SPEAK_RATE, silence
from antiphon.call.call import Call
from antiphon.call.models import Models
from antiphon.listen.stt import Transcript
from antiphon.settings import Settings
from antiphon.speak.voice import Speech, Word

FRAME = LISTEN_RATE // 50
NOISE = 0.1  # loud, but not speech
WORD_S = 0.3
STANDARD_EVENT = TypeAdapter(RealtimeServerEvent)


def tone(amplitude):
    return np.resize(np.array([amplitude, -amplitude], np.float32), FRAME)


class Ears:
    """The VAD and the STT. Each word that the caller says is a tone with an amplitude of its own."""

    name = "ears"

    def __init__(self):
        self.words = []
        self.broken = False
        self.doubt = 0.0
        self.probability = 1.0
        self.longest_s = 0.0

    def frame_of(self, word):
        self.words.append(word)
        return tone(0.2 + len(self.words) / 4096)

    def stream(self):
        return self

    async def speech_probability(self, frame):
        return self.probability * (abs(frame[-1]) > 0.2)

    async def transcribe(self, audio, lane, *, before="", guess=""):
        if self.broken:
            raise RuntimeError("deaf")
        self.longest_s = max(self.longest_s, len(audio) / LISTEN_RATE)
        numbers = np.round((np.abs(audio[np.abs(audio) > 0.2]) - 0.2) * 4096).astype(int)
        text = "".join(f" {self.words[number - 1]}" for number, _ in itertools.groupby(numbers)).rstrip()
        return Transcript(text, finality=float(text.endswith((".", "?"))), doubt=self.doubt)

    def close(self):
        pass


class Mind:
    name = "mind"
    takes_drafts = True

    def __init__(self):
        self.answer = "Certainly."
        self.error = None
        self.requests = []
        self.read_ahead = ""
        self.open_streams = 0

    def start_chat(self):
        return self

    async def prepare(self, messages, lane):
        self.read_ahead = messages[-1]["content"]

    async def reply(self, messages, lane):
        self.requests.append([(message["role"], message["content"]) for message in messages])
        self.open_streams += 1
        try:
            for token in re.findall(r"\s*\S+", self.answer):
                yield token
            if self.error:
                raise self.error
        finally:
            self.open_streams -= 1

    async def close(self):
        pass


class Mouth:
    """Word number n, from 1, is a constant level of n / 100."""

    name, language, rate = "mouth", "en", SPEAK_RATE
    times_words = True
    error = None

    async def speak(self, text, lane):
        count = 0
        async for piece in text:
            if self.error:
                raise self.error
            for word in re.findall(r"\s*\S+\s*", piece):
                count += 1
                samples = np.full(round(WORD_S * self.rate), count / 100, np.float32)
                yield Speech(samples, (Word(word, (count - 1) * WORD_S, count * WORD_S),))


class Rig:
    def __init__(self, **settings):
        self.ears, self.mind, self.mouth = Ears(), Mind(), Mouth()
        self.events, self.frames = [], []
        models = Models(self.ears, self.mind, self.mouth, vad=self.ears)
        self.call = Call(
            models, Settings(instructions="Be brief.", **settings), LISTEN_RATE, self.events.append
        )

    async def __aenter__(self):
        self._running = asyncio.create_task(self.call.run())
        await self.wait(100)
        return self

    async def __aexit__(self, *exception):
        self._running.cancel()
        await asyncio.wait([self._running])
        assert self._running.cancelled() or "silence_limit_reached" in self.errors
        assert asyncio.all_tasks() == {asyncio.current_task()}
        assert self.mind.open_streams == 0
        for event in self.events:
            if not event["type"].startswith("antiphon."):
                STANDARD_EVENT.validate_json(json.dumps(event))

    async def play(self, frame, ms):
        for _ in range(ms // 20):
            self.call.receive_audio(frame)
            for _ in range(12):
                await asyncio.sleep(0)
            self.frames.append(self.call.next_frame())

    async def say(self, text, word_ms=200):
        for word in text.split():
            await self.play(self.ears.frame_of(word), word_ms)

    async def wait(self, ms):
        await self.play(silence(FRAME), ms)

    async def wait_for_sound(self):
        """Gives how long that took."""
        for ms in range(20, 15_000, 20):
            await self.wait(20)
            if self.audible:
                return ms
        raise AssertionError("The agent stayed silent.")

    async def send(self, kind, **fields):
        self.call.receive_message(json.dumps({"type": kind, **fields}))
        await self.wait(40)

    async def type(self, text, **fields):
        item = {
            "type": "message",
            "role": "user",
            "content": [{"type": "input_text", "text": text}],
            **fields,
        }
        await self.send("conversation.item.create", item=item)

    async def configure_turns(self, detection):
        await self.send("session.update", session={"audio": {"input": {"turn_detection": detection}}})

    def all(self, kind):
        return [event for event in self.events if event["type"] == kind]

    @property
    def kinds(self):
        return [kind for kind, _ in itertools.groupby(event["type"] for event in self.events)]

    @property
    def statuses(self):
        return [event["response"]["status"] for event in self.all("response.done")]

    @property
    def errors(self):
        return [event["error"]["code"] for event in self.all("error")]

    @property
    def ended(self):
        return self._running.done()

    @property
    def audible(self):
        return bool(self.frames[-1].any())

    @property
    def words_played(self):
        """Their numbers, in the order in which they sounded at full level."""
        levels = (round(float(frame[-1]) * 100, 3) for frame in self.frames)
        return [int(level) for level, _ in itertools.groupby(n for n in levels if n >= 1 and n.is_integer())]

    async def history(self):
        """What the LLM is told at the next request."""
        await self.send("response.cancel")
        await self.send("response.create")
        return self.mind.requests[-1][1:]
