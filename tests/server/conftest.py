import asyncio
import contextlib
from pathlib import Path

import numpy as np
import pytest
from aiohttp.test_utils import TestClient, TestServer

from antiphon.audio.pcm import SPEAK_RATE
from antiphon.call.models import Models
from antiphon.server.app import make_app
from antiphon.settings import Settings
from antiphon.speak.catalogue import load_voice
from antiphon.speak.voice import Speech, VoiceOptions
from antiphon.speak.words import has_sound
from tests.call.rig import Ears, Mind


class Drone:
    """A quarter of a second for each word, at a constant level. It fails at the word "fail"."""

    name, language, rate, times_words = "drone", "en", SPEAK_RATE, False
    level = 0.5

    def __init__(self):
        self.said, self.samplings = [], []

    def sampled(self, sampling):
        self.samplings.append(sampling)
        return self

    async def speak(self, text, lane):
        async for piece in text:
            for word in filter(has_sound, piece.split()):
                if word.startswith("fail"):
                    raise RuntimeError("/a/private/path")
                self.said.append(word)
                yield Speech(await lane.run(np.full, self.rate // 4, self.level, np.float32))


@pytest.fixture
def drone():
    return Drone()


@pytest.fixture
async def serve():
    """Gives a client of a new server that has this voice."""
    async with contextlib.AsyncExitStack() as stack:

        async def serve(voice, **settings):
            app = make_app(Models(Ears(), Mind(), voice, vad=Ears()), Settings(**settings))
            return await stack.enter_async_context(TestClient(TestServer(app)))

        yield serve


@pytest.fixture
def until_streams():
    async def until_streams(client, count):
        for _ in range(1000):
            if f"\nantiphon_streams_active {count}.0" in await (await client.get("/metrics")).text():
                return
            await asyncio.sleep(0.02)
        pytest.fail(f"there were never {count} streams")

    return until_streams


@pytest.fixture(scope="session")
def tiny_voice():
    folder = Path(__file__).parents[1] / "data/vibevoice"
    return load_voice(str(folder / "voices/en-Tiny_man.pt"), VoiceOptions(str(folder), "cpu", streams=4))
