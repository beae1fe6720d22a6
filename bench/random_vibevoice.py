"""VibeVoice at full size with random weights, which cost as much to run as the real ones and make noise.

`vibevoice_layout/` has the published checkpoint's settings and the list of its tensors.
"""

import csv
import json
import math
import os
import shutil
from collections import OrderedDict
from pathlib import Path

import torch
from safetensors.torch import save_file

from antiphon.inference.convert import cached
from antiphon.inference.download import fetch_file
from antiphon.settings import Settings

LAYOUT = Path(__file__).parent / "vibevoice_layout"
_PROMPT_LENGTHS = {"lm": 49, "tts_lm": 148, "neg_tts_lm": 1}  # those of en-Mike_man


def random_checkpoint() -> Path:
    """2 GB, kept in the cache. It never ends its speech, and borrows the default LLM's tokenizer."""
    return cached("random-vibevoice-1", _write)


def preset() -> Path:
    """The real preset that ANTIPHON_VIBEVOICE_PRESET names, or else a random one of the same size."""
    return Path(os.environ.get("ANTIPHON_VIBEVOICE_PRESET") or random_checkpoint() / "en-Random_man.pt")


def _write(folder: Path) -> None:
    torch.manual_seed(0)
    with (LAYOUT / "tensors.tsv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["published"] == "yes"]
    tensors = {row["name"]: _random(row["name"], json.loads(row["shape"])).bfloat16() for row in rows}
    save_file(tensors, folder / "model.safetensors")
    for file in [*LAYOUT.glob("*.json"), fetch_file(Settings.model_fields["llm"].default, "tokenizer.json")]:
        shutil.copyfile(file, folder / file.name)
    _write_preset(folder / "en-Random_man.pt")


def _random(name: str, shape: list[int]) -> torch.Tensor:
    if name == "tts_eos_classifier.fc2.bias":
        return torch.full(shape, -100.0)
    if not shape or "norm" in name:
        return torch.ones(shape)
    if len(shape) == 1:
        return torch.randn(shape) / (5 if "gamma" in name else 50)
    inputs = 2 * shape[0] if "convtr" in name else math.prod(shape[1:])
    gain = 0.02 if "decoder.head" in name else 1.0  # about as loud as speech
    return torch.randn(shape) * (gain / math.sqrt(inputs))


def _write_preset(file: Path) -> None:
    from transformers import DynamicCache

    config = json.loads((LAYOUT / "config.json").read_bytes())
    backbone, speech_layers = config["decoder_config"], config["tts_backbone_num_hidden_layers"]
    size, heads = backbone["hidden_size"], backbone["num_key_value_heads"]
    prompts = {}
    for name, length in _PROMPT_LENGTHS.items():
        layers = backbone["num_hidden_layers"] - speech_layers if name == "lm" else speech_layers
        cache = object.__new__(DynamicCache)  # as transformers 4 laid it out
        both = torch.randn(2, layers, 1, heads, length, size // backbone["num_attention_heads"]).bfloat16()
        cache.key_cache, cache.value_cache = map(list, both)
        prompts[name] = OrderedDict(last_hidden_state=torch.randn(1, length, size), past_key_values=cache)
    torch.save(prompts, file)
