"""Writing ONNX graphs straight from a checkpoint's tensors, with 8-bit weights."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from antiphon.inference.checkpoint import Tensor

# One scale for each 128 weights keeps the float model's top token 97% of the time; one a row, 87%.
BLOCK = 128

_RUNTIME_OPERATORS = {"Gelu", "GroupQueryAttention", "MatMulNBits", "MultiHeadAttention"}
_INLINE_BYTES = 1024


class Graph:
    """Values are passed by name. Weights go to disk as they are added, so memory holds one at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._weights = path.with_suffix(".weights")
        self._proto = helper.make_graph([], path.stem, [], [])
        self._names = (f"v{number}" for number in itertools.count())

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._proto.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, value: str) -> None:
        """Make the result of a node an output, under `name`."""
        for node in self._proto.node:
            for names in (node.input, node.output):
                if value in names:
                    names[list(names).index(value)] = name
        self._proto.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        return self.ops(1, kind, *inputs, **attributes)[0]

    def ops(self, count: int, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> list[str]:
        """Add a node with `count` outputs. Any input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = list(itertools.islice(self._names, count))
        domain = "com.microsoft" if kind in _RUNTIME_OPERATORS else ""
        self._proto.node.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs

    def constant(self, value: ArrayLike) -> str:
        tensor = numpy_helper.from_array(np.asarray(value), next(self._names))
        if len(tensor.raw_data) > _INLINE_BYTES:
            with self._weights.open("ab") as file:
                file.write(bytes(-file.tell() % 64))  # the runtime maps the file, and wants aligned data
                onnx.external_data_helper.set_external_data(
                    tensor, self._weights.name, file.tell(), len(tensor.raw_data)
                )
                file.write(tensor.raw_data)
            tensor.ClearField("raw_data")
        self._proto.initializer.append(tensor)
        return str(tensor.name)

    def linear(self, x: str, weight: Tensor, bias: Tensor | None = None) -> str:
        rows, columns = weight.shape
        blocks = np.pad(weight, [(0, 0), (0, -columns % BLOCK)]).reshape(rows, -1, BLOCK)
        scales = np.maximum(np.abs(blocks).max(-1) / 127, 1e-12)
        blocks /= scales[..., None]
        blocks += 128.5
        return self.op(
            "MatMulNBits",
            x,
            blocks.astype(np.uint8),
            scales,
            *([] if bias is None else ["", "", self.constant(bias)]),
            K=columns,
            N=rows,
            bits=8,
            block_size=BLOCK,
            accuracy_level=4,  # activations in 8 bits too
        )

    def embedding(self, table: Tensor, indices: str) -> str:
        rows = self.op("Gather", table.astype(np.float16), indices)
        return self.op("Cast", rows, to=onnx.TensorProto.FLOAT)

    def save(self) -> None:
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(self._proto, opset_imports=opsets, ir_version=10)
        self._path.write_bytes(model.SerializeToString())


class DecoderGraph(Graph):
    """A graph with the inputs and outputs that `decoder.Decoder` runs."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.tokens = self.input("tokens", np.int64, [1, "new"])
        self.positions = self.input("positions", np.int64, ["new"])
        self._scored_from = self.input("scored_from", np.int64, [1])
        self._length = self.input("length", np.int32, [])
        self._last = self.op("Sub", self._length, np.ones(1, np.int32))
        self._layers = 0

    def cached_attention(
        self, qkv: str, *, heads: int, kv_heads: int, head_size: int, rotary: Sequence[str] = ()
    ) -> str:
        """Causal attention over the cache. `rotary` names the tables of cosines and sines."""
        parts = [f"{part}.{self._layers}" for part in ("key", "value")]
        self._layers += 1
        past = [self.input(f"past.{part}", np.float32, [1, kv_heads, "room", head_size]) for part in parts]
        attended, *present = self.ops(
            3,
            "GroupQueryAttention",
            *[qkv, "", "", *past, self._last, self._length, *rotary],
            num_heads=heads,
            kv_num_heads=kv_heads,
            do_rotary=int(bool(rotary)),
        )
        for part, value in zip(parts, present, strict=True):
            self.output(f"present.{part}", value)
        return attended

    def scored(self, x: str) -> str:
        """Only the positions whose logits were asked for."""
        return self.op("Slice", x, self._scored_from, [np.iinfo(np.int64).max], [1])
