"""Whole calls in which the caller pauses, goes on, nods and answers."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from num2words import num2words

from tests.call.rig import WORD_S, Rig, tone

TWENTY = " ".join(map(num2words, range(1, 21))) + "."


async def say_with_pauses(rig, *parts, pause_ms, word_ms=200):
    for part in parts[:-1]:
        await rig.say(part, word_ms)
        await rig.wait(pause_ms)
    await rig.say(parts[-1], word_ms)


async def test_a_phone_number_in_three_groups_is_one_turn():
    async with Rig() as rig:
        await say_with_pauses(rig, "It's 415.", "555.", "0132.", pause_ms=700)
        assert not rig.all("response.created")
        await rig.wait(1500)
        assert await rig.history() == [("user", "It's 415. 555. 0132."), ("assistant", "Certainly.")]


@pytest.mark.parametrize("pause_ms", [*range(240, 420, 20), 600, 1100])
async def test_a_caller_who_goes_on_as_the_reply_begins_has_one_message_and_hears_the_next_reply(pause_ms):
    async with Rig() as rig:
        rig.mind.answer = TWENTY
        await say_with_pauses(rig, "Book a table.", "For two.", pause_ms=pause_ms)
        await rig.wait_for_sound()
        assert rig.mind.requests[-1][1:] == [("user", "Book a table. For two.")]


async def test_a_quick_answer_leaves_the_question_in_the_history():
    async with Rig() as rig:
        rig.mind.answer = "Two? I have one free at seven."
        await rig.say("Book a table.")
        await rig.wait_for_sound()
        await rig.wait(500)
        await rig.say("Yes.")
        await rig.wait(1000)
        assert [text[:4] for _, text in rig.mind.requests[-1][1:]] == ["Book", "Two?", "Yes."]


async def test_an_okay_before_the_first_word_of_the_reply_belongs_to_the_turn():
    async with Rig() as rig:
        rig.mind.answer = TWENTY
        await say_with_pauses(rig, "Book a table.", "Okay?", pause_ms=340)
        await rig.wait_for_sound()
        assert rig.mind.requests[-1][1:] == [("user", "Book a table. Okay?")]


@pytest.mark.parametrize("word_ms", [200, 1400])
async def test_a_slow_speaker_is_cut_into_only_once(word_ms):
    async with Rig() as rig:
        rig.mind.answer = "one two three four."
        for _ in range(3):
            await say_with_pauses(
                rig, "Book a table.", "Make it outside.", "In the shade.", pause_ms=600, word_ms=word_ms
            )
            await rig.wait(2500)
        assert rig.statuses == ["cancelled", "completed", "completed", "completed"]


@pytest.mark.parametrize(
    ("greeting", "after_ms"),
    [
        ("Shall I book it?", 1500),
        ("Shall I book it for you?", 1000),
        ("Shall I book the table for seven tonight for you?", 1300),
        ("Shall I book it? It is at seven.", 1400),
    ],
)
@pytest.mark.parametrize("answer", ["Yes.", "Okay.", "Uh-huh.", "Mm-hmm.", "Uh-uh."])
async def test_a_short_answer_to_the_agents_question_is_a_turn(greeting, after_ms, answer):
    async with Rig(greeting=greeting) as rig:
        await rig.wait(after_ms)
        await rig.say(answer, word_ms=150)
        await rig.wait(1200)
        assert rig.mind.requests[-1][-1] == ("user", answer)
        assert rig.statuses[-1] == "completed"


async def test_a_laugh_is_no_turn():
    async with Rig() as rig:
        await rig.say("Ha ha ha!")
        await rig.wait(2000)
        assert not rig.all("input_audio_buffer.committed")


@pytest.mark.parametrize(
    ("option", "asked", "wait"),
    [("medium", "auto", 280), ("low", "auto", 560), ("high", "auto", 220), ("low", "medium", 280)],
)
async def test_the_clients_eagerness_beats_the_operators(option, asked, wait):
    async with Rig(eagerness=option) as rig:
        await rig.configure_turns({"type": "semantic_vad", "eagerness": asked})
        await rig.say("Book a table.")
        assert await rig.wait_for_sound() == pytest.approx(wait, abs=20)


@pytest.mark.parametrize(("threshold", "answered"), [(0.5, True), (0.8, False)])
async def test_the_threshold_of_server_vad(threshold, answered):
    async with Rig() as rig:
        await rig.configure_turns({"type": "server_vad", "threshold": threshold})
        rig.ears.probability = 0.7
        await rig.say("Book a table.")
        await rig.wait(1000)
        assert rig.statuses == ["completed"] * answered


@pytest.mark.parametrize(("language", "goes_on"), [("fr", True), ("en", False)])
async def test_the_language_chooses_the_word_lists(language, goes_on):
    async with Rig(greeting=TWENTY, language=language) as rig:
        await rig.wait(1000)
        await rig.say("D'accord.")
        await rig.wait(500)
        assert rig.audible == goes_on


@settings(max_examples=15)
@given(st.integers(50, 280))
def test_wherever_a_count_is_stopped_the_history_has_the_words_played_and_no_other(frames):
    async def run():
        async with Rig(greeting=TWENTY) as rig:
            await rig.wait(20 * frames)
            await rig.say("Stop.")
            played_s = sum(bool(frame[-1]) for frame in rig.frames) * 0.02
            await rig.wait(800)
            kept = rig.mind.requests[-1][1][1].split()
            assert kept == TWENTY.split()[: len(kept)]
            assert abs(len(kept) - played_s / WORD_S) <= 0.51

    asyncio.run(run())


SOUNDS = st.sampled_from(["word", "sentence.", "cough", "click"])


@settings(max_examples=25)
@given(st.lists(st.tuples(SOUNDS, st.integers(3, 20), st.integers(0, 90)), min_size=1, max_size=6))
def test_however_the_caller_pauses_every_word_is_kept_once_in_order_and_answered(script):
    async def run():
        async with Rig() as rig:
            rig.mind.answer = "one two three four five."
            said = []
            for index, (sound, frames, pause) in enumerate([*script, ("sentence.", 10, 200)]):
                if sound in ("cough", "click"):
                    await rig.play(tone(0.02) if sound == "click" else rig.ears.frame_of(""), 20 * frames)
                else:
                    said.append(f"w{index}{sound}")
                    await rig.say(said[-1], word_ms=20 * frames)
                await rig.wait(20 * pause)
            assert rig.statuses[-1] == "completed"
            history = await rig.history()
            assert " ".join(text for role, text in history if role == "user").split() == said
            assert history[-1] == ("assistant", rig.mind.answer)

    asyncio.run(run())
