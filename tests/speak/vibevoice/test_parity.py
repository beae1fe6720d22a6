"""Against Microsoft's outputs, in float32. ANTIPHON_VIBEVOICE_REFERENCE names another folder of them."""

import asyncio
from collections import defaultdict

import numpy as np
import pytest
import torch

from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.weights import Weights
from antiphon.speak.vibevoice.engine import Engine
from tests.speak.vibevoice.reference import CASES, REFERENCE, Case

DEVICES = [device for device in ("cpu", "cuda", "mps") if getattr(torch, device).is_available()]
SLOTS = 5
ROOM = 2048 + max(case["frames"] + case["text_tokens"] for case in CASES.values()) // 8 * 8


class Watched(Engine):
    """Keeps each frame's conditions and latent, by the identity of its stream's sampling."""

    def __init__(self, device):
        super().__init__(Weights(Checkpoint(REFERENCE), device, torch.float32), SLOTS, ROOM)
        self.seen = defaultdict(list)
        self.batches = []  # keeps those samplings alive
        sample = self._sample

        def watch(slots, *rest):
            conditions = self.model._conditions[slots].cpu()
            latents = sample(slots, *rest)
            for stream, pair, latent in zip(self.batches[-1], conditions, latents.cpu(), strict=True):
                self.seen[id(stream.sampling)].append((*pair, latent))
            return latents

        self._sample = watch

    def _step(self, streams):
        self.batches.append(streams)
        return super()._step(streams)


@pytest.fixture(params=DEVICES)
def engine(request):
    return Watched(request.param)


async def check(engine, lane, name, **how):
    case = Case(name)
    frames = [frame async for frame in case.generate(engine, lane, **how)]
    assert len(frames) == case.facts["frames"]
    for part, rows in zip(
        ("cond_pos", "cond_neg", "latents"),
        zip(*engine.seen.pop(id(case.sampling)), strict=True),
        strict=True,
    ):
        np.testing.assert_allclose(np.stack(rows), case.expected[part], rtol=0, atol=1e-3, err_msg=part)
    np.testing.assert_allclose(np.concatenate(frames), case.expected["waveform"], rtol=0, atol=2e-4)


@pytest.mark.parametrize("name", CASES)
async def test_parity_alone(engine, lane, name):
    await check(engine, lane, name)


@pytest.mark.parametrize("name", CASES)
async def test_parity_with_text_one_character_at_a_time(engine, lane, name):
    await check(engine, lane, name, by_character=True)


@pytest.mark.parametrize("name", CASES)
async def test_parity_among_streams_that_join_and_leave(engine, lane, name):
    async def neighbour(delay, frames_wanted, solver):
        """The same number of steps, to share the batch, and nothing else the same."""
        case = Case(name)
        case.facts = case.facts | {"text": "Something else, and longer than a window.", "max_length": None}
        case.sampling = type(case.sampling)(solver, case.sampling.steps, guidance=2.25, seed=delay)
        case.preset.caches[:2] = [-cache[:, delay:] for cache in case.preset.caches[:2]]
        for _ in range(delay):
            await lane.run(int)
        frames = case.generate(engine, lane, noise=engine.noise(case.sampling))
        for _ in range(frames_wanted):
            await anext(frames, None)
        await frames.aclose()

    neighbours = [neighbour(*plan) for plan in [(0, 2, "sde"), (1, 9, "ode"), (2, 1, "sde"), (4, 20, "sde")]]
    await asyncio.gather(neighbours[0], check(engine, lane, name), *neighbours[1:])
    assert max(map(len, engine.batches)) > 1
    assert engine.free_slots.qsize() == SLOTS


async def test_parity_of_all_cases_at_once_with_too_few_slots(engine, lane):
    await asyncio.gather(*(check(engine, lane, name) for name in [*CASES, *CASES]))
    assert max(map(len, engine.batches)) > 1
