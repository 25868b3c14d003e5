"""Integer weights that the graph expands stay small, and a fold that grows a model says so."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support.command import fold
from support.graphs import i64, noise
from support.judge import fold_and_compare, op_types
from support.texts import parse

RANDOM = np.random.default_rng(0)
WEIGHTS = {
    "i8": RANDOM.integers(-128, 128, (64, 64), np.int8),
    "u8": RANDOM.integers(0, 256, (64, 64), np.uint8),
    "i4": RANDOM.integers(-8, 8, (64, 64)).astype(
        helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
    ),
    "pairs": RANDOM.integers(0, 256, (64, 32), np.uint8),
    "zero": RANDOM.integers(0, 256, 64, np.uint8),
    "four": np.uint8(4),
    "mask": np.uint8(15),
    "s": noise(64),
    "groups": noise(128, 1),
    "table": noise(256),
    "grouped": i64([128, 32]),
    "square": i64([64, 64]),
}
FORMS = {
    "scale": "c = Cast<to=1>(i8) w = Mul(c, s) y = MatMul(x, w)",
    "zero point": """c = Cast<to=1>(u8) z = Cast<to=1>(zero) d = Sub(c, z) w = Mul(s, d)
        y = MatMul(x, w)""",
    "integer zero point": """c = Cast<to=6>(u8) z = Cast<to=6>(zero) d = Sub(c, z) f = Cast<to=1>(d)
        w = Mul(f, s) y = MatMul(x, w)""",
    "scale after": "c = Cast<to=1>(i8) t = Transpose(c) p = MatMul(x, t) y = Mul(p, s)",
    "scale from an input": """c = Cast<to=1>(i8) k = ReduceMax(x) w = Mul(c, k)
        y = MatMul(x, w)""",
    "int4 in groups": """c = Cast<to=1>(i4) g = Reshape(c, grouped) m = Mul(g, groups)
        r = Reshape(m, square) w = Transpose(r) y = MatMul(x, w)""",
    "unpacked": """a = BitwiseAnd(pairs, mask) b = BitShift<direction="RIGHT">(pairs, four)
        q = Concat<axis=1>(a, b) c = Cast<to=1>(q) w = Mul(c, s) y = MatMul(x, w)""",
    "rows of an embedding": """c = Cast<to=6>(u8) z = Cast<to=6>(zero) d = Sub(c, z)
        i = ArgMax<axis=1, keepdims=0>(x) g = Gather(d, i) f = Cast<to=1>(g) y = Mul(f, s)""",
    "lookup": "c = Cast<to=7>(u8) w = Gather(table, c) y = MatMul(x, w)",
}
FEEDS = [{"x": noise(2, 64)}]


def layer(body):
    used = {name: w for name, w in WEIGHTS.items() if name in re.findall(r"\w+", body)}
    model = parse(f"(float[2,64] x) => (float[2,64] y) {{ {body} }}", 21, **used)
    model.ir_version = 10
    return model


@pytest.mark.parametrize("form", FORMS)
def test_only_fold_quantized_expands_integer_weights(tmp_path, form):
    model = layer(FORMS[form])
    folded, plan = fold_and_compare(tmp_path, model, feeds=FEEDS, atol=0.01)
    assert folded.ByteSize() < model.ByteSize() + 1024
    assert any("--fold-quantized" in kept["reason"] for kept in plan["fold"]["kept"])
    folded, _ = fold_and_compare(tmp_path, model, "--fold-quantized", feeds=FEEDS, atol=0.01)
    assert op_types(folded).count("Cast") == ("embedding" in form)


def test_integers_that_are_no_layers_weights_fold(tmp_path):
    model = layer("c = Cast<to=1>(i8) p = MatMul(c, s) y = Add(x, p)")
    assert op_types(fold_and_compare(tmp_path, model, feeds=FEEDS)[0]) == ["Add"]


def test_growth_in_all_is_reported_with_what_prevents_it(tmp_path):
    text = "(float[2,64] x) => (float[2,64] y) { w = Cast<to=1>(half) y = MatMul(x, w) }"
    source, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(parse(text, half=noise(64, 64).astype(np.float16)), source)
    (warning,) = fold(source, output)["warnings"]
    assert "--max-growth 0" in warning
    assert fold(source, output, "--max-growth", "0")["warnings"] == []
    assert output.stat().st_size < 1.1 * source.stat().st_size
