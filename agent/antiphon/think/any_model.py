"""Any other chat model, through transformers."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any, Self

import torch
from transformers import AutoModelForCausalLM, DynamicCache

from antiphon.inference.checkpoint import Checkpoint, Tensor
from antiphon.inference.decoder import shared_length
from antiphon.inference.weights import Weights
from antiphon.think.context import find_move
from antiphon.think.memory import enough_memory


class TransformersContext:
    def __init__(self, model: Any, room: int) -> None:
        self.tokens: list[int] = []
        self._model = model
        self._positions = getattr(model.config.get_text_config(), "max_position_embeddings", room)
        self.room = min(room, self._positions)
        self._dropped = 0  # positions that stay empty after old messages have gone
        self._is_recurrent = any(
            hasattr(layer, "conv_states") for layer in DynamicCache(config=model.config).layers
        )
        self._cache = self._empty_cache()
        accepted = inspect.signature(model.forward).parameters  # its name varies with model and version
        self._cache_argument = next(
            (name for name in ("cache", "cache_params") if name in accepted), "past_key_values"
        )

    @classmethod
    def load(cls, checkpoint: Checkpoint, room: int, device: str) -> Self:
        model: Any = AutoModelForCausalLM.from_pretrained(
            checkpoint.folder, dtype=Weights(checkpoint, device).dtype, trust_remote_code=False
        )
        with enough_memory():
            return cls(model.to(device), room)

    @torch.inference_mode()
    @enough_memory()
    def feed(self, tokens: Sequence[int], scored: int = 1) -> Tensor:
        arguments, device = {self._cache_argument: self._cache}, self._model.device
        if self._dropped:
            first = len(self.tokens) + self._dropped
            arguments["position_ids"] = torch.arange(first, first + len(tokens), device=device)[None]
        output = self._model(torch.tensor([tokens], device=device), use_cache=True, **arguments)
        self.tokens += tokens
        logits: Tensor = output.logits[0, len(tokens) - scored :].float().cpu().numpy()
        return logits

    def reuse(self, tokens: Sequence[int]) -> None:
        if not self._is_recurrent and (move := find_move(self.tokens, tokens)):
            self._slide(*move)
        kept = shared_length(self.tokens, tokens)
        # A recurrent layer can't forget only its last tokens.
        if (self._is_recurrent and kept < len(self.tokens)) or len(tokens) + self._dropped >= self._positions:
            self.tokens, self._cache, self._dropped = [], self._empty_cache(), 0
        elif kept < len(self.tokens):
            self._cache.crop(kept - len(self.tokens))
            del self.tokens[kept:]

    @enough_memory()
    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.tokens, twin._cache = list(self.tokens), copy.deepcopy(self._cache)
        return twin

    def _slide(self, old: slice, new: slice) -> None:
        """Models encode positions in many ways, so the tokens that stay keep theirs."""
        kept = [*range(new.start), *range(old.start, old.stop)]
        for layer in self._cache.layers:
            layer.keys, layer.values = layer.keys[..., kept, :], layer.values[..., kept, :]
        self.tokens[new.start :] = self.tokens[old]
        self._dropped += old.start - new.start

    def _empty_cache(self) -> Any:
        # Without the config, the cache keeps even what has left a sliding window, so it can always go back.
        return DynamicCache(config=self._model.config) if self._is_recurrent else DynamicCache()
