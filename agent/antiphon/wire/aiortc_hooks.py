"""Everything that reaches into aiortc's and aioice's private parts.

Neither has a setting for these. tests/wire/test_aiortc_hooks.py fails when an upgrade moves them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import aioice.ice
from aiortc import RTCRtpReceiver
from aiortc.rtp import RtpPacket

from antiphon.audio.jitter import Packet

LOOPBACK = "127.0.0.1"

_JITTER_BUFFER = "_RTCRtpReceiver__jitter_buffer"
_machine_addresses = aioice.ice.get_host_addresses  # all but loopback
_chosen_addresses: ContextVar[list[str] | None] = ContextVar("chosen_addresses", default=None)


def divert_packets(receiver: RTCRtpReceiver, on_packet: Callable[[Packet], None]) -> None:
    """Take packets as they arrive. aiortc's own buffer adds 80 ms, and stalls for 260 ms on one loss.

    `on_packet` runs inside the DTLS read loop, where an exception closes the connection.
    """
    if not hasattr(receiver, _JITTER_BUFFER):  # assigning it would succeed, and do nothing
        raise RuntimeError("This version of aiortc keeps its jitter buffer somewhere else.")
    setattr(receiver, _JITTER_BUFFER, _Diversion(on_packet))


class _Diversion:
    def __init__(self, on_packet: Callable[[Packet], None]) -> None:
        self._on_packet = on_packet

    def add(self, packet: RtpPacket, retransmitted: bool = False) -> tuple[bool, list[object]]:
        self._on_packet(Packet(packet.sequence_number, packet.timestamp, packet.payload))
        return False, []  # no picture to ask for, no frames to decode


@contextmanager
def gathering_on(address: str | None) -> Iterator[None]:
    """Within this block, and for this task alone, ICE uses one address, or loopback and the machine's own."""
    addresses = [address] if address else [*_machine_addresses(use_ipv4=True, use_ipv6=True), LOOPBACK]
    token = _chosen_addresses.set(addresses)
    try:
        yield
    finally:
        _chosen_addresses.reset(token)


def _host_addresses(use_ipv4: bool, use_ipv6: bool) -> list[str]:
    return _chosen_addresses.get() or _machine_addresses(use_ipv4=use_ipv4, use_ipv6=use_ipv6)


aioice.ice.get_host_addresses = _host_addresses
