import asyncio
import re
from contextlib import aclosing
from itertools import pairwise

import numpy as np
import pytest

from antiphon.speak.narrate import narrate
from antiphon.speak.voice import Speech, Word
from tests.speak.streams import Stream, collect, tokens_of


class Metronome:
    """Takes a second for each word."""

    name, language, rate = "metronome", "en", 10

    async def speak(self, text, lane):
        now = 0
        async for piece in text:
            words = [Word(word, at, at + 1) for at, word in enumerate(re.findall(r"\S+\s*", piece), now)]
            now += len(words)
            yield Speech(np.ones(len(words) * self.rate, np.float32), tuple(words))


async def test_written_words_take_the_times_of_what_is_said_for_them(lane):
    tokens = Stream("<think>Hm.</think>## Pay **$12.75** now. 😀")
    _, words = await collect(narrate(tokens, Metronome(), lane))
    assert words == [
        Word("##", 0, 0),
        Word(" Pay", 0, 1),
        Word(" **$12.75**", 1, 6),
        Word(" now.", 6, 7),
        Word(" 😀", 7, 7),
    ]


async def test_words_are_the_reply_as_written_and_come_in_time(voice, lane):
    reply = "## Plan\n- **Buy** milk 🥛\n```sh\nls\n```\nDr. Lee paid $12.75, see [this](http://a.io).\n"
    words, seconds = [], 0.0
    async for speech in narrate(Stream(reply), voice, lane):
        assert all(word.start >= seconds - 0.001 for word in speech.words if word.end > word.start)
        words += speech.words
        seconds += len(speech.samples) / voice.rate
    assert "".join(word.text for word in words) == reply
    assert all(one.start <= one.end <= other.start for one, other in pairwise(words))
    assert words[-1].end <= seconds


@pytest.mark.parametrize(("reply", "kept"), [("", ""), ("*** 😀 ...", "*** 😀 ..."), ("<think>Hm", "")])
async def test_a_reply_with_nothing_to_say_ends_cleanly(voice, lane, reply, kept):
    samples, words = await collect(narrate(Stream(reply), voice, lane))
    assert not len(samples)
    assert "".join(word.text for word in words) == kept


@pytest.mark.parametrize(
    ("reply", "needed"), [("Sure. I can.", 2), ("Hello! Come in.", 2), ("The capital of France is Paris.", 3)]
)
async def test_the_first_audio_reads_few_tokens(voice, lane, reply, needed):
    tokens = Stream(tokens_of(reply))
    async with aclosing(narrate(tokens, voice, lane)) as speeches:
        assert len((await anext(speeches)).samples)
    assert tokens.read == needed


@pytest.mark.parametrize(
    ("written", "heard"),
    [
        ("Let me check that.", "Let me check that."),
        ("Listen to this wor", "Listen to this"),
        ("今天很好。", "今天很好。"),
    ],
)
async def test_a_stall_does_not_hold_back_whole_words(voice, lane, written, heard):
    text = ""
    async with asyncio.timeout(20), aclosing(narrate(Stream(written, stall=True), voice, lane)) as speeches:
        while len(text) < len(heard):
            text += "".join(word.text for word in (await anext(speeches)).words)
    assert text == heard


async def test_whole_words_are_spoken_before_an_error(voice, lane):
    words = []
    with pytest.raises(ConnectionError):
        async for speech in narrate(Stream("It is 5 degr", error=ConnectionError()), voice, lane):
            words += speech.words
    assert "".join(word.text for word in words) == "It is 5"


async def test_cancelling_during_a_stall_leaves_no_task(voice, lane):
    before = asyncio.all_tasks()
    stalled = asyncio.Event()

    async def tokens():
        yield "Listen to all of this."
        stalled.set()
        await asyncio.Event().wait()

    speaking = asyncio.create_task(collect(narrate(tokens(), voice, lane)))
    await stalled.wait()
    speaking.cancel()
    await asyncio.gather(speaking, return_exceptions=True)
    assert asyncio.all_tasks() == before


async def test_a_long_reply_in_one_token_is_kept_whole(lane):
    reply = "This is word after word. " * 2000
    _, words = await collect(narrate(Stream([reply]), Metronome(), lane))
    assert "".join(word.text for word in words) == reply
