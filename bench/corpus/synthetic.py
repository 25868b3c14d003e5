"""Models of any size, built without PyTorch: heavy in weights, or deep in nodes."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from bench.corpus import OPSET, SEED

STRETCH = 1_000_003


class Graph:
    """Builds an ONNX graph from x[1, seq, width], one named value per call."""

    def __init__(self, path: Path, width: int) -> None:
        self.path, self.width = path, width
        self.rng = np.random.default_rng(SEED)
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[TensorProto] = []
        self.sample = self.rng.standard_normal((1, 16, width), np.float32)

    @cached_property
    def pool(self) -> NDArray[np.float32]:
        """Large weights are stretches of this, since drawing them all would take minutes."""
        return 2 * self.rng.random(2 * STRETCH, np.float32) - 1

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def inline(self, value: Any, dtype: type = np.float32) -> str:
        self.tensors.append(
            numpy_helper.from_array(np.array(value, dtype), f"c{len(self.tensors)}")
        )
        return self.tensors[-1].name

    def streamed(self, data: BinaryIO, rows: int, columns: int, dtype: type) -> str:
        """Append a random matrix to the external data file, a stretch at a time."""
        data.write(bytes(-data.tell() % 4096))
        start, bound = data.tell(), 127 if dtype is np.int8 else columns**-0.5
        pool: NDArray[Any] = (self.pool * bound).astype(dtype)
        for left in range(rows * columns, 0, -STRETCH):
            data.write(pool[self.rng.integers(STRETCH) :][: min(left, STRETCH)].data)
        tensor = TensorProto(
            name=f"w{len(self.tensors)}",
            dims=[rows, columns],
            data_type=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)),
            data_location=TensorProto.EXTERNAL,
        )
        where = {"location": Path(data.name).name, "offset": start, "length": data.tell() - start}
        for key, value in where.items():
            tensor.external_data.add(key=key, value=str(value))
        self.tensors.append(tensor)
        return tensor.name

    def save(self, output: str, output_width: int = 0) -> None:
        x, y = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "seq", width])
            for name, width in (("x", self.width), (output, output_width or self.width))
        )
        graph = helper.make_graph(self.nodes, self.path.stem, [x], [y], self.tensors)
        opsets = [helper.make_opsetid("", OPSET)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), str(self.path))
        np.savez(f"{self.path}.inputs.npz", x=self.sample)


def heavy(gib: float, path: Path) -> None:
    """Transformer layers of about 156 MiB each, until the weights reach `gib` GiB."""
    width, hidden, rank = 2048, 8192, 16
    g = Graph(path, width)

    def linear(x: str, style: str, rows: int = width, columns: int = width) -> str:
        w = g.streamed(
            data, rows, columns, {"half": np.float16, "int8": np.int8}.get(style, np.float32)
        )
        if style == "half":
            w = g.op("Cast", w, to=TensorProto.FLOAT)
        elif style == "int8":
            scale = g.inline(g.rng.uniform(0.5, 1.5, rows) / (127 * columns**0.5))
            w = g.op("DequantizeLinear", w, scale, axis=0)
        elif style == "lora":
            b, a = (
                g.streamed(data, rows, rank, np.float32),
                g.streamed(data, rank, columns, np.float32),
            )
            w = g.op("Add", w, g.op("Mul", g.op("MatMul", b, a), g.inline(0.5)))
        return g.op("MatMul", x, g.op("Transpose", w, perm=[1, 0]))

    def norm(x: str) -> str:
        return g.op("LayerNormalization", x, g.inline(g.rng.uniform(0.9, 1.1, width)))

    x = "x"
    with open(f"{path}.data", "wb") as data:
        while data.tell() < gib * 2**30:
            h = norm(x)
            q, k, v = (linear(h, style) for style in ("plain", "half", "int8"))
            scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 2, 1]))
            attention = g.op("Softmax", g.op("Mul", scores, g.inline(width**-0.5)))
            x = g.op("Add", x, linear(g.op("MatMul", attention, v), "lora"))
            h = norm(x)
            h = g.op("Mul", g.op("Relu", linear(h, "half", hidden)), linear(h, "int8", hidden))
            x = g.op("Add", x, linear(h, "lora", width, hidden))
    g.save(x)


def deep(count: float, path: Path) -> None:
    """Tiny residual blocks of ten nodes, three of them constant, until there are `count` nodes."""
    width = 16
    g, x = Graph(path, width), "x"
    for _ in range(math.ceil(count / 10)):
        w = g.op("Transpose", g.inline(g.rng.normal(0, 0.1, (width, width))), perm=[1, 0])
        bias = g.op(
            "Constant", value=numpy_helper.from_array(g.rng.random(width, np.float32) - 0.5)
        )
        h = g.op("Add", g.op("MatMul", x, w), g.op("Neg", bias))
        h = g.op("Reshape", g.op("Tanh", h), g.op("Shape", x))
        x = g.op("Add", x, g.op("Mul", h, g.inline(0.01)))
    g.save(x)
