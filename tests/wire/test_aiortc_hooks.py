"""These fail when an upgrade of aiortc or aioice moves what aiortc_hooks.py reaches for."""

import asyncio
import re
from types import SimpleNamespace

import aioice.ice
import pytest
from aiortc import AudioStreamTrack, RTCConfiguration, RTCPeerConnection

from antiphon.wire import aiortc_hooks
from antiphon.wire.aiortc_hooks import divert_packets, gathering_on
from tests.wire.ends import LOOPBACK, until


def new_connection():
    connection = RTCPeerConnection(RTCConfiguration(iceServers=[]))
    connection.addTrack(AudioStreamTrack())
    return connection


async def test_packets_come_to_us_and_not_to_aiortcs_decoder():
    near, far, packets = new_connection(), new_connection(), []
    divert_packets(near.getReceivers()[0], packets.append)
    try:
        with gathering_on(LOOPBACK):
            for offerer, answerer in (near, far), (far, near):
                await offerer.setLocalDescription()
                await answerer.setRemoteDescription(offerer.localDescription)
        await until(lambda: len(packets) >= 10)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(near.getReceivers()[0].track.recv(), 0.05)
    finally:
        await near.close()
        await far.close()
    assert (packets[9].sequence - packets[0].sequence) % 2**16 == 9
    assert (packets[9].timestamp - packets[0].timestamp) % 2**32 == 9 * 960
    assert all(packet.payload for packet in packets)


def test_a_receiver_without_the_buffer_is_an_error_and_not_a_silent_call():
    with pytest.raises(RuntimeError, match="aiortc"):
        divert_packets(SimpleNamespace(), print)


async def test_aioice_gathers_on_the_chosen_address_alone():
    connection = new_connection()
    with gathering_on(LOOPBACK):
        await connection.setLocalDescription()
    await connection.close()
    assert re.findall(r"a=candidate:\S+ \d udp \d+ (\S+)", connection.localDescription.sdp) == [LOOPBACK]


async def test_each_task_has_its_own_choice_and_other_users_of_aioice_keep_theirs(monkeypatch):
    async def chosen(address):
        with gathering_on(address):
            await asyncio.sleep(0)
            return aioice.ice.get_host_addresses(use_ipv4=True, use_ipv6=True)

    monkeypatch.setattr(aiortc_hooks, "_machine_addresses", lambda use_ipv4, use_ipv6: ["own"])
    assert await asyncio.gather(chosen("one"), chosen(None)) == [["one"], ["own", LOOPBACK]]
    assert aioice.ice.get_host_addresses(use_ipv4=True, use_ipv6=True) == ["own"]
