"""On a GPU a small step is mostly the host launching kernels. So fuse them, and record the launches once."""

import functools
import importlib.util
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

F = TypeVar("F", bound=Callable[..., Any])

SHORTEST_SPAN = 256

# A voice may load on another thread while calls go on, and a process can record one graph at a time.
_one_recording = threading.Lock()
# All share the first one's memory, and none is ever freed: that would free cuBLAS's workspace under the
# others, and spoil a recording that the garbage collector happened to run in.
_graphs: list[torch.cuda.CUDAGraph] = []


class Replayed:
    """A step as CUDA graphs, one for each shape. On other devices it is only called.

    Each input and the result have a row for each stream. The step must not wait for the device, and must
    read a stream's state before writing it, since a batch is filled up by repeating its last row.
    """

    def __init__(self, step: Callable[..., Tensor], device: torch.device) -> None:
        self._step = step
        self._device = device
        self._recordings: dict[Hashable, _Recording] = {}

    @torch.inference_mode()
    def __call__(self, *inputs: Tensor, **constants: Hashable) -> Tensor:
        """Inputs may be on the host. The result is on the device."""
        if not _has_graphs(self._device):
            return self._step(*(tensor.to(self._device) for tensor in inputs), **constants)
        rows = len(inputs[0])
        padded = [_pad(tensor, _power_of_two(rows)) for tensor in inputs]
        key = (*(tensor.shape for tensor in padded), *constants.items())
        if recording := self._recordings.get(key):
            recording.replay(padded)
        else:
            recording = self._recordings[key] = self._record(padded, constants)
        return recording.output[:rows].clone()

    def _record(self, inputs: Sequence[Tensor], constants: dict[str, Hashable]) -> "_Recording":
        with _one_recording:
            buffers = [tensor.to(self._device, copy=True) for tensor in inputs]
            # Recording runs nothing, and needs this as its warm-up. It also gives the output a place outside
            # the shared memory, where another thread's graph could write over it.
            output = self._step(*buffers, **constants).clone()
            graph = torch.cuda.CUDAGraph()
            pool = _graphs[0].pool() if _graphs else None
            with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
                output.copy_(self._step(*buffers, **constants))
            _graphs.append(graph)
        return _Recording(graph, buffers, output)


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: Sequence[Tensor]
    output: Tensor

    def replay(self, inputs: Sequence[Tensor]) -> None:
        for buffer, tensor in zip(self.inputs, inputs, strict=True):
            buffer.copy_(tensor, non_blocking=True)
        self.graph.replay()


def batch_sizes(most: int, device: torch.device) -> list[int]:
    """The sizes to warm up with, so that no stream has to wait for a recording."""
    powers = range((most - 1).bit_length() + 1) if _has_graphs(device) else [0]
    return [min(1 << power, most) for power in powers]


def span_for(length: int, room: int, device: torch.device) -> int:
    """How much of a cache to attend over, to see `length` positions.

    Each span is a recording of its own, and on MPS a compilation.
    """
    is_rounded = _has_graphs(device) or device.type == "mps"
    return min(max(_power_of_two(length), SHORTEST_SPAN), room) if is_rounded else length


def recorded_spans(room: int, device: torch.device) -> list[int]:
    """The spans to warm up with."""
    return sorted({span_for(size, room, device) for size in batch_sizes(room, device) if _has_graphs(device)})


def fused(method: F) -> F:
    """Compile a method that changes no state, if its first argument is on CUDA and Triton is installed."""

    @functools.wraps(method)
    def call(self: object, x: Tensor, *rest: Any) -> Any:
        return (_compiled(method) if x.is_cuda else method)(self, x, *rest)

    return cast(F, call)


@functools.cache
def _compiled(method: Callable[..., Any]) -> Callable[..., Any]:
    if not importlib.util.find_spec("triton"):
        return method
    compiled = torch.compile(method)
    settings = torch._dynamo.config.patch(
        recompile_limit=64,  # one method serves layers of many widths, each for one stream and for several
        specialize_int=True,  # two models' head counts and epsilons are constants, not inputs from the host
        specialize_float=True,
        suppress_errors=True,  # without a C compiler or a recent GPU, warn and run the method as it is
    )
    with_settings: Callable[..., Any] = settings(compiled)
    return with_settings


def _has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def _power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


def _pad(tensor: Tensor, rows: int) -> Tensor:
    missing = rows - len(tensor)
    return torch.cat([tensor, tensor[-1:].expand(missing, *tensor.shape[1:])]) if missing else tensor
