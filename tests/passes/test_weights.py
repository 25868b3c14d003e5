"""Rewrites that make new weights, or drop stored ones."""

import numpy as np
import pytest
from onnx import helper, numpy_helper
from support.graphs import f32, i64, noise
from support.judge import op_types
from support.texts import SIZES, folded, left, parse

NOT_EMPTY = SIZES[:2]
CLOSE = {"sizes": NOT_EMPTY, "rtol": 1e-4, "atol": 1e-4}
NORM = "BatchNormalization(c, gain, shift, mean, variance)"


def layers(body, opset=18, **more):
    """`body` makes y from x, of shape [n, 8, 5, 5]."""
    weights = {
        "w": noise(8, 8, 3, 3),
        "grouped": noise(8, 4, 3, 3),
        "variance": np.abs(noise(8)) + 1,
        "channels": noise(8, 1, 1) + 3,
        "columns": noise(3) + 3,
        "two": f32(2),
        "infinity": f32(np.inf),
    }
    weights |= {name: noise(8, seed=i) for i, name in enumerate(["b", "gain", "shift", "mean"])}
    return parse(f"(float[n,8,5,5] x) => (float[?,?,?,?] y) {{ {body} }}", opset, **weights | more)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"c = Conv(x, w) y = {NORM}", "Conv"),
        (f"c = Conv<group=2>(x, grouped, b) y = {NORM}", "Conv"),
        (f"c = ConvTranspose(x, w, b) y = {NORM}", "ConvTranspose"),
        (f"c = ConvTranspose<group=2>(x, grouped) y = {NORM}", "ConvTranspose"),
        ("c = Conv(x, w) d = Mul(channels, c) e = Sub(d, two) y = Div(e, channels)", "Conv"),
        ("c = Conv(x, w, b) y = Add(c, channels)", "Conv"),
        ("c = Conv(x, w) y = Add(c, columns)", "Conv Add"),
        ("c = Conv(x, w) y = Sub(two, c)", "Conv Sub"),
        ("c = Conv(x, w) y = Mul(c, infinity)", "Conv Mul"),
        (f"c = Conv(x, w) d = {NORM} y = Max(c, d)", "Conv BatchNormalization Max"),
        (f"c = Conv(x, w) d = {NORM} y = Conv(d, w)", "Conv BatchNormalization Conv"),
    ],
)
def test_scale_and_bias_into_conv(tmp_path, body, expected):
    assert left(tmp_path, layers(body), **CLOSE) == expected


def test_the_oldest_opset_can_fuse_too(tmp_path):
    model = layers(f"c = Conv(x, w) d = {NORM} y = Add(d, two)", opset=7)
    assert left(tmp_path, model, **CLOSE) == "Conv"


def test_exact_keeps_batch_norm(tmp_path):
    model = layers(f"c = Conv(x, w) y = {NORM}")
    assert (
        left(tmp_path, model, "--exact", sizes=NOT_EMPTY, rtol=0, atol=0)
        == "Conv BatchNormalization"
    )


def test_quantized_weights_are_not_scaled(tmp_path):
    body = f"q = QuantizeLinear(w, two) d = DequantizeLinear(q, two) c = Conv(x, d) y = {NORM}"
    expected = "QuantizeLinear DequantizeLinear Conv BatchNormalization"
    assert left(tmp_path, layers(body), **CLOSE) == expected


@pytest.mark.parametrize(
    ("pad", "amounts", "expected"),
    [
        ("Pad(x, amounts)", [0, 0, 1, 2, 0, 0, 0, 1], "Conv"),
        ("Pad(x, amounts, , axes)", [1, 2], "Conv"),
        ("Pad(x, amounts, two)", [0, 0, 1, 1, 0, 0, 1, 1], "Pad Conv"),
        ('Pad<mode="reflect">(x, amounts)', [0, 0, 1, 1, 0, 0, 1, 1], "Pad Conv"),
        ("Pad(x, amounts)", [1, 0, 1, 1, 0, 0, 1, 1], "Pad Conv"),
        ("Pad(x, amounts)", [0, 0, -1, 0, 0, 0, 0, 0], "Pad Conv"),
    ],
)
def test_pad_into_conv(tmp_path, pad, amounts, expected):
    body = f"p = {pad} y = Conv<pads=[1,0,0,1]>(p, w)"
    assert left(tmp_path, layers(body, amounts=i64(amounts), axes=i64([-1])), **CLOSE) == expected


@pytest.mark.parametrize(
    ("x", "body", "expected"),
    [
        ("n,32", "c = MatMul(x, w) y = Add(b, c)", "Gemm"),
        ("n,32", "c = MatMul(x, w) d = Add(c, b) y = Mul(d, b)", "Gemm"),
        ("n,32", "c = Gemm<alpha=2.0, beta=0.5, transB=1>(x, w) y = Add(c, b)", "Gemm"),
        ("n,32", "c = Gemm<beta=0.5>(x, w, b) y = Add(c, b)", "Gemm Add"),
        ("32,n", "t = Transpose(x) c = MatMul(t, w) y = Add(c, b)", "Gemm"),
        ("1,32", "c = MatMul(x, w) y = Add(c, rows)", "MatMul Add"),
        ("32", "c = MatMul(x, w) y = Add(c, rows)", "MatMul Add"),
    ],
)
def test_gemm(tmp_path, x, body, expected):
    text = f"(float[{x}] x) => (float[?,32] y) {{ {body} }}"
    model = parse(text, w=noise(32, 32), b=noise(32), rows=noise(2, 32))
    assert left(tmp_path, model, **CLOSE) == expected


def test_transpose_folds_ahead_of_a_widening_cast(tmp_path):
    text = """(float[n,512] x) => (float[n,2048] y)
              { wide = Cast<to=1>(w) turned = Transpose(wide) y = MatMul(x, turned) }"""
    result = folded(tmp_path, parse(text, w=noise(2048, 512).astype(np.float16)), sizes=NOT_EMPTY)
    assert op_types(result) == ["Cast", "MatMul"]
    assert [list(tensor.dims) for tensor in result.graph.initializer] == [[512, 2048]]


@pytest.mark.parametrize("size", [4, 100_000])
def test_duplicate_weights(tmp_path, size):
    """Two sets of twins that differ in one element, far from those that are sampled."""
    first, second = noise(size), noise(size)
    second[-2] += 1
    text = f"""(float[{size}] x) => (float[{size}] y)
               {{ p = Add(x, a) q = Mul(p, b) r = Sub(q, c) y = Max(r, d) }}"""
    result = folded(tmp_path, parse(text, a=first, b=second, c=first, d=second))
    assert [tensor.name for tensor in result.graph.initializer] == ["a", "b"]


def test_equal_bytes_of_other_types_or_shapes_are_not_duplicates(tmp_path):
    text = """(float[2] x, int32[2] k) => (float[2] p, float[2,2] q, int32[2] r)
              { p = Max(x, a) q = Max(x, b) r = Max(k, c) }"""
    model = parse(text, a=f32([0, 0]), b=f32([[0], [0]]), c=np.zeros(2, np.int32))
    assert len(folded(tmp_path, model).graph.initializer) == 3


def test_no_growth_folds_only_what_pays_for_itself(tmp_path):
    text = """(float[4] x) => (float[4] y) <int64[1] four = {4}, float[4] w = {1,2,3,4}>
              { a = Neg(w) b = ConstantOfShape(four) y = Max(x, a, b) }"""
    assert left(tmp_path, parse(text)) == "Max"
    assert left(tmp_path, parse(text), "--max-growth", "0") == "ConstantOfShape Max"


@pytest.mark.parametrize("side", [4, 40], ids=["computed at once", "streamed"])
@pytest.mark.parametrize(("branches", "is_folded"), [("near, far", True), ("far, near", False)])
def test_a_cast_of_infinity_folds_only_if_it_is_discarded(tmp_path, side, branches, is_folded):
    text = f"""(float[{side},{side}] x) => (float[{side},{side}] y)
        <float two = {{2}}, int64 cap = {{3}}> {{
        logs = Log(distance) whole = Cast<to=7>(logs) far = Min(whole, cap)
        near = Cast<to=7>(distance) is_near = Less(distance, two)
        bucket = Where(is_near, {branches}) bias = Cast<to=1>(bucket) y = Add(x, bias) }}"""
    distance = np.abs(np.arange(side)[:, None] - np.arange(side)).astype(np.float32)
    assert (left(tmp_path, parse(text, distance=distance)) == "Add") == is_folded


def test_a_shared_table_of_indices_does_not_make_one_fold_of_many(tmp_path):
    """Each result is within --max-growth, and all of them together are not."""
    tables = {f"table{i}": noise(8, 128, seed=i) for i in range(3)}
    gathers = " ".join(f"g{i} = Gather(table{i}, indices)" for i in range(3))
    text = f"(float[1] x) => (float[1000,128] y) {{ {gathers} y = Sum(x, g0, g1, g2) }}"
    assert left(tmp_path, parse(text, indices=np.arange(1000) % 8, **tables)) == "Sum"


def test_branches_share_one_copy_of_a_weight(tmp_path):
    text = """(float[n,64] x) => (float[n,64] y) <int64[1] one = {1}> {
        rows = Shape<end=1>(x) is_single = Equal(rows, one)
        y = If(is_single) <then_branch = t () => (float[n,64] a) { a = MatMul(x, w) },
                           else_branch = e () => (float[n,64] b) { b = Gemm<alpha=2.0>(x, w) }> }"""
    model = parse(text)
    for attribute in model.graph.node[-1].attribute:
        attribute.g.initializer.append(numpy_helper.from_array(noise(64, 64), "w"))
    result = folded(tmp_path, model)
    assert result.ByteSize() < 0.6 * model.ByteSize()


@pytest.mark.parametrize("length", [4, 1 << 20], ids=["small", "too large to store dense"])
def test_a_sparse_initializer_never_becomes_an_output(tmp_path, length):
    model = parse(f"() => (float[{length}] y) {{ same = Identity(w) y = Cast<to=1>(same) }}")
    values, indices = numpy_helper.from_array(f32([7]), "w"), numpy_helper.from_array(i64([2]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [length]))
    assert left(tmp_path, model) == ("" if length == 4 else "Identity")
