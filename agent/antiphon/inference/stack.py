"""Llama style layers in torch, for many streams at once, each at its own place in a static cache."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from antiphon.inference.decoder import untouched_zeros
from antiphon.inference.llama_shape import LlamaShape
from antiphon.inference.replay import fused
from antiphon.inference.weights import SwiGlu, Weights


class Cache:
    """Keys and values: [layer, row, position, key or value, head, feature]. Its owner keeps the lengths."""

    def __init__(
        self, weights: Weights, *, layers: int, rows: int, room: int, kv_heads: int, head_size: int
    ) -> None:
        shape = (layers, rows, room, 2, kv_heads, head_size)
        if (weights.device.type, weights.dtype) == ("cpu", torch.float32):
            self.tensor = torch.from_numpy(untouched_zeros(shape))
        else:
            self.tensor = torch.zeros(shape, device=weights.device, dtype=weights.dtype)
        self.room = room


class Attention:
    """One pass of causal attention: row `rows[i]` of the cache gets new entries at `positions[i]`.

    Only the first `span` positions are read. Whatever lies beyond a row's own length is masked.
    """

    def __init__(self, cache: Cache, rows: Tensor, positions: Tensor, span: int, group: int = 1) -> None:
        """`group` is the number of query heads that share a key/value head."""
        self._cache = cache.tensor
        self._rows = rows
        self._places = (rows[:, None], positions)
        self._span = span
        hidden = (
            torch.arange(span, device=rows.device) > positions.repeat_interleave(group, 1)[:, None, :, None]
        )
        self._mask = torch.zeros_like(hidden, dtype=self._cache.dtype).masked_fill_(hidden, -torch.inf)

    def __call__(self, layer: int, queries: Tensor, keys_and_values: Tensor) -> Tensor:
        """From [row, new, head, feature] and [row, new, 2, head, feature], to [row, new, features]."""
        rows, new, _, size = queries.shape
        cache = self._cache[layer]
        cache.index_put_(self._places, keys_and_values)
        keys, values = cache[:, : self._span].index_select(0, self._rows).permute(2, 0, 3, 1, 4)
        # A group's heads become more queries of one head, so keys are not repeated, and every kernel fits.
        kv_heads = keys.shape[1]
        grouped = queries.reshape(rows, new, kv_heads, -1).transpose(1, 2).reshape(rows, kv_heads, -1, size)
        attended = functional.scaled_dot_product_attention(grouped, keys, values, self._mask)
        return attended.reshape(rows, kv_heads, new, -1).transpose(1, 2).flatten(2)


class Stack:
    """The layers, without an embedding or a final norm."""

    def __init__(self, weights: Weights, name: str, shape: LlamaShape, *, layers: int, rows: int, room: int):
        self.cache = Cache(
            weights, layers=layers, rows=rows, room=room, kv_heads=shape.kv_heads, head_size=shape.head_size
        )
        self._layers = [_Layer(weights, f"{name}.layers.{index}", shape) for index in range(layers)]
        self._group = shape.heads // shape.kv_heads
        angles = np.outer(np.arange(room), shape.frequencies)
        self._waves = waves_of(angles, weights.device)[:, :, None]

    def __call__(self, x: Tensor, rows: Tensor, lengths: Tensor, span: int) -> Tensor:
        """Append `x`, [row, new, features], to rows of the cache that hold `lengths` positions."""
        positions = lengths[:, None] + torch.arange(x.shape[1], device=x.device)
        attention = Attention(self.cache, rows, positions, span, self._group)
        cos, sin = self._waves[:, positions]
        for index, layer in enumerate(self._layers):
            x = layer.mix(x, attention(index, *layer.project(x, cos, sin)))
        return x


def waves_of(angles: np.ndarray, device: torch.device) -> Tensor:
    """The `cos` and `sin` that `rotate` takes."""
    waves = np.stack([np.tile(np.cos(angles), 2), np.hstack([-np.sin(angles), np.sin(angles)])])
    return torch.tensor(waves, dtype=torch.float32, device=device)


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Turn the two halves of each head. The first half of `sin` is negated."""
    return torch.addcmul(x * cos, x.roll(x.shape[-1] // 2, -1), sin).to(x.dtype)


class _Layer:
    def __init__(self, weights: Weights, name: str, shape: LlamaShape) -> None:
        attention = f"{name}.self_attn"
        self._heads = [shape.heads, shape.kv_heads, shape.kv_heads]
        self._attention_norm = weights.norm(f"{name}.input_layernorm", shape.epsilon)
        self._qkv = weights.linear(*(f"{attention}.{part}_proj" for part in "qkv"))
        self._out = weights.linear(f"{attention}.o_proj")
        self._mlp_norm = weights.norm(f"{name}.post_attention_layernorm", shape.epsilon)
        self._mlp = SwiGlu(weights, f"{name}.mlp")
        self._head_norms = [  # Qwen3 has them
            weights.norm(f"{attention}.{part}_norm", shape.epsilon)
            for part in "qk"
            if f"{attention}.{part}_norm.weight" in weights.checkpoint
        ]

    @fused
    def project(self, x: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
        by_head = self._qkv(self._attention_norm(x)).view(*x.shape[:2], sum(self._heads), -1)
        queries, keys, values = by_head.split_with_sizes(self._heads, 2)
        if self._head_norms:
            queries, keys = self._head_norms[0](queries), self._head_norms[1](keys)
        return rotate(queries, cos, sin), torch.stack([rotate(keys, cos, sin), values], 2)

    @fused
    def mix(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self._out(attended)
        return x + self._mlp(self._mlp_norm(x))
