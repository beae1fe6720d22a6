"""The GPU's way to run a model, in float32 on each device there is."""

import asyncio
import contextlib
import gc

import numpy as np
import pytest
import torch

from antiphon.errors import AntiphonError
from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.download import fetch_model
from antiphon.inference.llama_shape import llama_shape
from antiphon.inference.weights import Weights
from antiphon.think.batches import InBatches
from antiphon.think.llama_torch import TorchLlama
from antiphon.think.load import load_local
from antiphon.think.local import LocalLLM
from antiphon.think.prompt import Prompter
from tests.inference.test_replay import GRAPH_DEVICE, graphs_everywhere
from tests.think.support import DEFAULT, DEVICES, LLAMA3_ROPE, answer, chat, logits_of

OPENING = list(range(10, 30))
SMALL = {"vocab_size": 1000, "pad_token_id": None, "bos_token_id": None, "eos_token_id": None}
FAMILIES = [
    ("llama", {"rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True}),
    ("llama", {"attention_bias": True, "mlp_bias": True}),
    ("qwen2", {}),
    ("qwen3", {"head_dim": 32}),
]


class Watched(InBatches):
    """Keeps how many tokens each call read in each pass."""

    def __init__(self, folder, device, calls):
        checkpoint, self.passes = Checkpoint(folder), []
        super().__init__(
            Weights(checkpoint, device, torch.float32), llama_shape(checkpoint.config), calls, 1024
        )
        self.prime(OPENING)
        self.passes.clear()

    def _pass(self, requests, chunk, span):
        self.passes.append([len(request.unread[:chunk]) for request in requests])
        super()._pass(requests, chunk, span)


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


def prompt(length, seed=0):
    return OPENING + np.random.default_rng(seed).integers(30, 1000, length).tolist()


async def check(model, cursor, tokens, lane, count=4):
    """Writes `count` tokens, which must be those that transformers would write."""
    for _ in range(count):
        tokens = [*tokens, await cursor.choose(tokens, lane)]
    assert tokens[-count:] == logits_of(model, tokens[:-1])[-count:].argmax(-1).tolist()
    return tokens


@pytest.mark.parametrize(("model_type", "changes"), FAMILIES)
def test_each_family_has_the_logits_of_transformers(random_model, device, model_type, changes):
    model, folder = random_model(model_type, **SMALL | changes)
    tokens = prompt(40)
    inputs = [[1, 0], [0, 0], [tokens, tokens], [60, 7]]
    logits = Watched(folder, device, 2).model.logits(
        *(torch.tensor(x, device=device) for x in inputs), span=64
    )
    np.testing.assert_allclose(logits.cpu(), logits_of(model, tokens)[[59, 6]], atol=1e-3)


async def test_calls_that_join_and_leave_share_passes_and_nothing_else(random_model, device, lane):
    model, folder = random_model("qwen3", **SMALL)
    runner = Watched(folder, device, 12)

    async def call(number, length):
        for _ in range(number // 10 * 3):
            await lane.run(int)
        await check(model, runner.cursor(), prompt(length, number), lane, count=1 + number % 5)

    await asyncio.gather(*map(call, range(16), [300] * 10 + [1, 2, 64, 65, 256, 700]))
    assert max(len(counts) for counts in runner.passes if max(counts) == 256) == 8
    assert max(len(counts) for counts in runner.passes if max(counts) == 1) > 3


async def test_only_what_is_new_is_read(random_model, device, lane):
    model, folder = random_model("llama", **SMALL)
    runner = Watched(folder, device, 2)
    first, second = runner.cursor(), runner.cursor()
    draft = await check(model, first, prompt(10), lane, count=2)
    await check(model, second, prompt(300, seed=1), lane, count=1)
    await check(model, first, [*draft[:-4], 5, 6, 7], lane, count=1)
    assert runner.passes == [[10], [1], [256], [44], [3]]


async def test_sliding_gives_what_reading_again_would(random_model, device, lane):
    """With one layer a token's key depends on nothing before it, so the two must agree."""
    model, folder = random_model("llama", num_hidden_layers=1, **SMALL)
    runner = Watched(folder, device, 1)
    cursor, tokens = runner.cursor(), prompt(500)
    await cursor.read(tokens, lane)
    runner.passes.clear()
    await check(model, cursor, [*OPENING, *tokens[170:], 7], lane, count=8)
    assert runner.passes == [[1]] * 8


async def test_a_call_gets_nothing_from_the_last_one_in_its_slot(random_model, device, lane):
    model, folder = random_model("llama", **SMALL)
    runner, tokens = Watched(folder, device, 1), prompt(500)
    await runner.cursor().read(tokens, lane)
    runner.passes.clear()
    await check(model, runner.cursor(), [*OPENING, *tokens[170:]], lane, count=1)
    assert runner.passes == [[256], [94]]


@pytest.mark.parametrize("steps_before_the_end", range(3))
async def test_a_call_that_ends_at_any_step_leaves_its_slot_to_the_next(
    random_model, device, lane, steps_before_the_end
):
    model, folder = random_model("llama", **SMALL)
    runner = Watched(folder, device, 2)
    quiet = runner.cursor()
    said = await check(model, quiet, prompt(10), lane)
    reading = asyncio.create_task(runner.cursor().read(prompt(740, seed=1), lane))
    await asyncio.sleep(0)
    for _ in range(steps_before_the_end):
        await lane.run(int)
    reading.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await reading
    del reading
    await lane.run(gc.collect, 1)
    await check(model, runner.cursor(), prompt(30, seed=2), lane)
    await check(model, quiet, said, lane, count=1)
    assert runner.passes[-1] == [1]


async def test_a_draft_that_has_not_stopped_yet_spoils_nothing(random_model, device, lane):
    model, folder = random_model("llama", **SMALL)
    cursor = Watched(folder, device, 2).cursor()
    await asyncio.gather(*(check(model, cursor, prompt(300, seed), lane) for seed in range(2)))


async def test_warming_up_records_every_shape(random_model, lane):
    model, folder = random_model("qwen2", num_hidden_layers=1, max_position_embeddings=400, **SMALL)
    with graphs_everywhere() as graphs:
        runner = Watched(folder, str(GRAPH_DEVICE), 3)
        recorded = len(graphs)
        for lengths in [(1, 30, 64), (200, 230), (376, 300, 280), (5,)]:
            await asyncio.gather(*(check(model, runner.cursor(), prompt(n, n), lane) for n in lengths))
        assert len(graphs) == recorded > 0


def test_a_step_in_bfloat16_neither_waits_for_its_device_nor_leaves_it(random_model):
    """The meta device has no values, and refuses tensors from the host."""
    checkpoint = Checkpoint(random_model("qwen3", **SMALL)[1])
    model = TorchLlama(Weights(checkpoint, "meta", torch.bfloat16), llama_shape(checkpoint.config), 2, 512)
    each, tokens = (torch.ones(shape, dtype=torch.long, device="meta") for shape in [(2,), (2, 64)])
    chosen = model.choose(each, each, tokens, each, span=256)
    model.slide(1, slice(100, 400), slice(20, 320))
    assert (chosen.shape, chosen.device.type) == ((2,), "meta")


def test_too_little_memory_is_told_in_one_line(random_model, monkeypatch):
    def run_out(*args, **kwargs):
        raise torch.OutOfMemoryError("CUDA out of memory.\nTried to allocate")

    _, folder = random_model("llama", max_position_embeddings=8192, num_hidden_layers=10)
    monkeypatch.setattr("antiphon.inference.stack.Cache", run_out)
    with pytest.raises(AntiphonError, match=r"^The GPU .* 0\.01 GB for each of 300 calls .* --max-calls"):
        load_local(str(folder), "", 2048, "meta", 300)


async def test_the_real_model_answers_calls_at_once(device, lane):
    if device == "cuda":
        llm = load_local(DEFAULT, "Be brief.", 2048, device, calls=2)
    else:
        checkpoint = Checkpoint(fetch_model(DEFAULT))
        runner = InBatches(Weights(checkpoint, device), llama_shape(checkpoint.config), 2, 1024)
        llm = LocalLLM(DEFAULT, Prompter(checkpoint), runner, "Be brief.")
    questions = [chat(f"What is the capital of {country}?") for country in ("France", "Italy")]
    france, italy = await asyncio.gather(*(answer(llm.start_chat(), each, lane) for each in questions))
    assert "Paris" in france
    assert "Rome" in italy
