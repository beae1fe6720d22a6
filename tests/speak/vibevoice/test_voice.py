"""The voice as users get it, with 8-bit weights."""

import asyncio
import shutil
from contextlib import aclosing

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from antiphon.errors import AntiphonError
from antiphon.speak.catalogue import load_voice
from antiphon.speak.narrate import narrate
from antiphon.speak.vibevoice.text import Passage
from antiphon.speak.voice import Sampling, VoiceOptions
from tests.speak.vibevoice.reference import TINY, TINY_VOICE
from tests.support import stream_of

TEXT = "She said “it is here” and that’s the end. The train will leave at noon, so be there."
SLOTS = 3


def tiny_voice(folder=TINY):
    return load_voice(str(TINY_VOICE), VoiceOptions(str(folder), "cpu", SLOTS, Sampling(seed=1)))


def changed_checkpoint(folder, change):
    shutil.copytree(TINY, folder, ignore=shutil.ignore_patterns("cases", "voices"), dirs_exist_ok=True)
    tensors = load_file(TINY / "model.safetensors")
    change(tensors)
    save_file(tensors, folder / "model.safetensors")
    return folder


@pytest.fixture(autouse=True, scope="module")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANTIPHON_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    """Its classifier never fires."""
    folder = tmp_path_factory.mktemp("endless")
    return tiny_voice(
        changed_checkpoint(folder, lambda tensors: tensors["tts_eos_classifier.fc2.bias"].fill_(-99))
    )


@pytest.fixture
def windows_read(monkeypatch):
    windows, next_window = [], Passage.next_window

    async def watched(self):
        windows.append(await next_window(self))
        return windows[-1]

    monkeypatch.setattr(Passage, "next_window", watched)
    return windows


async def frames_of(voice, lane, *pieces):
    return np.array([speech.samples async for speech in voice.speak(stream_of(*pieces), lane)])


async def test_a_seed_gives_the_same_audio_however_the_text_arrives(lane):
    voice = tiny_voice()
    whole = await frames_of(voice, lane, TEXT)
    np.testing.assert_array_equal(await frames_of(voice, lane, *TEXT), whole)
    assert whole.shape[1] == 3200
    assert whole.std() > 0.01
    assert np.abs(whole).max() <= 1


@pytest.mark.parametrize("change", [{"seed": 2}, {"solver": "ode"}, {"steps": 7}, {"guidance": 3.0}])
async def test_each_setting_changes_the_audio_of_that_voice_alone(lane, change):
    voice = tiny_voice()
    changed = await frames_of(voice.sampled(Sampling(**{"seed": 1} | change)), lane, "Hello.")
    assert np.abs(changed[0] - (await frames_of(voice, lane, "Hello."))[0]).max() > 0.01


async def test_speech_starts_before_the_text_ends_and_goes_on_after_a_stall(endless, lane):
    more = asyncio.Event()

    async def stalling():
        yield TEXT[:20]
        await more.wait()
        yield TEXT[20:]

    frames = []
    async with aclosing(endless.speak(stalling(), lane)) as speech:
        async for stretch in speech:
            frames.append(stretch.samples)
            if len(frames) == 6:
                asyncio.get_running_loop().call_later(0.2, more.set)
    np.testing.assert_array_equal(frames, await frames_of(endless, lane, TEXT))


async def test_cancelling_costs_at_most_the_frame_in_the_making_and_frees_the_slot(
    endless, lane, monkeypatch
):
    made, decode, begun = [], endless.engine._decode, asyncio.Event()
    monkeypatch.setattr(endless.engine, "_decode", lambda *inputs: made.append(1) or decode(*inputs))

    async def listen():
        async with aclosing(narrate(stream_of(TEXT), endless, lane)) as speech:
            async for _ in speech:
                begun.set()

    task = asyncio.create_task(listen())
    await begun.wait()
    assert endless.engine.free_slots.qsize() == SLOTS - 1
    task.cancel()
    await asyncio.wait([task])
    await lane.run(int)
    assert len(made) <= 2
    assert endless.engine.free_slots.qsize() == SLOTS


@pytest.mark.parametrize("text", ["Hi.", "The train will leave at noon."])
async def test_speech_that_never_ends_is_capped_by_its_text_and_has_no_click(
    endless, lane, windows_read, text
):
    frames = await frames_of(endless, lane, text)
    assert len(frames) == 24 + 5 * sum(map(len, windows_read))
    assert max(abs(frames[0, 0]), abs(frames[-1, -1])) < 0.005


async def test_a_text_longer_than_the_context_is_all_read(endless, lane, windows_read, tmp_path):
    config = (TINY / "config.json").read_text().replace("8192", "300")
    shutil.copytree(endless.engine.model._weights.checkpoint.folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "config.json").write_text(config)
    voice = tiny_voice(tmp_path)
    assert len(await frames_of(voice, lane, "The train will leave at noon. " * 6)) > 300
    passages = voice._tokenizer.decode([token for window in windows_read for token in window]).splitlines()
    assert len(passages) > 1
    assert " ".join(passages) == " ".join(["The train will leave at noon."] * 6)


async def test_an_early_end_loses_no_text(lane, windows_read):
    voice, text = tiny_voice(), " ".join(map(str, range(10, 70)))
    await frames_of(voice, lane, text)
    read = "|".join(voice._tokenizer.decode(window) for window in windows_read).replace("|", "")
    assert all(number in read for number in text.split())


@pytest.mark.parametrize("text", ["", " \n", "...", "★ → ♫"])
async def test_nothing_to_say_is_silence(lane, text):
    assert len(await frames_of(tiny_voice(), lane, text)) == 0


async def test_the_model_reads_no_symbols_and_even_one_word_is_a_sentence(endless, lane, windows_read):
    async def read(text):
        windows_read.clear()
        async for _ in narrate(stream_of(text), endless, lane):
            pass
        return endless._tokenizer.decode([token for window in windows_read for token in window])

    assert await read("**Yes**") == "Yes.\n"
    assert await read("$5 ★") == "five dollars.\n"
    await frames_of(endless, lane, "a ♫ b ∑ , c")
    assert endless._tokenizer.decode([token for window in windows_read for token in window]).endswith(
        "a b, c\n"
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop("model.tts_input_types.weight"), "tts_input_types.weight is missing"),
        (lambda tensors: tensors.update({"model.extra": torch.ones(1)}), "such as model.extra"),
    ],
)
def test_a_checkpoint_that_does_not_match_its_config_is_refused(tmp_path, change, message):
    with pytest.raises(AntiphonError, match=message):
        tiny_voice(changed_checkpoint(tmp_path, change))


def test_another_kind_of_model_is_refused():
    with pytest.raises(AntiphonError, match="not a VibeVoice-Realtime model"):
        tiny_voice("openai/whisper-base")
