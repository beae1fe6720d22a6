"""Silero's voice activity model, on a thread of its own so that it never waits behind a larger one."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import numpy as np

from antiphon.audio.pcm import LISTEN_RATE, Framer, Samples, silence
from antiphon.inference.runtime import InferenceSession, open_session

_HOP = 512
_CONTEXT = 64


class Silero:
    def __init__(self) -> None:
        # Found by path: importing the package would import torch, and set it to one thread.
        graph = metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
        self._session = open_session(Path(str(graph)), threads=1)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="antiphon-vad")

    def stream(self) -> "SileroStream":
        return SileroStream(self._session, self._thread)

    def close(self) -> None:
        self._thread.shutdown()


class SileroStream:
    """The model's memory of one caller."""

    def __init__(self, session: InferenceSession, thread: ThreadPoolExecutor) -> None:
        self._session = session
        self._thread = thread
        self._hops = Framer(_HOP)
        self._context = silence(_CONTEXT)
        self._state = np.zeros((2, 1, 128), np.float32)
        self._probability = 0.0

    async def speech_probability(self, frame: Samples) -> float:
        """The model's latest word, which is on the last whole 32 ms."""
        for hop in self._hops.push(frame):
            self._probability = await asyncio.get_running_loop().run_in_executor(self._thread, self._run, hop)
        return self._probability

    def _run(self, hop: Samples) -> float:
        audio = np.concatenate([self._context, hop])[None]
        inputs = {"input": audio, "state": self._state, "sr": np.array(LISTEN_RATE, np.int64)}
        probability, self._state = self._session.run(None, inputs)
        self._context = hop[-_CONTEXT:]
        return float(probability[0, 0])
