"""Real peers on loopback."""

import asyncio
import contextlib
import gc
import re
import socket
import time
import weakref

import aioice.ice
import pytest
from aiortc import AudioStreamTrack, RTCConfiguration, RTCPeerConnection, RTCSessionDescription

from antiphon.errors import AntiphonError
from antiphon.wire import peer as peer_module
from antiphon.wire.aiortc_hooks import gathering_on
from antiphon.wire.peer import RECEIVE_RATE, BadOffer
from tests.wire.ends import LOOPBACK, End, connected, resources, tone, until


@pytest.fixture(autouse=True)
async def nothing_is_left():
    before = resources()
    yield
    assert resources() == before


@pytest.fixture
async def server():
    end = End(tone(0.02))
    yield end
    await end.peer.close()


@pytest.fixture
async def offer():
    """One from a caller who is gone, so with no candidates."""
    peer = End().peer
    sdp = await peer.offer()
    await peer.close()
    return re.sub(r"a=(end-of-)?candidate.*\n", "", sdp)


@contextlib.asynccontextmanager
async def stock_client(server, *sections):
    """Plain aiortc with no data channel. Each section is a track or a kind, and a direction."""
    client = RTCPeerConnection(RTCConfiguration(iceServers=[]))
    try:
        for section in sections:
            client.addTransceiver(*section)
        with gathering_on(LOOPBACK):
            await client.setLocalDescription()
        answer = await server.peer.answer(client.localDescription.sdp)
        await client.setRemoteDescription(RTCSessionDescription(answer, "answer"))
        await until(lambda: server.connections)
        yield client
    finally:
        await client.close()


async def ends_within(peer, seconds):
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(peer.wait_closed(), seconds)
        return True
    return False


async def test_audio_and_events_go_both_ways(server):
    caller = End(tone(0.02))
    caller.peer.send("before it opened")
    server.peer.send("first")
    async with connected(caller, server):
        server.peer.send("second")
        await until(lambda: len(caller.loud_pieces) > 10 < len(server.loud_pieces))
        await until(lambda: len(caller.messages) == 2 and server.messages)
    assert (caller.messages, server.messages) == (["first", "second"], ["before it opened"])
    assert caller.connections == server.connections == 1
    assert server.peer.stats.packets_lost == server.peer.stats.packets_late == 0


async def test_a_stalled_loop_is_counted_and_breaks_no_sequence(server):
    async with connected(End(tone(0.02)), server) as (caller, _):
        await until(lambda: caller.loud_pieces)
        time.sleep(0.2)  # noqa: ASYNC251
        heard = len(caller.loud_pieces)
        await until(lambda: len(caller.loud_pieces) > heard + 5)
    assert server.peer.stats.late_ticks >= 1
    assert caller.peer.stats.packets_lost == caller.peer.stats.concealed_ms == 0


async def test_failing_callbacks_and_unsendable_events_do_not_end_the_call(server, caplog):
    calls = []

    def fail(*arguments):
        calls.append(arguments)
        raise RuntimeError

    async with connected(End(on_audio=fail, on_message=fail, next_frame=fail), server) as (caller, _):
        for text in ("x" * 300_000, "\ud800", "one", "two"):
            server.peer.send(text)
        await until(lambda: ["two"] in [[a for a in call if isinstance(a, str)] for call in calls])
        await until(lambda: server.peer.stats.packets_received > 10 < caller.peer.stats.packets_received)
        assert not await ends_within(caller.peer, 0.01)
    assert server.peer.stats.messages_dropped == 2
    assert sum(record.levelname == "ERROR" for record in caplog.records) == 3


async def test_a_hang_up_ends_the_other_side_and_its_callbacks(server):
    async with connected(End(), server) as (caller, _):
        await caller.peer.close()
        assert await ends_within(server.peer, 10)
        pieces = len(server.audio)
        server.peer.send("to nobody")
        await asyncio.sleep(0.15)
        assert len(server.audio) == pieces


async def test_a_caller_that_never_connects_is_given_up_on(server, offer, monkeypatch):
    monkeypatch.setattr(peer_module, "CONNECT_SECONDS", 0.1)
    await server.peer.answer(offer)
    assert await ends_within(server.peer, 10)
    assert not server.connections


async def test_a_caller_that_vanishes_is_given_up_on(server, monkeypatch):
    monkeypatch.setattr(peer_module, "VANISHED_SECONDS", 0.3)
    async with connected(End(), server):
        monkeypatch.setattr(aioice.ice.StunProtocol, "datagram_received", lambda *_: None)
        assert await ends_within(server.peer, 10)


async def test_a_client_that_only_listens_stays_on_and_is_heard_as_silence(server, monkeypatch):
    monkeypatch.setattr(peer_module, "VANISHED_SECONDS", 1.0)
    monkeypatch.setattr(aioice.ice, "CONSENT_INTERVAL", 0.1)
    async with stock_client(server, ("audio", "recvonly")) as client:
        server.peer.send("there is no channel for this")
        assert (await client.getReceivers()[0].track.recv()).samples == 960
        assert not await ends_within(server.peer, 1.5)
        await until(lambda: sum(map(len, server.audio)) > RECEIVE_RATE)
    assert not any(piece.any() for piece in server.audio)


async def test_video_and_further_audio_are_not_received(server):
    sections = ("video", "sendrecv"), (AudioStreamTrack(), "sendrecv"), (AudioStreamTrack(), "sendrecv")
    async with stock_client(server, *sections) as client:
        await until(lambda: server.peer.stats.packets_received > 5)
        assert [t.currentDirection for t in client.getTransceivers()] == ["inactive", "sendrecv", "inactive"]


@pytest.mark.parametrize(
    "line",
    [
        "a=candidate:{}\r\n",
        "a=candidate:{}\r\na=end-of-candidates \t\r\n",
        "a=x\ra=candidate:{}\n",
        "a=x\x0ba=candidate:{}\x1c",
        "a=x\u2028a=candidate:{}\u2029a=end-of-candidates:yes\x85",
        " A=Candidate:{}\r\n",
    ],
)
async def test_nothing_is_sent_to_an_address_that_an_offer_lists(server, offer, line):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as bystander:
        bystander.bind((LOOPBACK, 0))
        bystander.setblocking(False)
        port = bystander.getsockname()[1]
        listed = line.format(f"1 1 udp 2130706431 {LOOPBACK} {port} typ host")
        offer = re.sub(r"(m=\w+) \d+", rf"\1 {port}", offer).replace("a=ice-ufrag", listed + "a=ice-ufrag")
        await server.peer.answer(offer)
        assert not await ends_within(server.peer, 0.15)  # still waiting for the caller's own checks
        with pytest.raises(BlockingIOError):
            bystander.recv(2000)


async def test_a_name_in_an_offer_is_not_looked_up(server, offer, monkeypatch):
    lookups = []
    monkeypatch.setattr(aioice.ice, "get_or_create_mdns_protocol", lookups.append)
    listed = "a=candidate:1 1 udp 2130706431 caller.local 9 typ host\r\n"
    assert await server.peer.answer(offer.replace("a=ice-ufrag", listed + "a=ice-ufrag"))
    assert not lookups


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (r"(?s).+", "", "no audio"),
        (r"(?s).+", '{"sdp": "\x00"}', "no audio"),
        (r"m=audio \d+", "m=audio many", "Invalid media"),
        (r"m=audio \d+", "m=audio 0", "no audio"),
        ("m=audio", "m=video", "no audio"),
        ("opus/48000/2", "PCMU/8000", "no Opus"),
        ("opus/48000/2", "opus/8000", "opus/48000/2"),
        (r"a=ice-pwd.*\n", "", "password"),
        (r"a=setup.*\n", "", "DTLS role"),
        (r"a=fingerprint.*\n", "", "fingerprint"),
        (r"a=mid:\d", "a=mid:0", "MID"),
        (r"(?s)m=audio.+", r"\g<0>" * 5, "sections"),
    ],
)
async def test_a_bad_offer_is_refused_in_one_line(server, offer, pattern, replacement, cause):
    with pytest.raises(BadOffer, match=cause) as refusal:
        await server.peer.answer(re.sub(pattern, replacement, offer))
    assert "\n" not in str(refusal.value)


async def test_an_address_that_cannot_be_used_is_our_fault_and_not_the_offers(server, offer, monkeypatch):
    async def refuse(*arguments, **settings):
        raise OSError("Cannot assign requested address")

    monkeypatch.setattr(asyncio.get_running_loop(), "create_datagram_endpoint", refuse)
    with pytest.raises(AntiphonError, match="--ice-address") as error:
        await server.peer.answer(offer)
    assert not isinstance(error.value, BadOffer)


@pytest.mark.parametrize("steps", range(1, 14, 2))
@pytest.mark.parametrize("cancelled", [True, False])
async def test_closing_in_the_middle_of_answering_leaves_nothing(offer, steps, cancelled):
    before, peer = resources(), End().peer
    answering = asyncio.create_task(peer.answer(offer))
    for _ in range(steps):
        await asyncio.sleep(0)
    if cancelled:
        answering.cancel()
    await peer.close()
    await asyncio.gather(answering, return_exceptions=True)
    assert resources() == before


async def test_a_cancelled_close_still_finishes(server):
    before = resources()
    async with connected(End(), server):
        closing = asyncio.create_task(server.peer.close())
        for _ in range(3):
            await asyncio.sleep(0)
        closing.cancel()
    assert closing.cancelled()
    assert resources() == before


async def test_fifty_calls_that_drop_or_never_connect_leave_nothing(offer):
    async def one_call(connects):
        server = End()
        if connects:
            async with connected(End(), server):
                await until(lambda: server.peer.stats.packets_received)
        else:
            await server.peer.answer(offer)
            await server.peer.close()
        return weakref.ref(server.peer)

    before, peers = resources(), []
    for _ in range(5):
        peers += await asyncio.gather(*(one_call(number % 2) for number in range(10)))
    await asyncio.sleep(0.05)
    gc.collect()
    assert resources() == before
    assert not any(peer() for peer in peers)
