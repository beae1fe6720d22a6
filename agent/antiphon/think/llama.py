"""The fast path on a CPU: a Llama or Qwen style model on ONNX Runtime."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.convert import converted
from antiphon.inference.decoder import Decoder
from antiphon.inference.llama_shape import LlamaShape
from antiphon.inference.runtime import InferenceSession, open_session
from antiphon.think.context import keep_reusable
from antiphon.think.llama_graph import build_llama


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
        keep_reusable(self.tokens, tokens, self._slide)

    def _slide(self, old: slice, new: slice) -> None:
        # A key's position is a rotation of its two halves, so moving it is one more rotation.
        angles = (new.start - old.start) * self._shape.frequencies
        cos, sin = (np.tile(wave(angles), 2).astype(np.float32) for wave in (np.cos, np.sin))
        half = len(angles)
        sin[:half] *= -1
        for layer_keys, layer_values in self.cache:
            for keys, values in zip(layer_keys, layer_values, strict=True):  # a head fits the CPU's cache
                keys[new] = keys[old] * cos + np.roll(keys[old], half, axis=-1) * sin
                values[new] = values[old]
