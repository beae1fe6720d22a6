"""Whisper's encoder and decoder as ONNX graphs. The encoder takes a window of any length up to 30 s."""

from pathlib import Path

import numpy as np

from antiphon.inference.checkpoint import Checkpoint, Tensor
from antiphon.inference.graph import DecoderGraph, Graph


def build_whisper(checkpoint: Checkpoint, folder: Path) -> None:
    _build_encoder(_Layers(Graph(folder / "encoder.onnx"), checkpoint))
    graph = DecoderGraph(folder / "decoder.onnx")
    _build_decoder(graph, _Layers(graph, checkpoint))


class _Layers:
    """Whisper's building blocks, each given the name under which the checkpoint keeps its weights."""

    def __init__(self, graph: Graph, checkpoint: Checkpoint) -> None:
        self.graph = graph
        self.weights = checkpoint
        self.config = checkpoint.config

    def linear(self, x: str, *names: str) -> str:
        weight = self.weights.joined(*(f"{name}.weight" for name in names))
        return self.graph.linear(x, weight, np.concatenate([self._bias(name) for name in names]))

    def norm(self, x: str, name: str) -> str:
        return self.graph.op("LayerNormalization", x, self.weights[f"{name}.weight"], self._bias(name))

    def convolution(self, x: str, name: str, stride: int) -> str:
        """Three taps as a matrix product, which 8-bit weights make faster than the runtime's own `Conv`."""
        op = self.graph.op
        padded = op("Pad", x, [0, 1, 0, 0, 1, 0])
        taps = [op("Slice", padded, [tap], [tap - 2 or 1 << 30], [1], [stride]) for tap in range(3)]
        weight = self.weights[f"{name}.weight"].transpose(0, 2, 1)
        flat = weight.reshape(len(weight), -1)
        return op("Gelu", self.graph.linear(op("Concat", *taps, axis=2), flat, self._bias(name)))

    def add_projected(self, x: str, attended: str, attention: str) -> str:
        return self.graph.op("Add", x, self.linear(attended, f"{attention}.out_proj"))

    def add_feed_forward(self, x: str, layer: str) -> str:
        hidden = self.linear(self.norm(x, f"{layer}.final_layer_norm"), f"{layer}.fc1")
        return self.graph.op("Add", x, self.linear(self.graph.op("Gelu", hidden), f"{layer}.fc2"))

    def _bias(self, name: str) -> Tensor:
        has_none = name.endswith("k_proj")
        return np.zeros(self.config["d_model"], np.float32) if has_none else self.weights[f"{name}.bias"]


def _build_encoder(layers: _Layers) -> None:
    graph, config = layers.graph, layers.config
    x = graph.input("mel", np.float32, [1, "frames", config["num_mel_bins"]])
    x = layers.convolution(x, "model.encoder.conv1", stride=1)
    x = layers.convolution(x, "model.encoder.conv2", stride=2)
    positions = layers.weights["model.encoder.embed_positions.weight"]
    x = graph.op("Add", x, graph.op("Slice", positions, [0], graph.op("Shape", x, start=1, end=2)))

    for index in range(config["encoder_layers"]):
        layer = f"model.encoder.layers.{index}"
        normed = layers.norm(x, f"{layer}.self_attn_layer_norm")
        qkv = [layers.linear(normed, f"{layer}.self_attn.{part}_proj") for part in "qkv"]
        attended = graph.op("MultiHeadAttention", *qkv, num_heads=config["encoder_attention_heads"])
        x = layers.add_projected(x, attended, f"{layer}.self_attn")
        x = layers.add_feed_forward(x, layer)
    x = layers.norm(x, "model.encoder.layer_norm")

    # The decoder's view of the audio is the same at every token, so it is computed here, once.
    for index in range(config["decoder_layers"]):
        for part in "kv":
            projected = layers.linear(x, f"model.decoder.layers.{index}.encoder_attn.{part}_proj")
            by_head = graph.op("Reshape", projected, [0, 0, config["decoder_attention_heads"], -1])
            graph.output(f"audio.{part}.{index}", graph.op("Transpose", by_head, perm=[0, 2, 1, 3]))
    graph.save()


def _build_decoder(graph: DecoderGraph, layers: _Layers) -> None:
    heads = layers.config["decoder_attention_heads"]
    head_size = layers.config["d_model"] // heads
    vocabulary = layers.weights["model.decoder.embed_tokens.weight"]
    positions = graph.op("Gather", layers.weights["model.decoder.embed_positions.weight"], graph.positions)
    x = graph.op("Add", graph.embedding(vocabulary, graph.tokens), positions)

    for index in range(layers.config["decoder_layers"]):
        layer = f"model.decoder.layers.{index}"
        normed = layers.norm(x, f"{layer}.self_attn_layer_norm")
        qkv = layers.linear(normed, *(f"{layer}.self_attn.{part}_proj" for part in "qkv"))
        attended = graph.cached_attention(qkv, heads=heads, kv_heads=heads, head_size=head_size)
        x = layers.add_projected(x, attended, f"{layer}.self_attn")

        normed = layers.norm(x, f"{layer}.encoder_attn_layer_norm")
        query = layers.linear(normed, f"{layer}.encoder_attn.q_proj")
        shape: list[int | str] = [1, heads, "audio", head_size]
        audio = [graph.input(f"audio.{part}.{index}", np.float32, shape) for part in "kv"]
        attended = graph.op("MultiHeadAttention", query, *audio, num_heads=heads)
        graph.output(f"query.{index}", query)  # from which the times of words are found
        x = layers.add_projected(x, attended, f"{layer}.encoder_attn")
        x = layers.add_feed_forward(x, layer)

    graph.output("logits", graph.linear(layers.norm(graph.scored(x), "model.decoder.layer_norm"), vocabulary))
    graph.save()
