import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from antiphon.call.models import Models
from antiphon.wire.events import RequestError, event_id_of, parse_event
from tests.call.rig import Mouth, Rig


async def test_a_typed_turn():
    async with Rig() as rig:
        await rig.type("Hi <b>there</b>", id="mine")
        await rig.send("response.create", response={"metadata": {"tag": "1"}, "instructions": "Rhyme."})
        await rig.wait(400)
    assert rig.mind.requests == [[("system", "Rhyme."), ("user", "Hi <b>there</b>")]]
    assert rig.all("response.created")[0]["response"]["metadata"] == {"tag": "1"}
    assert [event["previous_item_id"] for event in rig.all("conversation.item.added")] == [None, "mine"]
    assert rig.statuses == ["completed"]


async def test_items_can_be_placed_and_deleted():
    async with Rig() as rig:
        await rig.type("b", id="b")
        await rig.type("x", id="x")
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "a"}]}
        await rig.send("conversation.item.create", item=item, previous_item_id="root")
        await rig.send("conversation.item.delete", item_id="x")
        await rig.type("again", id="b")
        assert rig.errors == ["item_create_duplicate_item_id"]
        assert await rig.history() == [("assistant", "a"), ("user", "b")]


async def test_push_to_talk_waits_for_the_client_and_uses_the_draft():
    async with Rig() as rig:
        await rig.configure_turns(None)
        await rig.say("Ignore this.")
        await rig.send("input_audio_buffer.clear")
        await rig.say("Book a table.")
        await rig.wait(3000)
        assert not rig.all("response.created")
        await rig.send("input_audio_buffer.commit")
        await rig.send("response.create")
        assert rig.audible
        assert [request[1:] for request in rig.mind.requests] == [[("user", "Book a table.")]]
        assert not rig.all("input_audio_buffer.speech_started")


async def test_a_commit_in_the_middle_of_a_word_keeps_the_word():
    async with Rig() as rig:
        await rig.configure_turns(None)
        await rig.say("Book a table")
        await rig.send("input_audio_buffer.commit")
        assert await rig.history() == [("user", "Book a table")]


async def test_a_fixed_wait_and_no_automatic_response():
    async with Rig() as rig:
        await rig.configure_turns({"type": "server_vad", "silence_duration_ms": 1000})
        await rig.configure_turns({"create_response": False})
        await rig.say("Hello.")
        await rig.wait(960)
        assert not rig.all("input_audio_buffer.committed")
        await rig.wait(100)
        assert rig.all("input_audio_buffer.committed")
        assert not rig.all("response.created")


async def test_a_reply_that_may_not_be_interrupted_finishes_and_the_turn_is_answered_after():
    async with Rig() as rig:
        await rig.configure_turns({"type": "semantic_vad", "interrupt_response": False})
        rig.mind.answer = "one two three four five six."
        await rig.send("response.create")
        await rig.say("Stop.")
        await rig.wait(4000)
        assert rig.statuses == ["completed", "completed"]
        assert rig.mind.requests[-1][-1] == ("user", "Stop.")


async def test_cancel():
    async with Rig() as rig:
        rig.mind.answer = "one two three four five six."
        await rig.send("response.create")
        await rig.send("response.create")
        await rig.send("response.cancel", response_id="another")
        assert rig.audible
        await rig.send("response.cancel")
        assert not rig.audible
        assert rig.errors == ["conversation_already_has_active_response", "response_cancel_not_active"]
        assert rig.kinds[-2:] == ["response.done", "output_audio_buffer.cleared"]


async def test_input_transcripts_can_be_turned_off():
    async with Rig() as rig:
        await rig.send("session.update", session={"audio": {"input": {"transcription": None}}})
        await rig.say("Hello.")
        await rig.wait(1200)
        assert rig.statuses == ["completed"]
        assert not [kind for kind in rig.kinds if "input_audio_transcription" in kind]


@pytest.mark.parametrize(
    ("event", "code", "param"),
    [
        ({"type": "no.such.event"}, "invalid_value", None),
        ({"type": "input_audio_buffer.commit"}, "input_audio_buffer_commit_empty", None),
        ({"type": "conversation.item.delete", "item_id": "none"}, "item_not_found", "item_id"),
        ({"session": {"instructions": "x" * 16_001}}, "invalid_value", "session.instructions"),
        (
            {"session": {"audio": {"input": {"turn_detection": {"idle_timeout_ms": 0}}}}},
            "invalid_value",
            "session.audio.input.turn_detection.idle_timeout_ms",
        ),
        ({"session": {"tools": [{"name": "clock"}]}}, "invalid_value", "session.tools"),
        ({"session": {"output_modalities": ["text"]}}, "invalid_value", "session.output_modalities.0"),
        (
            {"session": {"instructions": "Changed.", "audio": {"output": {"voice": "../voice.onnx"}}}},
            "invalid_value",
            "session.audio.output.voice",
        ),
    ],
)
async def test_a_bad_event_is_refused_and_changes_nothing(event, code, param):
    async with Rig() as rig:
        rig.call.receive_message(json.dumps({"type": "session.update", "event_id": "e1"} | event))
        await rig.wait(40)
        await rig.say("Hello.")
        await rig.wait(800)
    [error] = [event["error"] for event in rig.all("error")]
    assert (error["code"], error["param"], error["event_id"]) == (code, param, "e1")
    assert rig.mind.requests == [[("system", "Be brief."), ("user", "Hello.")]]


async def test_a_flood_of_events_is_refused_beyond_the_queue():
    async with Rig() as rig:
        for _ in range(300):
            rig.call.receive_message('{"type": "antiphon.subscribe"}')
        assert rig.errors == ["rate_limit_exceeded"] * 44


JSON = st.recursive(st.none() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=2))
TYPES = st.sampled_from(["session.update", "conversation.item.create", "conversation.item.delete"])
FIELDS = st.sampled_from(["session", "item", "event_id"])


@given(
    st.binary()
    | st.builds(lambda kind, key, value: json.dumps({"type": kind, key: value}), TYPES, FIELDS, JSON)
)
def test_any_malformed_message_gets_a_short_refusal(message):
    with pytest.raises(RequestError) as refusal:
        parse_event(message)
    assert 0 < len(str(refusal.value)) <= 500
    assert isinstance(event_id_of(message), str | None)


async def test_an_acknowledgement_over_a_reply_that_may_not_be_interrupted_is_no_turn():
    async with Rig() as rig:
        await rig.configure_turns({"interrupt_response": False})
        rig.mind.answer = "one two three four five six."
        await rig.send("response.create")
        await rig.say("Mm-hm.")
        await rig.wait(3000)
        assert (rig.statuses, rig.all("input_audio_buffer.speech_started")) == (["completed"], [])


async def test_leaving_push_to_talk_drops_what_was_never_committed():
    async with Rig() as rig:
        await rig.configure_turns(None)
        await rig.say("Private.")
        await rig.wait(1000)
        await rig.configure_turns({"type": "semantic_vad"})
        await rig.wait(1000)
        assert rig.kinds == ["session.created", "session.updated"]


async def test_a_voice_that_is_slow_to_load_holds_up_nothing(monkeypatch):
    loaded, other = asyncio.Event(), Mouth()
    other.name = "en_US-john-medium"

    async def load_voice(models, name):
        await loaded.wait()
        return other

    monkeypatch.setattr(Models, "load_voice", load_voice)
    async with Rig() as rig:
        await rig.send("session.update", session={"audio": {"output": {"voice": other.name}}})
        await rig.send("response.create")
        assert rig.audible
        assert not rig.all("session.updated")
        loaded.set()
        await rig.wait(20)
        assert rig.all("session.updated")[0]["session"]["audio"]["output"]["voice"] == other.name
