"""A caller on a speakerphone, over WebRTC with the real models."""

import asyncio

from antiphon.audio.pcm import SPEAK_RATE
from bench.agent import running_agent
from bench.room import Acoustics, Room
from bench.scorecard import call, endings, events_of, user_messages
from tests.support import synthesise, words_of

GREETING = "Good evening. The kitchen closes at ten, so there is still time to order."


async def test_a_greeting_goes_on_through_its_own_echo_and_stops_when_told_to():
    stop = synthesise("Please stop talking.", SPEAK_RATE)
    with running_agent("--greeting", GREETING) as agent:
        async with call(agent, Room(Acoustics(loss_db=15, delay_ms=150))) as caller:
            await caller.event("response.done")
            await caller.wait_for_quiet(1.5)
        assert endings(caller) == ["completed"]
        assert not events_of(caller, "input_audio_buffer.speech_started")

        async with call(agent, Room(Acoustics(loss_db=15, delay_ms=300, mu_law=True))) as caller:
            await caller.wait_for_sound()
            await asyncio.sleep(1.5)
            speech = await caller.say(stop)
            await caller.until(lambda: user_messages(caller), 10)
        assert endings(caller, speech.start)[0] == "cancelled"
        assert "stop" in words_of(user_messages(caller)[0])
