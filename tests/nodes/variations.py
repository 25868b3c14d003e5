"""Seeded variations on the node tests of one operator.

ONNX's own cases are nearly all float32, small, tame and in the newest opset. These change the
opset, the element type, the sizes, the attributes and the values. A variation counts only if
onnxruntime and ONNX's reference implementation agree on its results.
"""

import faulthandler
import os
import random
import re
import resource
import signal
import warnings
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from functools import cache
from multiprocessing import get_context
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from nodes.cases import Case, can_fold
from nodes.checks import reference_difference, with_constants
from onnx import AttributeProto, defs, helper, numpy_helper

OLDEST_OPSET = 7
MOST_ELEMENTS = 20_000
MOST_SECONDS = 1
DTYPES = [np.dtype(code) for code in "efdbhilBHIL?"]  # floats, integers and bool
ODD_REALS = [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -1.0, 100.0, -100.0, np.inf, -np.inf, np.nan]
SWITCH = re.compile(
    "align_corners|allowzero|antialias|ceil_mode|count_include_pad|exclude_outside|exclusive|fmod|"
    "interleaved|inverse|is_causal|keepdims|largest|linear_before_reset|noop_with_empty_axes|"
    "onesided|periodic|reverse|select_last_index|storage_order|transA|transB|upper"
)


class Draft:
    """A node and its inputs, being changed."""

    def __init__(self, case: Case, rng: random.Random):
        self.rng = rng
        self.numbers = np.random.RandomState(rng.getrandbits(32))
        self.node = onnx.NodeProto()
        self.node.CopyFrom(case.model.graph.node[0])
        self.opset = case.model.opset_import[0].version
        names = (value.name for value in case.model.graph.input)
        self.inputs = dict(zip(names, map(numpy_helper.to_array, case.inputs), strict=True))

    def data(self) -> list[str]:
        """The inputs that hold data, as the first does, rather than steer the operator."""
        formal = defs.get_schema(self.node.op_type, self.opset).inputs
        kinds = (formal[min(i, len(formal) - 1)].type_str for i in range(len(self.node.input)))
        first = formal[self.node.op_type == "Where"].type_str
        pairs = zip(self.node.input, kinds, strict=True)
        return [name for name, kind in pairs if name and kind == first]

    def set_attribute(self, name: str, value: object) -> None:
        others = [a for a in self.node.attribute if a.name != name]
        self.node.ClearField("attribute")
        self.node.attribute.extend(others)
        if value is not None:
            self.node.attribute.append(helper.make_attribute(name, value))

    def model(self) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.node.output if name]
        graph = helper.make_graph([self.node], "variation", inputs, outputs)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


@cache
def versions(op: str) -> list[int]:
    schemas = defs.get_all_schemas_with_history()
    return sorted(
        {max(s.since_version, OLDEST_OPSET) for s in schemas if (s.domain, s.name) == ("", op)}
    )


def change_opset(draft: Draft) -> None:
    """Lists that are inputs now become the attributes that they once were."""
    formal = defs.get_schema(draft.node.op_type, draft.opset).inputs
    draft.opset = draft.rng.choice(versions(draft.node.op_type))
    older = defs.get_schema(draft.node.op_type, draft.opset)
    while 0 < len(draft.node.input) <= len(formal) and len(draft.node.input) > older.max_input:
        role, array = formal[len(draft.node.input) - 1].name, draft.node.input.pop()
        if array and (given := draft.inputs.pop(array)).size:
            draft.set_attribute(role, given.tolist())


def change_dtype(draft: Draft) -> None:
    schema = defs.get_schema(draft.node.op_type, draft.opset)
    allowed = {name for kind in schema.type_constraints for name in kind.allowed_type_strs}
    aliases = {"float32": "float", "float64": "double"}
    dtype = draft.rng.choice(
        [d for d in DTYPES if f"tensor({aliases.get(d.name, d.name)})" in allowed] or DTYPES
    )
    for name in draft.data():
        x = draft.inputs[name]
        is_coarser = x.dtype.kind == "f" and dtype.kind != "f"
        draft.inputs[name] = np.asarray(x * 4 if is_coarser else x).astype(dtype)


def change_size(draft: Draft) -> None:
    """All axes of one size get another, so that inputs that fitted together still may."""
    old = draft.rng.choice([n for name in draft.data() for n in draft.inputs[name].shape] or [1])
    new = draft.rng.choice([0, 1, 2, 7, old + 1, 3 * old, 37])
    for name, x in draft.inputs.items():
        if name in draft.data() or x.ndim > 1 or x.dtype.kind == "f":
            for axis in (axis for axis, n in enumerate(x.shape) if n == old > 0):
                x = np.take(x, draft.numbers.randint(0, old, new), axis)
            draft.inputs[name] = x


def change_rank(draft: Draft) -> None:
    name = draft.rng.choice(draft.data())
    x = draft.inputs[name]
    draft.inputs[name] = np.asarray(
        draft.rng.choice([x[None], *x[:1], x.flat[0]] if x.ndim and x.size else [x[None]])
    )


def change_attribute(draft: Draft) -> None:
    known = defs.get_schema(draft.node.op_type, draft.opset).attributes
    for name, attribute in sorted(known.items()):
        if draft.rng.random() < 0.5:
            continue
        if SWITCH.fullmatch(name):
            draft.set_attribute(name, draft.rng.choice([0, 1, None]))
        elif name == "axis":
            draft.set_attribute(name, draft.rng.choice([-3, -2, -1, 0, 1, 2, None]))
        elif name == "to":
            draft.set_attribute(name, helper.np_dtype_to_tensor_dtype(draft.rng.choice(DTYPES)))
        elif attribute.type == AttributeProto.FLOAT:
            draft.set_attribute(name, draft.rng.choice([0.25, 1.0, 3.0, -0.5, None]))


def change_lists(draft: Draft) -> None:
    """Axes, sizes, bounds and indices."""
    for name, x in draft.inputs.items():
        if x.dtype.kind == "i" and x.size and name not in draft.data():
            x = draft.inputs[name] = x.copy()
            x.flat[draft.rng.randrange(x.size)] = draft.rng.randint(-3, 4)


def change_values(draft: Draft) -> None:
    for name in draft.data():
        x = draft.inputs[name]
        if x.dtype.kind in "iu":
            limits = np.iinfo(x.dtype)
            odd = [0, 1, 2, 33, limits.max, limits.max // 2, limits.min, max(limits.min, -1)]
        else:
            odd = ODD_REALS[: draft.rng.choice([-3, -1, None])]
        drawn = draft.numbers.choice(np.array(odd, x.dtype), x.shape)
        draft.inputs[name] = np.where(draft.numbers.random(x.shape) < 0.3, drawn, x)


CHANGES = [
    change_opset,
    change_dtype,
    change_size,
    change_rank,
    change_attribute,
    change_lists,
    change_values,
]


def run(model: onnx.ModelProto, feed: dict[str, Any]) -> list[Any] | None:
    """onnxruntime's results, or None if it refuses."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    try:
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return session.run(None, feed)
    except Exception:  # its errors share no other base
        return None


def vary(case: Case, seed: int) -> Case | None:
    """None if the variation does not count. Ends the process if it takes too long."""
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    draft = Draft(case, random.Random(f"{case.name} {seed}"))
    for change in CHANGES:
        if draft.rng.random() < 0.35:
            change(draft)
    model = draft.model()
    results = run(model, draft.inputs)
    if results is None or sum(y.size for y in results) > MOST_ELEMENTS:
        return None
    inputs = [numpy_helper.from_array(x) for x in draft.inputs.values()]
    outputs = [numpy_helper.from_array(y) for y in results]
    noise = 2**-9 if any(x.dtype == np.float16 for x in draft.inputs.values()) else 1e-5
    varied = Case(f"{case.name}#{seed}", model, inputs, outputs, noise)
    return None if reference_difference(with_constants(varied, lambda _: True), varied) else varied


def confine() -> None:
    """Lets the process take a gigabyte, and crash quietly."""
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def can_vary(case: Case) -> bool:
    nodes, tensors = case.model.graph.node, case.inputs + case.outputs
    return (
        can_fold(case)
        and len(nodes) == 1
        and len(case.inputs) > 0
        and not any(a.type == AttributeProto.GRAPH for a in nodes[0].attribute)
        and all(helper.tensor_dtype_to_np_dtype(t.data_type) in DTYPES for t in tensors)
        and all(t.ByteSize() < 50_000 for t in tensors)
    )


def draw(cases: list[Case], seeds: range) -> Iterator[Case]:
    """One variation for each operator and seed, where it counts. They are made in another process,
    since some crash a judge or make it ask for all memory."""
    by_operator: dict[str, list[Case]] = {}
    for case in filter(can_vary, cases):
        by_operator.setdefault(case.model.graph.node[0].op_type, []).append(case)
    jobs = ((group[seed % len(group)], seed) for seed in seeds for group in by_operator.values())
    while True:
        pool = ProcessPoolExecutor(1, get_context("fork"), confine)
        with suppress(BrokenProcessPool), pool:
            yield from filter(None, (pool.submit(vary, *job).result() for job in jobs))
            return
