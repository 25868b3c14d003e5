"""What a row of the benchmark is: stored tensors, a graph over them, and the peers' formulas."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
Formula = Callable[..., Any]

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


@dataclass(frozen=True)
class Tensor:
    """Random elements from `low` up to `high`, or the numbers below its size in random order."""

    dtype: str
    shape: tuple[int, ...]
    low: float = -4
    high: float = 4
    is_shuffle: bool = False

    def stored(self, folder: Path, place: int) -> Path:
        """Rows share the files of tensors that differ only in shape."""
        count = math.prod(self.shape)
        name = f"{self.dtype}_{count}_{self.low}_{self.high}_{self.is_shuffle}_{place}"
        if not (folder / name).exists():
            rng = np.random.default_rng(zlib.crc32(name.encode()))
            elements: Array
            if self.is_shuffle:
                elements = rng.permutation(int(self.high))[:count]
            elif "float" in self.dtype:
                elements = rng.random(count, np.float32) * (self.high - self.low) + self.low
            else:
                elements = rng.integers(int(self.low), int(self.high), count)
            elements.astype(self.dtype).tofile(folder / name)
        return folder / name

    def load(self, path: Path) -> Array:
        return np.fromfile(path, self.dtype).reshape(self.shape)


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []

    def __call__(self, op: str, *operands: Any, results: int = 1, **attributes: Any) -> Any:
        """Adds a node. An operand that is not a name becomes a small weight."""
        names = [x if isinstance(x, str) else self.small(np.asarray(x)) for x in operands]
        outputs = [f"{op}_{len(self.nodes)}_{i}" for i in range(results)]
        self.nodes.append(helper.make_node(op, names, outputs, **attributes))
        return outputs if results > 1 else outputs[0]

    def small(self, array: Array) -> str:
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def stored(self, tensor: Tensor, path: Path) -> str:
        weight = TensorProto(
            name=f"w{len(self.weights)}",
            dims=tensor.shape,
            data_type=onnx_type(tensor.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        weight.external_data.add(key="location", value=path.name)
        self.weights.append(weight)
        return weight.name

    def input(self, *shape: int) -> str:
        self.inputs.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, shape))
        return "x"

    def save(self, outputs: Sequence[str], path: Path) -> None:
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "row", self.inputs, results, self.weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)


def onnx_type(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


@dataclass(frozen=True)
class Row:
    """A formula that is None has no counterpart in that library. The first one is the judge."""

    name: str
    tensors: Sequence[Tensor]
    graph: Formula
    numpy: Formula | None
    torch: Formula | None
    options: Sequence[str] = ()
    tolerance: float = 0  # as a share of the largest result
