"""What tests need from the machine, and the real speech models to speak and listen with."""

import asyncio
import contextlib
import functools
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from antiphon.audio.pcm import LISTEN_RATE
from antiphon.audio.resample import resample
from antiphon.inference.scheduler import Scheduler, Urgency
from antiphon.listen.whisper import Whisper
from antiphon.speak.catalogue import DEFAULT_VOICE, load_voice
from antiphon.speak.narrate import narrate


def program(*names):
    """The path of the first of these programs. Without one, a user's run skips and CI fails."""
    for name in names:
        if path := shutil.which(name):
            return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
    return None


def speech_folder():
    folder = os.environ.get("ANTIPHON_SPEECH")
    if not folder:
        pytest.skip("set ANTIPHON_SPEECH to a folder of recorded speech (docs/development.md)")
    return Path(folder)


@functools.cache
def default_voice():
    """Without its randomness, so that a test says the same thing on every run."""
    voice = load_voice(DEFAULT_VOICE)
    voice.model.config.noise_scale = voice.model.config.noise_w_scale = 0
    return voice


@functools.cache
def default_whisper():
    return Whisper("openai/whisper-base")


def _on_own_loop(work):
    """Run `work(lane)` to its end, whether or not the caller is inside an event loop."""

    async def run():
        with contextlib.closing(Scheduler()) as scheduler:
            return await work(scheduler.lane(Urgency.FIRST_AUDIO))

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run()).result()


async def stream_of(*pieces):
    for piece in pieces:
        yield piece


@functools.cache
def synthesise(text, rate):
    voice = default_voice()

    async def speak(lane):
        return [speech.samples async for speech in narrate(stream_of(text), voice, lane)]

    return resample(np.concatenate(_on_own_loop(speak)), voice.rate, rate)


def transcribe(samples, rate):
    """The words in up to 30 s of audio, without the silence around them."""
    audio = resample(samples, rate, LISTEN_RATE)
    audible = np.flatnonzero(np.abs(audio) > 0.01)
    if not len(audible):
        return ""
    audio = audio[max(0, audible[0] - LISTEN_RATE // 5) : audible[-1] + LISTEN_RATE // 10][: 30 * LISTEN_RATE]
    return _on_own_loop(lambda lane: default_whisper().transcribe(audio, lane)).text.strip()


def words_of(text):
    return re.findall(r"\w+", text.lower().replace("'", ""))
