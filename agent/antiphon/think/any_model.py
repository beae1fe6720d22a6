"""Any other chat model, through transformers."""

import copy
import inspect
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
        self._is_recurrent = any(
            hasattr(layer, "conv_states") for layer in DynamicCache(config=model.config).layers
        )
        self._cache = self._empty_cache()
        accepted = inspect.signature(model.forward).parameters  # its name varies with model and version
        self._cache_argument = next(
            (name for name in ("cache", "cache_params") if name in accepted), "past_key_values"
        )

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
        output = self._model(torch.tensor([tokens]), use_cache=True, **{self._cache_argument: self._cache})
        self.tokens += tokens
        logits: Tensor = output.logits[0, len(tokens) - scored :].numpy()
        return logits

    def reuse(self, tokens: Sequence[int]) -> None:
        kept = shared_length(self.tokens, tokens)
        if kept == len(self.tokens):
            return
        if self._is_recurrent:  # it can't forget only its last tokens
            self.tokens, self._cache = [], self._empty_cache()
        else:
            self._cache.crop(kept - len(self.tokens))
            del self.tokens[kept:]

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.tokens, twin._cache = list(self.tokens), copy.deepcopy(self._cache)
        return twin

    def _empty_cache(self) -> Any:
        # Without the config, the cache keeps even what has left a sliding window, so it can always go back.
        return DynamicCache(config=self._model.config) if self._is_recurrent else DynamicCache()
