"""The network, and the state that it keeps on its device for each of a fixed number of slots.

Every step takes a row for each stream. None waits for the device, so each can be a CUDA graph.
"""

import torch
from torch import Tensor

from antiphon.errors import AntiphonError
from antiphon.inference.llama_shape import LlamaShape
from antiphon.inference.stack import Stack
from antiphon.inference.weights import Weights
from antiphon.speak.vibevoice.head import Head
from antiphon.speak.vibevoice.preset import Preset
from antiphon.speak.vibevoice.vocoder import Vocoder

_NEVER_USED = ("model.tts_language_model.embed_tokens.", "model.acoustic_tokenizer.encoder.")


class Model:
    def __init__(self, weights: Weights, slots: int, room: int) -> None:
        config = weights.checkpoint.config
        backbone, speech_layers = config["decoder_config"], config["tts_backbone_num_hidden_layers"]
        shape, text_layers = LlamaShape.read(backbone), backbone["num_hidden_layers"] - speech_layers
        self.latent_size: int = config["acoustic_vae_dim"]
        self._weights = weights

        self._embedding = weights.stored("model.language_model.embed_tokens.weight").to(weights.device)
        self._speech_type, self._text_type = weights["model.tts_input_types.weight"].detach()
        self._text = Stack(weights, "model.language_model", shape, layers=text_layers, rows=slots, room=room)
        # Row 2n is slot n's positive branch, with voice and text. Row 2n + 1, the negative, has neither.
        self._speech = Stack(
            weights, "model.tts_language_model", shape, layers=speech_layers, rows=2 * slots, room=room
        )
        self._speech_norm = weights.norm("model.tts_language_model.norm", shape.epsilon)
        self._conditions = self._text_type.new_zeros(slots, 2, backbone["hidden_size"])

        self.head = Head(weights, "model.prediction_head", config["diffusion_head_config"])
        self._connector = [
            weights.linear("model.acoustic_connector.fc1"),
            weights.norm("model.acoustic_connector.norm", 1e-6),
            weights.linear("model.acoustic_connector.fc2"),
        ]
        self._end = [weights.linear(f"tts_eos_classifier.fc{number}") for number in (1, 2)]
        self._scale = weights.stored("model.speech_scaling_factor").item()
        self._bias = weights.stored("model.speech_bias_factor").item()
        self._vocoder = Vocoder(
            weights, "model.acoustic_tokenizer.decoder", config["acoustic_tokenizer_config"], slots
        )

        if unexpected := sorted(name for name in weights.unused if not name.startswith(_NEVER_USED)):
            raise AntiphonError(
                f"{weights.checkpoint.folder} has weights that its config.json has no place for, such as "
                f"{unexpected[0]}. Download the model again."
            )
        weights.finish("vibevoice-1")

    def fits(self, preset: Preset) -> bool:
        pairs = zip((self._text, self._speech, self._speech), preset.caches, strict=True)
        return preset.first_negative.shape == self._text_type.shape and all(
            stack.cache.tensor[:, 0, : cache.shape[1]].shape == cache.shape for stack, cache in pairs
        )

    def start(self, slot: int, preset: Preset) -> None:
        rows = ((self._text, slot), (self._speech, 2 * slot), (self._speech, 2 * slot + 1))
        for (stack, row), cache in zip(rows, preset.caches, strict=True):
            stack.cache.tensor[:, row, : cache.shape[1]] = cache
        self._conditions[slot, 1] = preset.first_negative
        self._vocoder.clear(slot)

    def read(self, slots: Tensor, lengths: Tensor, tokens: Tensor, counts: Tensor, *, span: int) -> Tensor:
        """Take a window of text. `lengths` has the three caches' lengths, and `counts` the real tokens'.

        What pads a short window is seen by no real token, and is later written over.
        """
        x = self._text(self._embedding[tokens].to(self._weights.dtype), slots, lengths[:, 0], span)
        x = self._speech(x + self._text_type, 2 * slots, lengths[:, 1], span)
        positive = self._speech_norm(x[torch.arange(len(x), device=x.device), counts - 1])
        self._conditions[slots, 0] = positive
        return positive

    def sample(self, slots: Tensor, noise: Tensor, mix: Tensor, guidance: Tensor) -> Tensor:
        return self.head.sample(self._conditions[slots], noise, mix, guidance)

    def decode(self, slots: Tensor, latents: Tensor) -> Tensor:
        return self._vocoder(latents / self._scale - self._bias, slots)

    def advance(self, slots: Tensor, lengths: Tensor, latents: Tensor, *, span: int) -> Tensor:
        """Let both branches hear the frame. Gives the probability that it was the last."""
        x = latents.to(self._weights.dtype)
        for layer in self._connector:
            x = layer(x)
        x = (x + self._speech_type).repeat_interleave(2, 0)[:, None]
        rows = torch.stack([2 * slots, 2 * slots + 1], 1).flatten()
        x = self._speech_norm(self._speech(x, rows, lengths[:, 1:].flatten(), span))
        self._conditions[slots] = conditions = x.view(len(slots), 2, -1)
        return self._end[1](self._end[0](conditions[:, 0].contiguous()).relu()).float().sigmoid()[:, 0]
