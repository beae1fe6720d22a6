"""The diffusion head, which draws one frame's latent from noise."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu

from antiphon.inference.replay import fused
from antiphon.inference.weights import SwiGlu, Weights
from antiphon.speak.vibevoice.solver import Schedule, schedule


class Head:
    def __init__(self, weights: Weights, name: str, config: Mapping[str, Any]) -> None:
        self._epsilon = config["rms_norm_eps"]
        self._training_steps = config["ddpm_num_steps"]
        layers = [f"{name}.layers.{index}" for index in range(config["head_layers"])]
        self._condition = weights.linear(f"{name}.cond_proj")
        self._time = [weights.linear(f"{name}.t_embedder.mlp.{index}") for index in (0, 2)]
        self._modulations = weights.linear(
            *(f"{layer}.adaLN_modulation.1" for layer in [*layers, f"{name}.final_layer"])
        )
        self._in = weights.linear(f"{name}.noisy_images_proj")
        self._layers = [_Layer(weights, layer, self._epsilon) for layer in layers]
        self._out = weights.linear(f"{name}.final_layer.linear")
        self._time_features = weights.stored(f"{name}.t_embedder.mlp.0.weight").shape[1]
        self._times: dict[int, Tensor] = {}

    def schedule(self, solver: str, steps: int) -> Schedule:
        return schedule(solver, steps, self._training_steps)

    def sample(self, conditions: Tensor, noise: Tensor, mix: Tensor, guidance: Tensor) -> Tensor:
        """Latents in float32, [stream, latent].

        `conditions` is [stream, positive or negative, feature], `noise` is [stream, 1 + step, latent], and
        `mix` is each stream's `Schedule.mix`.
        """
        steps = mix.shape[1]
        # The modulations don't depend on the latent, so their weights are read once for all the steps.
        modulations = self._modulations(silu(self._condition(conditions) + self._times_of(steps, conditions)))
        terms = torch.cat([noise, torch.zeros_like(noise[:, 1:])], 1)
        x = noise[:, :1]
        for step, modulation in enumerate(modulations):
            h = self._in(x.to(conditions.dtype)).expand_as(conditions).contiguous()
            *of_layers, last = modulation.split(3 * h.shape[-1], -1)
            for layer, of_layer in zip(self._layers, of_layers, strict=True):
                h = layer(h, of_layer)
            terms[:, 1 + steps + step] = self._predict(h, last, guidance)
            x = (mix[:, step, :, None] * terms).sum(1, keepdim=True)
        return x[:, 0]

    @fused
    def _predict(self, h: Tensor, modulation: Tensor, guidance: Tensor) -> Tensor:
        shift, scale = modulation.chunk(2, -1)
        normed = torch.rms_norm(h, h.shape[-1:], eps=self._epsilon)
        positive, negative = self._out(shift.addcmul(normed, 1 + scale)).float().unbind(1)
        return negative.lerp(positive, guidance[:, None])

    def _times_of(self, steps: int, like: Tensor) -> Tensor:
        if steps not in self._times:
            half = self._time_features // 2
            angles = torch.outer(
                self.schedule("ode", steps).timesteps, 10_000 ** -(torch.arange(half) / half)
            )
            waves = torch.cat([angles.cos(), angles.sin()], 1).to(like)
            self._times[steps] = self._time[1](silu(self._time[0](waves)))[:, None, None]
        return self._times[steps]


class _Layer:
    def __init__(self, weights: Weights, name: str, epsilon: float) -> None:
        self._norm = weights.norm(f"{name}.norm", epsilon)
        self._mlp = SwiGlu(weights, f"{name}.ffn")

    @fused
    def __call__(self, h: Tensor, modulation: Tensor) -> Tensor:
        shift, scale, gate = modulation.chunk(3, -1)
        return h.addcmul(gate, self._mlp(shift.addcmul(self._norm(h), 1 + scale)))
