"""A torch model's linear layers on the CPU, with 8-bit weights in blocks.

torch has no such kernel, and ONNX Runtime has. All the layers are branches of one graph, so that they share
one pool of threads.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import onnx
import torch
from onnx import helper
from torch import Tensor

from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.convert import converted
from antiphon.inference.graph import Graph
from antiphon.inference.runtime import open_session
from antiphon.inference.weights import Linear, Weights

# Smaller layers stay exact. They cost little, and the last, which make the samples, are among them.
FEWEST_WEIGHTS = 100_000

_Layer = tuple[Callable[[], Tensor], Tensor | None]


class EightBitWeights(Weights):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint, "cpu")
        self._layers: list[_Layer] = []

    def linear_from(self, matrix: Callable[[], Tensor], bias: Tensor | None) -> Linear:
        self._layers.append((matrix, bias))
        return functools.partial(self._apply, np.array(len(self._layers) - 1))

    def finish(self, recipe: str) -> None:
        folder = converted(
            self.checkpoint.folder, recipe, lambda to: _Layers(to / "layers.onnx").write(self._layers)
        )
        self._session = open_session(folder / "layers.onnx", in_bursts=True)
        self._layers.clear()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # or its threads and the runtime's would spin for the same cores
        try:
            with super().running():
                yield
        finally:
            torch.set_num_threads(threads)

    def _apply(self, layer: np.ndarray, x: Tensor) -> Tensor:
        return torch.from_numpy(self._session.run(["y"], {"layer": layer, "x": x.numpy()})[0])


class _Layers(Graph):
    def write(self, layers: Sequence[_Layer]) -> None:
        self.input("layer", np.int64, [])
        self._proto.input.append(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, None))
        self.output("y", self._choose(layers, first=0))
        self.save()

    def _choose(self, layers: Sequence[_Layer], first: int) -> str:
        if len(layers) == 1:
            return self._layer(*layers[0])
        half = len(layers) // 2
        lower, upper = self._branch(layers[:half], first), self._branch(layers[half:], first + half)
        return self.op("If", self.op("Less", "layer", first + half), then_branch=lower, else_branch=upper)

    def _branch(self, layers: Sequence[_Layer], first: int) -> onnx.GraphProto:
        outer, self._proto = self._proto, helper.make_graph([], next(self._names), [], [])
        self.output(next(self._names), self._choose(layers, first))
        branch, self._proto = self._proto, outer
        return branch

    def _layer(self, make_matrix: Callable[[], Tensor], stored_bias: Tensor | None) -> str:
        matrix = make_matrix().float().numpy()
        bias = None if stored_bias is None else stored_bias.float().numpy()
        if matrix.size >= FEWEST_WEIGHTS:
            return self.linear("x", matrix, bias)
        product = self.op("MatMul", "x", matrix.T)
        return product if bias is None else self.op("Add", product, bias)
