"""The jitter buffer's edge: it gives the buffer its packets, the time and a timer."""

import asyncio
from collections.abc import Callable

from antiphon.audio.jitter import JitterBuffer, JitterStats, Packet
from antiphon.audio.opus import OpusDecoder
from antiphon.audio.pcm import Samples

STALLED = 0.005  # a timer this late means that the event loop was held up


class InboundAudio:
    """Calls `on_audio` with a continuous stream from now until `close`, packets or no packets."""

    def __init__(self, on_audio: Callable[[Samples], None]) -> None:
        self._on_audio = on_audio
        self._loop = asyncio.get_running_loop()
        self._buffer = JitterBuffer(OpusDecoder(), self._loop.time())
        self._timer = self._loop.call_at(self._buffer.due, self._wake)
        self._excused = False

    @property
    def stats(self) -> JitterStats:
        return self._buffer.stats

    def push(self, packet: Packet) -> None:
        self._deliver(self._buffer.push(packet, self._loop.time()))

    def close(self) -> None:
        self._timer.cancel()

    def _wake(self) -> None:
        # If it was our own loop that stalled, the packets are in the socket, and a moment away.
        stalled = self._loop.time() - self._timer.when() > STALLED
        if stalled and not self._excused:
            self._excused = True
            self._timer = self._loop.call_later(STALLED, self._wake)
        else:
            self._deliver(self._buffer.poll(self._loop.time()))

    def _deliver(self, audio: Samples) -> None:
        self._excused = False
        self._timer.cancel()
        self._timer = self._loop.call_at(self._buffer.due, self._wake)
        if len(audio):
            self._on_audio(audio)
