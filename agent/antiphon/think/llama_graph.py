"""Llama and Qwen style models as one ONNX graph."""

from pathlib import Path

import numpy as np

from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.graph import DecoderGraph
from antiphon.inference.llama_shape import LlamaShape


def build_llama(checkpoint: Checkpoint, shape: LlamaShape, folder: Path) -> None:
    graph = DecoderGraph(folder / "model.onnx")

    def linear(x: str, *names: str) -> str:
        has_bias = f"{names[0]}.bias" in checkpoint
        bias = checkpoint.joined(*(f"{name}.bias" for name in names)) if has_bias else None
        return graph.linear(x, checkpoint.joined(*(f"{name}.weight" for name in names)), bias)

    def norm(x: str, name: str) -> str:
        epsilon = shape.epsilon
        return graph.op("SimplifiedLayerNormalization", x, checkpoint[f"{name}.weight"], epsilon=epsilon)

    def norm_each_head(x: str, name: str) -> str:
        by_head = graph.op("Reshape", x, [0, 0, -1, shape.head_size])
        return graph.op("Reshape", norm(by_head, name), [0, 0, -1])

    def attention(x: str, name: str) -> str:
        qkv = linear(x, *(f"{name}.{part}_proj" for part in "qkv"))
        if f"{name}.q_norm.weight" in checkpoint:  # Qwen3
            widths = [count * shape.head_size for count in (shape.heads, shape.kv_heads, shape.kv_heads)]
            query, key, value = graph.ops(3, "Split", qkv, widths, axis=-1)
            query, key = norm_each_head(query, f"{name}.q_norm"), norm_each_head(key, f"{name}.k_norm")
            qkv = graph.op("Concat", query, key, value, axis=-1)
        attended = graph.cached_attention(
            qkv, heads=shape.heads, kv_heads=shape.kv_heads, head_size=shape.head_size, rotary=rotary
        )
        return linear(attended, f"{name}.o_proj")

    def feed_forward(x: str, name: str) -> str:
        gate, up = graph.ops(2, "Split", linear(x, f"{name}.gate_proj", f"{name}.up_proj"), axis=-1)
        gate = graph.op("Mul", gate, graph.op("Sigmoid", gate))
        return linear(graph.op("Mul", gate, up), f"{name}.down_proj")

    angles = np.outer(np.arange(shape.positions), shape.frequencies)
    rotary = [graph.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]
    x = graph.embedding(checkpoint["model.embed_tokens.weight"], graph.tokens)
    for index in range(checkpoint.config["num_hidden_layers"]):
        layer = f"model.layers.{index}"
        x = graph.op("Add", x, attention(norm(x, f"{layer}.input_layernorm"), f"{layer}.self_attn"))
        x = graph.op("Add", x, feed_forward(norm(x, f"{layer}.post_attention_layernorm"), f"{layer}.mlp"))
    head = "lm_head" if "lm_head.weight" in checkpoint else "model.embed_tokens"
    graph.output("logits", linear(norm(graph.scored(x), "model.norm"), head))
    graph.save()
