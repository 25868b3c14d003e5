"""--freeze-shapes pins the dimensions that were given, and folds what follows from them."""

import onnx
import pytest
from support.command import fold
from support.judge import op_types
from support.texts import folded, parse

MASKED = """(float[n,m] x) => (float[n,m] y) <int64 zero = {0}, int64 one = {1}> {
    shape = Shape(x) rows = Gather(shape, zero) length = Gather(shape, one)
    steps = Range(zero, length, one) ramp = Cast<to=1>(steps) sum = Add(x, ramp)
    is_single = Equal(rows, one)
    y = If(is_single) <then_branch = t () => (float[n,m] a) { a = Neg(sum) },
                       else_branch = e () => (float[n,m] b) { b = Abs(sum) }> }"""


def dims(info):
    return [dim.dim_param or dim.dim_value for dim in info.type.tensor_type.shape.dim]


@pytest.mark.parametrize(
    ("options", "shape", "expected"),
    [
        ("--dim n=1 --dim m=5", ["n", "m"], "Shape Gather Gather Range Cast Add Equal If"),
        ("--freeze-shapes --dim n=1 --dim m=5", [1, 5], "Add Neg"),
        ("--freeze-shapes --shape x=3x5", [3, 5], "Add Abs"),
        ("--freeze-shapes --dim m=5", ["n", 5], "Shape Gather Add Equal If"),
    ],
)
def test_only_what_is_given_is_frozen(tmp_path, options, shape, expected):
    sizes = [{"n": n, "m": 5} for n in (1, 3) if shape[0] in ("n", n)]
    model = folded(tmp_path, parse(MASKED), *options.split(), sizes=sizes)
    assert op_types(model) == expected.split()
    assert dims(model.graph.input[0]) == dims(model.graph.output[0]) == shape


OPEN = """(float[-1,4] x, bool go) => (float[-1,?] y, seq(float[-1,4]) list) <float[-1,4] r> {
    r = Relu(x) list = SequenceConstruct(r, x)
    y = If(go) <then_branch = t () => (float[-1,4] a) { a = Neg(r) },
                else_branch = e () => (float[any,4] b) { b = Abs(r) }> }"""


def test_frozen_sizes_reach_all_that_is_declared_open(tmp_path):
    source, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(parse(OPEN), source)
    fold(source, output, "--freeze-shapes", "--shape", "x=3x4")
    onnx.checker.check_model(output, full_check=True)
    graph = onnx.load(output).graph
    branches = [attribute.g.output[0] for attribute in graph.node[-1].attribute]
    assert [dims(info) for info in [graph.output[0], *graph.value_info, *branches]] == [[3, 4]] * 4
    assert graph.output[1].type.sequence_type.elem_type == graph.output[0].type


def test_a_carried_value_that_grows_is_not_frozen_by_its_name(tmp_path):
    text = """(float[n] x) => (float[?] y) <int64 two = {2}> {
        y = Loop(two, "", x) <body = step (int64 i, bool go, float[n] s) => (bool on, float[?] t) {
            on = Identity(go) t = Concat<axis=0>(s, x) }> }"""
    model = folded(tmp_path, parse(text), "--freeze-shapes", "--dim", "n=3", sizes=[{"n": 3}])
    assert dims(model.graph.node[0].attribute[0].g.input[2]) == ["n"]
