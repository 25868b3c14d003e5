"""No rewrite makes a weight that overflows its dtype, or underflows so that results change."""

import numpy as np
import onnx
import pytest
from support.command import fold
from support.judge import fold_and_compare, op_types
from support.texts import parse

NAMES = {np.float16: "float16", np.float32: "float", np.float64: "double"}
NORM = "y = BatchNormalization(c, k, zero, zero, variance)"


def left(folder, body, dtype, x, **weights):
    """What stays of `body`, which makes y from one row x."""
    weights = {"zero": [0, 0], "variance": [1, 1], "w": [[1, 1], [1, 1]]} | weights
    text = f"({NAMES[dtype]}[1,2] x) => ({NAMES[dtype]}[1,2] y) {{ {body} }}"
    model = parse(text, **{name: np.array(w, dtype) for name, w in weights.items()})
    feeds = [{"x": np.array([x], dtype)}]
    return " ".join(op_types(fold_and_compare(folder, model, feeds=feeds, rtol=2e-3, atol=0)[0]))


@pytest.mark.parametrize(
    ("dtype", "big"), [(np.float16, 1e3), (np.float32, 1e25), (np.float64, 1e200)]
)
@pytest.mark.parametrize("last", ["y = Mul(c, k)", "y = Div(c, inverse)", NORM])
@pytest.mark.parametrize("power", [1, -1], ids=["overflow", "underflow"])
def test_a_channel_stays_in_range(tmp_path, dtype, big, last, power):
    size = big**power
    weights = {"w": [[1, size], [1, size]], "k": [2, size], "inverse": [0.5, 1 / size]}
    kept = left(tmp_path, f"c = Gemm(x, w) {last}", dtype, [1 / size] * 2, **weights)
    assert len(kept.split()) == 2


@pytest.mark.parametrize(
    ("body", "x", "weights", "expected"),
    [
        ("c = Gemm(x, w) y = Mul(c, k)", [1, 2], {"k": [512, 2**-12]}, "Gemm"),
        ("c = Gemm(x, w) y = Mul(c, k)", [1, 2], {"k": [0, 1]}, "Gemm"),
        # Every real weight has small elements beside its large ones.
        (
            "c = Gemm(x, w) y = Mul(c, k)",
            [1, 2],
            {"w": [[1, 0], [1e-6, 0]], "k": [0.01, 2]},
            "Gemm",
        ),
        (
            "c = Gemm(x, w) y = Mul(c, k)",
            [0, 6e4],
            {"w": [[9, 9], [1e-4, 1]], "k": 1e-4},
            "Gemm Mul",
        ),
        (
            "c = Gemm(x, w) y = Mul(c, k)",
            [6e4, 0],
            {"w": [[1, 1e-4], [1, 0]], "k": 0.01},
            "Gemm Mul",
        ),
        ("c = Gemm(x, w, b) y = Add(c, b)", [-6e4, 0], {"b": [6e4, 1]}, "Gemm Add"),
        ("c = Gemm(x, w, b) y = Mul(c, k)", [-6e4, 0], {"b": [6e4, 6e4], "k": 2}, "Gemm Mul"),
        ("c = Gemm(x, w) d = Mul(c, k) y = Mul(d, k)", [1e-3, 0], {"k": 300}, "Gemm Mul"),
        (
            f"c = Gemm(x, w) {NORM}",
            [0, 0],
            {"k": [300, 1], "variance": [0, 1]},
            "Gemm BatchNormalization",
        ),
    ],
)
def test_float16(tmp_path, body, x, weights, expected):
    assert left(tmp_path, body, np.float16, x, **weights) == expected


@pytest.mark.parametrize(("last", "expected"), [(1, ["Gemm"]), (40000, ["Gemm", "Mul"])])
def test_a_weight_larger_than_the_budget_is_checked_to_its_end(tmp_path, last, expected):
    w = np.ones((2048, 4096), np.float16)
    w[-1, -1] = last
    text = "(float16[1,2048] x) => (float16[1,4096] y) { c = Gemm(x, w) y = Mul(c, k) }"
    onnx.save(parse(text, w=w, k=np.float16(2)), tmp_path / "in.onnx")
    fold(tmp_path / "in.onnx", tmp_path / "out.onnx", "--fold-host-budget", "14MiB")
    assert op_types(onnx.load(tmp_path / "out.onnx")) == expected


@pytest.mark.parametrize(
    ("factor", "expected"), [(1e6, ["Gemm"]), (1e9, ["Gemm", "Mul"]), (1e15, ["Gemm", "Mul"])]
)
def test_a_large_float32_weight_does_not_overflow(tmp_path, factor, expected):
    text = "(float[1,128] x) => (float[1,128] y) { c = Gemm(x, w) y = Mul(c, k) }"
    model = parse(text, w=np.full((128, 128), 1e30, np.float32), k=np.float32(factor))
    feeds = [{"x": np.full((1, 128), 1e-30, np.float32)}]
    assert op_types(fold_and_compare(tmp_path, model, feeds=feeds)[0]) == expected
