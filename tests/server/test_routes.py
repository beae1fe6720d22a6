import asyncio
import json
import threading

import aiohttp
import psutil
import pytest
from aiohttp.test_utils import TestClient, TestServer

from antiphon.audio.pcm import silence
from antiphon.call.models import Models
from antiphon.probe.caller import Caller
from antiphon.server.app import make_app
from antiphon.settings import Settings
from antiphon.wire.peer import Peer
from tests.call.rig import Ears, Mind, Mouth

CALLS = "/v1/realtime/calls"


@pytest.fixture
async def client():
    mind = Mind()
    mind.answer = "word " * 100
    models = Models(Ears(), mind, Mouth(), vad=Ears())
    app = make_app(models, Settings(ice_address="127.0.0.1", max_calls=2))
    async with TestClient(TestServer(app)) as client:
        yield client


@pytest.fixture
async def offer():
    def ignore(*_):
        pass

    peer = Peer(
        next_frame=lambda: silence(480),
        on_audio=ignore,
        on_message=ignore,
        on_connected=ignore,
        ice_address="127.0.0.1",
    )
    yield await peer.offer()
    await peer.close()


async def calls_active(client):
    return float(
        (await (await client.get("/metrics")).text()).split("\nantiphon_calls_active ")[1].split()[0]
    )


async def until_no_calls(client):
    for _ in range(400):
        if not await calls_active(client):
            return
        await asyncio.sleep(0.05)
    pytest.fail("a call was never released")


async def test_the_page_is_served_under_a_strict_policy(client):
    page = await client.get("/")
    assert "<title>Antiphon" in await page.text()
    assert page.headers["Content-Security-Policy"].startswith("default-src 'self'")
    assert (await client.get("/static/main.js")).content_type.endswith("/javascript")
    assert (await (await client.get("/antiphon/info")).json())["models"] == {
        "stt": "ears",
        "llm": "mind",
        "voice": "mouth",
    }


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:8080", "Origin": "http://localhost:8080"}, 200),
        ({"Host": "[::1]:8080"}, 200),
        ({"Host": "site.example"}, 403),
        ({"Host": "127.0.0.1.site.example"}, 403),
        ({"Host": "site.example:8080", "Origin": "http://site.example:8080"}, 403),
        ({"Host": "localhost:port"}, 403),
        ({"Origin": "https://site.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
async def test_a_foreign_host_or_origin_is_refused(client, headers, status):
    assert (await client.get("/healthz", headers=headers)).status == status
    assert (await client.post(CALLS, headers=headers)).status == (400 if status == 200 else 403)


async def test_calls_are_admitted_up_to_the_limit_and_a_hang_up_frees_a_place(client, offer):
    answers = await asyncio.gather(*(client.post(CALLS, data=offer) for _ in range(3)))
    first, _, refused = sorted(answers, key=lambda answer: answer.status)
    assert sorted(answer.status for answer in answers) == [201, 201, 503]
    assert "Retry-After" in refused.headers
    assert (await calls_active(client), (await client.get("/readyz")).status) == (2, 503)
    assert (await client.post(first.headers["Location"] + "/hangup")).status == 200
    assert (await calls_active(client), (await client.get("/readyz")).status) == (1, 200)


@pytest.mark.parametrize(
    ("session", "status"),
    [({"instructions": "Hi"}, 201), ({"audio": {"output": {"voice": "none"}}}, 400), ([], 400)],
)
async def test_an_offer_may_bring_its_session(client, offer, session, status):
    form = aiohttp.FormData({"sdp": offer, "session": json.dumps(session)}, default_to_multipart=True)
    assert (await client.post(CALLS, data=form)).status == status
    assert await calls_active(client) == (status == 201)


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"", 400), (b"v=0\r\n", 400), (b"\xff\xfe", 400), (b"x" * 300_000, 413)],
    ids=range(4),
)
async def test_a_bad_offer_is_refused_and_takes_no_place(client, body, status):
    assert (await client.post(CALLS, data=body)).status == status
    assert await calls_active(client) == 0


async def test_callers_that_leave_in_the_middle_of_a_reply_or_never_connect_leave_nothing(
    client, offer, monkeypatch
):
    async def leave_early():
        async with Caller(str(client.make_url("/"))) as caller:
            caller.send({"type": "response.create"})
            await caller.event("output_audio_buffer.started")
        await until_no_calls(client)

    def usage():
        udp = psutil.Process().net_connections("udp")
        decoders = [thread for thread in threading.enumerate() if "decoder" in thread.name]
        return len(asyncio.all_tasks()), len(decoders), len(udp)

    await until_no_calls(client)
    before = usage()
    for _ in range(10):
        await leave_early()
    monkeypatch.setattr("antiphon.wire.peer.CONNECT_SECONDS", 0.05)
    for _ in range(10):
        assert (await client.post(CALLS, data=offer)).status == 201
        await until_no_calls(client)
    await asyncio.sleep(0.2)
    assert usage() == before
