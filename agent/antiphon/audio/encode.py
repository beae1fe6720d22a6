"""Encoding audio as it is made, into a file or for a stream."""

import io
from typing import BinaryIO

import av
import numpy as np

from antiphon.audio.formats import Format
from antiphon.audio.pcm import Samples


def frame_of(samples: Samples, rate: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], format="flt", layout="mono")
    frame.sample_rate = rate
    return frame


class Encoder:
    """If the file can seek, `close` puts the length in its header."""

    def __init__(self, file: BinaryIO, format: Format, rate: int) -> None:
        # Without FFmpeg's own tag, a WAV header has the 44 bytes that simple clients skip.
        options = {"fflags": "+bitexact", "flush_packets": "1", **format.options}
        self._container = av.open(file, "w", format=format.container, container_options=options)
        stream = self._container.add_stream(format.codec, rate=rate, layout="mono", bit_rate=format.bit_rate)
        assert isinstance(stream, av.AudioStream)
        self._stream = stream
        self._rate = rate
        self._written = 0

    def write(self, samples: Samples) -> None:
        frame = frame_of(samples, self._rate)
        frame.pts = self._written
        self._written += len(samples)
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        self._container.mux(self._stream.encode(None))
        self._container.close()


class StreamEncoder:
    """Gives the bytes that are ready. The header says that the length is unknown."""

    def __init__(self, format: Format, rate: int) -> None:
        self._ready = _Unseekable()
        self._encoder = Encoder(self._ready, format, rate)

    def push(self, samples: Samples) -> bytes:
        self._encoder.write(samples)
        return self._ready.take()

    def flush(self) -> bytes:
        """End the stream."""
        self._encoder.close()
        return self._ready.take()


class _Unseekable(io.BytesIO):
    def seekable(self) -> bool:
        return False

    def take(self) -> bytes:
        content = self.getvalue()
        self.seek(0)
        self.truncate()
        return content
