import shutil

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from antiphon.inference.download import fetch_model
from tests.think.support import DEFAULT


@pytest.fixture
def random_model(tmp_path, monkeypatch):
    """Saves a small model of any architecture, with the default model's tokenizer."""
    monkeypatch.setenv("ANTIPHON_CACHE", str(tmp_path / "cache"))

    def save(model_type, **changes):
        sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
        sizes |= {
            "num_key_value_heads": 2,
            "head_dim": 16,
            "vocab_size": 49152,
            "max_position_embeddings": 1024,
        }
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **sizes | changes)).eval()
        for name, weight in model.named_parameters():
            torch.nn.init.normal_(weight, mean=float("norm" in name), std=0.12)
        model.save_pretrained(tmp_path / "model", max_shard_size="5MB")
        for file in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copyfile(fetch_model(DEFAULT) / file, tmp_path / "model" / file)
        return model, tmp_path / "model"

    return save
