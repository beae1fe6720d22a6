"""Which models the fast path takes, and their sizes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

MOST_POSITIONS = 32_768


@dataclass(frozen=True)
class LlamaShape:
    heads: int
    kv_heads: int
    head_size: int
    positions: int
    frequencies: NDArray[np.float64]  # of the rotary embedding, in radians a position
    epsilon: float

    @classmethod
    def read(cls, config: Mapping[str, Any]) -> Self:
        rope, heads = _rope(config), config["num_attention_heads"]
        head_size = config.get("head_dim") or config["hidden_size"] // heads
        frequencies = float(rope["rope_theta"]) ** -(np.arange(0, head_size, 2) / head_size)
        return cls(
            heads=heads,
            kv_heads=config.get("num_key_value_heads") or heads,
            head_size=head_size,
            positions=min(config["max_position_embeddings"], MOST_POSITIONS),
            frequencies=_slow_long_waves(frequencies, rope) if rope["rope_type"] == "llama3" else frequencies,
            epsilon=config["rms_norm_eps"],
        )


def llama_shape(config: Mapping[str, Any]) -> LlamaShape | None:
    """None for a model that differs from Llama in any way that our graph doesn't have."""
    if (
        config.get("model_type") not in ("llama", "mistral", "qwen2", "qwen3")
        or config.get("hidden_act") != "silu"
        or _rope(config)["rope_type"] not in ("default", "llama3")
        or (config.get("sliding_window") and config.get("use_sliding_window", True))
        or "quantization_config" in config
    ):
        return None
    shape = LlamaShape.read(config)
    return None if shape.head_size % 16 else shape  # the runtime's rotary attention needs it


def _rope(config: Mapping[str, Any]) -> dict[str, Any]:
    given = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {
        "rope_theta": config.get("rope_theta", 10_000),
        "rope_type": given.get("type", "default"),
        **given,
    }


def _slow_long_waves(frequencies: NDArray[np.float64], rope: Mapping[str, Any]) -> NDArray[np.float64]:
    """Llama 3's way to a longer context."""
    cycles = frequencies * rope["original_max_position_embeddings"] / (2 * np.pi)
    gains = np.interp(cycles, [rope["low_freq_factor"], rope["high_freq_factor"]], [1 / rope["factor"], 1])
    return np.asarray(frequencies * gains)
