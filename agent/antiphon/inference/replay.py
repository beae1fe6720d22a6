"""On a GPU a small step is mostly the host launching kernels. So fuse them, and record the launches once."""

import functools
import importlib.util
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

F = TypeVar("F", bound=Callable[..., Any])

SHORTEST_SPAN = 256


class Replayed:
    """A step as CUDA graphs, one for each shape. On other devices it is only called.

    Each input and the result have a row for each stream. The step must not wait for the device, and must
    read a stream's state before writing it, since a batch is filled up by repeating its last row.
    """

    def __init__(self, step: Callable[..., Tensor], device: torch.device) -> None:
        self._step = step
        self._device = device
        self._recordings: dict[Hashable, _Recording] = {}

    def __call__(self, *inputs: Tensor, **constants: Hashable) -> Tensor:
        """Inputs may be on the host. The result is on the device."""
        if self._device.type != "cuda":
            return self._step(*(tensor.to(self._device) for tensor in inputs), **constants)
        rows = len(inputs[0])
        padded = [_pad(tensor, _power_of_two(rows)) for tensor in inputs]
        key = (*(tensor.shape for tensor in padded), *constants.items())
        if recording := self._recordings.get(key):
            return recording.replay(padded)[:rows].clone()  # graphs share their memory
        buffers = [tensor.to(self._device, copy=True) for tensor in padded]
        result = self._step(*buffers, **constants)  # recording runs nothing, and needs this as its warm-up
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=_memory_pool(), capture_error_mode="thread_local"):
            self._recordings[key] = _Recording(graph, buffers, self._step(*buffers, **constants))
        return result[:rows]


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: Sequence[Tensor]
    output: Tensor

    def replay(self, inputs: Sequence[Tensor]) -> Tensor:
        for buffer, tensor in zip(self.inputs, inputs, strict=True):
            buffer.copy_(tensor, non_blocking=True)
        self.graph.replay()
        return self.output


def batch_sizes(most: int, device: torch.device) -> list[int]:
    """The sizes to warm up with, so that no stream has to wait for a recording."""
    return (
        [min(2**power, most) for power in range((most - 1).bit_length() + 1)]
        if device.type == "cuda"
        else [1]
    )


def span_for(length: int, room: int, device: torch.device) -> int:
    """How much of a cache to attend over, to see `length` positions. Each span is a recording of its own."""
    return min(max(_power_of_two(length), SHORTEST_SPAN), room) if device.type == "cuda" else length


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
    # One method serves layers of many widths, and each is compiled for one stream and for several.
    with_room: Callable[..., Any] = torch._dynamo.config.patch(recompile_limit=64)(compiled)
    return with_room


@functools.cache
def _memory_pool() -> Any:
    return torch.cuda.graph_pool_handle()


def _power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


def _pad(tensor: Tensor, rows: int) -> Tensor:
    missing = rows - len(tensor)
    return torch.cat([tensor, tensor[-1:].expand(missing, *tensor.shape[1:])]) if missing else tensor
