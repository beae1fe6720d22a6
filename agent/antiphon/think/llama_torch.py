"""The fast path on a GPU: a Llama or Qwen style model in torch, with a row of one cache for each call."""

import torch
from torch import Tensor
from torch.nn import functional

from antiphon.inference.llama_shape import LlamaShape
from antiphon.inference.stack import Stack, rotate, waves_of
from antiphon.inference.weights import Weights


class TorchLlama:
    def __init__(self, weights: Weights, shape: LlamaShape, rows: int, room: int) -> None:
        layers = weights.checkpoint.config["num_hidden_layers"]
        self._embedding = weights["model.embed_tokens.weight"]
        self._stack = Stack(weights, "model", shape, layers=layers, rows=rows, room=room)
        self._norm = weights.norm("model.norm", shape.epsilon)
        self._head = weights["lm_head.weight"] if "lm_head.weight" in weights.checkpoint else self._embedding
        self.cache = self._stack.cache.tensor
        self._frequencies = shape.frequencies

    def logits(self, rows: Tensor, lengths: Tensor, tokens: Tensor, counts: Tensor, *, span: int) -> Tensor:
        """Append `tokens` to rows that hold `lengths`, and score what follows the first `counts` of them.

        The rest is padding, which no real token sees, and which is later written over.
        """
        x = self._stack(self._embedding[tokens], rows, lengths, span)
        last = x[torch.arange(len(x), device=x.device), counts - 1]
        return functional.linear(self._norm(last), self._head)

    def choose(self, *inputs: Tensor, span: int) -> Tensor:
        """The likeliest token for each row. This never waits for the device, so it can be a CUDA graph."""
        return self.logits(*inputs, span=span).argmax(-1)

    def slide(self, row: int, old: slice, new: slice) -> None:
        # A key's position is a rotation of its two halves, so moving it is one more rotation.
        angles = (new.start - old.start) * self._frequencies
        cos, sin = waves_of(angles, self.cache.device)
        for layer in self.cache[:, row]:  # one at a time needs little memory
            keys, values = layer[old].unbind(1)
            layer[new] = torch.stack([rotate(keys, cos, sin), values], 1)
