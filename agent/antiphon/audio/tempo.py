"""Changing the speed of a stream, and not its pitch."""

import contextlib
import math
from fractions import Fraction

import av
import av.filter
import numpy as np

from antiphon.audio.encode import frame_of
from antiphon.audio.pcm import Samples, silence

_SLOWEST_FILTER = 0.5


class Tempo:
    def __init__(self, speed: float, rate: int) -> None:
        self._rate = rate
        self._graph = None if speed == 1 else _graph(speed, rate)

    def push(self, samples: Samples) -> Samples:
        if self._graph is None or not len(samples):
            return samples
        self._graph.push(frame_of(samples, self._rate))
        return _drain(self._graph)

    def flush(self) -> Samples:
        """End the stream."""
        if self._graph is None:
            return silence(0)
        self._graph.push(None)
        return _drain(self._graph)


def _graph(speed: float, rate: int) -> av.filter.Graph:
    stages = [speed] if speed >= _SLOWEST_FILTER else [math.sqrt(speed)] * 2
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_abuffer(sample_rate=rate, format="flt", layout="mono", time_base=Fraction(1, rate)),
        *(graph.add("atempo", str(stage)) for stage in stages),
        graph.add("abuffersink"),
    ).configure()
    return graph


def _drain(graph: av.filter.Graph) -> Samples:
    pieces = [silence(0)]
    with contextlib.suppress(BlockingIOError, EOFError):
        while True:
            pieces.append(graph.pull().to_ndarray()[0])
    return np.concatenate(pieces)
