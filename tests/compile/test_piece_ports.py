"""What crosses a cut: any element type, at any size that the whole model takes."""

import foldplan
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support.graphs import F32, graph, model, node, noise, value
from support.judge import assert_same, results
from support.pieces import WIDTH, room, save, split, squares


def chained(path, *options):
    folder = path.with_name("pieces")
    _, manifest = split(path, folder, *room(1), *options)
    assert len(manifest["pieces"]) == 2
    return foldplan.load(folder), manifest


@pytest.mark.parametrize("name", ["BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E5M2FNUZ"])
def test_types_that_numpy_lacks(tmp_path, name):
    kind = getattr(TensorProto, name)
    nodes = [
        node("Cast", "x", "a", to=F32),
        node("MatMul", "a w0", "b"),
        node("Cast", "b", "c", to=kind),
        node("Cast", "c", "d", to=F32),
        node("MatMul", "d w1", "e"),
        node("Cast", "e", "y", to=kind),
    ]
    weights = {"w0": 2 * np.eye(WIDTH, dtype="f"), "w1": -np.eye(WIDTH, dtype="f")}
    ends = [[value(n, kind, 1, WIDTH)] for n in "xy"]
    onnx.save(model(graph(nodes, *ends, **weights), opset=19), tmp_path / "model.onnx")
    chain, manifest = chained(tmp_path / "model.onnx")
    assert [t["dtype"] for t in manifest["pieces"][1]["inputs"]] == [name.lower()]
    x = noise(1, WIDTH).astype(helper.tensor_dtype_to_np_dtype(kind))
    np.testing.assert_array_equal(
        chain({"x": x})["y"].view(x.dtype).astype("f"), x.astype("f") * -2
    )


def test_an_output_declared_for_one_size_feeds_a_later_piece_at_any(tmp_path):
    nodes = [node("MatMul", "x w0", "early"), node("MatMul", "early w1", "y")]
    outputs = [value("early", F32, 1, WIDTH), value("y", F32, "n", WIDTH)]
    path = save(tmp_path, nodes, outputs=outputs, batch="n", **squares(2))
    feed = {"x": noise(3, WIDTH)}
    assert_same(list(chained(path)[0](feed).values()), results(path, feed))


def test_a_rank_that_was_traced_is_not_demanded(tmp_path):
    nodes = [
        node("Squeeze", "x", "s"),
        node("MatMul", "s w0", "a"),
        node("MatMul", "a w1", "b"),
        node("ReduceSum", "b", "y", keepdims=0),
    ]
    path = save(tmp_path, nodes, outputs=[value("y", F32)], batch="n", **squares(2))
    traced = onnx.load(path)
    traced.graph.value_info.append(value("s", F32, "n", WIDTH))
    onnx.save(traced, path)
    chain, _ = chained(path, "--dim", "n=2")
    for feed in ({"x": noise(n, WIDTH)} for n in (1, 2)):
        assert_same(list(chain(feed).values()), results(path, feed))
