"""A voice that gives no word times: Piper's, hidden, so that the truth is known."""

import asyncio
import itertools
import json
import re
from dataclasses import replace

import numpy as np
import pytest

from antiphon.audio.pcm import LISTEN_RATE, SPEAK_RATE, silence
from antiphon.audio.playout import Hold
from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.download import fetch_model
from antiphon.listen.whisper import Whisper
from antiphon.listen.whisper_network import alignment_heads
from antiphon.speak.voice import Speech
from bench.word_times import COUNT, LONG, Playback, record
from tests.call.rig import Rig
from tests.support import default_voice, default_whisper

STORY = LONG[1][: LONG[1].index(" But one entry")]
_takes = {}


async def take_of(text, lane):
    if text not in _takes:
        _takes[text] = await record(text, default_voice(), lane)
    return _takes[text]


def playback_of(take, stt):
    """Each alignment takes 30 ms of its clock, however busy this machine is."""
    return Playback(take, stt, timer=itertools.count(step=0.03).__next__)


def noise(length, level=0.1):
    return np.random.default_rng(0).normal(0, level, length).astype(np.float32)


def late_errors(playback, after_s):
    errors = zip(playback.take.words, playback.time_errors(), strict=True)
    return [abs(error) for word, error in errors if word.start > after_s]


class Busy:
    """Whisper, which gets no turn while playout is between two times."""

    def __init__(self, start_s, end_s):
        self.playback = None
        self._start_s, self._end_s = start_s, end_s

    async def align(self, words, audio, lane):
        while self._start_s <= self.playback.now < self._end_s:  # noqa: ASYNC110
            await asyncio.sleep(0)
        return await default_whisper().align(words, audio, lane)


async def test_a_count_to_twenty_interrupted_at_five_keeps_five(scheduler, lane):
    take = await take_of(COUNT, lane)
    playback = await playback_of(take, default_whisper()).run(scheduler)
    assert playback.heard_at(take.words[4].end) == "One, two, three, four, five,"
    assert [playback.count_error(word.end) for word in take.words[5:]] == [0] * 15
    assert playback.heard[-1][1] == COUNT


async def test_words_are_heard_on_time_and_the_audio_never_waits(scheduler, lane):
    take = await take_of(STORY, lane)
    aligned, paced = [await playback_of(take, stt).run(scheduler) for stt in (default_whisper(), None)]
    assert aligned.heard[-1][1] == paced.heard[-1][1] == STORY
    assert np.percentile(late_errors(aligned, 2), 90) < 0.2 < np.percentile(late_errors(paced, 2), 90)
    assert [reached for reached, _ in aligned.heard] == [reached for reached, _ in paced.heard]
    assert aligned.reply.tape.underruns == 0


async def test_a_pause_resumes_from_the_start_of_the_word(scheduler, lane):
    take = await take_of(COUNT, lane)
    playback, word = playback_of(take, default_whisper()), take.words[6]
    playing = asyncio.create_task(playback.run(scheduler))
    while playback.reply.tape.reached < (word.end - 0.1) * SPEAK_RATE:  # noqa: ASYNC110
        await asyncio.sleep(0)
    playback.playout.hold = Hold.PAUSE
    playback.spend(0.1)
    assert playback.reply.tape.position / SPEAK_RATE == pytest.approx(word.start, abs=0.15)
    playback.playout.hold = Hold.NONE
    assert (await playing).heard[-1][1] == COUNT


async def test_the_trail_is_found_again_after_a_busy_time(scheduler, lane):
    busy = Busy(0, 10)
    busy.playback = playback = playback_of(await take_of(STORY, lane), busy)
    await playback.run(scheduler)
    assert playback.heard[-1][1] == STORY
    assert 15 < len(playback.heard_at(9).split()) < 30
    assert np.median(late_errors(playback, 13)) < 0.1


@pytest.mark.parametrize("fault", ["skips", "garbles"])
async def test_the_trail_is_found_again_after_a_voice_goes_wrong(scheduler, lane, fault):
    take = await take_of(STORY, lane)
    start, end = (round(take.words[index].start * SPEAK_RATE) for index in (11, 17))
    instead = take.samples[start:end][::-1] if fault == "garbles" else silence(0)
    shift = (len(instead) - (end - start)) / SPEAK_RATE
    faulty = replace(
        take,
        samples=np.concatenate([take.samples[:start], instead, take.samples[end:]]),
        words=[replace(word, start=word.start + shift, end=word.end + shift) for word in take.words],
    )
    playback = await playback_of(faulty, default_whisper()).run(scheduler)
    assert playback.heard[-1][1] == STORY
    assert np.median(late_errors(playback, end / SPEAK_RATE + shift + 2)) < 0.1


@pytest.mark.parametrize("level", [0.1, 0])
async def test_on_audio_that_is_not_speech_the_words_come_by_pace(scheduler, lane, level):
    take = await take_of(COUNT, lane)
    take = replace(take, samples=noise(6 * SPEAK_RATE, level))
    aligned, paced = [await playback_of(take, stt).run(scheduler) for stt in (default_whisper(), None)]
    assert aligned.heard == paced.heard
    assert 4 <= len(aligned.heard_at(3).split()) <= 8
    assert aligned.heard[-1][1] == COUNT


@pytest.mark.parametrize("heads", [None, [[31, 0], [0, 19]]])
async def test_a_whisper_without_alignment_heads_aligns_nothing(lane, tmp_path, monkeypatch, heads):
    source = fetch_model(default_whisper().name)
    (tmp_path / "config.json").symlink_to(source / "config.json")
    (tmp_path / "generation_config.json").write_text(json.dumps({"alignment_heads": heads}))
    monkeypatch.setattr(
        "antiphon.listen.whisper.alignment_heads", lambda _: alignment_heads(Checkpoint(tmp_path))
    )
    assert await Whisper(default_whisper().name).align([" One,"], noise(LISTEN_RATE), lane) == []


@pytest.mark.parametrize(
    "words", [[], [","], ["x" * 2000], [" a"] * 200, ["你", "好", "。"], [" <|endoftext|>"]]
)
@pytest.mark.parametrize("length", [0, 100, LISTEN_RATE])
async def test_any_words_and_audio_give_spans_in_order(lane, words, length):
    audio = (await take_of(COUNT, lane)).samples[:length]
    spans = await default_whisper().align(words, audio, lane)
    assert len(spans) <= len(words)
    assert spans == sorted(spans)
    assert all(0 <= start < end <= length / LISTEN_RATE for start, end in spans)


def untimed_rig(answer, *, fails_after=None):
    """Its ears can't align, and its voice reads all the text first, then takes 0.3 s for each word."""

    async def speak(text, lane):
        words = "".join([piece async for piece in text]).split()
        for _ in words[:fails_after]:
            yield Speech(noise(round(0.3 * SPEAK_RATE)))
        if fails_after:
            raise RuntimeError("hoarse")

    async def align(words, audio, lane):
        return []

    rig = Rig()
    rig.ears.align = align
    rig.mind.answer, rig.mouth.times_words, rig.mouth.speak = answer, False, speak
    return rig


async def test_an_interruption_keeps_words_that_were_never_aligned():
    async with untimed_rig("Rain " * 30) as rig:
        await rig.say("Weather?")
        await rig.wait_for_sound()
        await rig.wait(3100)
        await rig.say("Stop right there please.")
        await rig.wait(400)
        _, (role, kept), *_ = await rig.history()
        assert role == "assistant"
        assert 9 <= len(kept.split()) <= 11


@pytest.mark.parametrize(
    "answer", ["**Yes**, it's $4.50:\n\n- one\n- two\n```\nx = 1\n```", "你好。再见", "🙂"]
)
async def test_the_whole_text_is_heard_as_it_was_written(answer):
    async with untimed_rig(answer) as rig:
        await rig.say("Well?")
        await rig.wait(5000)
        assert rig.statuses == ["completed"]
        assert (await rig.history())[1] == ("assistant", answer)


async def test_words_that_a_failing_voice_never_said_are_not_kept():
    async with untimed_rig("Rain " * 30, fails_after=5) as rig:
        await rig.say("Weather?")
        await rig.wait(3000)
        assert rig.statuses == ["failed"]
        assert len(re.findall("Rain", (await rig.history())[1][1])) in (4, 5, 6)
