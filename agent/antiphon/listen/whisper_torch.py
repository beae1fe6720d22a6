"""Whisper's layers in torch, for several windows at once. No step waits for the device."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from antiphon.inference.stack import Attention, Cache
from antiphon.inference.weights import Linear, Weights
from antiphon.listen.mel import HOP, LogMel
from antiphon.listen.whisper_network import alignment_heads
from antiphon.listen.whisper_search import DECODER_ROOM, Vocabulary

SAMPLES_PER_POSITION = 2 * HOP


class TorchWhisper:
    """Each window has a row in two caches: the decoder's view of its audio, and its tokens."""

    def __init__(self, weights: Weights, vocabulary: Vocabulary, rows: int) -> None:
        config, device = weights.checkpoint.config, weights.device
        self._vocabulary = vocabulary
        self._allowed = torch.tensor(vocabulary.allowed, device=device)
        self._full_stops = torch.tensor(vocabulary.full_stops, device=device)
        self._alignment_heads = alignment_heads(weights.checkpoint)
        self._encoder = _Encoder(weights)

        layers, heads = config["decoder_layers"], config["decoder_attention_heads"]
        self._layers = [_DecoderLayer(weights, f"model.decoder.layers.{at}", heads) for at in range(layers)]
        table = weights.stored("model.decoder.embed_tokens.weight")
        self._token_count = len(table)
        self._table = weights.place(
            functional.pad(table, (0, 0, 0, -len(table) % 64))
        )  # for the fast kernels
        self._positions = weights["model.decoder.embed_positions.weight"]
        self._norm = _norm(weights, "model.decoder.layer_norm")
        size = config["d_model"] // heads
        self._audio, self._text = (
            Cache(weights, layers=layers, rows=rows, room=room, kv_heads=heads, head_size=size)
            for room in (config["max_source_positions"], DECODER_ROOM)
        )

    def begin(self, rows: Tensor, audio: Tensor, tokens: Tensor) -> Tensor:
        """Hear whole windows, and read their first tokens. Gives a condensed row for each token."""
        return self._condense(self._open(rows, audio, tokens)[0])

    def advance(self, state: Tensor, span: int) -> Tensor:
        """`state` has a cache row, its audio's positions (at most `span`), a position and its token."""
        rows, heard, positions, tokens = state.unbind(1)
        hidden = torch.arange(span, device=state.device) >= heard[:, None, None, None]
        mask = torch.zeros_like(hidden, dtype=self._table.dtype).masked_fill_(hidden, -torch.inf)
        return self._condense(self._decode(rows, positions[:, None], tokens[:, None], span, mask)[0])

    def attention(self, rows: Tensor, audio: Tensor, tokens: Tensor) -> Tensor:
        """As `begin`, but gives the alignment heads' attention: [row, head, token, position]."""
        _, looks = self._open(rows, audio, tokens)
        queries, keys = (
            torch.stack([looks[layer][part][:, head] for layer, head in self._alignment_heads], 1).float()
            for part in range(2)
        )
        return torch.softmax(queries @ keys.mT / keys.shape[-1] ** 0.5, -1)

    def _open(
        self, rows: Tensor, audio: Tensor, tokens: Tensor
    ) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        encoded = self._encoder(audio)
        span = encoded.shape[1]
        for layer, cache in zip(self._layers, self._audio.tensor, strict=True):
            cache[:, :span].index_put_((rows,), layer.view_of(encoded))
        positions = torch.arange(tokens.shape[1], device=tokens.device).expand_as(tokens)
        return self._decode(rows, positions, tokens, span, None)

    def _decode(
        self, rows: Tensor, positions: Tensor, tokens: Tensor, span: int, mask: Tensor | None
    ) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        """Also gives the queries and keys with which each layer looked at the audio."""
        attention = Attention(self._text, rows, positions, DECODER_ROOM)
        x = functional.embedding(tokens, self._table) + functional.embedding(positions, self._positions)
        looks = []
        for index, layer in enumerate(self._layers):
            qkv = layer.project(x)
            x = x + layer.out(attention(index, qkv[:, :, 0], qkv[:, :, 1:]))
            queries = layer.ask(x)
            keys, values = self._audio.tensor[index, :, :span].index_select(0, rows).permute(2, 0, 3, 1, 4)
            x = layer.feed_forward(x + layer.answer(_attend(queries, keys, values, mask)))
            looks.append((queries, keys))
        return x, looks

    def _condense(self, x: Tensor) -> Tensor:
        logits = functional.linear(self._norm(x), self._table)[..., : self._token_count]
        probabilities = logits.softmax(-1, dtype=torch.float32)
        condensed: Tensor = self._vocabulary.condense(probabilities, self._allowed, self._full_stops, torch)
        return condensed


class _Encoder:
    """From samples on: the features alone would take the host longer than all the layers take a GPU."""

    def __init__(self, weights: Weights) -> None:
        config = weights.checkpoint.config
        mel = LogMel(config["num_mel_bins"])
        waves = np.fft.rfft(np.diag(mel.window))  # the transform as a matrix
        self._waves, self._filters = (
            torch.tensor(matrix, dtype=torch.float32, device=weights.device)
            for matrix in (np.hstack([waves.real, waves.imag]), np.tile(mel.filters, 2).T)
        )
        self._convolutions = [
            (
                weights[f"model.encoder.conv{stride}.weight"],
                weights[f"model.encoder.conv{stride}.bias"],
                stride,
            )
            for stride in (1, 2)
        ]
        self._positions = weights["model.encoder.embed_positions.weight"]
        self._layers = [
            _Layer(weights, f"model.encoder.layers.{index}", config["encoder_attention_heads"])
            for index in range(config["encoder_layers"])
        ]
        self._norm = _norm(weights, "model.encoder.layer_norm")

    def __call__(self, audio: Tensor) -> Tensor:
        x = self._features(audio).mT.to(self._positions.dtype)
        for weight, bias, stride in self._convolutions:
            x = functional.gelu(functional.conv1d(x, weight, bias, stride, padding=1))
        x = x.mT.contiguous() + self._positions[: x.shape[2]]
        for layer in self._layers:
            queries, keys, values = layer.project(x).permute(2, 0, 3, 1, 4)
            x = layer.feed_forward(x + layer.out(_attend(queries, keys, values, None)))
        return self._norm(x)

    def _features(self, audio: Tensor) -> Tensor:
        size = len(self._waves)
        windows = functional.pad(audio, (size // 2, size // 2), "reflect").unfold(1, size, HOP)[:, :-1]
        logs = ((windows @ self._waves).square() @ self._filters).clamp(min=1e-10).log10()
        return (torch.maximum(logs, logs.amax((1, 2), keepdim=True) - 8) + 4) / 4


class _Layer:
    def __init__(self, weights: Weights, name: str, heads: int) -> None:
        self._heads = heads
        self._attention_norm = _norm(weights, f"{name}.self_attn_layer_norm")
        self._qkv = _projections(weights, f"{name}.self_attn", "qkv")
        self.out = weights.linear(f"{name}.self_attn.out_proj")
        self._final_norm = _norm(weights, f"{name}.final_layer_norm")
        self._up, self._down = weights.linear(f"{name}.fc1"), weights.linear(f"{name}.fc2")

    def project(self, x: Tensor) -> Tensor:
        """[row, position, query or key or value, head, feature]"""
        return self._qkv(self._attention_norm(x)).view(*x.shape[:2], 3, self._heads, -1)

    def feed_forward(self, x: Tensor) -> Tensor:
        return x + self._down(functional.gelu(self._up(self._final_norm(x))))


class _DecoderLayer(_Layer):
    def __init__(self, weights: Weights, name: str, heads: int) -> None:
        super().__init__(weights, name, heads)
        self._query_norm = _norm(weights, f"{name}.encoder_attn_layer_norm")
        self._query = weights.linear(f"{name}.encoder_attn.q_proj")
        self._keys_and_values = _projections(weights, f"{name}.encoder_attn", "kv")
        self.answer = weights.linear(f"{name}.encoder_attn.out_proj")

    def view_of(self, encoded: Tensor) -> Tensor:
        return self._keys_and_values(encoded).view(*encoded.shape[:2], 2, self._heads, -1)

    def ask(self, x: Tensor) -> Tensor:
        return self._query(self._query_norm(x)).view(*x.shape[:2], self._heads, -1).transpose(1, 2)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
    return functional.scaled_dot_product_attention(queries, keys, values, mask).transpose(1, 2).flatten(2)


def _projections(weights: Weights, attention: str, parts: str) -> Linear:
    """Several as one. Keys have no bias."""
    matrix = torch.cat([weights.stored(f"{attention}.{part}_proj.weight") for part in parts])
    zeros = matrix.new_zeros(len(matrix) // len(parts))
    biases = [zeros if part == "k" else weights.stored(f"{attention}.{part}_proj.bias") for part in parts]
    return weights.linear_from(lambda: matrix, torch.cat(biases))


def _norm(weights: Weights, name: str) -> Callable[[Tensor], Tensor]:
    weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    return lambda x: functional.layer_norm(x, weight.shape, weight, bias)
