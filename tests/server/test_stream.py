"""The protocol of VibeVoice's web demo, and text in messages."""

import asyncio
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import aiohttp
import numpy as np
import pytest

from antiphon.audio.pcm import SPEAK_RATE
from antiphon.server.studio import LONGEST_TEXT
from antiphon.speak.voice import MOST_GUIDANCE, MOST_STEPS, Sampling
from tests import support

ENDLESS = "word " * 10_000
FAILURE = ["generation_error", "backend_error", "backend_stream_complete"]


@dataclass
class Heard:
    order: list = field(default_factory=list)
    logs: dict = field(default_factory=dict)  # the last of each event
    frames: list = field(default_factory=list)
    close: tuple = ()

    @property
    def samples(self):
        return np.frombuffer(b"".join(self.frames), "<i2")

    @property
    def error(self):
        assert self.order[-3:] == FAILURE
        return self.logs["backend_error"]["data"]["message"]


async def listen(socket):
    heard = Heard()
    while (message := await socket.receive(60)).type != aiohttp.WSMsgType.CLOSE:
        if message.type == aiohttp.WSMsgType.BINARY:
            heard.order.append("audio")
            heard.frames.append(message.data)
        else:
            log = json.loads(message.data)
            heard.order.append(log["event"])
            heard.logs[log["event"]] = log
    heard.close = (message.data, message.extra)
    return heard


async def hear(client, **query):
    return await listen(await client.ws_connect("/stream", params=query))


async def first_frame(socket):
    while (await socket.receive(60)).type == aiohttp.WSMsgType.TEXT:
        pass


async def test_the_config_lists_every_voice_in_order(serve, drone):
    config = await (await (await serve(drone)).get("/config")).json()
    assert config == {"voices": sorted(config["voices"]), "default_voice": "drone"}
    assert {"drone", "en-Carter_man", "en_US-bryce-medium"} <= set(config["voices"])


async def test_a_stream_has_whole_frames_and_its_events_in_order(serve, drone):
    heard = await hear(await serve(drone), text="Hello.")

    assert heard.order == [
        "backend_request_received",
        *("audio", "model_progress", "backend_first_chunk_sent"),
        *("audio", "model_progress"),
        "backend_stream_complete",
    ]
    assert [len(frame) for frame in heard.frames] == [6400, 6400]
    assert heard.samples.tolist() == [16383] * 6000 + [0] * 400
    assert heard.close == (1000, "")
    assert {event: log["data"] for event, log in heard.logs.items()} == {
        "backend_request_received": {
            "text_length": 6,
            "cfg_scale": 1.5,
            "inference_steps": None,
            "voice": None,
        },
        "model_progress": {"generated_sec": 6400 / 24000, "chunk_sec": 3200 / 24000},
        "backend_first_chunk_sent": {},
        "backend_stream_complete": {},
    }
    log = heard.logs["backend_stream_complete"]
    assert (log["type"], len(log["timestamp"])) == ("log", len("2025-01-01 00:00:00.000"))
    assert abs(datetime.fromisoformat(log["timestamp"] + "+08:00") - datetime.now(UTC)) < timedelta(minutes=9)


@pytest.mark.parametrize(("level", "sample"), [(-0.5, -16383), (-3.0, -32767)])
async def test_samples_are_truncated_and_a_loud_frame_is_scaled(serve, drone, level, sample):
    drone.level = level
    assert (await hear(await serve(drone), text="Hello.")).samples[0] == sample


@pytest.mark.parametrize("text", ["", " \n"])
async def test_empty_text_completes_without_audio(serve, drone, text):
    heard = await hear(await serve(drone), text=text)
    assert (heard.order, heard.close[0]) == (["backend_request_received", "backend_stream_complete"], 1000)


@pytest.mark.parametrize(
    ("cfg", "steps", "guidance_used", "steps_used"),
    [
        ("2.5", "10", 2.5, 10),
        ("", "", 1.5, 7),
        ("high", "2.5", 1.5, 7),
        ("0", "-1", 1.5, 7),
        ("nan", "9" * 5000, 1.5, 7),
        ("inf", "100000", MOST_GUIDANCE, MOST_STEPS),
    ],
    ids=range(6),
)
async def test_the_query_is_read_leniently(serve, drone, cfg, steps, guidance_used, steps_used):
    heard = await hear(await serve(drone, steps=7), text="Hi.", cfg=cfg, steps=steps)
    assert drone.samplings == [Sampling(guidance=guidance_used, steps=steps_used)]
    assert heard.logs["backend_request_received"]["data"]["cfg_scale"] == guidance_used


async def test_an_unknown_voice_is_the_default_and_never_a_path(serve, drone):
    client = await serve(drone)
    for voice in ("Wayne", "DRONE", __file__, "tests/data/vibevoice/voices/en-Tiny_man.pt"):
        heard = await hear(client, text="Hi.", voice=voice)
        assert heard.logs["backend_request_received"]["data"]["voice"] == voice
    assert drone.said == ["Hi."] * 4


async def test_a_failing_voice_is_reported_without_its_private_cause(serve, drone, caplog):
    heard = await hear(await serve(drone), text="Now fail.")
    assert (heard.error, heard.close[0]) == ("The voice drone failed. The server's log has the cause.", 1000)
    assert "/a/private/path" in caplog.text


async def test_the_longest_text_fits_in_the_query_whatever_its_characters(serve, drone):
    client, text = await serve(drone), "😀" * (LONGEST_TEXT - 5) + " End."
    await hear(client, text=text)
    assert drone.said == ["End."]
    assert "over 50,000 characters" in (await hear(client, text=text + "!")).error


async def test_text_in_messages_is_spoken_before_it_ends(serve, drone):
    socket = await (await serve(drone)).ws_connect("/stream")
    for piece in ("Hel", "", "lo the", "re"):
        await socket.send_json({"text": piece})
    await first_frame(socket)
    assert drone.said == ["Hello"]
    await socket.send_json({"text": ", you.", "end": True})
    await socket.send_json({"text": " Too late."})
    heard = await listen(socket)
    assert (drone.said, heard.close[0]) == (["Hello", "there,", "you."], 1000)
    assert "backend_error" not in heard.order


async def test_a_client_far_ahead_of_the_voice_can_still_leave_at_once(serve, drone, until_streams):
    client = await serve(drone)
    socket = await client.ws_connect("/stream")
    for _ in range(5):
        await socket.send_json({"text": ENDLESS})
    await socket.close()
    await until_streams(client, 0)
    assert len(drone.said) < 1000


async def test_too_much_waiting_text_is_refused_without_being_spoken(serve, drone, monkeypatch):
    monkeypatch.setattr("antiphon.server.inbox.MOST_WAITING", 2000)
    socket = await (await serve(drone)).ws_connect("/stream")
    for _ in range(100):
        await socket.send_json({"text": "word " * 20})
    assert "Over 2,000 characters are waiting" in (await listen(socket)).error
    assert len(drone.said) < 400


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("plain words", "must be JSON"),
        ('{"txt": "Hi"}', "must be JSON"),
        (json.dumps({"text": "a" * (LONGEST_TEXT + 1)}), "over 50,000"),
        (None, "Nothing came for 0.3 s"),
    ],
    ids=range(4),
)
async def test_a_bad_or_missing_message_ends_the_stream_after_the_text_so_far(
    serve, drone, monkeypatch, message, cause
):
    if not message:
        monkeypatch.setattr("antiphon.server.studio.PATIENCE_SECONDS", 0.3)
    socket = await (await serve(drone)).ws_connect("/stream")
    await socket.send_json({"text": "So far."})
    if message:
        await socket.send_str(message)
    assert cause in (await listen(socket)).error
    assert drone.said == ["So", "far."]


async def test_streams_beyond_the_limit_are_refused_until_one_leaves(serve, drone, until_streams):
    client = await serve(drone, max_streams=2)
    idle = await client.ws_connect("/stream")
    speaking = await client.ws_connect("/stream", params={"text": ENDLESS})
    await until_streams(client, 2)

    refused = await hear(client, text="Hi.")
    assert (refused.order, refused.close) == (["backend_busy"], (1013, "Service busy"))
    assert "--max-streams" in refused.logs["backend_busy"]["data"]["message"]
    assert (await client.post("/v1/audio/speech", json={"input": "Hi."})).status == 503

    await asyncio.gather(idle.close(), speaking.close())
    await until_streams(client, 0)
    assert len(drone.said) < 10_000
    assert (await hear(client, text="Hi.")).frames


async def test_a_client_that_reads_nothing_holds_the_voice_back_and_is_dropped(
    serve, drone, until_streams, monkeypatch
):
    monkeypatch.setattr("antiphon.server.studio.PATIENCE_SECONDS", 0.3)
    client = await serve(drone)
    socket = await client.ws_connect("/stream", params={"text": ENDLESS})
    await first_frame(socket)
    await until_streams(client, 0)
    assert len(drone.said) < 1000


async def test_a_server_that_stops_does_not_wait_for_its_streams(serve, drone, until_streams):
    client = await serve(drone)
    socket = await client.ws_connect("/stream")
    await until_streams(client, 1)
    await client.app.shutdown()
    assert [message.json()["event"] async for message in socket] == ["backend_request_received"]


async def test_plain_http_is_pointed_to_the_other_route(serve, drone):
    response = await (await serve(drone)).get("/stream?text=Hi")
    assert (response.status, "/v1/audio/speech" in await response.text()) == (400, True)


async def test_piper_speaks_to_several_clients_at_once(serve):
    client = await serve(support.default_voice())
    texts = ["The garden is full of yellow flowers.", "Please close the window before you leave."]
    for text, heard in zip(texts, await asyncio.gather(*(hear(client, text=t) for t in texts)), strict=True):
        said = support.transcribe((heard.samples / 32768).astype(np.float32), SPEAK_RATE)
        assert support.words_of(said) == support.words_of(text)


async def test_vibevoice_gives_each_of_several_clients_what_it_gives_them_alone(serve, tiny_voice):
    client = await serve(tiny_voice, seed=1)
    queries = [
        {"text": "One for the money."},
        {"text": "One for the money.", "cfg": "3"},
        {"text": "One for the money.", "steps": "2"},
        {"text": "Two for the show, three to get ready."},
    ]
    alone = [(await hear(client, **query)).samples for query in queries]
    together = await asyncio.gather(*(hear(client, **query) for query in queries))
    assert len({samples.tobytes() for samples in alone}) == len(queries)
    for expected, heard in zip(alone, together, strict=True):
        assert {len(frame) for frame in heard.frames} == {6400}
        np.testing.assert_allclose(heard.samples, expected, atol=np.abs(expected).max() / 20)

    socket = await client.ws_connect("/stream")
    for character in queries[0]["text"]:
        await socket.send_json({"text": character})
    await socket.send_json({"end": True})
    np.testing.assert_array_equal((await listen(socket)).samples, alone[0])

    answer = await client.post(
        "/v1/audio/speech", json={"input": queries[0]["text"], "response_format": "pcm"}
    )
    np.testing.assert_allclose(np.frombuffer(await answer.read(), "<i2"), alone[0], atol=2)
