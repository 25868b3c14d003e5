"""Builds one random graph, knowing the shape of each value under each of a few sets of inputs."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

RUNS = 4
F32, I64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
MAX_ELEMENTS = 2000

# A dimension is its size in each run.
Dim = tuple[int, ...]
Shape = tuple[Dim, ...]


def fixed(size: int) -> Dim:
    return (size,) * RUNS


ONE = fixed(1)


def is_fixed(dim: Dim) -> bool:
    return len(set(dim)) == 1


def each_run(function: Callable[..., int], *dims: Dim) -> Dim:
    return tuple(function(*(dim[run] for dim in dims)) for run in range(RUNS))


def product(dims: Sequence[Dim]) -> Dim:
    return each_run(lambda *sizes: math.prod(sizes), *dims)


def broadcast(a: Shape, b: Shape) -> Shape | None:
    dims = []
    for x, y in itertools.zip_longest(reversed(a), reversed(b), fillvalue=ONE):
        if any(m != n and 1 not in (m, n) for m, n in zip(x, y, strict=True)):
            return None
        dims.append(each_run(lambda m, n: n if m == 1 else m, x, y))
    return tuple(reversed(dims))


@dataclass(frozen=True)
class Tensor:
    """A float32 value."""

    name: str
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)


class Builder:
    """A graph under construction. Steps take tensors from `pool` and add their results to it."""

    def __init__(self, rng: random.Random, opset: int, outer: Builder | None = None) -> None:
        self.rng, self.opset = rng, opset
        self.depth: int = outer.depth + 1 if outer else 0
        self.names: Iterator[int] = outer.names if outer else itertools.count()
        self.functions: list[onnx.FunctionProto] = outer.functions if outer else []
        self.pool: list[Tensor] = list(outer.pool) if outer else []
        self.constants: list[Tensor] = list(outer.constants) if outer else []
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def fresh(self) -> str:
        return f"v{next(self.names)}"

    def pick(self, wanted: Callable[[Tensor], bool] = lambda _: True) -> Tensor | None:
        """Mostly the newest tensor, so that steps form the chains that rewrites look for."""
        found = [tensor for tensor in self.pool if wanted(tensor)]
        return None if not found else found[-1] if self.chance(0.6) else self.rng.choice(found)

    def axis(self, index: int, rank: int) -> int:
        """The axis, counted from either end."""
        return index - rank if self.opset >= 11 and self.chance(0.3) else index

    def multiple(self, op: str, inputs: Sequence[str], count: int, **attrs: Any) -> list[str]:
        outputs = [self.fresh() for _ in range(count)]
        self.nodes.append(helper.make_node(op, inputs, outputs, **attrs))
        return outputs

    def op(self, op: str, *inputs: str, **attrs: Any) -> str:
        return self.multiple(op, inputs, 1, **attrs)[0]

    def listed(self, op: str, x: str, attr: str, values: Sequence[int], **attrs: Any) -> str:
        """An operator whose list became an input in opset 13."""
        if self.opset < 13:
            return self.op(op, x, **{attr: values}, **attrs)
        return self.op(op, x, self.ints(values), **attrs)

    def clip(self, x: str, bound: float) -> str:
        if self.opset < 11:
            return self.op("Clip", x, min=-float(bound), max=float(bound))
        return self.op("Clip", x, self.weight(fill=-bound).name, self.weight(fill=bound).name)

    def pad(self, x: str, amounts: Sequence[int], fill: float | None = None, **attrs: Any) -> str:
        if self.opset < 11:
            return self.op("Pad", x, pads=amounts, value=fill, **attrs)
        fills = [] if fill is None else [self.weight(fill=fill).name]
        return self.op("Pad", x, self.ints(amounts), *fills, **attrs)

    def keep(self, name: str, shape: Sequence[Dim]) -> Tensor:
        tensor = Tensor(name, tuple(shape))
        if max(product(shape)) <= MAX_ELEMENTS and tensor.rank <= 6:
            self.pool.append(tensor)
        return tensor

    def store(self, array: Any) -> str:
        if self.chance(0.3):
            return self.op("Constant", value=numpy_helper.from_array(np.asarray(array)))
        self.initializers.append(numpy_helper.from_array(np.asarray(array), self.fresh()))
        return str(self.initializers[-1].name)

    def ints(self, values: Sequence[int] | int) -> str:
        return self.store(np.array(values, np.int64))

    def noise(self, sizes: Sequence[int]) -> Any:
        """Halves, so that arithmetic on them is exact in any order."""
        halves = self.rng.choices(range(-4, 5), k=math.prod(sizes))
        return np.array(halves, np.float32).reshape(sizes) / np.float32(2)

    def weight(self, *sizes: int, fill: float | None = None) -> Tensor:
        """A constant, often one that is in use already."""
        shape = tuple(map(fixed, sizes))
        if fill is not None:
            return Tensor(self.store(np.full(sizes, fill, np.float32)), shape)
        alike = [tensor for tensor in self.constants if tensor.shape == shape]
        if alike and self.chance(0.4):
            return self.rng.choice(alike)
        self.constants.append(Tensor(self.store(self.noise(sizes)), shape))
        return self.constants[-1]

    def output(self, name: str, dtype: int, rank: int) -> None:
        self.outputs.append(helper.make_tensor_value_info(name, dtype, [None] * rank))

    def graph(self, inputs: Sequence[onnx.ValueInfoProto] = ()) -> onnx.GraphProto:
        return helper.make_graph(self.nodes, self.fresh(), inputs, self.outputs, self.initializers)


Step = Callable[[Builder, Tensor], object]
STEPS: list[tuple[Step, int]] = []


def step(weight: int, since: int = 0) -> Callable[[Step], Step]:
    """Registers a way to extend a graph from a tensor, from opset `since`. It may add nothing."""

    def register(function: Step) -> Step:
        STEPS.extend([(function, since)] * weight)
        return function

    return register


def grow(b: Builder, steps: int) -> None:
    allowed = [function for function, since in STEPS if since <= b.opset]
    for _ in range(steps):
        x = b.pick()
        assert x
        b.rng.choice(allowed)(b, x)
