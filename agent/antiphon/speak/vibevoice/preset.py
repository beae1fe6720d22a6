"""A voice: what its prompt left in the model's caches."""

from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from antiphon.errors import AntiphonError

_LARGEST = 1e5  # real values stay under 2,000, and an overflow would spoil a slot for later streams


@dataclass(frozen=True)
class Preset:
    caches: list[Tensor]  # text, positive and negative, each [layer, position, key or value, head, feature]
    first_negative: Tensor  # the negative condition of the first frame

    @property
    def lengths(self) -> list[int]:
        return [cache.shape[1] for cache in self.caches]

    def to(self, device: torch.device) -> "Preset":
        return Preset([cache.to(device) for cache in self.caches], self.first_negative.to(device))


class _Attributes:
    pass


# The file names two classes of transformers 4. It gets these harmless stand-ins, and can call nothing else.
_STAND_INS: list[Any] = [
    (lambda *_: OrderedDict(), "transformers.modeling_outputs.BaseModelOutputWithPast"),
    (_Attributes, "transformers.cache_utils.DynamicCache"),
]


def read_preset(file: Path) -> Preset:
    try:
        with torch.serialization.safe_globals(_STAND_INS):
            prompts = torch.load(file, map_location="cpu", weights_only=True)
        caches = [_joined(prompts[name]["past_key_values"]) for name in ("lm", "tts_lm", "neg_tts_lm")]
        first_negative = prompts["neg_tts_lm"]["last_hidden_state"][0, -1]
        if not all(part.abs().max() < _LARGEST for part in [*caches, first_negative]):
            raise ValueError("values out of range")
    except Exception as error:  # a pickle can fail in any way
        raise AntiphonError(
            f"{file} is damaged or is not a VibeVoice-Realtime voice preset. Download it again."
        ) from error
    return Preset(caches, first_negative)


def _joined(cache: Any) -> Tensor:
    return torch.stack([torch.cat(cache.key_cache), torch.cat(cache.value_cache)]).permute(1, 3, 0, 2, 4)
