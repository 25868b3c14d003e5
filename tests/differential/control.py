"""Steps with subgraphs, sequences, optionals and functions."""

from __future__ import annotations

import numpy as np
from onnx import AttributeProto, ValueInfoProto, helper

from differential.builder import (
    BOOL,
    F32,
    I64,
    ONE,
    Builder,
    Dim,
    Tensor,
    each_run,
    fixed,
    grow,
    is_fixed,
    product,
    step,
)

MAX_DEPTH = 2


def declare(name: str, dtype: int, rank: int) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, dtype, [None] * rank)


def first_size(b: Builder, x: Tensor) -> str:
    return b.op("Gather", b.op("Shape", x.name), b.ints(0))


def finish_branch(b: Builder, rank: int | None) -> Tensor:
    """The branch's result, flattened unless it has `rank`."""
    x = b.pool[-1]
    if x.rank == rank:
        result = Tensor(b.op("Identity", x.name), x.shape)
    else:
        result = Tensor(b.op("Reshape", x.name, b.ints([-1])), (product(x.shape),))
    b.output(result.name, F32, result.rank)
    return result


@step(3, since=11)
def branch(b: Builder, x: Tensor) -> None:
    if b.depth >= MAX_DEPTH:
        return
    if x.rank and b.chance(0.6):
        truth = b.op("Less", first_size(b, x), b.ints(2))
        taken = each_run(lambda n: n < 2, x.shape[0])
    else:
        taken = fixed(b.rng.randrange(2))
        truth = b.store(np.array(bool(taken[0])))
    then, otherwise = Builder(b.rng, b.opset, b), Builder(b.rng, b.opset, b)
    for inner in (then, otherwise):
        grow(inner, b.rng.randrange(3))
    rank = then.pool[-1].rank if then.pool[-1].rank == otherwise.pool[-1].rank else None
    pairs = zip(finish_branch(then, rank).shape, finish_branch(otherwise, rank).shape, strict=True)
    dims = [each_run(lambda is_then, m, n: m if is_then else n, taken, *pair) for pair in pairs]
    b.keep(b.op("If", truth, then_branch=then.graph(), else_branch=otherwise.graph()), dims)


def accumulate(body: Builder, state: Tensor) -> str:
    """The state plus the sum of something that the body works out."""
    grow(body, body.rng.randrange(3))
    flat = body.op("Reshape", body.pool[-1].name, body.ints([-1]))
    bounded = body.clip(flat, 2)
    return body.op("Add", state.name, body.op("ReduceSum", bounded, keepdims=0))


def trip_count(b: Builder, x: Tensor) -> tuple[str, Dim]:
    if x.rank and max(x.shape[0]) <= 4 and b.chance(0.4):
        return first_size(b, x), x.shape[0]
    count = b.rng.randrange(4)
    return b.ints(count), fixed(count)


@step(3, since=11)
def loop(b: Builder, x: Tensor) -> None:
    if b.depth >= MAX_DEPTH:
        return
    body = Builder(b.rng, b.opset, b)
    if b.chance(0.5):  # a loop over constants alone
        x, body.pool = b.weight(2, 3), []
    limit, trips = trip_count(b, x)
    index, goes_on, state = b.fresh(), b.fresh(), Tensor(b.fresh(), x.shape)
    if b.chance(0.3):
        body.output(body.op("Less", index, body.ints(1)), BOOL, 0)
        trips = each_run(lambda n: min(n, 2), trips)
    else:
        body.output(body.op("Identity", goes_on), BOOL, 0)

    shape = x.shape
    if x.rank and b.chance(0.4):
        body.output(body.op("Concat", state.name, state.name, axis=0), F32, x.rank)
        shape = (each_run(lambda n, times: n << times, x.shape[0], trips), *x.shape[1:])
    else:
        body.pool += [Tensor(body.op("Cast", index, to=F32), ()), state]
        body.output(accumulate(body, state), F32, x.rank)
    body.output(body.op("Cast", body.op("Size", state.name), to=F32), F32, 0)

    inputs = [declare(index, I64, 0), declare(goes_on, BOOL, 0), declare(state.name, F32, x.rank)]
    last, sizes = b.multiple(
        "Loop", [limit, b.store(np.array(True)), x.name], 2, body=body.graph(inputs)
    )
    b.keep(sizes, [trips])
    b.keep(last, shape)


@step(1, since=11)
def scan(b: Builder, x: Tensor) -> None:
    if b.depth >= MAX_DEPTH or not x.rank or not all(0 < n <= 4 for dim in x.shape for n in dim):
        return
    axis, stacked_axis = b.rng.randrange(x.rank), b.rng.randrange(x.rank)
    body = Builder(b.rng, b.opset, b)
    state, item = Tensor(b.fresh(), ()), Tensor(b.fresh(), x.shape[:axis] + x.shape[axis + 1 :])
    body.pool = [item]
    body.output(accumulate(body, state), F32, 0)
    body.output(body.op("Add", item.name, state.name), F32, item.rank)
    last, stacked = b.multiple(
        "Scan",
        [b.weight().name, x.name],
        2,
        body=body.graph([declare(state.name, F32, 0), declare(item.name, F32, item.rank)]),
        num_scan_inputs=1,
        scan_input_axes=[b.axis(axis, x.rank)],
        scan_output_axes=[b.axis(stacked_axis, x.rank)],
        scan_input_directions=[b.rng.randrange(2)],
        scan_output_directions=[b.rng.randrange(2)],
    )
    b.keep(last, ())
    b.keep(stacked, (*item.shape[:stacked_axis], x.shape[axis], *item.shape[stacked_axis:]))


@step(2, since=11)
def split(b: Builder, x: Tensor) -> None:
    if not x.rank or min(x.shape[axis := b.rng.randrange(x.rank)]) == 0:
        return
    dim, attrs = x.shape[axis], {"axis": b.axis(axis, x.rank)}
    position, piece = b.rng.choice([0, -1]), [ONE]
    if b.chance(0.4):
        keepdims = b.rng.randrange(2)
        pieces, piece = (
            b.op("SplitToSequence", x.name, keepdims=keepdims, **attrs),
            piece * keepdims,
        )
    elif is_fixed(dim) and dim[0] > 1 and b.chance(0.5):
        pieces = b.op("SplitToSequence", x.name, b.ints([1, dim[0] - 1]), **attrs)
        piece = [fixed([1, dim[0] - 1][position])]
    else:
        pieces = b.op("SplitToSequence", x.name, b.ints(2), **attrs)
        piece = [each_run(lambda n: min(n, 2) if position == 0 else 2 - n % 2, dim)]
    if b.chance(0.3):
        b.keep(b.op("ConcatFromSequence", pieces, axis=axis, new_axis=int(not piece)), x.shape)
    name = b.op("SequenceAt", pieces, b.ints(position))
    b.keep(name, (*x.shape[:axis], *piece, *x.shape[axis + 1 :]))


@step(2, since=11)
def listing(b: Builder, x: Tensor) -> None:
    items = [x]
    if b.chance(0.5):
        sequence = b.op("SequenceConstruct", x.name)
    else:
        sequence = b.op("SequenceInsert", b.op("SequenceEmpty"), x.name)
    for _ in range(b.rng.randrange(4)):
        at = b.rng.randrange(-len(items), len(items))
        other = b.pick(lambda tensor: tensor.rank == x.rank) or x
        if len(items) > 1 and b.chance(0.3):
            sequence = b.op("SequenceErase", sequence, b.ints(at))
            del items[at]
        elif b.chance(0.5):
            sequence = b.op("SequenceInsert", sequence, other.name, b.ints(at))
            items.insert(at, other)
        else:
            sequence = b.op("SequenceInsert", sequence, other.name)
            items.append(other)
    if b.opset >= 17 and b.chance(0.3):
        body, item = Builder(b.rng, b.opset, b), b.fresh()
        body.output(body.op("Neg", item), F32, x.rank)
        sequence = b.op("SequenceMap", sequence, body=body.graph([declare(item, F32, x.rank)]))
    b.keep(b.op("Cast", b.op("SequenceLength", sequence), to=F32), ())
    at = b.rng.randrange(-len(items), len(items))
    b.keep(b.op("SequenceAt", sequence, b.ints(at)), items[at].shape)


@step(1, since=15)
def optional(b: Builder, x: Tensor) -> None:
    wrapped = b.op("Optional", x.name)
    b.keep(b.op("Cast", b.op("OptionalHasElement", wrapped), to=F32), ())
    b.keep(b.op("OptionalGetElement", wrapped), x.shape)


@step(1)
def call(b: Builder, x: Tensor) -> None:
    """A function with an attribute that has a default, and that may call the one before it."""
    if not b.functions or b.chance(0.5):
        nodes = [helper.make_node("LeakyRelu", ["x"], ["bent"])]
        if b.functions:
            nodes.append(helper.make_node(b.functions[-1].name, ["bent"], ["y"], domain="local"))
        else:
            nodes.append(helper.make_node("Sub", ["bent", "x"], ["y"]))
        nodes[0].attribute.add(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT)
        opsets = [helper.make_opsetid("", b.opset), helper.make_opsetid("local", 1)]
        default = helper.make_attribute("slope", 0.5)
        b.functions.append(
            helper.make_function("local", b.fresh(), ["x"], ["y"], nodes, opsets, [], [default])
        )
    attrs = {"slope": b.rng.choice([0.25, 2.0])} if b.chance(0.6) else {}
    b.keep(b.op(b.rng.choice(b.functions).name, x.name, domain="local", **attrs), x.shape)
