"""Steps whose results have sizes that inference must work out, for later steps to rely on."""

from __future__ import annotations

import math

import numpy as np
from onnx import TensorProto

from differential.arithmetic import is_image
from differential.builder import F32, I64, ONE, Builder, Dim, Shape, Tensor, each_run, fixed, step
from differential.layout import HUGE, size_of


def with_dims(x: Tensor, axis: int, *dims: Dim) -> Shape:
    return (*x.shape[:axis], *dims, *x.shape[axis + 1 :])


def keep_measured(b: Builder, name: str, shape: Shape) -> None:
    if b.depth == 0 and b.chance(0.5):
        b.output(b.op("Shape", name), I64, 1)
    b.keep(name, shape)


@step(2, since=10)
def pool(b: Builder, _: Tensor) -> None:
    x = b.pick(is_image)
    if not x:
        return
    kernel = [b.rng.randint(1, min(2, *dim)) for dim in x.shape[2:]]
    strides, is_ceiled = [b.rng.randint(1, size) for size in kernel], b.rng.randrange(2)
    whole = math.ceil if is_ceiled else math.floor
    dims = [
        each_run(lambda n, k, s: whole((n - k) / s) + 1, dim, fixed(size), fixed(stride))
        for dim, size, stride in zip(x.shape[2:], kernel, strides, strict=True)
    ]
    name = b.op("MaxPool", x.name, kernel_shape=kernel, strides=strides, ceil_mode=is_ceiled)
    keep_measured(b, name, (*x.shape[:2], *dims))


@step(1, since=13)
def resize(b: Builder, x: Tensor) -> None:
    if not x.rank or not all(map(min, x.shape)):
        return
    scale = b.rng.choice([1, 1.5, 2])
    scales = b.store(np.array([*[1] * (x.rank - 1), scale], np.float32))
    last = each_run(lambda n: int(n * scale), x.shape[-1])
    name = b.op("Resize", x.name, "", scales, coordinate_transformation_mode="asymmetric",
                nearest_mode="floor")  # fmt: skip
    keep_measured(b, name, with_dims(x, x.rank - 1, last))


@step(3)
def reduce(b: Builder, x: Tensor) -> None:
    if not x.rank or not all(map(min, x.shape)):
        return
    axis, keepdims = b.rng.randrange(x.rank), b.rng.randrange(2)
    if b.chance(0.3):
        index = b.axis(0, 1)
        name = b.op("Gather", x.name, b.ints([index] if keepdims else index), axis=axis)
    elif b.chance(0.7):
        name = b.listed("ReduceSum", x.name, "axes", [b.axis(axis, x.rank)], keepdims=keepdims)
    else:
        name = b.op("Cast", b.op("ArgMax", x.name, axis=axis, keepdims=keepdims), to=F32)
    shape = with_dims(x, axis, *[ONE] * keepdims)
    if b.chance(0.5):  # puts an axis back, not always where it was
        at = b.rng.choice([axis, b.rng.randint(0, len(shape))])
        name = b.listed("Unsqueeze", name, "axes", [b.axis(at, len(shape) + 1)])
        shape = (*shape[:at], ONE, *shape[at:])
    keep_measured(b, name, shape)


@step(2, since=13)
def split_by_size(b: Builder, x: Tensor) -> None:
    if not x.rank or not all(map(min, x.shape)):
        return
    axis, side = b.rng.randrange(x.rank), b.rng.randrange(2)
    size = size_of(b, x, axis)
    half = b.op("Div", size, b.ints([2]))
    sizes = b.op("Concat", half, b.op("Sub", size, half), axis=0)
    name = b.multiple("Split", [x.name, sizes], 2, axis=axis)[side]
    keep_measured(b, name, with_dims(x, axis, each_run(lambda n: (n + side) // 2, x.shape[axis])))


@step(3, since=10)
def cut_by_size(b: Builder, x: Tensor) -> None:
    """A Slice at a place that another tensor's size gives, which may be outside or negative."""
    other = b.pick(lambda tensor: tensor.rank > 0)
    if not x.rank or not other:
        return
    axis, source = b.rng.randrange(x.rank), b.rng.randrange(other.rank)
    factor, offset = b.rng.choice([(1, 0), (1, 0), (-1, 0), (1, -2)])
    place = b.op("Add", b.op("Mul", size_of(b, other, source), b.ints([factor])), b.ints([offset]))
    is_start = b.chance(0.5)
    ends = (place, b.ints([HUGE])) if is_start else (b.ints([0]), place)

    def length(n: int, size: int) -> int:
        at = factor * size + offset
        return len(range(n)[at:] if is_start else range(n)[:at])

    name = b.op("Slice", x.name, *ends, b.ints([axis]))
    keep_measured(b, name, with_dims(x, axis, each_run(length, x.shape[axis], other.shape[source])))


@step(1, since=11)
def selected(b: Builder, x: Tensor) -> None:
    """Two counts that depend on the data, and need not be equal."""
    if not x.rank or b.depth:
        return
    found = [b.op("NonZero", b.op(op, x.name, b.weight().name)) for op in ("Less", "Greater")]
    for name in found:
        b.output(b.op("Shape", name), I64, 1)
    b.output(b.op("Reshape", b.op("Concat", *found, axis=1), b.ints([-1])), I64, 1)


@step(2, since=14)
def other_types(b: Builder, x: Tensor) -> None:
    """Arithmetic that nearly changes nothing, in types that round or wrap."""
    dtype, element = b.rng.choice(
        [(TensorProto.INT32, np.int32), (I64, np.int64), (TensorProto.DOUBLE, np.float64)]
    )
    name = b.op("Cast", b.clip(x.name, 100), to=dtype)
    for op in b.rng.choices(["Add", "Sub", "Mul", "Div", "Min", "Max"], k=b.rng.randint(1, 3)):
        number = b.rng.choice([1, -1, 2] if op == "Div" else [0, 1, 1, -3])
        operands = [name, b.store(np.array(number, element))]
        name = b.op(op, *(operands[::-1] if op != "Div" and b.chance(0.3) else operands))
    if dtype != TensorProto.DOUBLE and b.chance(0.4):
        name = b.op("Cast", name, to=b.rng.choice([TensorProto.UINT8, TensorProto.INT8]))
    b.keep(b.op("Cast", name, to=F32), x.shape)
