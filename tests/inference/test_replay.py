import contextlib

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from antiphon.inference import replay
from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.replay import Replayed, batch_sizes, recorded_spans, span_for
from antiphon.inference.weights import Weights
from antiphon.speak.vibevoice.engine import Engine
from tests.speak.vibevoice.reference import CASES, REFERENCE, Case

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
WAITS_FOR_THE_HOST = {"item", "_local_scalar_dense", "is_nonzero", "nonzero", "masked_select", "lift_fresh"}


class CpuGraph(TorchDispatchMode):
    """Like a CUDA graph: recording changes no state, and replaying runs the same ops on the same memory."""

    def __init__(self):
        super().__init__()
        self._operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation.overloadpacket.__name__ not in WAITS_FOR_THE_HOST
        result = args[0] if operation._schema.is_mutable else operation(*args, **kwargs or {})
        self._operations.append((operation, args, kwargs or {}, result))
        return result

    def replay(self):
        for operation, args, kwargs, result in self._operations:
            for old, new in zip(tree_leaves(result), tree_leaves(operation(*args, **kwargs)), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)

    def pool(self):
        return None


@contextlib.contextmanager
def graphs_everywhere():
    """Takes CUDA's way through `Replayed` on the CPU, if there is no GPU. Gives the list of graphs."""
    with pytest.MonkeyPatch.context() as patch:
        if not torch.cuda.is_available():
            patch.setattr(replay, "_has_graphs", lambda device: True)
            patch.setattr(replay, "_graphs", [])
            patch.setattr(torch.cuda, "CUDAGraph", CpuGraph)
            patch.setattr(torch.cuda, "graph", lambda graph, **options: graph)
        yield replay._graphs


GRAPH_DEVICE = CUDA if torch.cuda.is_available() else CPU


@pytest.fixture
def graphs():
    with graphs_everywhere() as graphs:
        yield graphs


def test_each_call_changes_the_state_once_however_its_batch_is_padded(graphs):
    totals, before = torch.zeros(5, device=GRAPH_DEVICE), len(graphs)

    def add(rows, amounts, *, times):
        totals[rows] = new = totals[rows] + amounts * times
        return new

    step = Replayed(add, GRAPH_DEVICE)
    results = [
        step(torch.tensor(rows), torch.tensor(amounts), times=times)
        for rows, amounts, times in [
            ([0, 1, 2], [1.0, 2.0, 3.0], 1),
            ([4, 3, 2, 1], [1.0, 1.0, 1.0, 1.0], 1),
            ([2, 0, 4], [5.0, 6.0, 7.0], 1),
            ([2, 0, 4], [1.0, 1.0, 1.0], 10),
        ]
    ]
    assert [result.tolist() for result in results] == [[1, 2, 3], [1, 1, 4, 3], [9, 7, 8], [19, 17, 18]]
    assert totals.tolist() == [17, 3, 19, 1, 18]
    assert len(graphs) == before + 2


def test_a_step_recorded_in_inference_mode_runs_outside_it(graphs):
    step = Replayed(torch.neg, GRAPH_DEVICE)
    with torch.inference_mode():
        step(torch.ones(2))
    assert step(torch.tensor([2.0, 3.0])).tolist() == [-2, -3]


@pytest.mark.parametrize("room", [100, 256, 1280, 4096])
def test_the_spans_to_warm_up_with_are_all_that_can_occur(room):
    spans = {length: span_for(length, room, CUDA) for length in range(1, room + 1)}
    assert all(length <= span <= room for length, span in spans.items())
    assert recorded_spans(room, CUDA) == sorted(set(spans.values()))
    assert recorded_spans(room, CPU) == []


def test_the_batch_sizes_to_warm_up_with():
    assert [batch_sizes(most, CUDA) for most in (1, 4, 6)] == [[1], [1, 2, 4], [1, 2, 4, 6]]


async def test_vibevoice_has_parity_from_the_graphs_of_its_warm_up(graphs, lane):
    case = Case(max(CASES, key=lambda name: (CASES[name]["steps"] == 5, CASES[name]["frames"])))
    engine = Engine(Weights(Checkpoint(REFERENCE), str(GRAPH_DEVICE), torch.float32), slots=4, room=256)
    engine.warm_up(case.sampling)
    recorded = len(graphs)
    frames = [torch.from_numpy(frame) async for frame in case.generate(engine, lane)]
    torch.testing.assert_close(torch.cat(frames).numpy(), case.expected["waveform"], rtol=0, atol=2e-4)
    assert len(graphs) == recorded
