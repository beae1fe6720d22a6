"""A small random checkpoint, and what Microsoft's code made with it."""

import json
import os
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from antiphon.inference.checkpoint import Checkpoint
from antiphon.speak.vibevoice.load import load_tokenizer
from antiphon.speak.vibevoice.preset import read_preset
from antiphon.speak.vibevoice.text import Passage, Words
from antiphon.speak.voice import Sampling
from tests.support import stream_of

TINY = Path(__file__).parents[2] / "data/vibevoice"
TINY_VOICE = TINY / "voices/en-Tiny_man.pt"
REFERENCE = Path(os.environ.get("ANTIPHON_VIBEVOICE_REFERENCE") or TINY)
CASES = json.loads((REFERENCE / "cases/index.json").read_bytes())


class Case:
    def __init__(self, name):
        self.facts = facts = CASES[name]
        self.expected = load_file(REFERENCE / f"cases/{name}.safetensors")
        self.sampling = Sampling(facts["solver"], facts["steps"], facts["cfg_scale"])
        self.preset = read_preset(REFERENCE / f"voices/{facts['voice']}.pt")
        self.tokenizer = load_tokenizer(Checkpoint(REFERENCE))

    def noise(self):
        starts = self.expected["noise_init"][:, None, 0]
        added = self.expected.get(
            "noise_sde", np.ones((len(starts), self.sampling.steps, 1, starts.shape[2]))
        )
        return iter(np.concatenate([starts, added[:, :, 0]], axis=1, dtype=np.float32))

    def generate(self, engine, lane, *, by_character=False, noise=None):
        text = self.facts["text"]
        passage = Passage(Words(stream_of(*(text if by_character else [text]))), self.tokenizer, 10**6)
        return engine.generate(
            passage.next_window,
            self.preset,
            self.sampling,
            noise or self.noise(),
            lane,
            self.facts["max_length"],
        )
