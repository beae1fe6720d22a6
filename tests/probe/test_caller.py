"""Live calls to the mock agent. The bounds leave room for a busy machine."""

import asyncio
import socket

import pytest

from antiphon.audio.pcm import level_db
from antiphon.errors import AntiphonError
from antiphon.probe.caller import CallEnded, Caller
from antiphon.probe.clips import Clip
from antiphon.probe.latency import Summary, measure_latency
from antiphon.probe.measures import time_to_silence
from antiphon.probe.signalling import Refused, calls_url, is_loopback
from antiphon.wire.track import MAX_CATCH_UP
from tests.probe.mock_agent import mock_agent, pattern
from tests.wire.ends import LOOPBACK, resources, until

QUESTION = pattern(0.04, 0.2, 0.04)


async def test_a_known_delay_is_read():
    before = resources()
    async with mock_agent(reply=(0.3, 0.3)) as agent, Caller(agent.url) as caller:
        turn = await caller.ask(QUESTION, quiet=0.3)
    assert 0.3 - MAX_CATCH_UP <= turn.latency < 2
    assert not turn.cut_in
    assert level_db(caller.heard.audio(turn.reply.start, turn.reply.end)) > -25
    assert resources() == before


async def test_an_answer_into_a_pause_is_a_cut_in_and_is_timed_to_the_final_reply():
    async with mock_agent(reply=(0.4, 0.2)) as agent, Caller(agent.url) as caller:
        turn = await caller.ask(pattern(0, 0.1, 1, 0.1), quiet=0.1)
    assert turn.cut_in
    assert 0.4 - MAX_CATCH_UP <= turn.latency < 2


async def test_an_interruption_is_timed_to_silence():
    async with mock_agent(greeting=(0, 20)) as agent, Caller(agent.url) as caller:
        await caller.wait_for_sound()
        interruption = await caller.say(QUESTION)
        await caller.wait_for_quiet(0.3)
    assert 0.02 <= time_to_silence(interruption, caller.heard.sounds) < 2


async def test_events_are_kept_with_their_times_and_each_is_returned_once():
    async with mock_agent() as agent, Caller(agent.url) as caller:
        caller.send({"number": 1})
        caller.send({"number": 2})
        first, second = await caller.event("echo"), await caller.event("echo")
        created = await caller.event("session.created")
        with pytest.raises(TimeoutError, match=r"No echo .* session\.created, echo, echo"):
            await caller.event("echo", seconds=0.05)
    assert (first["of"], second["of"]) == ({"number": 1}, {"number": 2})
    assert 0 < created.at <= first.at <= second.at < caller.now


async def test_a_hang_up_ends_every_wait():
    async with mock_agent() as agent, Caller(agent.url) as caller:
        await caller.event("session.created")
        waits = asyncio.gather(caller.event("never"), caller.say(pattern(0, 60)), return_exceptions=True)
        await agent.calls[0].peer.close()
        assert [type(error) for error in await waits] == [CallEnded, CallEnded]


async def test_turns_share_calls_wait_for_the_agent_and_redial_when_it_is_busy():
    async with mock_agent(reply=(0.1, 0.2), greeting=(0, 0.3), refusals=[503]) as agent:
        clips = [Clip("question", QUESTION)] * 3
        turns = await measure_latency(lambda: Caller(agent.url), clips, turns_per_call=2, quiet=0.5)
    summary = Summary.of(turns)
    assert (summary.turns, summary.cut_ins, summary.unanswered) == (3, 0, 0)
    assert [call.interruptions for call in agent.calls] == [0, 0]


async def test_an_unanswered_turn_counts_and_the_next_gets_a_new_call():
    async with mock_agent() as agent:
        clips = [Clip("question", QUESTION)] * 2
        turns = await measure_latency(lambda: Caller(agent.url), clips, patience=0.1, quiet=0.05)
    assert (Summary.of(turns).unanswered, Summary.of(turns).p50, len(agent.calls)) == (2, float("inf"), 2)


async def test_a_hang_up_in_the_middle_of_a_clip_is_an_unanswered_turn():
    async with mock_agent() as agent:
        clips = [Clip("monologue", pattern(0, 30))]
        measuring = asyncio.create_task(measure_latency(lambda: Caller(agent.url), clips, quiet=0.05))
        await until(lambda: agent.calls and agent.calls[0].hearing)
        await agent.calls[0].peer.close()
        assert Summary.of(await measuring).unanswered == 1


async def test_a_refusal_gives_the_agents_reason_in_one_line():
    before = resources()
    async with mock_agent(refusals=[403]) as agent:
        with pytest.raises(Refused, match=r"calls refused the call with HTTP 403: Not now\.$"):
            await measure_latency(lambda: Caller(f"{agent.url}?key=secret"), [Clip("question", QUESTION)])
    assert resources() == before


async def test_an_agent_that_is_not_running_is_named():
    with socket.socket() as deaf:
        deaf.bind((LOOPBACK, 0))
        with pytest.raises(AntiphonError, match=r"Can't reach http://127\.0\.0\.1"):
            await Caller(f"{LOOPBACK}:{deaf.getsockname()[1]}").__aenter__()


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("localhost:8080", "http://localhost:8080/v1/realtime/calls"),
        ("http://127.0.0.1:1/?model=echo", "http://127.0.0.1:1/v1/realtime/calls?model=echo"),
        ("https://[::1]/v1/", "https://[::1]/v1/realtime/calls"),
        ("http://localhost/agent/calls", "http://localhost/agent/calls"),
    ],
)
def test_a_bare_address_is_completed(address, url):
    assert str(calls_url(address)) == url
    assert is_loopback(calls_url(address))


@pytest.mark.parametrize("address", ["", "ws://localhost", "http://", "localhost:port"])
def test_what_is_not_an_http_address_is_refused(address):
    with pytest.raises(AntiphonError, match="not an HTTP address"):
        calls_url(address)


async def test_surroundings_carry_what_is_heard_back_into_the_microphone():
    async with mock_agent(greeting=(0.5, 20)) as agent, Caller(agent.url) as caller:
        caller.surround(lambda played, said: played + said)
        await until(lambda: agent.calls[0].interruptions)
    assert agent.calls[0].interruptions
