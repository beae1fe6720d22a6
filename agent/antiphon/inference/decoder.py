"""Running a transformer decoder a few tokens at a time, over a key/value cache."""

import math
import mmap
from collections.abc import Mapping, Sequence

import numpy as np

from antiphon.inference.checkpoint import Tensor
from antiphon.inference.runtime import InferenceSession, OrtValue


class Decoder:
    """One sequence in a graph built with `graph.DecoderGraph`.

    Past and present share one buffer, so going back, as after a discarded draft, only shortens `tokens`.
    """

    def __init__(
        self, session: InferenceSession, room: int, fixed: Mapping[str, Tensor] | None = None
    ) -> None:
        self.tokens: list[int] = []
        self.room = room
        self._session = session
        self._binding = session.io_binding()
        self._binding.bind_output("logits")

        past = [value for value in session.get_inputs() if value.name.startswith("past.")]
        _, heads, _, head_size = past[0].shape
        buffers = untouched_zeros((len(past), 1, heads, room, head_size))
        self.cache = buffers.reshape(-1, 2, heads, room, head_size)  # layer, key or value, head, position
        for value, buffer in zip(past, buffers, strict=True):
            shared = OrtValue.ortvalue_from_numpy(buffer)
            self._binding.bind_ortvalue_input(value.name, shared)
            self._binding.bind_ortvalue_output(value.name.replace("past.", "present."), shared)
        self.fixed = fixed or {}  # the binding borrows their memory
        for name, tensor in self.fixed.items():
            self._binding.bind_cpu_input(name, tensor)

    def feed(self, tokens: Sequence[int], scored: int = 1) -> Tensor:
        """Append `tokens`, and give the logits that follow each of the last `scored` of them."""
        length = len(self.tokens) + len(tokens)
        inputs = {
            "tokens": np.array([tokens], np.int64),
            "positions": np.arange(len(self.tokens), length, dtype=np.int64),
            "length": np.array(length, np.int32),
            "scored_from": np.array([len(tokens) - scored], np.int64),
        }
        for name, value in inputs.items():
            self._binding.bind_cpu_input(name, value)
        self._binding.bind_output("logits")
        self._session.run_with_iobinding(self._binding)
        self.tokens += tokens
        logits: Tensor = self._binding.get_outputs()[0].numpy()[0]
        return logits

    def probe(self, tokens: Sequence[int], outputs: Sequence[str]) -> list[Tensor]:
        """Append `tokens`, and give these other outputs of the graph."""
        for name in outputs:
            self._binding.bind_output(name)
        self.feed(tokens)
        return [value.numpy()[0] for value in self._binding.get_outputs()[-len(outputs) :]]

    def rewind(self, length: int) -> None:
        del self.tokens[length:]


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """How many tokens two sequences begin with in common."""
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def untouched_zeros(shape: tuple[int, ...]) -> Tensor:
    """Memory that costs nothing until written. numpy asks for huge pages, which a few tokens would fill."""
    return np.frombuffer(mmap.mmap(-1, math.prod(shape) * 4), np.float32).reshape(shape)
