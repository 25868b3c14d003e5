"""What opsets 28 and 29 add, judged by ONNX's reference where the installed onnx has them."""

import numpy as np
import onnx
import pytest
from nn.judging import TINY_TILES, Data, case, folded
from onnx.reference import ReferenceEvaluator
from support.graphs import noise
from support.judge import assert_same, results

BLOCKS = {  # elements and bytes
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "q8_k": (256, 292),
    "q1_0": (128, 18),
    "q2_0": (64, 18),
    "tq2_0": (256, 66),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "mxfp4": (32, 17),
}


@pytest.mark.skipif(onnx.defs.onnx_opset_version() < 29, reason="this onnx lacks opset 29")
@pytest.mark.parametrize("name", BLOCKS)
def test_gguf_blocks(tmp_path, name):
    elements, size = BLOCKS[name]
    packed = Data(40 * size, dtype=np.uint8, high=256)
    node = case("DequantizePacked", packed, opset=29, format=f"gguf:{name}", shape=[40, elements])
    got = folded(node, tmp_path, *TINY_TILES)
    with np.errstate(all="ignore"):
        want = ReferenceEvaluator(str(tmp_path / "in.onnx")).run(None, {})
    assert_same(got, want, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint32])
@pytest.mark.parametrize("direction", ["LEFT", "RIGHT"])
def test_shifts_beyond_the_width(tmp_path, dtype, direction):
    """NumPy defines them as opset 28 does."""
    x, y = np.array([[-100], [77]]).astype(dtype), np.arange(-2, 70).astype(dtype)
    got = folded(case("BitShift", x, y, opset=28, direction=direction), tmp_path)
    assert_same(got, [x << y if direction == "LEFT" else x >> y])


@pytest.mark.parametrize(("dtype", "want"), [("f4", [5 / 3, -3.5, 4, 4]), ("i4", [1, -4, 4, 4])])
def test_scatter_takes_the_mean(tmp_path, dtype, want):
    x, updates = np.array([1, -2, 3, 4], dtype), np.array([1, -2, 3, -4, 5, -6], dtype)
    places = np.array([0, 1, 0, 1, 2, 1])
    for op, indices in (("ScatterElements", places), ("ScatterND", places[:, None])):
        got = folded(case(op, x, indices, updates, opset=29, reduction="mean"), tmp_path)
        assert_same(got, [np.array(want, dtype)])


@pytest.mark.parametrize(
    ("gated", "plain", "attributes"),
    [("SwiGLU", "Swish", {"alpha": 2.0}), ("GeGLU", "Gelu", {"approximate": "tanh"})],
)
def test_a_gated_unit_is_an_activation_times_a_factor(tmp_path, gated, plain, attributes):
    x, factor = noise(4, 5), noise(4, 5, seed=1)
    source = case(plain, x, opset=24, **attributes).save(tmp_path / "plain.onnx", [], {"x0": x})
    [activated] = results(source)
    got = folded(case(gated, x, factor, opset=29, **attributes), tmp_path)
    assert_same(got, [activated * factor])


def test_log_softmax_near_zero(tmp_path):
    [got] = folded(case("LogSoftmax", np.float32([[0, -18, -18], [4, 4, -np.inf]])), tmp_path)
    np.testing.assert_allclose(got[:, 0], [-np.log1p(2 * np.exp(-18)), -np.log(2)], rtol=1e-6)
