"""--freeze-shapes pins the dimensions that were given, and folds what follows from them."""

import pytest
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
