"""The pitfalls' kinds of fault, met through other operators and in other places."""

import numpy as np
import onnx
import pytest
from onnx import helper
from support.command import fold
from support.graphs import MIB, f32, i64, noise
from support.judge import fold_and_compare, op_types
from support.texts import folded, left, parse

SEEDS = """int64[2] side = {1024, 1024}, int64[2] once = {1024, 1}, int64[4] margin = {0,0,1023,0},
    int64 first = {0}, int64 depth = {1024}, int64 many = {1048576}, int64 step = {1},
    float[2] levels = {0, 1}, int64[1] axis = {0}"""
LARGE = [
    "big = Expand(row, side)",
    "big = Tile(row, once)",
    "big = Pad(row, margin)",
    "column = Transpose(row) big = Add(row, column)",
    "column = Transpose(row) big = MatMul(column, row)",
    "big = Gather(row, zeros)",
    "big = OneHot(zeros, depth, levels)",
    "all = ConstantOfShape(side) big = EyeLike(all)",
    "all = Range(first, many, step) grid = Reshape(all, side) big = Cast<to=1>(grid)",
]


def around(body):
    text = f"(float[1,1024] x) => (float[?,1024] y) <{SEEDS}> {{ {body} }}"
    return parse(text, row=noise(1, 1024), zeros=np.zeros(1024, np.int64))


@pytest.mark.parametrize("body", LARGE)
def test_a_large_result_is_not_stored(tmp_path, body):
    assert folded(tmp_path, around(f"{body} y = Max(x, big)")).ByteSize() < MIB // 8


@pytest.mark.parametrize("body", LARGE)
def test_a_small_result_of_a_large_one_is(tmp_path, body):
    model = around(f"{body} top = ReduceMax(big, axis) y = Max(x, top)")
    assert left(tmp_path, model) == "Max"


@pytest.mark.parametrize(
    "draw",
    [
        "RandomUniformLike(w)",
        "RandomNormal<shape=[2,4]>()",
        "Bernoulli(w)",
        "Dropout(w, half, yes)",
        "local.Draw(w)",
    ],
)
def test_random_draws_are_neither_folded_nor_merged(tmp_path, draw):
    text = f"""() => (float[2,4] y) <float half = {{0.5}}, bool yes = {{1}}> {{
        a = {draw} b = {draw} y = Sub(a, b) }}
        <domain: "local", opset_import: ["" : 18]> Draw (x) => (y) {{ y = RandomNormalLike(x) }}"""
    onnx.save(parse(text, w=np.full((2, 4), 0.5, np.float32)), tmp_path / "in.onnx")
    fold(tmp_path / "in.onnx", tmp_path / "out.onnx")
    first, second, last = op_types(onnx.load(tmp_path / "out.onnx"))
    assert (first, last) == (second, "Sub")


@pytest.mark.parametrize(
    ("body", "default", "other"),
    [
        ("y = Reshape(x, w)", i64([2, 3]), i64([3, 2])),
        ("y = Mul(x, w)", f32([1]), f32([2])),
        ("s = Shape(w) y = Expand(one, s)", f32([[1]]), f32([[1, 2]])),
        ("t = Neg(w) y = Add(x, t)", f32([0]), f32([5])),
        (
            """y = If(w) <then_branch = t () => (float[2,3] a) { a = Neg(x) },
                          else_branch = e () => (float[2,3] b) { b = Abs(x) }>""",
            np.array([True]),
            np.array([False]),
        ),
    ],
)
def test_nothing_is_taken_from_an_overridable_initializer(tmp_path, body, default, other):
    model = parse(f"(float[2,3] x) => (float[?,?] y) <float one = {{1}}> {{ {body} }}", w=default)
    dtype = helper.np_dtype_to_tensor_dtype(default.dtype)
    model.graph.input.append(helper.make_tensor_value_info("w", dtype, [None] * default.ndim))
    fold_and_compare(tmp_path, model, feeds=[{"x": noise(2, 3)}, {"x": noise(2, 3), "w": other}])


@pytest.mark.parametrize("call", ["Identity(w)", "Add(w, w)", "Shape(x)", "Transpose(w)"])
def test_a_standard_name_in_another_domain_means_nothing(tmp_path, call):
    model = parse(f"(float[2] x) => (float[2] y) {{ a = local.{call} y = Mul(x, a) }}", w=noise(2))
    onnx.save(model, tmp_path / "in.onnx")
    fold(tmp_path / "in.onnx", tmp_path / "out.onnx")
    assert onnx.load(tmp_path / "out.onnx").graph.node == model.graph.node


@pytest.mark.parametrize(
    "body",
    [
        "w = DequantizeLinear(q, s) t = Transpose(w) y = MatMul(x, t)",
        "p = QuantizeLinear(real, s) w = DequantizeLinear(p, s) y = MatMul(x, w)",
        "w = DequantizeLinear(q, s) m = MatMul(x, w) y = Add(m, s)",
    ],
)
def test_quantized_layers_keep_their_form(tmp_path, body):
    text = f"(float[n,4] x) => (float[n,4] y) <float s = {{0.5}}> {{ {body} }}"
    model = parse(text, q=np.arange(16, dtype=np.int8).reshape(4, 4), real=noise(4, 4))
    assert op_types(folded(tmp_path, model)) == op_types(model)


@pytest.mark.parametrize("maker", ["local.Unknown(x)", "Compress<axis=0>(x, chosen)"])
def test_a_recorded_shape_is_never_folded(tmp_path, maker):
    text = f"""(float[4,3] x, bool[4] chosen) => (int64[2] y) <float[2,3] a> {{
        a = {maker} y = Shape(a) }}"""
    onnx.save(parse(text), tmp_path / "in.onnx")
    fold(tmp_path / "in.onnx", tmp_path / "out.onnx")
    assert op_types(onnx.load(tmp_path / "out.onnx"))[1:] == ["Shape"]
