"""Steps that move data, and the shape arithmetic that steers them."""

from __future__ import annotations

import numpy as np
from onnx import numpy_helper

from differential.builder import (
    F32,
    I64,
    ONE,
    Builder,
    Dim,
    Shape,
    Tensor,
    broadcast,
    each_run,
    fixed,
    is_fixed,
    product,
    step,
)

HUGE = 2**63 - 1


def size_of(b: Builder, x: Tensor, axis: int) -> str:
    """One dimension as a vector of one, in any of the ways that exporters get it."""
    way = b.rng.randrange(4)
    if way == 0 and b.opset >= 15:
        return b.op("Shape", x.name, start=b.axis(axis, x.rank), end=axis + 1)
    shape = b.op("Shape", x.name)
    if way == 1 and b.opset >= 10:
        return b.op("Slice", shape, b.ints([axis]), b.ints([axis + 1]))
    if way == 2:
        return b.op("Gather", shape, b.ints([b.axis(axis, x.rank)]))
    return b.listed("Unsqueeze", b.op("Gather", shape, b.ints(axis)), "axes", [0])


def spell(b: Builder, dim: Dim) -> str | None:
    """A vector of one that holds `dim`, taken from any tensor that has it."""
    if is_fixed(dim) and b.chance(0.8):
        return b.ints([dim[0]])
    owner = b.pick(lambda tensor: dim in tensor.shape)
    return size_of(b, owner, owner.shape.index(dim)) if owner else None


def spell_shape(b: Builder, shape: Shape) -> str | None:
    parts = [spell(b, dim) for dim in shape]
    return b.op("Concat", *filter(None, parts), axis=0) if parts and all(parts) else None


def regroup(b: Builder, x: Tensor) -> list[tuple[Dim, str]]:
    """New dimensions for the elements of x, each with a vector that holds it."""
    groups: list[tuple[Dim, str]] = []
    for axis, dim in enumerate(x.shape):
        size = spell(b, dim) or size_of(b, x, axis)
        if groups and b.chance(0.3):
            last, last_size = groups.pop()
            groups.append((product([last, dim]), b.op("Mul", last_size, size)))
        elif all(n % 2 == 0 for n in dim) and b.chance(0.3):
            half = each_run(lambda n: n // 2, dim)
            groups += [(half, b.op("Div", size, b.ints([2]))), (fixed(2), b.ints([2]))]
        else:
            groups.append((dim, size))
    if not groups or b.chance(0.25):
        groups.insert(b.rng.randint(0, len(groups)), (ONE, b.ints([1])))
    if b.chance(0.2):
        b.rng.shuffle(groups)
    return groups


@step(6)
def reshape(b: Builder, x: Tensor) -> None:
    groups = regroup(b, x)
    dims, sizes = [dim for dim, _ in groups], [size for _, size in groups]
    allowzero = b.opset >= 14 and b.chance(0.4)
    for axis in range(min(len(dims), x.rank)):
        if dims[axis] == x.shape[axis] and not allowzero and b.chance(0.4):
            sizes[axis] = b.ints([0])
    if b.chance(0.4):
        sizes[b.rng.randrange(len(sizes))] = b.ints([-1])
    attrs = {"allowzero": 1} if allowzero else {}
    b.keep(b.op("Reshape", x.name, b.op("Concat", *sizes, axis=0), **attrs), dims)


@step(1)
def reshape_like(b: Builder, x: Tensor) -> None:
    if other := b.pick(lambda tensor: product(tensor.shape) == product(x.shape)):
        b.keep(b.op("Reshape", x.name, b.op("Shape", other.name)), other.shape)


@step(3)
def unit_axes(b: Builder, x: Tensor) -> None:
    units = [axis for axis, dim in enumerate(x.shape) if dim == ONE]
    at = b.rng.randint(0, x.rank)
    if units and b.chance(0.5):
        at = b.rng.choice(units)
        name = b.listed("Squeeze", x.name, "axes", [b.axis(at, x.rank)])
        b.keep(name, x.shape[:at] + x.shape[at + 1 :])
    elif b.chance(0.7):
        name = b.listed("Unsqueeze", x.name, "axes", [b.axis(at, x.rank + 1)])
        b.keep(name, (*x.shape[:at], ONE, *x.shape[at:]))
    elif x.rank:
        b.keep(b.op("Flatten", x.name, axis=at), [product(x.shape[:at]), product(x.shape[at:])])


@step(4)
def transpose(b: Builder, x: Tensor) -> None:
    order = b.rng.sample(range(x.rank), x.rank)
    if not order or b.chance(0.2):
        b.keep(b.op("Transpose", x.name), x.shape[::-1])
    else:
        b.keep(b.op("Transpose", x.name, perm=order), [x.shape[axis] for axis in order])


@step(1)
def transpose_in_groups(b: Builder, x: Tensor) -> None:
    """Merges two axes, moves them, and splits them again, not always as they were."""
    if x.rank != 3:
        return
    first, second, last = x.shape
    target = b.op("Concat", b.ints([-1]), size_of(b, x, 2), axis=0)
    moved = b.op("Transpose", b.op("Reshape", x.name, target), perm=[1, 0])
    dims = b.rng.choice([(last, first, second), (last, second, first), (first, second, last)])
    if shape := spell_shape(b, dims):
        b.keep(b.op("Reshape", moved, shape), dims)


@step(3, since=10)
def cut(b: Builder, x: Tensor) -> None:
    if not x.rank:
        return
    axis = b.rng.randrange(x.rank)
    start, end, stride = b.rng.choice(
        [(0, HUGE, 1), (-1, -HUGE, -1), (0, HUGE, 2), (1, HUGE, 1), (0, -1, 1), (0, 2, 1),
         (0, 3, 1), (-3, HUGE, 1), (2, 1, 1)]
    )  # fmt: skip
    lists = [b.ints([n]) for n in (start, end, b.axis(axis, x.rank), stride)]
    if end == HUGE and b.chance(0.3):
        lists[1] = size_of(b, x, axis)
    left = each_run(lambda n: len(range(n)[start:end:stride]), x.shape[axis])
    name = b.op("Slice", x.name, *lists[: 3 if stride == 1 and b.chance(0.5) else 4])
    result = b.keep(name, (*x.shape[:axis], left, *x.shape[axis + 1 :]))
    if b.chance(0.3):
        cut(b, result)


@step(1)
def pad(b: Builder, x: Tensor) -> None:
    if not x.rank:
        return
    before, after = b.rng.choice([(0, 0), (1, -1), (1, 0)] if min(x.shape[-1]) > 1 else [(0, 0)])
    amounts = [*[0] * (x.rank - 1), before, *[0] * (x.rank - 1), after]
    last = each_run(lambda n: n + before + after, x.shape[-1])
    b.keep(b.pad(x.name, amounts), (*x.shape[:-1], last))


@step(3)
def expand(b: Builder, x: Tensor) -> None:
    other = b.pick(lambda tensor: broadcast(tensor.shape, x.shape) is not None) or x
    shape = broadcast(other.shape, x.shape)
    assert shape is not None
    target = spell_shape(b, other.shape) if b.chance(0.5) else None
    if target and b.opset >= 11 and b.chance(0.5):  # as torch.Tensor.expand is exported
        is_open = b.op("Equal", target, b.ints([-1]))
        target = b.op("Where", is_open, b.ints([1]), target)
    wide = b.keep(b.op("Expand", x.name, target or b.op("Shape", other.name)), shape)
    if b.chance(0.6):
        b.keep(b.op("Sub", wide.name, b.rng.choice([x, other]).name), shape)


@step(2)
def join(b: Builder, x: Tensor) -> None:
    if not x.rank:
        return
    axis = b.rng.randrange(x.rank)

    def others(shape: Shape) -> Shape:
        return shape[:axis] + shape[axis + 1 :]

    parts = [x]
    for _ in range(b.rng.randrange(3)):
        parts.append(b.pick(lambda t: t.rank == x.rank and others(t.shape) == others(x.shape)) or x)
    total = each_run(lambda *sizes: sum(sizes), *(part.shape[axis] for part in parts))
    name = b.op("Concat", *(part.name for part in parts), axis=b.axis(axis, x.rank))
    result = b.keep(name, (*x.shape[:axis], total, *x.shape[axis + 1 :]))
    if b.chance(0.3):
        join(b, result)


@step(1)
def select(b: Builder, x: Tensor) -> None:
    if not x.rank or min(x.shape[-1]) == 0:
        return
    indices = list(range(min(x.shape[-1])))[:: b.rng.choice([1, 1, -1])]
    name = b.op("Gather", x.name, b.ints(indices), axis=b.axis(x.rank - 1, x.rank))
    b.keep(name, (*x.shape[:-1], fixed(len(indices))))


@step(1)
def tile(b: Builder, x: Tensor) -> None:
    if x.rank:
        times = [b.rng.choice([1, 1, 1, 2]) for _ in x.shape]
        dims = [product([dim, fixed(n)]) for dim, n in zip(x.shape, times, strict=True)]
        b.keep(b.op("Tile", x.name, b.ints(times)), dims)


@step(1)
def fill(b: Builder, x: Tensor) -> None:
    value = numpy_helper.from_array(np.array([b.rng.choice([0, 1, 2])], np.float32))
    filled = b.keep(b.op("ConstantOfShape", b.op("Shape", x.name), value=value), x.shape)
    b.keep(b.op(b.rng.choice(["Add", "Mul"]), x.name, filled.name), x.shape)


@step(3, since=10)
def size_arithmetic(b: Builder, x: Tensor) -> None:
    """Integer arithmetic on sizes, negative results included."""
    if not x.rank:
        return
    size = size_of(b, x, b.rng.randrange(x.rank))
    for _ in range(b.rng.randrange(4)):
        op = b.rng.choice(["Add", "Sub", "Mul", "Div", "Mod", *["Min", "Max"] * (b.opset >= 12)])
        other = b.pick(lambda tensor: tensor.rank > 0)
        if op in ("Div", "Mod") or not other or b.chance(0.5):
            size = b.op(op, size, b.ints([b.rng.choice([1, 2, 3, -2])]))
        else:
            size = b.op(op, size, size_of(b, other, b.rng.randrange(other.rank)))
    if b.chance(0.3):
        size = b.op("Where", b.op("Less", size, b.ints([2])), size, size_of(b, x, 0))
    if b.depth == 0 and b.chance(0.5):
        b.output(size, I64, 1)
    b.keep(b.op("Cast", size, to=F32), [ONE])


@step(1, since=11)
def count_up(b: Builder, x: Tensor) -> None:
    if x.rank:
        end = b.op("Gather", b.op("Shape", x.name), b.ints(0))
        b.keep(b.op("Cast", b.op("Range", b.ints(0), end, b.ints(1)), to=F32), x.shape[:1])
