"""The fast path: a Llama or Qwen style model on ONNX Runtime."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.convert import converted
from antiphon.inference.decoder import Decoder, shared_length
from antiphon.inference.runtime import InferenceSession, open_session
from antiphon.think.llama_graph import build_llama
from antiphon.think.llama_shape import LlamaShape

WORTH_MOVING = 256  # tokens; fewer are read again, which is exact


class LlamaContext(Decoder):
    def __init__(self, session: InferenceSession, shape: LlamaShape, room: int) -> None:
        super().__init__(session, room)
        self._shape = shape

    @classmethod
    def load(cls, checkpoint: Checkpoint, shape: LlamaShape, room: int) -> Self:
        graphs = converted(
            checkpoint.folder, "llama-1", lambda folder: build_llama(checkpoint, shape, folder)
        )
        return cls(open_session(graphs / "model.onnx"), shape, min(room, shape.positions))

    def fork(self) -> Self:
        twin = type(self)(self._session, self._shape, self.room)
        twin.tokens = list(self.tokens)
        twin.cache[..., : len(self.tokens), :] = self.cache[..., : len(self.tokens), :]
        return twin

    def reuse(self, tokens: Sequence[int]) -> None:
        start = shared_length(self.tokens, tokens)
        if len(tokens) - start >= WORTH_MOVING:
            self._close_gap(start, tokens[start:])
        self.rewind(shared_length(self.tokens, tokens))

    def _close_gap(self, start: int, wanted: Sequence[int]) -> None:
        """When old messages have been dropped, slide the rest down: reading it again would take seconds."""
        places = (at for at in range(start, len(self.tokens)) if self.tokens[at] == wanted[0])
        runs = ((shared_length(self.tokens[at:], wanted), at) for at in places)
        length, source = max(runs, default=(0, start))
        if length < WORTH_MOVING:
            return
        # A key's position is a rotation of its two halves, so moving it is one more rotation.
        angles = (start - source) * self._shape.frequencies
        cos, sin = (np.tile(wave(angles), 2).astype(np.float32) for wave in (np.cos, np.sin))
        half = len(angles)
        sin[:half] *= -1
        old, new = slice(source, source + length), slice(start, start + length)
        for layer_keys, layer_values in self.cache:
            for keys, values in zip(layer_keys, layer_values, strict=True):  # a head fits the CPU's cache
                keys[new] = keys[old] * cos + np.roll(keys[old], half, axis=-1) * sin
                values[new] = values[old]
        self.tokens[start:] = self.tokens[old]
