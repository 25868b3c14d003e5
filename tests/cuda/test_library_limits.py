"""Products and convolutions at the edges of what cuBLAS and cuDNN take. A grid's second and third
axes end at 65,535, and operands that are views need not be aligned."""

import numpy as np
import onnx
import pytest
from support.command import fold
from support.graphs import F32, F64, graph, i64, model, node, noise, value
from support.judge import assert_same, op_types, results

LONG, VERY_LONG = 70_001, 4_200_001  # past a grid of single elements, and of blocks of 64

CASES = {
    "product-batch": ("MatMul", (LONG, 1, 2, 3), (LONG, 1, 3, 2), {}),
    "product-inner-batch": ("MatMul", (LONG, 2, 3), (3, 2), {}),
    "product-rows": ("MatMul", (VERY_LONG, 2), (2, 2), {}),
    "product-columns": ("MatMul", (2, 2), (2, VERY_LONG), {}),
    "product-depth": ("MatMul", (2, LONG), (LONG, 3), {}),
    "product-of-vectors": ("MatMul", (999, 1, 1031), (999, 1031, 1), {}),
    "product-outer": ("MatMul", (1031, 1), (1, 1033), {}),
    "conv-batch": ("Conv", (LONG, 1, 2, 3), (1, 1, 1, 2), {}),
    "conv-groups": ("Conv", (1, LONG, 3, 3), (LONG, 1, 2, 2), {"group": LONG}),
    "conv-wide-groups": ("Conv", (1, 2 * LONG, 3), (3 * LONG, 2, 2), {"group": LONG}),
    "conv-groups-3d": ("Conv", (1, LONG, 2, 2, 3), (LONG, 1, 2, 2, 2), {"group": LONG}),
    "conv-channels-in": ("Conv", (1, LONG, 3, 3), (2, LONG, 2, 2), {}),
    "conv-channels-out": ("Conv", (1, 2, 3, 3), (LONG, 2, 2, 2), {}),
    "conv-long": ("Conv", (1, 1, VERY_LONG), (2, 1, 3), {}),
    "conv-tall": ("Conv", (1, 1, VERY_LONG, 1), (1, 1, 3, 1), {}),
    "conv-deep": ("Conv", (1, 1, LONG, 2, 2), (2, 1, 3, 2, 1), {}),
    "conv-kernel": ("Conv", (1, 1, LONG + 9), (2, 1, LONG), {}),
    "conv-stride": ("Conv", (1, 2, 3 * LONG), (2, 2, 3), {"strides": [LONG]}),
    "conv-dilation": ("Conv", (1, 2, LONG + 999), (2, 2, 2), {"dilations": [LONG]}),
    "conv-four-axes": ("Conv", (1, 2, 9, 9, 9, 9), (3, 2, 2, 2, 2, 2), {}),
}


def made_of(kind, left, right, attributes, dtype):
    """Each operand starts one element into its tensor, and the work is done in `dtype`."""
    nodes, weights = [], {"one": i64([1]), "end": i64([1 << 40])}
    for name, shape in (("a", left), ("b", right)):
        weights |= {name: noise(int(np.prod(shape)) + 1), f"{name}_shape": i64(shape)}
        nodes += [
            node("Cast", name, f"{name}1", to=dtype),
            node("Slice", f"{name}1 one end", f"{name}2"),
            node("Reshape", f"{name}2 {name}_shape", f"{name}3"),
        ]
    nodes += [node(kind, "a3 b3", "c", **attributes), node("Cast", "c", "y", to=F32)]
    return model(graph(nodes, [], [value("y", F32, *[None] * len(left))], **weights))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [F32, F64], ids=["f32", "f64"])
@pytest.mark.parametrize("case", CASES)
def test_it_folds_on_the_card(tmp_path, case, dtype):
    """The sums are exact in f32, so onnxruntime's f32 result also judges f64, which it lacks."""
    onnx.save(made_of(*CASES[case], F32), tmp_path / "judged.onnx")
    onnx.save(made_of(*CASES[case], dtype), tmp_path / "in.onnx")
    options = ["--device", "cuda", "--max-growth", "unlimited"]
    plan = fold(tmp_path / "in.onnx", tmp_path / "out.onnx", *options)
    assert op_types(onnx.load(tmp_path / "out.onnx")) == []
    assert plan["fold"]["measured"]["device_tiles"] > 0
    assert_same(results(tmp_path / "out.onnx"), results(tmp_path / "judged.onnx"))
