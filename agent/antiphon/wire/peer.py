"""One end of a WebRTC call: audio both ways and a channel for events. The server and the probe share it."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from dataclasses import asdict, dataclass
from typing import Any, ParamSpec

from aiortc import RTCConfiguration, RTCPeerConnection, RTCRtpSender, RTCSessionDescription

from antiphon.audio.jitter import JitterStats, Packet
from antiphon.audio.opus import OPUS_RATE
from antiphon.audio.pcm import Samples
from antiphon.errors import AntiphonError
from antiphon.tasks import Tasks
from antiphon.wire.aiortc_hooks import divert_packets, gathering_on
from antiphon.wire.channel import LABEL, EventChannel
from antiphon.wire.inbound import InboundAudio
from antiphon.wire.offer import BadOffer, check_offer, without_candidates
from antiphon.wire.track import OutboundTrack

__all__ = ["RECEIVE_RATE", "BadOffer", "Peer", "PeerStats"]

log = logging.getLogger(__name__)
P = ParamSpec("P")

RECEIVE_RATE = OPUS_RATE
CONNECT_SECONDS = 15.0
# Even a client that sends no audio answers ICE's consent checks, which are at most 6 s apart.
VANISHED_SECONDS = 13.0
_SIGNS_OF_LIFE = ("packetsReceived", "requestsReceived", "responsesReceived")


@dataclass
class PeerStats(JitterStats):
    frames_sent: int = 0
    frames_failed: int = 0  # `next_frame` raised, or gave the wrong length
    late_ticks: int = 0
    messages_dropped: int = 0


class Peer:
    """Call `answer`, or `offer` and then `accept`; and `close` in the end, whatever has happened.

    `next_frame` gives 20 ms at SPEAK_RATE on every tick. `on_audio` gets a continuous stream at RECEIVE_RATE.
    The callbacks run on the event loop, and one that raises doesn't end the call.
    """

    def __init__(
        self,
        *,
        next_frame: Callable[[], Samples],
        on_audio: Callable[[Samples], None],
        on_message: Callable[[str | bytes], None],
        on_connected: Callable[[], None],
        ice_address: str | None = None,
    ) -> None:
        self._on_audio = self._guarded(on_audio)
        self._on_connected = self._guarded(on_connected)
        self._ice_address = ice_address
        self._track = OutboundTrack(next_frame)
        self._events = EventChannel(self._guarded(on_message))
        self._inbound: InboundAudio | None = None  # from the moment of connecting
        self._tasks = Tasks()
        self._negotiating = asyncio.Lock()
        self._ended = asyncio.Event()
        self._closing: asyncio.Task[None] | None = None

        self._connection = RTCPeerConnection(RTCConfiguration(iceServers=[]))  # None would mean Google's STUN
        self._connection.on("connectionstatechange", self._follow_state)
        self._connection.on("datachannel", self._events.attach)
        self._audio = self._connection.addTransceiver(self._track)
        codecs = RTCRtpSender.getCapabilities("audio").codecs
        self._audio.setCodecPreferences([codec for codec in codecs if codec.mimeType == "audio/opus"])
        divert_packets(self._audio.receiver, self._receive)

    @property
    def stats(self) -> PeerStats:
        return PeerStats(
            **asdict(self._inbound.stats if self._inbound else JitterStats()),
            frames_sent=self._track.frames_sent,
            frames_failed=self._track.frames_failed,
            late_ticks=self._track.metronome.late_ticks,
            messages_dropped=self._events.messages_dropped,
        )

    async def answer(self, offer_sdp: str) -> str:
        """Take a call. Nothing is sent to an address until a packet with our credentials has come from it."""
        offer_sdp = without_candidates(offer_sdp)
        check_offer(offer_sdp)
        try:
            await self._negotiate(self._take_offer(offer_sdp))
        except AntiphonError:
            raise
        except Exception as error:  # aiortc trips over odd offers in many ways
            raise BadOffer(error) from error
        self._tasks.start(self._watch())
        return self._connection.localDescription.sdp

    async def offer(self) -> str:
        self._events.attach(self._connection.createDataChannel(LABEL))
        await self._negotiate(self._gather())
        return self._connection.localDescription.sdp

    async def accept(self, answer_sdp: str) -> None:
        try:
            await self._negotiate(
                self._connection.setRemoteDescription(RTCSessionDescription(answer_sdp, "answer"))
            )
        except Exception as error:
            raise AntiphonError(f"Can't use the answer as SDP ({error}). Is this a WebRTC agent?") from error
        self._tasks.start(self._watch())

    def send(self, text: str) -> None:
        self._events.send(text)

    async def wait_closed(self) -> None:
        """Until the far end hangs up, fails, never connects or vanishes, or this end is closed."""
        await self._ended.wait()

    async def close(self) -> None:
        self._end()
        # aiortc never recovers from a cancelled close, so it runs in a task that nobody cancels.
        self._closing = self._closing or asyncio.create_task(self._release())
        await asyncio.shield(self._closing)

    async def _negotiate(self, step: Coroutine[Any, Any, None]) -> None:
        """A step runs to its end even if we are cancelled or closed: cut short, it would leak its sockets."""

        async def run() -> None:
            async with self._negotiating:
                await step

        await asyncio.shield(self._tasks.start(run()))

    async def _take_offer(self, sdp: str) -> None:
        await self._connection.setRemoteDescription(RTCSessionDescription(sdp, "offer"))
        if self._audio.stopped:
            raise BadOffer("its Opus is not opus/48000/2")
        for transceiver in self._connection.getTransceivers():
            if transceiver is not self._audio and not transceiver.stopped:
                transceiver.direction = "inactive"  # or aiortc would decode it into a queue that nobody reads
        await self._gather()

    async def _gather(self) -> None:
        with gathering_on(self._ice_address):
            await self._connection.setLocalDescription()
        if "a=candidate:" not in self._connection.localDescription.sdp:
            raise AntiphonError(
                f"Can't open a media port on {self._ice_address or 'any address'}. "
                "Set --ice-address to an IP address of this machine."
            )

    def _follow_state(self) -> None:
        state = self._connection.connectionState
        if state in ("failed", "closed"):
            self._end()
        elif state == "connected" and not self._inbound and not self._ended.is_set():
            self._inbound = InboundAudio(self._on_audio)
            self._on_connected()

    def _receive(self, packet: Packet) -> None:
        if self._inbound and not self._ended.is_set():
            self._inbound.push(packet)

    async def _watch(self) -> None:
        """aiortc waits for ever for a far end that never connects, and 30 s for one that vanishes."""
        clock = asyncio.get_running_loop().time
        deadline, signs = clock() + CONNECT_SECONDS, 0
        while clock() < deadline:
            await asyncio.sleep(min(CONNECT_SECONDS, VANISHED_SECONDS) / 10)
            before, signs = signs, await self._signs_of_life() if self._inbound else 0
            if signs != before:
                deadline = clock() + VANISHED_SECONDS
        self._end()

    async def _signs_of_life(self) -> int:
        report = await self._audio.sender.getStats()
        of_the_link = [entry for entry in report.values() if entry.type in ("transport", "candidate-pair")]
        return sum(getattr(entry, counter, 0) for entry in of_the_link for counter in _SIGNS_OF_LIFE)

    def _end(self) -> None:
        self._ended.set()
        if self._inbound:
            self._inbound.close()

    async def _release(self) -> None:
        async with self._negotiating:
            await self._connection.close()
        await self._tasks.close()
        # aiortc doesn't wait for its own connecting task, which notices within one 20 ms round of checks.
        await asyncio.sleep(0 if self._inbound else 0.025)

    def _guarded(self, callback: Callable[P, None]) -> Callable[P, None]:
        """Keep a callback's exceptions out of aiortc's loops, and keep it from running after the end."""
        failed = False

        def call(*args: P.args, **kwargs: P.kwargs) -> None:
            nonlocal failed
            try:
                if not self._ended.is_set():
                    callback(*args, **kwargs)
            except Exception:
                log.log(logging.DEBUG if failed else logging.ERROR, "A callback failed.", exc_info=True)
                failed = True

        return call
