"""Our parts against the stock ones, and against themselves in other precisions and on other devices."""

import numpy as np
import pytest
import torch
from diffusers import DPMSolverMultistepScheduler
from safetensors.torch import load_file
from transformers import Qwen2Config, Qwen2Model

from antiphon.inference import eight_bit
from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.llama_shape import LlamaShape
from antiphon.inference.stack import Stack
from antiphon.inference.weights import Weights
from antiphon.speak.vibevoice.engine import Engine
from antiphon.speak.vibevoice.model import Model
from antiphon.speak.vibevoice.solver import schedule
from tests.speak.vibevoice.reference import CASES, REFERENCE, TINY, Case

CHECKPOINT = Checkpoint(TINY)


@pytest.mark.parametrize("steps", [1, 2, 5, 26, 50])
@pytest.mark.parametrize(("solver", "algorithm"), [("ode", "dpmsolver++"), ("sde", "sde-dpmsolver++")])
def test_the_table_steps_as_diffusers_does(solver, algorithm, steps):
    stock = DPMSolverMultistepScheduler(
        beta_schedule="squaredcos_cap_v2", prediction_type="v_prediction", algorithm_type=algorithm
    )
    stock.set_timesteps(steps)
    terms = torch.randn(1 + 2 * steps, 1, 64, generator=torch.manual_seed(steps))
    x = terms[0]
    for step, mix in enumerate(schedule(solver, steps, 1000).mix):
        x = stock.step(terms[1 + steps + step], stock.timesteps[step], x, variance_noise=terms[1 + step])[0]
        torch.testing.assert_close(mix @ terms[:, 0], x[0], atol=1e-4, rtol=0)


@torch.inference_mode()
def test_the_stack_in_pieces_is_transformers_qwen2_in_one():
    config, name = CHECKPOINT.config["decoder_config"], "model.tts_language_model"
    layers = CHECKPOINT.config["tts_backbone_num_hidden_layers"]
    stock = Qwen2Model(Qwen2Config(**config | {"num_hidden_layers": layers})).float()
    tensors = load_file(TINY / "model.safetensors")
    stock.load_state_dict({key: tensors[f"{name}.{key}"] for key in stock.state_dict()})
    ours = Stack(Weights(CHECKPOINT, "cpu"), name, LlamaShape.read(config), layers=layers, rows=3, room=700)
    x = torch.randn(2, 600, config["hidden_size"], generator=torch.manual_seed(0))
    rows = torch.tensor([2, 0])
    pieces = [ours(x[:, a:b], rows, torch.tensor([a, a]), 700) for a, b in [(0, 594), (594, 599), (599, 600)]]
    expected = stock(inputs_embeds=x).last_hidden_state
    torch.testing.assert_close(stock.norm(torch.cat(pieces, 1)), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("precision", "most_error"), [("8 bits", 0.12), ("bfloat16", 0.08)])
async def test_lesser_precision_stays_near(lane, precision, most_error, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTIPHON_CACHE", str(tmp_path))
    monkeypatch.setattr(eight_bit, "FEWEST_WEIGHTS", 5000)  # or hardly a layer here would be rounded
    checkpoint = Checkpoint(REFERENCE)
    weights = (
        eight_bit.EightBitWeights(checkpoint)
        if precision == "8 bits"
        else Weights(checkpoint, "cpu", torch.bfloat16)
    )
    case = Case(max(CASES, key=lambda name: CASES[name]["frames"]))
    audio = np.concatenate([frame async for frame in case.generate(Engine(weights, 1), lane)])[: 12 * 3200]
    expected = case.expected["waveform"][: len(audio)]
    assert 1e-3 < np.std(audio - expected) / np.std(expected) < most_error


def test_an_outlier_coarsens_only_its_own_block_of_eight_bits(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTIPHON_CACHE", str(tmp_path))
    matrix, x = torch.randn(2, 896, 896, generator=torch.manual_seed(0))
    x[:, 7], matrix[:, :128] = 1700, 0  # as large as the real text stack's, in features that go unused
    weights = eight_bit.EightBitWeights(CHECKPOINT)
    linear = weights.linear_from(lambda: matrix, None)
    weights.finish("outlier")
    assert (linear(x) - x @ matrix.T).std() < 0.02 * (x @ matrix.T).std()


@torch.inference_mode()
def test_no_step_reads_a_value_or_mixes_devices():
    """Either would break a CUDA graph. The meta device refuses both."""
    model = Model(Weights(CHECKPOINT, "meta", torch.bfloat16), slots=4, room=64)

    def blank(*shape, dtype=torch.int64):
        return torch.empty(2, *shape, dtype=dtype, device="meta")

    slots, lengths = blank(), blank(3)
    model.read(slots, lengths, blank(5), blank(), span=32)
    latents = model.sample(slots, *(blank(*shape, dtype=torch.float32) for shape in [(6, 64), (5, 11), ()]))
    assert model.decode(slots, latents).shape == (2, 3200)
    assert model.advance(slots, lengths, latents, span=32).shape == (2,)
