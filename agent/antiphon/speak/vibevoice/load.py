"""From a hub name or a folder to an engine that is ready."""

import functools

import torch
from tokenizers import Tokenizer

from antiphon.errors import AntiphonError
from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.device import find_device
from antiphon.inference.download import fetch_file, fetch_model
from antiphon.inference.eight_bit import EightBitWeights
from antiphon.inference.weights import Weights
from antiphon.speak.vibevoice.engine import Engine
from antiphon.speak.voice import VoiceOptions


@functools.cache  # all voices share it
def load_engine(options: VoiceOptions) -> tuple[Engine, Tokenizer]:
    device = find_device(options.device)
    checkpoint = Checkpoint(fetch_model(options.vibevoice_model, with_tokenizer=False))
    if checkpoint.config.get("model_type") != "vibevoice_streaming":
        raise AntiphonError(
            f"{options.vibevoice_model} is not a VibeVoice-Realtime model. "
            f"Try --vibevoice-model {VoiceOptions.vibevoice_model}."
        )
    tokenizer = load_tokenizer(checkpoint)
    try:
        weights = EightBitWeights(checkpoint) if device == "cpu" else Weights(checkpoint, device)
        engine = Engine(weights, options.streams)
        engine.warm_up(options.sampling)
    except torch.OutOfMemoryError as error:
        raise AntiphonError(
            f"The GPU has no room for VibeVoice with {options.streams} streams. "
            "Lower --max-calls or --max-streams, or use --device cpu."
        ) from error
    return engine, tokenizer


def load_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    """The published model has none of its own, and names the one it uses."""
    if not (checkpoint.folder / "tokenizer.json").is_file():
        settings = checkpoint.settings("preprocessor_config.json")
        name = settings.get("language_model_pretrained_name", "Qwen/Qwen2.5-0.5B")
        checkpoint = Checkpoint(fetch_file(name, "tokenizer.json").parent)
    tokenizer = checkpoint.tokenizer()
    tokenizer.encode_special_tokens = True  # "<|endoftext|>" in a text is only text
    return tokenizer
