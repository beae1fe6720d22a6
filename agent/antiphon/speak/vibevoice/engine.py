"""The generation loop. Each stream runs its own, and those that want a frame at once share a step."""

import asyncio
import functools
import itertools
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from antiphon.audio.pcm import Samples
from antiphon.inference.replay import Replayed, batch_sizes, recorded_spans, span_for
from antiphon.inference.scheduler import Batch, Lane
from antiphon.inference.weights import Weights
from antiphon.speak.vibevoice.model import Model
from antiphon.speak.vibevoice.preset import Preset
from antiphon.speak.vibevoice.text import WINDOW
from antiphon.speak.voice import Sampling

FRAMES_PER_WINDOW = 6
ROOM = 2048  # positions in each cache, which is about two minutes of speech
MOST_ON_A_CPU = 4  # streams in a step: more would keep a call's other models waiting

Noise = Iterator[np.ndarray]  # for each frame, [1 + step, latent]: where the solver starts, and what it adds


@dataclass(frozen=True)
class _Stream:
    """What one stream brings to a step."""

    slot: int
    sampling: Sampling
    lengths: np.ndarray  # of its text, positive and negative caches, which the step adds to
    preset: Preset | None  # to start from
    window: list[int]  # to be read before the frame
    noise: np.ndarray


class Engine:
    def __init__(self, weights: Weights, slots: int, room: int = ROOM) -> None:
        self.model = Model(weights, slots, room)
        self.device = weights.device
        longest = weights.checkpoint.config["decoder_config"]["max_position_embeddings"]
        self.limit: int = min(room - WINDOW, longest)  # a short window is padded
        self.free_slots: asyncio.LifoQueue[int] = asyncio.LifoQueue()
        for slot in reversed(range(slots)):
            self.free_slots.put_nowait(slot)
        self._running = weights.running
        self._room = room
        on_a_gpu = self.device.type != "cpu"
        self._most = slots if on_a_gpu else MOST_ON_A_CPU
        self._batch_for = functools.cache(
            lambda steps: Batch(self._step, self._most, takes_less_urgent=on_a_gpu)
        )
        self._read, self._sample, self._decode, self._advance = (
            Replayed(step, self.device)
            for step in (self.model.read, self.model.sample, self.model.decode, self.model.advance)
        )

    async def generate(
        self,
        next_window: Callable[[], Awaitable[list[int]]],
        preset: Preset,
        sampling: Sampling,
        noise: Noise,
        lane: Lane,
        limit: int | None = None,
    ) -> AsyncGenerator[Samples, None]:
        """Frames, as they are asked for, until the model ends its speech or its context is at the limit."""
        slot = await self.free_slots.get()
        try:
            lengths = np.array(preset.lengths)
            for frame in itertools.count():
                window = [] if frame % FRAMES_PER_WINDOW else await next_window()
                if lengths[1] + len(window) > min(limit or self.limit, self.limit):
                    return
                stream = _Stream(slot, sampling, lengths, None if frame else preset, window, next(noise))
                samples, is_last = await lane.join(self._batch_for(sampling.steps), stream)
                yield samples
                if is_last:
                    return
        finally:
            self.free_slots.put_nowait(slot)  # a step that still uses it ends before the next one starts

    def noise(self, sampling: Sampling) -> Noise:
        """Drawn on the host for one stream, so a seed means the same on any device and in any batch."""
        random = np.random.default_rng(sampling.seed)
        while True:
            yield random.standard_normal((1 + sampling.steps, self.model.latent_size), np.float32)

    def warm_up(self, sampling: Sampling) -> None:
        """Run each shape of step once. On CUDA that records it, and the rest reuse the largest's memory."""
        noise, window = next(self.noise(sampling)), [0] * WINDOW
        for size in reversed(batch_sizes(self._most, self.device)):
            for span in reversed(recorded_spans(self._room, self.device) or [2 * WINDOW]):
                lengths = np.full((size, 3), span - WINDOW - 1)
                self._step(
                    [_Stream(slot, sampling, lengths[slot], None, window, noise) for slot in range(size)]
                )

    def _step(self, streams: list[_Stream]) -> list[tuple[Samples, bool]]:
        with self._running():
            for stream in streams:
                if stream.preset:
                    self.model.start(stream.slot, stream.preset)
            if readers := [stream for stream in streams if stream.window]:
                self._read_windows(readers)

            slots, lengths, span = self._places(streams, new=1)
            samplings = [stream.sampling for stream in streams]
            latents = self._sample(
                slots,
                torch.from_numpy(np.stack([stream.noise for stream in streams])),
                torch.stack([self.model.head.schedule(each.solver, each.steps).mix for each in samplings]),
                torch.tensor([each.guidance for each in samplings], dtype=torch.float32),
            )
            frames = self._decode(slots, latents)
            ends = self._advance(slots, lengths, latents, span=span)
            for stream in streams:
                stream.lengths[1:] += 1
            return [
                (frame, end > 0.5) for frame, end in zip(frames.cpu().numpy(), ends.tolist(), strict=True)
            ]

    def _read_windows(self, streams: list[_Stream]) -> None:
        slots, lengths, span = self._places(streams, new=WINDOW)
        tokens = torch.tensor([[*stream.window, *[0] * WINDOW][:WINDOW] for stream in streams])
        self._read(
            slots, lengths, tokens, torch.tensor([len(stream.window) for stream in streams]), span=span
        )
        for stream in streams:
            stream.lengths[:2] += len(stream.window)

    def _places(self, streams: list[_Stream], new: int) -> tuple[torch.Tensor, torch.Tensor, int]:
        lengths = np.stack([stream.lengths for stream in streams])
        span = span_for(int(lengths.max()) + new, self._room, self.device)
        return torch.tensor([stream.slot for stream in streams]), torch.from_numpy(lengths), span
