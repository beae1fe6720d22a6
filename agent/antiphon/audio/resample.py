"""Changing the sample rate of a stream."""

import av
import numpy as np

from antiphon.audio.pcm import Samples, silence


class Resampler:
    """Gives the same samples however the stream is cut. It keeps back about a millisecond until `flush`."""

    def __init__(self, from_rate: int, to_rate: int) -> None:
        self._from_rate = from_rate
        self._filter = av.AudioResampler(format="flt", layout="mono", rate=to_rate)

    def push(self, samples: Samples) -> Samples:
        if not len(samples):
            return samples
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], format="flt", layout="mono")
        frame.sample_rate = self._from_rate
        return self._convert(frame)

    def flush(self) -> Samples:
        """End the stream."""
        return self._convert(None)

    def _convert(self, frame: av.AudioFrame | None) -> Samples:
        pieces = [piece.to_ndarray()[0] for piece in self._filter.resample(frame)]
        return np.concatenate([silence(0), *pieces])


def resample(samples: Samples, from_rate: int, to_rate: int) -> Samples:
    resampler = Resampler(from_rate, to_rate)
    return np.concatenate([resampler.push(samples), resampler.flush()])
