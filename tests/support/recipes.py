"""Random constant subgraphs, with ONNX's reference evaluator as the judge of each step."""

import math
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto as T
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from support import graphs

OPSET = 21
FLOATS = [T.FLOAT, T.FLOAT, T.DOUBLE, T.FLOAT16, T.BFLOAT16]
INTEGERS = [T.INT8, T.UINT8, T.INT16, T.INT32, T.INT64]
SPECIALS = [np.nan, np.inf, -np.inf, -0.0, 1e-40, 65520.0, 6e-8]
MOST_ELEMENTS = 60_000


@dataclass
class Tensor:
    name: str
    array: np.ndarray
    is_exact: bool = True

    @property
    def type(self):
        return helper.np_dtype_to_tensor_dtype(self.array.dtype)


class Recipes:
    """A model whose outputs are all constant. `results` says what they must be."""

    def __init__(self, seed, count):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.weights, self.results = [], {}, []
        with np.errstate(all="ignore"):
            for index in range(count):
                self.results.append(self.rounded() if index % 3 == 2 else self.exact())

    def model(self):
        outputs = [graphs.value(r.name, r.type, *r.array.shape) for r in self.results]
        return graphs.model(graphs.graph(self.nodes, [], outputs, **self.weights), OPSET, ir=10)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def given(self, array):
        name = f"w{len(self.weights)}"
        self.weights[name] = np.asarray(array)
        return Tensor(name, self.weights[name])

    def ints(self, *values):
        return self.given(graphs.i64(values))

    def weight(self, shape, kind, specials=False):
        values = self.rng.integers(1, 8, shape)
        if kind in FLOATS:
            is_special = self.rng.random(shape) < 0.03 * specials
            usual = self.rng.uniform(-2, 2, shape)
            values = np.where(is_special, self.rng.choice(SPECIALS, shape), usual)
        return self.given(np.asarray(values).astype(helper.tensor_dtype_to_np_dtype(kind)))

    def shape(self):
        """Of a few thousand elements, too many to be computed while shapes are inferred."""
        rank = self.between(1, 4)
        shape = [self.between(1, round(3000 ** (1 / rank))) for _ in range(rank)]
        shape[self.between(0, rank - 1)] *= math.ceil(2000 / math.prod(shape))
        return shape

    def op(self, kind, *inputs, is_exact=True, **attributes):
        name = f"{kind}{len(self.nodes)}"
        node = helper.make_node(kind, [x.name for x in inputs], [name], name, **attributes)
        self.nodes.append(node)
        judge = ReferenceEvaluator(node, opsets={"": OPSET})
        (array,) = judge.run(None, {x.name: x.array for x in inputs})
        return Tensor(name, np.asarray(array), is_exact and all(x.is_exact for x in inputs))

    def exact(self, kinds=FLOATS + INTEGERS):
        """Data movement, casts and arithmetic that IEEE 754 rounds exactly."""
        x = self.quantized() if self.rng.random() < 0.15 else None
        x = x or self.weight(self.shape(), self.pick(kinds), specials=True)
        for _ in range(self.between(1, 6)):
            x = self.pick([self.move, self.move, self.cast, self.compute])(x)
        return x

    def rounded(self):
        """A product, reduction or transcendental between movements, with no cancelling after it."""
        x = self.weight(self.shape(), self.pick([T.FLOAT, T.FLOAT, T.DOUBLE]))
        for _ in range(self.between(0, 2)):
            x = self.move(x)
        x = self.pick([self.product, self.product, self.reduce, self.conv, self.function])(x)
        for _ in range(self.between(0, 2)):
            x = self.move(x)
        return x

    def axis(self, x):
        return self.between(0, x.array.ndim - 1)

    def move(self, x):
        shrinking = [self.transpose, self.transpose, self.reshape, self.slice, self.gather]
        growing = [self.concat, self.expand, self.pad, self.gather_elements]
        return self.pick(shrinking + growing * (3 * x.array.size < MOST_ELEMENTS))(x)

    def transpose(self, x):
        return self.op("Transpose", x, perm=self.rng.permutation(x.array.ndim).tolist())

    def reshape(self, x):
        shape, rest = [], x.array.size
        for _ in range(self.between(0, 3)):
            shape.append(self.pick([d for d in range(1, 200) if rest % d == 0]))
            rest //= shape[-1]
        return self.op("Reshape", x, self.ints(*self.rng.permutation([*shape, rest])))

    def slice(self, x):
        axis = self.axis(x)
        size, step = x.array.shape[axis], self.pick([1, 1, 2, 3, -1, -2])
        start, end = self.between(0, size // 3), self.between(size - size // 3, size)
        start, end = (start, end) if step > 0 else (end - 1, start - size - 1)
        return self.op("Slice", x, *(self.ints(v) for v in (start, end, axis, step)))

    def indices(self, size, shape):
        return self.given(self.rng.integers(-size, size, shape))

    def gather(self, x):
        axis = self.axis(x)
        size = x.array.shape[axis]
        places = self.indices(size, self.between(size // 2 + 1, size))
        return self.op("Gather", x, places, axis=axis)

    def gather_elements(self, x):
        if x.array.ndim == 1 or (size := x.array.shape[axis := self.axis(x)]) > 30:
            return self.gather(x)  # the judge's own limits
        return self.op("GatherElements", x, self.indices(size, x.array.shape), axis=axis)

    def concat(self, x):
        shape, axis = list(x.array.shape), self.axis(x)
        shape[axis] = self.between(1, shape[axis])
        return self.op("Concat", x, self.weight(shape, x.type), x, axis=axis)

    def expand(self, x):
        if x.array.ndim < 4:
            return self.op("Expand", x, self.ints(3, *x.array.shape))
        return self.op("Tile", x, self.ints(*self.rng.permutation([1] * (x.array.ndim - 1) + [2])))

    def pad(self, x):
        pads = self.ints(self.between(0, 1), self.between(0, 1))
        fill = self.weight((), x.type)
        return self.op("Pad", x, pads, fill, self.ints(self.axis(x)), mode="constant")

    def quantized(self):
        shape = [self.between(30, 70), self.between(30, 70)]
        kind, axis = self.pick([T.INT8, T.UINT8, T.INT4, T.UINT4]), self.between(0, 1)
        scale, zero = (self.weight([shape[axis]], k) for k in (T.FLOAT, kind))
        return self.op("DequantizeLinear", self.weight(shape, kind), scale, zero, axis=axis)

    def cast(self, x):
        # Like the runtimes, foldplan reaches half types by way of f32. The judge does not always.
        narrow = [T.FLOAT16] * (x.type != T.DOUBLE)
        narrow += [T.BFLOAT16] * (x.type not in (T.DOUBLE, T.INT32, T.INT64))
        wide = [T.INT32, T.INT64] * (x.type in INTEGERS)
        return self.op("Cast", x, to=self.pick([T.FLOAT, T.DOUBLE, *narrow, *wide]))

    def compute(self, x):
        shape = [self.pick([size, size, 1]) for size in x.array.shape]
        y = self.weight(shape[self.between(0, len(shape) - 1) :], x.type, specials=True)
        kinds = ["Add", "Sub", "Mul", "Where", "Abs"] + ["Div", "Sqrt"] * (x.type in FLOATS)
        kind = self.pick(kinds)
        if kind == "Where":
            return self.op(kind, self.op("Less", x, y), x, y)
        return self.op(kind, x) if kind in ("Abs", "Sqrt") else self.op(kind, x, y)

    def product(self, x):
        if x.array.ndim == 1 or x.array.size // x.array.shape[-1] > 2000:
            x = self.op("Reshape", x, self.ints(1, -1))
        depth = x.array.shape[-1]
        y = self.weight([self.between(2, max(2, min(40, MOST_ELEMENTS // depth))), depth], x.type)
        return self.op("MatMul", x, self.op("Transpose", y), is_exact=False)

    def reduce(self, x):
        axes = sorted({self.axis(x), self.axis(x)})
        kind = self.pick(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2"])
        return self.op(kind, x, self.ints(*axes), is_exact=kind == "ReduceMax")

    def conv(self, x):
        space, groups = self.between(1, 3), self.between(1, 2)
        sizes = [self.between(5, 4 + 60 // space**3) for _ in range(space)]
        channels = self.between(2, 4)
        image = self.weight([self.between(1, 2), groups * channels, *sizes], x.type)
        kernel = [self.between(1, 3) for _ in range(space)]
        return self.op(
            "Conv",
            image,
            self.weight([groups * self.between(2, 5), channels, *kernel], x.type),
            is_exact=False,
            group=groups,
            pads=[self.between(0, 2) for _ in range(2 * space)],
            strides=[self.between(1, 2) for _ in range(space)],
            dilations=[self.between(1, 2) for _ in range(space)],
        )

    def function(self, x):
        return self.op(self.pick(["Exp", "Tanh", "Sin", "Sigmoid", "Softmax"]), x, is_exact=False)


def constant_outputs(model):
    """By name, the outputs of a model that has been folded to the end."""
    stored = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
    for node in model.graph.node:
        assert node.op_type == "Identity", f"{node.name} was not folded"
        stored[node.output[0]] = stored[node.input[0]]
    return {output.name: stored[output.name] for output in model.graph.output}
