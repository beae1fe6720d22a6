"""The data channel that carries a call's events."""

import logging
from collections.abc import Callable

from aiortc import RTCDataChannel

log = logging.getLogger(__name__)

LABEL = "oai-events"
MAX_WAITING = 256  # messages, until the channel opens
MAX_UNSENT_BYTES = 1 << 20  # towards a far end that has stopped reading


class EventChannel:
    """Can be written to before it opens, or though it never does. When full, it drops the newest."""

    def __init__(self, on_message: Callable[[str | bytes], None]) -> None:
        self.messages_dropped = 0
        self._on_message = on_message
        self._channel: RTCDataChannel | None = None
        self._waiting: list[str] = []

    def attach(self, channel: RTCDataChannel) -> None:
        """Only the first channel with our label counts. What comes on any other is discarded."""
        if self._channel is None and channel.label == LABEL:
            self._channel = channel
            channel.on("message", self._on_message)
            channel.on("open", self._flush)
            self._flush()

    def send(self, text: str) -> None:
        if len(self._waiting) < MAX_WAITING:
            self._waiting.append(text)
        else:
            self.messages_dropped += 1
        self._flush()

    def _flush(self) -> None:
        while self._waiting and self._channel and self._channel.readyState == "open":
            self._transmit(self._channel, self._waiting.pop(0))

    def _transmit(self, channel: RTCDataChannel, text: str) -> None:
        if channel.bufferedAmount > MAX_UNSENT_BYTES:
            self.messages_dropped += 1
            return
        try:
            channel.send(text)
        except ValueError as error:  # larger than the far end takes, or not valid Unicode
            self.messages_dropped += 1
            log.warning("An event of %d characters was dropped (%s).", len(text), type(error).__name__)
