"""Whisper's network on a GPU: the windows of all calls share a few recorded steps of fixed shapes."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from antiphon.audio.pcm import LISTEN_RATE, Samples, silence
from antiphon.inference.checkpoint import Checkpoint, Tensor
from antiphon.inference.replay import Replayed, batch_sizes
from antiphon.inference.scheduler import Batch, Lane
from antiphon.inference.weights import Weights
from antiphon.listen.whisper_network import (
    FULL_WINDOW_S,
    MOST_ALIGNED_TOKENS,
    SHORTEST_WINDOW_S,
    alignment_heads,
)
from antiphon.listen.whisper_search import DECODER_ROOM, Search, Vocabulary
from antiphon.listen.whisper_torch import SAMPLES_PER_POSITION, TorchWhisper

# The length of each window in samples, and how many of them are encoded at once.
_WINDOWS = {
    round(seconds * LISTEN_RATE): most
    for seconds, most in [(SHORTEST_WINDOW_S, 16), (2 * SHORTEST_WINDOW_S, 8), (FULL_WINDOW_S, 4)]
}
_FIRST_TOKENS = MOST_ALIGNED_TOKENS  # read in one pass; the rest of a longer guess goes unused
_TOKENS_PER_STEP = 4  # saves trips through the event loop, and keeps a voice waiting for only 2 ms or so
_MOST_SEARCHES = 64
_CACHE_VALUES = 1 << 30  # a large model has fewer searches at once
_MOST_ALIGNMENTS = 4


@dataclass(frozen=True)
class _Job:
    search: Search
    audio: Samples
    window: int
    row: int


class TorchNetwork:
    def __init__(self, checkpoint: Checkpoint, vocabulary: Vocabulary, device: str) -> None:
        # Whisper was trained in float16, and bfloat16 is too coarse for the probability of a full stop.
        weights = Weights(checkpoint, device, torch.float16 if device == "cuda" else torch.float32)
        config = checkpoint.config
        room = config["max_source_positions"] + DECODER_ROOM
        fitting = _CACHE_VALUES // (config["decoder_layers"] * room * 2 * config["d_model"])
        searches = min(max(fitting, 1), _MOST_SEARCHES)
        self._free_rows: asyncio.LifoQueue[int] = asyncio.LifoQueue()
        for row in range(searches):
            self._free_rows.put_nowait(row)
        self._spare_rows = range(searches, searches + _MOST_ALIGNMENTS)  # in use only during a step

        model = TorchWhisper(weights, vocabulary, self._spare_rows.stop)
        self._begin, self._advance, self._attention = (
            Replayed(step, weights.device) for step in (model.begin, model.advance, model.attention)
        )
        self._beginning = {
            size: Batch(self._begin_all, min(most, searches)) for size, most in _WINDOWS.items()
        }
        self._advancing = Batch(self._advance_all, searches)
        self._aligning = Batch(self._attend_all, _MOST_ALIGNMENTS)
        self._device = weights.device
        self._can_align = bool(alignment_heads(checkpoint))

    async def finish(self, search: Search, audio: Samples, window_s: float, lane: Lane) -> None:
        window = min(size for size in _WINDOWS if size >= window_s * LISTEN_RATE)
        job = _Job(search, audio, window, await self._free_rows.get())
        try:
            await lane.join(self._beginning[window], job)
            while not search.done:
                await lane.join(self._advancing, job)
        finally:
            self._free_rows.put_nowait(job.row)  # a step that still runs ends before the next owner's first

    async def attention(self, tokens: list[int], audio: Samples, window_s: float, lane: Lane) -> Tensor:
        return await lane.join(self._aligning, (audio, tokens))

    def _begin_all(self, jobs: list[_Job]) -> list[None]:
        windows = [(job.audio, job.search.feed.tokens) for job in jobs]
        results = self._begin(*_inputs([job.row for job in jobs], windows, jobs[0].window))
        for job, rows in zip(jobs, results.cpu().numpy(), strict=True):
            job.search.take(rows[job.search.feed.scored_from :])
        return [None] * len(jobs)

    def _advance_all(self, jobs: list[_Job]) -> list[None]:
        heard = [job.window // SAMPLES_PER_POSITION for job in jobs]
        for _ in range(_TOKENS_PER_STEP):
            state = [
                [job.row, positions, job.search.feed.at, *job.search.feed.tokens]
                for job, positions in zip(jobs, heard, strict=True)
            ]
            results = self._advance(torch.tensor(state), span=max(heard))
            for job, rows in zip(jobs, results.cpu().numpy(), strict=True):
                job.search.take(rows)
            if any(job.search.done for job in jobs):
                break
        return [None] * len(jobs)

    def _attend_all(self, windows: list[tuple[Samples, list[int]]]) -> list[Tensor]:
        results = self._attention(*_inputs(self._spare_rows[: len(windows)], windows, min(_WINDOWS)))
        return [
            heads[:, : len(tokens)] for heads, (_, tokens) in zip(results.cpu().numpy(), windows, strict=True)
        ]

    def warm_up(self) -> None:
        """Record every shape, so that no caller waits for a recording."""
        empty: tuple[Samples, list[int]] = (silence(0), [])
        for window, batch in self._beginning.items():
            for size in batch_sizes(batch.most, self._device):
                self._begin(*_inputs(range(size), [empty] * size, window))
            span = window // SAMPLES_PER_POSITION
            for size in batch_sizes(self._advancing.most, self._device):
                self._advance(torch.tensor([[row, span, 0, 0] for row in range(size)]), span=span)
        for size in batch_sizes(_MOST_ALIGNMENTS, self._device) if self._can_align else []:
            self._attend_all([empty] * size)


def _inputs(
    rows: Sequence[int], windows: Sequence[tuple[Samples, list[int]]], length: int
) -> list[torch.Tensor]:
    """Audio and tokens, cut or filled up to the recorded shapes."""
    audios = np.zeros((len(rows), length), np.float32)
    firsts = np.zeros((len(rows), _FIRST_TOKENS), np.int64)
    for index, (audio, tokens) in enumerate(windows):
        audios[index, : len(audio)] = audio[:length]
        firsts[index, : len(tokens)] = tokens[:_FIRST_TOKENS]
    return [torch.tensor(rows), torch.from_numpy(audios), torch.from_numpy(firsts)]
