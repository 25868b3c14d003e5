"""Models that are one kind of fold and little else, each `gib` GiB when folded.

Each comes with the output that NumPy gives for its sample input, in X.onnx.expected.npz, since the
originals are too much work for a runtime to judge.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from bench.corpus.synthetic import Graph

Array = NDArray[np.float32]
SIDE = 8192


class Wide(Graph):
    """x[1, seq, width] times each of several constant matrices, side by side."""

    def __init__(self, path: Path, width: int, data: BinaryIO) -> None:
        super().__init__(path, width)
        self.data = data
        self.products: list[str] = []
        self.expected: list[Array] = []

    def matrix(self, rows: int, columns: int, dtype: type = np.float32) -> tuple[str, Array]:
        name = self.streamed(self.data, rows, columns, dtype)
        self.data.flush()
        start = self.data.tell() - rows * columns * np.dtype(dtype).itemsize
        stored: Any = np.memmap(self.data.name, dtype, "r", start, (rows, columns))
        return name, stored

    def use(self, weight: str, expected: Array) -> None:
        self.products.append(self.op("MatMul", "x", weight))
        self.expected.append(expected)

    def merge_lora(self, columns: int, rank: int) -> None:
        (w, w_), (b, b_) = self.matrix(self.width, columns), self.matrix(self.width, rank)
        a, a_ = self.matrix(rank, columns)
        merged = self.op("Add", w, self.op("Mul", self.op("MatMul", b, a), self.inline(0.5)))
        self.use(merged, self.sample @ w_ + self.sample @ b_ @ a_ / 2)


def columns_for(g: Wide, gib: float) -> int:
    return max(round(gib * 2**28 / g.width), 1)


def transpose(g: Wide, gib: float) -> None:
    name, w = g.matrix(columns_for(g, gib), g.width)
    g.use(g.op("Transpose", name), g.sample @ w.T)


def cast(g: Wide, gib: float) -> None:
    name, w = g.matrix(g.width, columns_for(g, gib), np.float16)
    expected = sum(g.sample[..., i : i + 256] @ w[i : i + 256] for i in range(0, g.width, 256))
    g.use(g.op("Cast", name, to=TensorProto.FLOAT), np.asarray(expected))


def lora(g: Wide, gib: float) -> None:
    g.merge_lora(columns_for(g, gib), 16)


def loras(g: Wide, gib: float) -> None:
    """Square layers with rank-256 LoRA."""
    for _ in range(math.ceil(gib * 2**28 / SIDE**2)):
        g.merge_lora(SIDE, 256)


def products(g: Wide, gib: float) -> None:
    """Each square matrix times the next."""
    matrices = [g.matrix(SIDE, SIDE) for _ in range(math.ceil(gib * 2**28 / SIDE**2) + 1)]
    for (a, a_), (b, b_) in zip(matrices, matrices[1:], strict=False):
        g.use(g.op("MatMul", a, b), g.sample @ a_ @ b_)


# How each is built, and x's width. The first three are a single tensor.
KINDS: dict[str, tuple[Callable[[Wide, float], None], int]] = {
    "transpose": (transpose, 32768),
    "cast": (cast, 16384),
    "lora": (lora, 16384),
    "loras": (loras, SIDE),
    "products": (products, SIDE),
}


def wide(kind: str, gib: float, path: Path) -> None:
    build, width = KINDS[kind]
    with open(f"{path}.data", "wb") as data:
        g = Wide(path, width, data)
        build(g, gib)
    expected = np.concatenate(g.expected, -1)
    g.save(g.op("Concat", *g.products, axis=-1), expected.shape[-1])
    np.savez(f"{path}.expected.npz", expected)
