"""Cutting a Piper graph into the three stages that streaming runs apart.

The cuts are found by the shape of the graph, since exporters name its tensors differently.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper
from onnx.utils import Extractor

from antiphon.inference.runtime import InferenceSession

from onnxruntime import GraphOptimizationLevel, SessionOptions  # isort: skip (the runtime sets it up first)


def split_voice(source: Path, speaker: int, folder: Path) -> None:
    model = onnx.load(source)
    _fix_speaker(model.graph, speaker)
    stages = _find_stages(model.graph)
    declared = {value.name for value in [*model.graph.input, *model.graph.output, *model.graph.value_info]}
    cuts = {name for inputs, outputs in stages.values() for name in [*inputs, *outputs]}
    model.graph.value_info.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, None]) for name in cuts - declared
    )
    extractor = Extractor(model)
    for stage, (inputs, outputs) in stages.items():
        _save_folded(extractor.extract_model(inputs, outputs), folder / f"{stage}.onnx")


def _fix_speaker(graph: GraphProto, speaker: int) -> None:
    for value in [value for value in graph.input if value.name == "sid"]:
        graph.input.remove(value)
        graph.initializer.append(numpy_helper.from_array(np.array([speaker], np.int64), value.name))


def _find_stages(graph: GraphProto) -> dict[str, tuple[list[str], list[str]]]:
    """Each stage's inputs and outputs."""
    maker = {name: node for node in graph.node for name in node.output}
    (durations,) = (node.output[0] for node in graph.node if node.op_type == "Ceil")
    (latent,) = (node.input[0] for node in graph.node if "dec.conv_pre.weight" in node.input)
    mask = maker[latent].input[1]
    # prior = frame_means + noise, where frame_means = Transpose(MatMul(alignment, Transpose(means)))
    frame_means = [node.input[0] for node in graph.node if node.op_type == "RandomNormalLike"][-1]
    (prior,) = (node.output[0] for node in graph.node if node.op_type == "Add" and frame_means in node.input)
    product = maker[maker[frame_means].input[0]]
    means, log_deviations = maker[maker[product.input[1]].input[0]].output
    return {
        "encoder": (["input", "input_lengths", "scales"], [means, log_deviations, durations]),
        "flow": ([prior, mask], [latent]),
        "vocoder": ([latent], [graph.output[0].name]),
    }


def _save_folded(model: ModelProto, path: Path) -> None:
    """Most of the exported nodes are constants. Folding them here saves doing so at every start."""
    options = SessionOptions()
    options.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_BASIC  # holds on any processor
    options.optimized_model_filepath = str(path)
    options.log_severity_level = 3
    InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
