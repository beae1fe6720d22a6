import pytest

from tests.call.rig import NOISE, Rig, tone

TIMEOUT = "input_audio_buffer.timeout_triggered"


def spoken(rig):
    return [event["transcript"].strip() for event in rig.all("response.output_audio_transcript.done")]


async def test_by_default_a_silent_caller_is_left_in_peace():
    async with Rig() as rig:
        await rig.wait(12_000)
        assert rig.kinds == ["session.created"]


@pytest.mark.parametrize(
    ("settings", "after_ms", "prompt"),
    [
        ({"idle_prompt": "Anyone?"}, 10_000, "Anyone?"),
        ({"idle_timeout": 2}, 2000, "Are you still there?"),
        ({"idle_timeout": 2, "language": "de"}, 2000, "Sind Sie noch da?"),
        ({"idle_timeout": 2, "language": "fi"}, 2000, "Hello?"),
    ],
)
async def test_the_idle_prompt_counts_from_the_end_of_the_last_reply(settings, after_ms, prompt):
    async with Rig(greeting="Good day to you.", **settings) as rig:
        await rig.wait(1200)
        assert await rig.wait_for_sound() == pytest.approx(after_ms, abs=100)
        await rig.wait(1500)
        assert spoken(rig)[1:] == [prompt]
        assert not rig.all(TIMEOUT)


async def test_the_idle_prompt_does_not_talk_over_a_long_turn():
    async with Rig(idle_timeout=1) as rig:
        await rig.say("I would like a", word_ms=500)
        await rig.wait(1100)
        assert not rig.all("response.created")


@pytest.mark.parametrize("create_response", [True, False])
async def test_a_client_sets_its_own_timeout_and_is_told(create_response):
    async with Rig(idle_prompt="Anyone?") as rig:
        await rig.configure_turns(
            {"type": "server_vad", "idle_timeout_ms": 1000, "create_response": create_response}
        )
        await rig.wait(1600)
        [event] = rig.all(TIMEOUT)
        assert event["audio_end_ms"] - event["audio_start_ms"] == 1000
        assert spoken(rig) == ["Anyone?"] * create_response


async def test_a_client_can_turn_the_idle_prompt_off():
    async with Rig(idle_timeout=1) as rig:
        await rig.configure_turns({"idle_timeout_ms": None})
        await rig.wait(2000)
        assert not rig.all("response.created")


async def test_neither_noise_nor_prompts_keep_a_silent_call_open():
    async with Rig(silence_limit=3, idle_timeout=1, idle_prompt="Anyone?") as rig:
        for sound in (tone(NOISE), rig.ears.frame_of("")) * 3:
            await rig.play(sound, 100)
            await rig.wait(1000)
        assert rig.ended
        [error] = rig.all("error")
        assert error["error"]["message"] == "The call was ended after 3 s of silence."


async def test_words_events_and_replies_keep_it_open():
    async with Rig(silence_limit=1, greeting="one two three four five six.") as rig:
        await rig.wait(2400)
        await rig.say("one two three four five six")
        await rig.wait(2000)
        await rig.type("Still here.")
        await rig.wait(800)
        assert not rig.ended
        await rig.wait(300)
        assert rig.ended


async def test_a_call_without_a_microphone_ends_too_unless_there_is_no_limit():
    for limit in (0, 1):
        async with Rig(silence_limit=limit) as rig:
            for _ in range(100):
                rig.call.next_frame()
            await rig.wait(40)
            assert rig.ended == bool(limit)


async def test_talk_under_push_to_talk_is_no_silence():
    async with Rig(idle_timeout=2, silence_limit=3) as rig:
        await rig.send("session.update", session={"audio": {"input": {"turn_detection": None}}})
        for _ in range(8):
            await rig.say("And more.")
            await rig.wait(100)
        assert rig.kinds == ["session.created", "session.updated"]


async def test_a_null_in_turn_detection_leaves_that_setting_alone():
    async with Rig() as rig:
        detection = {"type": "server_vad", "threshold": None, "silence_duration_ms": None}
        await rig.send("session.update", session={"audio": {"input": {"turn_detection": detection}}})
        assert rig.kinds == ["session.created", "session.updated"]
