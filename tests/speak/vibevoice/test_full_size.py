"""The published sizes: with random weights, and with the real ones where the hub gives them."""

import os
import textwrap
from contextlib import aclosing

import jiwer
import numpy as np
import pytest

from antiphon.audio.pcm import SPEAK_RATE
from antiphon.errors import AntiphonError
from antiphon.inference.download import fetch_model
from antiphon.probe.caller import Caller
from antiphon.speak.catalogue import load_voice
from antiphon.speak.narrate import narrate
from antiphon.speak.vibevoice.load import load_engine
from antiphon.speak.vibevoice.preset import read_preset
from antiphon.speak.voice import Sampling, VoiceOptions
from bench.agent import running_agent
from bench.random_vibevoice import preset, random_checkpoint
from tests.speak.vibevoice.reference import TINY, TINY_VOICE
from tests.support import stream_of, synthesise, transcribe, words_of

PARAGRAPH = (
    "The harbor was quiet when the first boats came back. Their crews had been out all night, and they were "
    "glad to see the lights of the town. Nobody spoke until the last rope was tied."
)


@pytest.fixture(autouse=True)
def unload():
    yield
    load_engine.cache_clear()


def test_the_real_preset_is_read_right():
    if preset().stem != "en-Mike_man":
        pytest.skip("set ANTIPHON_VIBEVOICE_PRESET to en-Mike_man.pt (docs/development.md)")
    mike = read_preset(preset())
    assert mike.lengths == [49, 148, 1]
    assert mike.first_negative[:3].tolist() == pytest.approx([1.0625, -1.6484, 0.8906], abs=1e-4)
    assert mike.caches[1][19, -1, 0, 1, :3].tolist() == pytest.approx([-0.1396, -0.0527, -0.0620], abs=1e-4)


async def test_every_published_tensor_has_its_place_and_the_model_generates(lane):
    options = VoiceOptions(str(random_checkpoint()))
    voice = load_voice(str(preset()), options)
    weights = voice.engine.model._weights
    assert len(list(weights.checkpoint)) == 605
    assert weights.unused == {"model.tts_language_model.embed_tokens.weight"}
    async with aclosing(voice.speak(stream_of(PARAGRAPH), lane)) as speech:
        frames = np.array([(await anext(speech)).samples for _ in range(8)])
    assert frames.shape == (8, 3200)
    assert (frames.std(axis=1) > 0.01).all()

    for file, model in [(TINY_VOICE, options), (preset(), VoiceOptions(str(TINY)))]:
        with pytest.raises(AntiphonError, match="was not made for"):
            load_voice(str(file), model)


async def test_a_call_speaks_while_the_llm_writes_outlasts_a_stall_and_frees_its_slot(tmp_path):
    (tmp_path / "bot.py").write_text(
        textwrap.dedent(f"""
            import asyncio, os

            async def reply(messages):
                yield "The harbor was quiet when the "
                while not os.path.exists("go-on"):
                    await asyncio.sleep(0.02)
                yield {PARAGRAPH!r}
        """)
    )
    voice = ["--voice", str(preset().resolve()), "--vibevoice-model", str(random_checkpoint())]
    two_slots = ["--max-calls", "1", "--max-streams", "1"]
    stop = synthesise("Please stop talking.", SPEAK_RATE)
    with running_agent("--llm", "bot:reply", *voice, *two_slots, cwd=tmp_path) as agent:
        async with Caller(agent.url) as caller:
            caller.send({"type": "response.create"})
            await caller.wait_for_sound()
            await caller.wait_for_quiet(1.0)
            stalled = caller.now
            (tmp_path / "go-on").touch()
            await caller.wait_for_sound(after=stalled)
            words = await caller.event("response.output_audio_transcript.delta")
            assert words["delta"].startswith("The")

            await caller.event("output_audio_buffer.started")
            for _ in range(2):
                await caller.say(stop)
                assert (await caller.event("response.done"))["response"]["status"] == "cancelled"
                await caller.event("output_audio_buffer.started")


async def test_the_real_model_is_understood(lane):
    name = os.environ.get("ANTIPHON_VIBEVOICE_MODEL") or VoiceOptions.vibevoice_model
    try:
        fetch_model(name, with_tokenizer=False)
    except AntiphonError as error:
        pytest.skip(str(error))
    file_or_name = os.environ.get("ANTIPHON_VIBEVOICE_PRESET") or "en-Mike_man"
    voice = load_voice(file_or_name, VoiceOptions(name, sampling=Sampling(seed=0)))
    audio = np.concatenate([speech.samples async for speech in narrate(stream_of(PARAGRAPH), voice, lane)])
    said, heard = (" ".join(words_of(text)) for text in (PARAGRAPH, transcribe(audio, voice.rate)))
    assert jiwer.wer(said, heard) < 0.15
    assert 7 < len(audio) / voice.rate < 20
