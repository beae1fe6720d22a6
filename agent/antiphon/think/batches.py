"""Calls that share each step of the model, each in a slot of one cache."""

import asyncio
import contextlib
import functools
import itertools
import weakref
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

import torch

from antiphon.inference.llama_shape import LlamaShape
from antiphon.inference.replay import Replayed, batch_sizes, recorded_spans, span_for
from antiphon.inference.scheduler import Batch, Lane
from antiphon.inference.weights import Weights
from antiphon.think.context import keep_reusable
from antiphon.think.llama_torch import TorchLlama
from antiphon.think.memory import enough_memory

CHUNKS = (1, 64, 256)  # a call's tokens in one pass are padded to one of these
MOST_TOKENS = 2048  # of all calls in one pass

_Keeper = Callable[[], object]  # a weak reference to a call's cursor


def _ended() -> None:
    """The keeper that is no call."""


@dataclass(eq=False)
class _Slot:
    row: int
    keeper: _Keeper = _ended
    # Only steps touch these two.
    tokens: list[int] = field(default_factory=list)
    writer: _Keeper = _ended


@dataclass(eq=False)
class _Request:
    slot: _Slot
    keeper: _Keeper
    tokens: list[int]
    chosen: int | None = None  # once all are read

    @property
    def unread(self) -> list[int]:
        return self.tokens[len(self.slot.tokens) :]


class InBatches:
    """A call holds a slot only while it waits for a token, so none is lost however a call ends.

    It gets the same slot again. Only with more calls than slots does one lose its cache, and read again.
    """

    def __init__(self, weights: Weights, shape: LlamaShape, calls: int, room: int) -> None:
        self._cache_room = min(room, shape.positions + CHUNKS[-1])
        self.room = self._cache_room - CHUNKS[-1]  # the rest is for padding
        self._device = weights.device
        self._idle = [_Slot(row) for row in range(calls)]  # the longest idle first
        self._vacancy = asyncio.Semaphore(calls)
        self._most_rows = {chunk: min(calls, MOST_TOKENS // chunk) for chunk in CHUNKS}
        # Apart, so that a prompt read in idle time slows no reply.
        self.prompts, self.replies = Batch(self._step, calls), Batch(self._step, calls)

        features = 2 * weights.checkpoint.config["num_hidden_layers"] * shape.kv_heads * shape.head_size
        each_gb = self._cache_room * features * weights.dtype.itemsize / 1e9
        with enough_memory(f", which needs {each_gb:.2f} GB for each of {calls} calls besides its weights"):
            self.model = TorchLlama(weights, shape, calls, self._cache_room)
            self._choose = Replayed(self.model.choose, self._device)
            self._warm_up()

    def prime(self, tokens: list[int]) -> None:
        request = _Request(_Slot(0), _ended, tokens)
        while request.chosen is None:
            self._step([request])
        self._opening = tokens
        self._opening_cache = self.model.cache[:, 0, : len(tokens)].clone()

    def cursor(self) -> "_Cursor":
        return _Cursor(self)

    @contextlib.asynccontextmanager
    async def slot_for(self, keeper: _Keeper) -> AsyncIterator[_Slot]:
        """The call's own, or else one whose call has ended, or else the longest idle."""
        async with self._vacancy:
            slot = min(self._idle, key=lambda slot: (slot.keeper is not keeper, slot.keeper() is not None))
            self._idle.remove(slot)
            slot.keeper = keeper
            try:
                yield slot
            finally:
                self._idle.append(slot)  # a step that still uses it ends before the next one starts

    def _warm_up(self) -> None:
        """The largest first, so that the others fit in its memory."""
        for span, chunk in itertools.product(
            recorded_spans(self._cache_room, self._device)[::-1], CHUNKS[::-1]
        ):
            for size in batch_sizes(self._most_rows[chunk], self._device)[::-1]:
                self._pass([_Request(_Slot(row), _ended, [0]) for row in range(size)], chunk, span)

    @torch.inference_mode()
    def _step(self, requests: list[_Request]) -> list[int | None]:
        by_chunk: dict[int, list[_Request]] = {}
        for request in requests:
            self._reuse(request)
            chunk = next((chunk for chunk in CHUNKS if chunk >= len(request.unread)), CHUNKS[-1])
            by_chunk.setdefault(chunk, []).append(request)
        for chunk, waiting in by_chunk.items():
            due = waiting[: self._most_rows[chunk]]
            longest = max(len(request.slot.tokens) for request in due) + chunk
            self._pass(due, chunk, span_for(longest, self._cache_room, self._device))
        return [request.chosen for request in requests]

    def _reuse(self, request: _Request) -> None:
        slot = request.slot
        if slot.writer is not request.keeper:  # nothing of one call may reach the next
            self.model.cache[:, slot.row, : len(self._opening)] = self._opening_cache
            slot.tokens, slot.writer = list(self._opening), request.keeper
        keep_reusable(slot.tokens, request.tokens[:-1], functools.partial(self.model.slide, slot.row))

    def _pass(self, requests: list[_Request], chunk: int, span: int) -> None:
        pieces = [request.unread[:chunk] for request in requests]
        chosen = self._choose(
            torch.tensor([request.slot.row for request in requests]),
            torch.tensor([len(request.slot.tokens) for request in requests]),
            torch.tensor([piece + [0] * (chunk - len(piece)) for piece in pieces]),
            torch.tensor([len(piece) for piece in pieces]),
            span=span,
        )
        for request, piece, token in zip(requests, pieces, chosen.tolist(), strict=True):
            request.slot.tokens += piece
            request.chosen = None if request.unread else token


class _Cursor:
    def __init__(self, runner: InBatches) -> None:
        self._runner = runner
        self._keeper = weakref.ref(self)
        self._one_request = asyncio.Lock()  # a discarded draft may not have stopped yet
        self._reply: list[int] = []  # what comes next if the reply goes on

    async def read(self, tokens: list[int], lane: Lane) -> None:
        await self.choose(tokens, lane)

    async def choose(self, tokens: list[int], lane: Lane) -> int:
        async with self._one_request, self._runner.slot_for(self._keeper) as slot:
            batch = self._runner.replies if tokens == self._reply else self._runner.prompts
            while (token := await lane.join(batch, _Request(slot, self._keeper, tokens))) is None:
                pass
        self._reply = [*tokens, token]
        return token
