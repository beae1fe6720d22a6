"""Whisper's network on a CPU: 8-bit ONNX graphs, one window at a time."""

import math

import numpy as np

from antiphon.audio.pcm import Samples, silence
from antiphon.inference.checkpoint import Checkpoint, Tensor
from antiphon.inference.convert import converted
from antiphon.inference.decoder import Decoder
from antiphon.inference.runtime import RunOptions, abandonable, open_session
from antiphon.inference.scheduler import Lane
from antiphon.listen.mel import FRAMES_PER_SECOND, LogMel
from antiphon.listen.whisper_graph import build_whisper
from antiphon.listen.whisper_network import SHORTEST_WINDOW_S, alignment_heads
from antiphon.listen.whisper_search import DECODER_ROOM, Search, Vocabulary

_TOKENS_PER_STEP = 16


class OnnxNetwork:
    def __init__(self, checkpoint: Checkpoint, vocabulary: Vocabulary) -> None:
        graphs = converted(checkpoint.folder, "whisper-2", lambda folder: build_whisper(checkpoint, folder))
        self._vocabulary = vocabulary
        self._heads = alignment_heads(checkpoint)
        self._mel = LogMel(checkpoint.config["num_mel_bins"])
        self._encoder = open_session(graphs / "encoder.onnx")
        self._decoder = open_session(graphs / "decoder.onnx")

    def warm_up(self) -> None:
        self.encode(silence(0), SHORTEST_WINDOW_S).feed(self._vocabulary.prompt)

    async def finish(self, search: Search, audio: Samples, window_s: float, lane: Lane) -> None:
        decoder = await self._encoded(audio, window_s, lane)
        await lane.run(self._advance, decoder, search, 1)
        while not search.done:
            await lane.run(self._advance, decoder, search, _TOKENS_PER_STEP)

    async def attention(self, tokens: list[int], audio: Samples, window_s: float, lane: Lane) -> Tensor:
        return await lane.run(self._attend, await self._encoded(audio, window_s, lane), tokens)

    def encode(self, audio: Samples, window_s: float, options: RunOptions | None = None) -> Decoder:
        """A decoder that attends to `audio`."""
        mel = self._mel(audio, 2 * math.ceil(window_s * FRAMES_PER_SECOND / 2))
        names = [output.name for output in self._encoder.get_outputs()]
        encoded = self._encoder.run(names, {"mel": mel[None]}, options)
        return Decoder(self._decoder, DECODER_ROOM, dict(zip(names, encoded, strict=True)))

    async def _encoded(self, audio: Samples, window_s: float, lane: Lane) -> Decoder:
        with abandonable() as options:
            return await lane.run(self.encode, audio, window_s, options)

    def _advance(self, decoder: Decoder, search: Search, most_feeds: int) -> None:
        for _ in range(most_feeds):
            if not search.done:
                feed = search.feed
                decoder.rewind(feed.at)
                search.take(
                    map(self._condense, decoder.feed(feed.tokens, len(feed.tokens) - feed.scored_from))
                )

    def _condense(self, logits: Tensor) -> Tensor:
        vocabulary = self._vocabulary
        row: Tensor = vocabulary.condense(_softmax(logits), vocabulary.allowed, vocabulary.full_stops, np)
        return row

    def _attend(self, decoder: Decoder, tokens: list[int]) -> Tensor:
        layers = sorted({layer for layer, _ in self._heads})
        queries = dict(zip(layers, decoder.probe(tokens, [f"query.{at}" for at in layers]), strict=True))
        scores = []
        for layer, head in self._heads:
            keys = decoder.fixed[f"audio.k.{layer}"][0, head]
            size = keys.shape[1]
            query = queries[layer].reshape(len(tokens), -1, size)[:, head]
            scores.append(np.einsum("td,fd->tf", query, keys) / math.sqrt(size))  # without BLAS, as in `mel`
        return _softmax(np.stack(scores))


def _softmax(logits: Tensor) -> Tensor:
    weights: Tensor = np.exp(logits - logits.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    return weights
