"""Steps that compute: patterns that rewrites fuse or drop, and ones that only look like them."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto, helper

from differential.builder import (
    F32,
    ONE,
    Builder,
    Shape,
    Tensor,
    broadcast,
    each_run,
    fixed,
    is_fixed,
    step,
)


def operand_for(b: Builder, x: Tensor, fill: float | None = None) -> Tensor:
    """A constant that broadcasts with x, and sometimes enlarges it."""
    sizes = [dim[0] if is_fixed(dim) and b.chance(0.5) else 1 for dim in x.shape]
    if b.chance(0.15):
        return b.weight(b.rng.choice([1, 2]), *sizes, fill=fill)
    return b.weight(*sizes[b.rng.randint(0, x.rank) :], fill=fill)


def joint_shape(x: Tensor, y: Tensor) -> Shape:
    shape = broadcast(x.shape, y.shape)
    assert shape is not None
    return shape


def apply(b: Builder, op: str, x: Tensor, y: Tensor) -> Tensor:
    pair = (y, x) if op != "Div" and b.chance(0.3) else (x, y)
    return b.keep(b.op(op, pair[0].name, pair[1].name), joint_shape(x, y))


@step(2)
def unary(b: Builder, x: Tensor) -> None:
    op = b.rng.choice(["Neg", "Abs", "Relu", "Identity", "Dropout", "Sum", "Floor"])
    for _ in range(b.rng.randint(1, 2)):
        x = b.keep(b.op(op, x.name), x.shape)


@step(3)
def with_constant(b: Builder, x: Tensor) -> None:
    op = b.rng.choice(["Add", "Sub", "Mul", "Div"])
    apply(b, op, x, operand_for(b, x, b.rng.choice([1, 2] if op == "Div" else [0, 1, None, None])))


@step(2)
def with_other(b: Builder, x: Tensor) -> None:
    other = b.pick(lambda t: t != x and broadcast(t.shape, x.shape) is not None) or x
    apply(b, b.rng.choice(["Add", "Sub", "Mul", "Max"]), x, other)


@step(1)
def sign_of_zero(b: Builder, x: Tensor) -> None:
    """1 / (-0 + 0) is positive, and 1 / -0 is not."""
    zeros = b.op("Mul", b.op("Abs", x.name), b.weight(fill=-0.0).name)
    total = b.op("Add", b.op("Neg", b.op("Abs", zeros)), b.weight(fill=0).name)
    b.keep(b.op("Sign", b.op("Reciprocal", total)), x.shape)


@step(2)
def factors(b: Builder, x: Tensor) -> None:
    """Reciprocals of powers of two, which are exact, and constant factors after them."""
    if b.chance(0.5):
        signs = b.op("Sign", x.name)
        powers = b.op("Pow", b.weight(fill=2).name, signs)
        top = operand_for(b, x, b.rng.choice([1, 1, 2]))
        inverse = b.keep(b.op("Reciprocal", powers), x.shape)
        if b.chance(0.6):
            inverse = b.keep(b.op("Div", top.name, powers), joint_shape(top, x))
        x = apply(b, "Mul", x, inverse)
    for _ in range(b.rng.randrange(3)):
        x = apply(b, "Mul", x, operand_for(b, x))


@step(1)
def buckets(b: Builder, _: Tensor) -> None:
    """Casts log2 of a table, and then discards the elements that were 0, or other ones."""
    table = b.weight(*b.rng.choice([(2, 3), (20, 16)]))
    sizes = b.op("Abs", table.name)
    name = b.op("Cast", b.op("Log", sizes), to=TensorProto.INT32)
    for op in b.rng.choices(["Min", "Max"] if b.opset >= 12 else ["Mul"], k=b.rng.randrange(3)):
        name = b.op(op, name, b.store(np.array(1, np.int32)))
    is_small = b.op("Less", sizes, b.weight(fill=b.rng.choice([0, 0.25, 1])).name)
    branches = b.rng.sample([b.store(np.array(7, np.int32)), name], 2)
    chosen = b.op("Cast", b.op("Where", is_small, *branches), to=F32)
    b.keep(b.clip(chosen, 8), table.shape)


@step(2)
def constant_source(b: Builder, _: Tensor) -> None:
    sizes = b.rng.choice([(), (1,), (3,), (0,), (2, 0), (2, 3), (1, 4), (2, 1, 3), (20, 16)])
    b.pool.append(b.weight(*sizes))


@step(2)
def casts(b: Builder, x: Tensor) -> None:
    types = [F32, TensorProto.DOUBLE, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL]
    name = b.clip(x.name, 100)
    chain = b.rng.choices([*types, TensorProto.INT8], k=b.rng.randint(1, 3))
    if TensorProto.BOOL in chain[1:]:  # onnxruntime skips a cast to an integer on the way to bool
        name = b.op("Floor", name)
    for dtype in chain:
        name = b.op("Cast", name, to=dtype)
    back = b.op("CastLike", name, x.name) if b.opset >= 15 else b.op("Cast", name, to=F32)
    b.keep(back, x.shape)


@step(2)
def choose(b: Builder, x: Tensor) -> None:
    other = operand_for(b, x)
    truth = b.op("Less", x.name, other.name)
    if b.chance(0.3):
        truth = b.store(np.array(b.chance(0.5)))
    for op in b.rng.choices(["Not", "And", "Or", "Xor"], k=b.rng.randrange(3)):
        truth = b.op(op, truth, *[b.store(np.array(b.chance(0.5)))] * (op != "Not"))
    b.keep(b.op("Where", truth, *b.rng.sample([x.name, other.name], 2)), joint_shape(x, other))


@step(1)
def total(b: Builder, x: Tensor) -> None:
    if x.rank:
        axis = b.rng.randrange(x.rank)
        name = b.listed("ReduceSum", x.name, "axes", [axis])
        b.keep(name, (*x.shape[:axis], ONE, *x.shape[axis + 1 :]))


@step(2)
def again(b: Builder, x: Tensor) -> None:
    """The node that made x once more, perhaps with its operands swapped."""
    made = [node for node in b.nodes if node.output == [x.name]]
    if not made or any(attr.HasField("g") for attr in made[0].attribute):
        return
    twin = helper.make_node("", [], [])
    twin.CopyFrom(made[0])
    twin.output[0] = b.fresh()
    if twin.op_type in ("Add", "Sub", "Mul") and b.chance(0.5):
        twin.input[:] = twin.input[::-1]
    b.nodes.append(twin)
    apply(b, "Add", x, Tensor(twin.output[0], x.shape))


def batch_norm(b: Builder, x: Tensor) -> Tensor:
    channels = x.shape[1][0]
    variance = b.store(np.array(b.rng.choices([0.75, 3.75], k=channels), np.float32))
    gain, shift, mean = (b.weight(channels).name for _ in range(3))
    return b.keep(
        b.op("BatchNormalization", x.name, gain, shift, mean, variance, epsilon=0.25), x.shape
    )


def follow_layer(b: Builder, x: Tensor) -> None:
    for _ in range(b.rng.randrange(4)):
        if x.rank < 2 or not is_fixed(x.shape[1]):
            return
        op = b.rng.choice(["Add", "Sub", "Mul", "Div", "BatchNormalization"])
        fill = 2 if op == "Div" else None
        if op == "BatchNormalization":
            x = batch_norm(b, x)
        elif b.chance(0.6):
            x = apply(b, op, x, b.weight(x.shape[1][0], *[1] * (x.rank - 2), fill=fill))
        else:
            x = apply(b, op, x, operand_for(b, x, fill))


def is_image(x: Tensor) -> bool:
    return x.rank in (3, 4) and is_fixed(x.shape[1]) and all(min(dim) for dim in x.shape[1:])


def padded(b: Builder, x: Tensor) -> Tensor:
    amounts = [b.rng.randrange(2) if i % x.rank > 1 else 0 for i in range(2 * x.rank)]
    amounts[0] = int(b.chance(0.1))
    fill = b.rng.choice([None, None, 0.0, 0.0, 1.0])
    mode = "edge" if amounts[0] == 0 and b.chance(0.15) else "constant"
    dims = [
        each_run(lambda *sizes: sum(sizes), dim, fixed(amounts[i] + amounts[i + x.rank]))
        for i, dim in enumerate(x.shape)
    ]
    return b.keep(b.pad(x.name, amounts, fill, mode=mode), dims)


@step(5)
def convolve(b: Builder, _: Tensor) -> None:
    x = b.pick(is_image)
    if not x:
        return
    if b.chance(0.4):
        x = padded(b, x)
    channels, space = x.shape[1][0], x.shape[2:]
    groups = channels if channels < 4 and b.chance(0.3) else 1
    results = groups * b.rng.randint(1, 3)
    kernel = [b.rng.randint(1, min(2, *dim)) for dim in space]
    is_transposed = b.chance(0.3)
    sizes = (channels, results // groups) if is_transposed else (results, channels // groups)
    inputs = [x.name, b.weight(*sizes, *kernel).name, *[b.weight(results).name] * b.chance(0.5)]
    margin = 0 if is_transposed else b.rng.randrange(2)
    op, sign = ("ConvTranspose", 1) if is_transposed else ("Conv", -1)
    name = b.op(op, *inputs, group=groups, pads=[margin] * 2 * len(space))
    dims = [
        each_run(lambda n, change: n + change, dim, fixed(2 * margin + sign * (size - 1)))
        for dim, size in zip(space, kernel, strict=True)
    ]
    follow_layer(b, b.keep(name, [x.shape[0], fixed(results), *dims]))


@step(1)
def instance_norm(b: Builder, _: Tensor) -> None:
    if x := b.pick(lambda t: is_image(t) and all(t.shape[0])):
        gain, shift = (b.weight(x.shape[1][0]).name for _ in range(2))
        name = b.op("InstanceNormalization", b.op("Tanh", x.name), gain, shift, epsilon=0.25)
        padded(b, b.keep(name, x.shape))


@step(4)
def multiply(b: Builder, _: Tensor) -> None:
    x = b.pick(lambda t: t.rank in (2, 3) and is_fixed(t.shape[-1]) and t.shape[-1][0] > 0)
    if not x:
        return
    inner, columns = x.shape[-1][0], b.rng.choice([1, 2, 3, 40])
    is_turned = b.chance(0.5)
    weight = b.weight(*((columns, inner) if is_turned else (inner, columns))).name
    if x.rank == 2 and b.chance(0.5):
        left = b.op("Transpose", x.name) if (is_left_turned := b.chance(0.3)) else x.name
        bias = [b.weight(*b.rng.choice([(), (columns,), (1, columns)])).name] * (
            b.opset < 11 or b.chance(0.6)
        )
        alpha, beta = b.rng.choices([1.0, 1.0, 0.5], k=2)
        name = b.op("Gemm", left, weight, *bias, alpha=alpha, beta=beta,
                    transA=int(is_left_turned), transB=int(is_turned))  # fmt: skip
    else:
        name = b.op("MatMul", x.name, b.op("Transpose", weight) if is_turned else weight)
    follow_layer(b, b.keep(name, [*x.shape[:-1], fixed(columns)]))


@step(2)
def adapted_product(b: Builder, x: Tensor) -> None:
    """A LoRA branch, or one that reads another input, shares its weight or is read twice."""
    if x.rank < 1 or not is_fixed(x.shape[-1]) or not x.shape[-1][0]:
        return
    inputs, rank, outputs = x.shape[-1][0], b.rng.randint(1, 2), b.rng.randint(1, 4)
    shape = (*x.shape[:-1], fixed(outputs))
    y = b.op("MatMul", x.name, b.weight(inputs, outputs).name)
    if b.chance(0.4):
        y = b.op("Add", y, b.weight(outputs).name)
    for _ in range(b.rng.randint(1, 2)):
        source = b.op(b.rng.choice(["Identity", "Identity", "Neg"]), x.name)
        low = b.op("MatMul", source, b.weight(inputs, rank).name)
        branch = b.op("MatMul", low, b.weight(rank, outputs).name)
        if b.chance(0.6):
            branch = b.op(b.rng.choice(["Mul", "Div"]), branch, b.weight(fill=2).name)
        if b.chance(0.15):
            b.keep(branch, shape)
        y = b.op(b.rng.choice(["Add", "Add", "Add", "Sub"]), *b.rng.sample([y, branch], 2))
    b.keep(y, shape)
