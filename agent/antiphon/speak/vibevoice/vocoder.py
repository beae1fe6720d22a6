"""The acoustic decoder, which turns one latent into one frame of samples.

Signals are [stream, time, channel], so a convolution is a linear layer on neighbouring time steps. Each layer
takes the last few inputs of the frame before, and gives those of this one.
"""

from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import gelu

from antiphon.inference.replay import fused
from antiphon.inference.weights import Linear, Weights


class Vocoder:
    def __init__(self, weights: Weights, name: str, config: Mapping[str, Any], slots: int) -> None:
        depths = _numbers(config.get("decoder_depths")) or _numbers(config["encoder_depths"])[::-1]
        self._layers: list[_Convolution | _Block] = []
        for stage, depth in enumerate(depths):
            entry = f"{name}.upsample_layers.{stage}.0"
            self._layers.append(
                _Convolution.upsampling(weights, f"{entry}.convtr.convtr")
                if stage
                else _Convolution.causal(weights, f"{entry}.conv.conv")
            )
            blocks = (f"{name}.stages.{stage}.{index}" for index in range(depth))
            self._layers += [_Block(weights, block, config["layernorm_eps"]) for block in blocks]
        self._layers.append(_Convolution.causal(weights, f"{name}.head.conv.conv"))
        self._sizes = [layer.memory * layer.channels for layer in self._layers]
        self._state = torch.zeros(slots, sum(self._sizes), device=weights.device, dtype=weights.dtype)

    def clear(self, slot: int) -> None:
        self._state[slot].zero_()

    def __call__(self, latents: Tensor, slots: Tensor) -> Tensor:
        x, state = latents.to(self._state.dtype)[:, None], []
        for layer, past in zip(
            self._layers, self._state[slots].split_with_sizes(self._sizes, 1), strict=True
        ):
            x, recent = layer(x, past.view(-1, layer.memory, layer.channels))
            state.append(recent.flatten(1))
        self._state[slots] = torch.cat(state, 1)
        return x.flatten(1).float()


def _numbers(depths: str | list[int] | None) -> list[int]:
    return list(map(int, depths.split("-"))) if isinstance(depths, str) else depths or []


class _Convolution:
    def __init__(self, linear: Linear, *, taps: int, channels: int, ratio: int) -> None:
        self.memory = taps - 1
        self.channels = channels
        self._linear = linear
        self._ratio = ratio

    @classmethod
    def causal(cls, weights: Weights, name: str) -> Self:
        weight = weights.stored(f"{name}.weight")
        _, channels, taps = weight.shape
        linear = weights.linear_from(lambda: weight.mT.flatten(1), weights.stored(f"{name}.bias"))
        return cls(linear, taps=taps, channels=channels, ratio=1)

    @classmethod
    def upsampling(cls, weights: Weights, name: str) -> Self:
        """A transposed convolution two strides wide: this input and the last give `ratio` outputs."""
        weight = torch.unflatten(weights.stored(f"{name}.weight"), 2, (2, -1))
        channels, _, _, ratio = weight.shape
        linear = weights.linear_from(
            lambda: weight.flip(2).permute(3, 1, 2, 0).reshape(-1, 2 * channels),
            weights.stored(f"{name}.bias").repeat(ratio),
        )
        return cls(linear, taps=2, channels=channels, ratio=ratio)

    def __call__(self, x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        streams, length, _ = x.shape
        joined = torch.cat([past, x], 1)
        neighbours = joined.unfold(1, self.memory + 1, 1).mT.flatten(2).contiguous()
        return self._linear(neighbours).view(streams, length * self._ratio, -1), joined[:, length:]


class _Block:
    def __init__(self, weights: Weights, name: str, epsilon: float) -> None:
        mixer, gain = f"{name}.mixer.conv.conv.conv", weights.stored(f"{name}.gamma").float()
        taps = weights.stored(f"{mixer}.weight")[:, 0].T
        self.memory, self.channels = len(taps) - 1, len(gain)
        self._mixer_norm = weights.norm(f"{name}.norm", epsilon)
        self._taps = [weights.place(gain * tap) for tap in taps]
        self._bias = weights.place(gain * weights.stored(f"{mixer}.bias"))
        self._mlp_norm = weights.norm(f"{name}.ffn_norm", epsilon)
        self._up = weights.linear(f"{name}.ffn.linear1")
        self._down = weights.linear(f"{name}.ffn.linear2")
        self._mlp_gain = weights[f"{name}.ffn_gamma"]

    @fused
    def __call__(self, x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        length = x.shape[1]
        joined = torch.cat([past, self._mixer_norm(x)], 1)
        x = x + self._bias
        for offset, tap in enumerate(self._taps):
            x.addcmul_(joined.narrow(1, offset, length), tap)
        x.addcmul_(self._down(gelu(self._up(self._mlp_norm(x)))), self._mlp_gain)
        return x, joined[:, length:]
