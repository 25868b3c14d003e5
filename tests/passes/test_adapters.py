"""LoRA branches in ONNX merge into their layers' weights, beside those that must not."""

import numpy as np
import pytest
from support.graphs import noise
from support.judge import fold_and_compare, op_types
from support.texts import feed_for, left, parse

WEIGHTS = {
    "w": noise(24, 32, seed=1),
    "bias": noise(32, seed=2),
    "a": noise(24, 2, seed=3),
    "b": noise(2, 32, seed=4),
    "c": noise(24, 3, seed=5),
    "d": noise(3, 32, seed=6),
    "s": np.float32(1.5),
}
BRANCH = "low = MatMul(x, a) high = MatMul(low, b) branch = Mul(high, s)"
CLOSE = {"rtol": 1e-4, "atol": 1e-4}


def model_of(body, **weights):
    return parse(f"(float[n,m,24] x) => (float[n,m,32] y) {{ {body} }}", **WEIGHTS | weights)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"z = MatMul(x, w) {BRANCH} y = Add(z, branch)", "MatMul"),
        (f"{BRANCH} z = MatMul(x, w) y = Add(branch, z)", "MatMul"),
        (f"t = MatMul(x, w) z = Add(bias, t) {BRANCH} y = Add(z, branch)", "MatMul Add"),
        (
            f"z = MatMul(x, w) {BRANCH} one = Add(z, branch)"
            " e = Dropout(x) f = MatMul(e, c) g = MatMul(f, d) y = Add(one, g)",
            "MatMul",
        ),
        (
            f"t = MatMul(x, w) z = Relu(t) {BRANCH} y = Add(z, branch)",
            "MatMul Relu MatMul MatMul Add",
        ),
        (
            f"t = Neg(x) z = MatMul(t, w) {BRANCH} y = Add(z, branch)",
            "Neg MatMul MatMul MatMul Add",
        ),
    ],
)
def test_products(tmp_path, body, expected):
    assert left(tmp_path, model_of(body), **CLOSE) == expected


def test_exact_keeps_the_branch(tmp_path):
    model = model_of(f"z = MatMul(x, w) {BRANCH} y = Add(z, branch)")
    assert left(tmp_path, model, "--exact", **CLOSE) == "MatMul MatMul MatMul Mul Add"


@pytest.mark.parametrize(
    ("base", "reason"),
    [
        ("t = MatMul(x, w) u = Neg(x) v = MatMul(u, w) z0 = Relu(v)", "weight is shared"),
        ("u = DequantizeLinear(q, s) t = MatMul(x, u) z0 = Identity(bias)", "weight is quantized"),
    ],
)
def test_the_plan_says_why_a_weight_stays(tmp_path, base, reason):
    codes = (noise(24, 32) * 20).astype(np.int8)
    model = model_of(f"{base} {BRANCH} z = Add(t, branch) y = Mul(z, z0)", q=codes)
    feeds = [feed_for(model, {"n": 2, "m": 3})]
    folded, plan = fold_and_compare(tmp_path, model, feeds=feeds, rtol=1e-3, atol=1e-2)
    assert op_types(folded).count("MatMul") >= 3
    assert any(reason in kept["reason"] for kept in plan["fold"]["kept"])


@pytest.mark.parametrize(("down_pads", "count"), [("1,1,1,1", 1), ("2,2,0,0", 3)])
def test_convolutions_must_slide_alike(tmp_path, down_pads, count):
    text = f"""(float[1,8,6,6] x) => (float[1,16,6,6] y) {{
        z = Conv<pads=[1,1,1,1]>(x, w) low = Conv<pads=[{down_pads}]>(x, a) high = Conv(low, b)
        y = Add(z, high) }}"""
    model = parse(text, w=noise(16, 8, 3, 3), a=noise(2, 8, 3, 3), b=noise(16, 2, 1, 1))
    assert left(tmp_path, model, **CLOSE).split().count("Conv") == count


def test_a_merge_that_would_overflow_is_not_made(tmp_path):
    text = """(float16[1,24] x) => (float16[1,32] y) { zero = Sub(x, x) z = MatMul(zero, w)
        low = MatMul(zero, a) high = MatMul(low, b) y = Add(z, high) }"""
    full = {"w": ((24, 32), 65000), "a": ((24, 2), 30), "b": ((2, 32), 30)}
    model = parse(text, **{k: np.full(*how, np.float16) for k, how in full.items()})
    assert left(tmp_path, model) == "Sub MatMul MatMul Gemm"
