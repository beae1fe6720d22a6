"""Opus, one packet at a time."""

import av
import numpy as np

from antiphon.audio.pcm import Samples

OPUS_RATE = 48_000  # the rate of Opus timestamps, and the only one that FFmpeg decodes to
BIT_RATE = 40_000


class OpusEncoder:
    """Mono speech, with enough redundancy for the far end to mend a lost packet from the next one."""

    def __init__(self, rate: int) -> None:
        self._codec = av.CodecContext.create("libopus", "w")
        assert isinstance(self._codec, av.AudioCodecContext)
        self._codec.sample_rate = self._rate = rate
        self._codec.layout = "mono"
        self._codec.format = "flt"
        self._codec.bit_rate = BIT_RATE
        self._codec.options = {"application": "voip", "fec": "1", "packet_loss": "10"}
        self._position = 0

    def encode(self, samples: Samples) -> bytes:
        """Exactly 20 ms in, one packet out."""
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], format="flt", layout="mono")
        frame.sample_rate = self._rate
        frame.pts = self._position
        self._position += len(samples)
        (packet,) = self._codec.encode(frame)
        return bytes(packet)


class OpusDecoder:
    """Any Opus stream, mixed down to mono."""

    rate = OPUS_RATE

    def __init__(self) -> None:
        self._codec = av.CodecContext.create("libopus", "r")
        assert isinstance(self._codec, av.AudioCodecContext)
        self._codec.sample_rate = OPUS_RATE
        self._codec.layout = "mono"
        self._codec.options = {"request_sample_fmt": "flt"}
        self._lost_packet = b""

    def decode(self, payload: bytes) -> Samples | None:
        if not payload:  # FFmpeg would take it for the end of the stream
            return None
        try:
            (frame,) = self._codec.decode(av.Packet(payload))
        except (av.FFmpegError, ValueError):
            return None
        # A header for one frame in the same mode, with no data, stands for a lost frame (RFC 6716, 3.2.1).
        self._lost_packet = bytes([payload[0] & 0xFC])
        return np.asarray(frame.to_ndarray()[0], np.float32)

    def conceal(self) -> Samples | None:
        return self.decode(self._lost_packet)
