"""Any other chat model, through transformers."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import torch
from transformers import AutoModelForCausalLM, DynamicCache

from antiphon.errors import AntiphonError
from antiphon.inference.checkpoint import Checkpoint, Tensor
from antiphon.inference.decoder import shared_length


class TransformersContext:
    def __init__(self, model: Any, room: int) -> None:
        self.tokens: list[int] = []
        self.room = room
        self._model = model
        self._cache: Any = self._empty_cache()

    @classmethod
    def load(cls, checkpoint: Checkpoint, room: int) -> Self:
        try:
            model = AutoModelForCausalLM.from_pretrained(
                checkpoint.folder, dtype=torch.float32, trust_remote_code=False
            )
        except (ValueError, OSError, ImportError) as error:
            cause = str(error).splitlines()[0]
            raise AntiphonError(
                f"transformers can't load {checkpoint.folder} as a chat model ({cause}). "
                "Choose another, or serve it with an OpenAI-compatible server."
            ) from error
        return cls(model, min(room, getattr(model.config.get_text_config(), "max_position_embeddings", room)))

    @torch.inference_mode()
    def feed(self, tokens: Sequence[int], scored: int = 1) -> Tensor:
        output = self._model(torch.tensor([tokens]), past_key_values=self._cache, use_cache=True)
        self._cache = output.past_key_values
        self.tokens += tokens
        logits: Tensor = output.logits[0, len(tokens) - scored :].numpy()
        return logits

    def reuse(self, tokens: Sequence[int]) -> None:
        kept = shared_length(self.tokens, tokens)
        if kept == len(self.tokens):
            return
        if self._can_go_back():
            self._cache.crop(kept - len(self.tokens))
            del self.tokens[kept:]
        else:
            self.tokens, self._cache = [], self._empty_cache()

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.tokens, twin._cache = list(self.tokens), copy.deepcopy(self._cache)
        return twin

    def _can_go_back(self) -> bool:
        """A recurrent layer can't forget its last tokens."""
        layers = getattr(self._model.config.get_text_config(), "layer_types", None) or []
        return set(layers) <= {"full_attention", "sliding_attention"} and not self._model._is_stateful

    def _empty_cache(self) -> Any:
        # Without the config, the cache keeps even what has left a sliding window, so it can always go back.
        return DynamicCache() if self._can_go_back() else None
