"""One node, judged by onnxruntime: its folded values, and its shapes at two sizes."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper
from support.command import fold, plan
from support.graphs import graph, model, noise
from support.judge import assert_same, op_types, results

FOLD_ALL = ("--max-growth", "unlimited", "--fold-quantized", "--device", "cpu")
TINY_TILES = ("--tile-size", "256")
SIZES = ({"n": 2, "h": 12, "w": 15}, {"n": 3, "h": 17, "w": 8})


class Data:
    """An input whose dimensions may be the symbols in SIZES. Integers are below `high`."""

    def __init__(self, *dims, dtype=np.float32, high=100):
        self.dims, self.dtype, self.high = dims, np.dtype(dtype), high

    def __repr__(self):
        return f"{self.dtype}{list(self.dims)}"

    def array(self, sizes, seed):
        shape = [sizes.get(dim, dim) for dim in self.dims]
        if self.dtype.kind == "f":
            return noise(*shape, seed=seed).astype(self.dtype)
        return np.random.RandomState(seed).randint(0, self.high, shape).astype(self.dtype)


@dataclass
class Case:
    """Inputs are Data, arrays that stay constant, or None where omitted."""

    op: str
    inputs: tuple
    opset: int = 18
    outputs: int = 1
    attributes: dict = field(default_factory=dict)

    def __str__(self):
        return "-".join([self.op, str(self.opset), *self.attributes])

    def arrays(self, sizes):
        return {
            f"x{i}": x.array(sizes, i) if isinstance(x, Data) else x
            for i, x in enumerate(self.inputs)
            if x is not None
        }

    def save(self, path, inputs, constants):
        domain, _, op = self.op.rpartition(":")
        ins = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        outs = [f"y{i}" for i in range(self.outputs)]
        only = helper.make_node(op, ins, outs, domain=domain, **self.attributes)
        body = graph([only], inputs, [onnx.ValueInfoProto(name=y) for y in outs], **constants)
        onnx.save(model(body, self.opset, ir=10, domains=[domain] if domain else []), path)
        return path


def case(op, *inputs, opset=18, outputs=1, **attributes):
    """An operator of another domain is named "domain:Operator"."""
    return Case(op, inputs, opset, outputs, attributes)


def folded(case, folder, *options):
    """The outputs of the node with all inputs constant, or why it was left."""
    source = case.save(folder / "in.onnx", [], case.arrays(SIZES[0]))
    report = fold(source, folder / "out.onnx", *FOLD_ALL, *options)
    output = onnx.load(folder / "out.onnx")
    if op_types(output):
        return report["fold"]["kept"][0]["reason"]
    tensors = {t.name: numpy_helper.to_array(t) for t in output.graph.initializer}
    return [tensors[y.name] for y in output.graph.output]


def assert_close(got, want):
    """Within 1e-5 of the largest element, or two units in the last place of a float16."""
    assert len(got) == len(want)
    for a, b in zip(got, want, strict=True):
        share = 2**-9 if b.dtype == np.float16 else 1e-5
        largest = float(np.abs(b[np.isfinite(b)].astype(float)).max(initial=0.1))
        assert_same([a], [b], rtol=0, atol=share * largest)


def check_values(case, folder):
    for options in ((), TINY_TILES):
        got = folded(case, folder, *options)
        assert not isinstance(got, str), f"it was left: {got}"
        if not options:
            want = results(folder / "in.onnx")
        assert_close(got, want)


def check_shapes(case, folder):
    data = {f"x{i}": x for i, x in enumerate(case.inputs) if isinstance(x, Data)}
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.dims)
        for name, x in data.items()
    ]
    constants = {name: x for name, x in case.arrays(SIZES[0]).items() if name not in data}
    source = case.save(folder / "dynamic.onnx", inputs, constants)
    used = {dim for x in data.values() for dim in x.dims}
    for sizes in SIZES:
        dims = [word for k, v in sizes.items() if k in used for word in ("--dim", f"{k}={v}")]
        values = {v["name"]: v for v in plan(source, "--no-fold", *dims)["graph"]["values"]}
        feed = {name: x for name, x in case.arrays(sizes).items() if name in data}
        for i, want in enumerate(results(source, feed)):
            got = values[f"y{i}"]
            assert (got["dtype"], got["shape"]) == (want.dtype.name, list(want.shape))
            assert got["certainty"] == "exact"
