import pytest

from tests.call.rig import NOISE, Rig, tone

COUNT = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen."


async def start_counting(rig, ms):
    rig.mind.answer = COUNT
    await rig.say("Please count.")
    await rig.wait_for_sound()
    await rig.wait(ms)
    rig.mind.answer = "Certainly."


async def test_a_spoken_turn_sends_the_standard_events_in_order():
    async with Rig() as rig:
        await rig.say("Hello there.")
        await rig.wait(1000)
    assert rig.kinds == [
        "session.created",
        "input_audio_buffer.speech_started",
        "input_audio_buffer.speech_stopped",
        "input_audio_buffer.committed",
        "conversation.item.added",
        "conversation.item.done",
        "conversation.item.input_audio_transcription.delta",
        "conversation.item.input_audio_transcription.completed",
        "response.created",
        "response.output_item.added",
        "conversation.item.added",
        "response.content_part.added",
        "output_audio_buffer.started",
        "response.output_audio_transcript.delta",
        "response.output_audio.done",
        "response.output_audio_transcript.done",
        "response.content_part.done",
        "response.output_item.done",
        "conversation.item.done",
        "response.done",
        "output_audio_buffer.stopped",
    ]
    assert rig.mind.requests == [[("system", "Be brief."), ("user", "Hello there.")]]
    assert rig.all("response.done")[0]["response"]["output"][0]["content"][0]["transcript"] == "Certainly."


async def test_a_draft_is_made_during_the_wait_and_shows_nothing_until_the_turn_ends():
    async with Rig() as rig:
        await rig.say("Hello there, friend.")
        await rig.wait(200)
        assert len(rig.mind.requests) == 1
        assert rig.kinds[-1] == "input_audio_buffer.speech_started"
        assert not rig.words_played
        await rig.wait(120)
        assert rig.audible
        assert len(rig.mind.requests) == 1


async def test_more_speech_discards_the_draft():
    async with Rig() as rig:
        rig.mind.answer = COUNT
        await rig.say("Book a table.")
        await rig.wait(200)
        await rig.say("For two.")
        assert rig.mind.open_streams == 0
        await rig.wait(400)
        assert rig.mind.requests[-1][1:] == [("user", "Book a table. For two.")]
        assert len(rig.all("response.created")) == 1


async def test_a_change_of_instructions_discards_the_draft():
    async with Rig() as rig:
        await rig.say("Hello.")
        await rig.wait(120)
        await rig.send("session.update", session={"instructions": "Be kind."})
        await rig.wait(800)
        assert [request[0][1] for request in rig.mind.requests] == ["Be brief.", "Be kind."]


async def test_an_llm_that_takes_no_drafts_sees_only_finished_turns():
    async with Rig(drafts=False) as rig:
        await rig.say("Book a table.")
        await rig.wait(200)
        await rig.say("For two.")
        await rig.wait(400)
        assert [request[1:] for request in rig.mind.requests] == [[("user", "Book a table. For two.")]]


async def test_a_false_start_becomes_one_user_message():
    async with Rig() as rig:
        await rig.send("antiphon.subscribe")
        await start_counting(rig, 300)
        await rig.say("To three.")
        await rig.wait(2000)
        assert rig.statuses == ["cancelled", "completed"]
        stale = [event["item"]["id"] for event in rig.all("conversation.item.added")[:2]]
        assert [event["item_id"] for event in rig.all("conversation.item.deleted")] == stale[::-1]
        assert rig.all("antiphon.caption")[-1]["text"] == "Please count. To three."
        assert await rig.history() == [("user", "Please count. To three."), ("assistant", "Certainly.")]


async def test_a_long_noise_on_a_false_start_does_not_lose_the_question():
    async with Rig() as rig:
        await start_counting(rig, 200)
        await rig.play(rig.ears.frame_of(""), 2200)
        await rig.wait(2000)
        assert await rig.history() == [("user", "Please count."), ("assistant", "Certainly.")]


@pytest.mark.parametrize("words", ["Stop.", "No.", "What about tomorrow then, or the day after?"])
async def test_an_interruption_stops_the_voice_and_the_llm_and_cuts_the_history(words):
    async with Rig() as rig:
        await start_counting(rig, 1400)
        await rig.play(rig.ears.frame_of(words.split()[0]), 60)
        assert not rig.audible
        assert rig.words_played == [1, 2, 3, 4, 5]
        await rig.say(" ".join(words.split()[1:]))
        await rig.wait(1000)
        assert rig.all("response.done")[0]["response"]["status_details"]["reason"] == "turn_detected"
        assert rig.mind.open_streams == 0
        assert (await rig.history())[1:3] == [("assistant", "one two three four five"), ("user", words)]


@pytest.mark.parametrize("sound", ["Mm-hm.", "Okay.", "Oh, I see.", "Ha ha!", ""])
async def test_the_reply_goes_on_from_the_same_word_after_an_acknowledgement(sound):
    async with Rig() as rig:
        await start_counting(rig, 1400)
        await rig.play(rig.ears.frame_of(sound), 300)
        await rig.wait(4500)
        assert rig.words_played == list(range(1, 17))
        assert rig.statuses == ["completed"]
        assert len(rig.all("input_audio_buffer.speech_started")) == 1
        assert await rig.history() == [("user", "Please count."), ("assistant", COUNT)]


async def test_a_noise_ducks_the_voice_and_no_more():
    async with Rig() as rig:
        await start_counting(rig, 300)
        await rig.play(tone(NOISE), 60)
        assert rig.frames[-1][-1] == pytest.approx(0.02 / 2)
        await rig.play(tone(NOISE), 140)
        assert rig.frames[-1][-1] == pytest.approx(0.02)


async def test_speech_that_starts_during_the_greeting_is_answered():
    async with Rig(greeting="Hello and welcome to you.") as rig:
        await rig.wait(400)
        await rig.say("I would like a table for two.")
        await rig.wait(800)
        assert rig.mind.requests[-1][1:] == [
            ("assistant", "Hello and"),
            ("user", "I would like a table for two."),
        ]
        assert not rig.all("conversation.item.deleted")


async def test_a_three_minute_monologue_has_live_captions_keeps_every_word_and_is_answered_as_quickly():
    words = [f"w{number}" for number in range(400)] + ["Any", "ideas?"]
    async with Rig() as rig:
        await rig.send("antiphon.subscribe")
        for start in range(0, 400, 10):
            await rig.say(" ".join(words[start : start + 10]), word_ms=420)
            await rig.wait(320)
        assert len(rig.all("antiphon.caption")) > 200
        assert rig.mind.read_ahead.split()[:395] == words[:395]
        await rig.say("Any ideas?")
        assert await rig.wait_for_sound() <= 320
        assert rig.ears.longest_s < 13
        await rig.wait(1000)
        assert rig.mind.requests[-1][1:] == [("user", " ".join(words))]
        assert rig.statuses == ["completed"]


async def test_only_a_little_is_generated_ahead_of_playout():
    async with Rig() as rig:
        await start_counting(rig, 500)
        assert rig.mind.open_streams == 1


@pytest.mark.parametrize("answer", ["", "*** 😀"])
async def test_a_reply_with_nothing_to_say_ends_cleanly(answer):
    async with Rig() as rig:
        rig.mind.answer = answer
        await rig.say("Hello.")
        await rig.wait(900)
        assert rig.statuses == ["completed"]
        assert not rig.words_played


@pytest.mark.parametrize("part", ["mind", "mouth"])
async def test_the_caller_is_told_of_a_failed_reply_and_the_call_goes_on(part, caplog):
    async with Rig() as rig:
        getattr(rig, part).error = RuntimeError("secret cause")
        await rig.say("Hello.")
        await rig.wait(1000)
        getattr(rig, part).error = None
        await rig.say("Again.")
        await rig.wait(1000)
    assert (rig.statuses, rig.errors) == (["failed", "completed"], ["reply_failed"])
    assert "secret cause" in caplog.text
    assert "secret cause" not in str(rig.events)


async def test_a_failed_greeting_leaves_the_call_listening():
    rig = Rig(greeting="Hello.")
    rig.mouth.error = RuntimeError()
    async with rig:
        rig.mouth.error = None
        await rig.say("Anyone there?")
        await rig.wait(1000)
        assert rig.statuses == ["failed", "completed"]


async def test_the_caller_is_told_of_a_failed_transcript_and_the_call_goes_on():
    async with Rig() as rig:
        rig.ears.broken = True
        await rig.say("Hello.")
        await rig.wait(1000)
        rig.ears.broken = False
        await rig.say("Again.")
        await rig.wait(1000)
        assert (rig.errors, rig.statuses) == (["transcription_failed"], ["completed"])


async def test_extra_events_go_only_to_a_client_that_asks():
    async with Rig() as rig:
        await rig.say("Hello.")
        await rig.wait(1000)
        assert not [kind for kind in rig.kinds if kind.startswith("antiphon.")]
        await rig.send("antiphon.subscribe")
        await rig.say("Hello.")
        await rig.wait(1000)
    [timing] = rig.all("antiphon.timing")
    assert timing["spoken"]
    assert list(timing["stages_ms"]) == ["wait", "stt", "llm", "tts", "playout"]
    assert sum(timing["stages_ms"].values()) == pytest.approx(timing["total_ms"], abs=0.1)


@pytest.mark.parametrize(
    ("ms", "probability", "doubt", "answered"),
    [
        (100, 1, 0.5, True),
        (100, 1, 1.3, False),
        (500, 1, 1.3, True),
        (500, 0.7, 0.5, True),
        (500, 0.7, 1.3, False),
    ],
)
async def test_words_count_if_either_model_is_sure_of_them(ms, probability, doubt, answered):
    async with Rig() as rig:
        rig.ears.probability, rig.ears.doubt = probability, doubt
        await rig.play(rig.ears.frame_of("Thank you."), ms)
        await rig.wait(1200)
        assert rig.statuses == ["completed"] * answered


@pytest.mark.parametrize("words", ["Yeah.", "And Spain?"])
async def test_speech_over_the_very_end_of_a_reply_is_the_next_turn(words):
    async with Rig() as rig:
        await rig.say("Hello.")
        while not rig.all("response.output_audio_transcript.delta"):
            await rig.wait(20)
        await rig.say(words)
        await rig.wait(1000)
        assert rig.mind.requests[-1][1:] == [("user", "Hello."), ("assistant", "Certainly."), ("user", words)]


async def test_a_breath_after_a_long_turn_adds_no_words():
    async with Rig() as rig:
        await rig.say("Hellooo", word_ms=6000)
        await rig.wait(400)
        rig.ears.doubt = 1.3
        await rig.play(rig.ears.frame_of("Thank you."), 60)
        await rig.wait(1000)
        assert rig.mind.requests[-1][1:] == [("user", "Hellooo")]


async def test_a_segment_that_fails_does_not_take_the_rest_of_the_turn_with_it():
    async with Rig() as rig:
        rig.ears.broken = True
        await rig.say("Lost", word_ms=6000)
        await rig.wait(400)
        rig.ears.broken = False
        await rig.say("Kept.")
        await rig.wait(1000)
        assert rig.mind.requests[-1][1:] == [("user", "Kept.")]


async def test_clearing_a_merged_turn_gives_back_its_first_part():
    async with Rig() as rig:
        await start_counting(rig, 200)
        await rig.say("To three.")
        await rig.wait(120)
        await rig.send("input_audio_buffer.clear")
        assert await rig.history() == [("user", "Please count.")]
