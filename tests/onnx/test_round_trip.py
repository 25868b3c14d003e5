"""What no pass touches comes out as it went in."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.command import fold, plan
from support.files import copy_model, field, linear, refusal
from support.graphs import BOOL, F32, constant, f32, graph, model, node, noise, value
from support.judge import assert_same, fold_and_compare, op_types, results

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
# One in twenty, and all with subgraphs, containers or old IR versions.
SPECIAL = ("test_if", "test_loop", "test_scan", "test_sequence_", "test_optional", "test_identity")
SAMPLES = [
    path
    for index, path in enumerate(sorted(DATA.glob("*/*/model.onnx")))
    if index % 20 == 0 or path.parent.name.startswith(SPECIAL)
]


def assert_copied_exactly(folder, data):
    source = folder / "in.onnx"
    source.write_bytes(data)
    assert copy_model(source, folder / "out.onnx").read_bytes() == data


def test_onnx_own_models_are_copied_byte_for_byte(tmp_path):
    assert len(SAMPLES) > 100
    output = tmp_path / "out.onnx"
    changed = [p for p in SAMPLES if copy_model(p, output).read_bytes() != p.read_bytes()]
    assert changed == []


def test_metadata_and_unknown_fields_outlast_a_fold(tmp_path):
    proto = linear()
    body = proto.graph
    parts = [proto, body, body.node[1], body.initializer[1], body.input[0], body.output[0]]
    for index, part in enumerate(parts):
        part.doc_string = f"about part {index}" * 5000
        part.metadata_props.add(key="key", value=f"value {index}")
        part.MergeFromString(field(1000, b"unknown %d" % index) + field(1001, index))
    body.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    assert_copied_exactly(tmp_path, proto.SerializeToString())

    fold(tmp_path / "in.onnx", tmp_path / "out.onnx")
    data = (tmp_path / "out.onnx").read_bytes()
    assert op_types(onnx.load_from_string(data))[0] != "Transpose"
    for index in (0, 1, 3, 4, 5):
        assert f"about part {index}".encode() * 5000 in data
        assert field(1000, b"unknown %d" % index) + field(1001, index) in data


def test_names_may_hold_any_byte(tmp_path):
    nodes = [
        node("Neg", "x", "aAAb"),
        node("Abs", "aAAb", "aBBb"),
        node("Add", "aAAb aBBb", "aCCb"),
    ]
    proto = model(graph(nodes, [value("x", F32, 2)], [value("aCCb", F32, 2)]))
    data = proto.SerializeToString()
    for marker, odd in ((b"AA", b"\0\1"), (b"BB", b"\0\2"), (b"CC", b"\xc0\x80")):
        data = data.replace(marker, odd)
    assert_copied_exactly(tmp_path, data)


def test_tensors_that_no_recipe_describes_are_carried(tmp_path):
    tensors = [
        helper.make_tensor("text", TensorProto.STRING, [2], [b"a\0b", b"c" * 50_000]),
        TensorProto(name="six", data_type=27, dims=[4], raw_data=b"\1\2\3"),
        TensorProto(name="six_typed", data_type=28, dims=[3], int32_data=[1, 2, 3]),
        TensorProto(name="future", data_type=99, dims=[5], raw_data=bytes(range(250)) * 200),
        TensorProto(name="deep", data_type=F32, dims=[1] * 20, raw_data=b"\0\0\x80\x3f"),
    ]
    use = node("Use", " ".join(t.name for t in tensors), "y", domain="custom", many=tensors[:2])
    proto = model(graph([use], [], [value("y", F32, 1)]), domains=["custom"])
    proto.graph.initializer.extend(tensors)
    onnx.save(proto, tmp_path / "in.onnx")
    fold(tmp_path / "in.onnx", tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").read_bytes() == proto.SerializeToString()


def sparse(name, coordinates):
    indices = np.array([[0, 1], [2, 3]] if coordinates else [1, 11], np.int64)
    values = numpy_helper.from_array(f32([5, -7]), name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [3, 4])


@pytest.mark.parametrize("coordinates", [False, True])
def test_sparse_initializers_fold_and_stay_sparse_when_untouched(tmp_path, coordinates):
    nodes = [node("Neg", "s", "n"), node("Mul", "x n", "p"), node("Add", "p kept", "y")]
    proto = model(graph(nodes, [value("x", F32, 3, 4)], [value("y", F32, 3, 4)]))
    proto.graph.sparse_initializer.extend([sparse("s", coordinates), sparse("kept", False)])
    assert_copied_exactly(tmp_path, proto.SerializeToString())
    folded, _ = fold_and_compare(tmp_path, proto, feeds=[{"x": noise(3, 4)}])
    assert op_types(folded) == ["Mul", "Add"]
    assert [t.values.name for t in folded.graph.sparse_initializer] == ["kept"]


def test_a_sparse_constant_still_gives_a_dense_value(tmp_path):
    nodes = [node("Constant", "", "c", sparse_value=sparse("", True)), node("Add", "x c", "y")]
    proto = model(graph(nodes, [value("x", F32, 3, 4)], [value("y", F32, 3, 4)]))
    folded, _ = fold_and_compare(tmp_path, proto, feeds=[{"x": noise(3, 4)}])
    onnx.checker.check_model(folded, full_check=True)


def test_ir3_lists_every_initializer_and_keeps_none_in_subgraphs(tmp_path):
    def branch(number):
        nodes = [constant("c", f32([number, 2])), node("Neg", "c", "out")]
        return graph(nodes, [], [value("out", F32, 2)])

    nodes = [
        node("Neg", "w", "n"),
        node("If", "flag", "chosen", then_branch=branch(3), else_branch=branch(4)),
        node("Sum", "x n chosen", "y"),
    ]
    inputs = [value("w", F32, 2), value("x", F32, 2), value("flag", BOOL)]
    proto = model(graph(nodes, inputs, [value("y", F32, 2)], w=f32([1, 2])), opset=8, ir=3)
    feeds = [{"x": f32([5, 6]), "flag": np.array(flag)} for flag in (True, False)]
    folded, _ = fold_and_compare(tmp_path, proto, feeds=feeds)
    onnx.checker.check_model(folded, full_check=True)
    assert folded.ir_version == 3
    assert field(4, b"Neg") not in folded.SerializeToString()  # as any node's op_type


def test_a_subgraph_may_output_an_outer_value_defined_further_down(tmp_path):
    branches = {
        "then_branch": graph([], [], [value("late", F32, 2)]),
        "else_branch": graph([node("Abs", "late", "a")], [], [value("a", F32, 2)]),
    }
    nodes = [node("If", "flag", "y", **branches), node("Neg", "x", "late")]
    inputs = [value("x", F32, 2), value("flag", BOOL)]
    onnx.save(model(graph(nodes, inputs, [value("y", F32, 2)])), tmp_path / "in.onnx")
    fold(tmp_path / "in.onnx", tmp_path / "out.onnx")
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    feed = {"x": f32([1, -2]), "flag": np.array(True)}
    assert_same(results(tmp_path / "out.onnx", feed), [f32([-1, 2])])


def test_value_info_that_is_gone_or_wrong_is_dropped(tmp_path):
    nodes = [node("Neg", "w", "n"), node("Mul", "x n", "stale"), node("Relu", "stale", "right")]
    nodes.append(node("Sigmoid", "right", "y"))
    x, y = value("x", F32, "batch", 2), value("y", F32, "batch", 2)
    proto = model(graph(nodes, [x], [y], w=f32([1, 2])))
    infos = [value("w", F32, 2), value("stale", F32, 1, 2), value("right", F32, "batch", 2)]
    proto.graph.value_info.extend(infos)
    folded, _ = fold_and_compare(tmp_path, proto, feeds=[{"x": noise(1, 2)}])
    assert [info.name for info in folded.graph.value_info] == ["right"]


def test_unnamed_dimensions_are_distinct_and_can_be_frozen(tmp_path):
    x, y = value("x", F32, None, "?", -1, "n"), value("y", F32, None, None, None, "n")
    x.type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    source = tmp_path / "in.onnx"
    onnx.save(model(graph([node("Relu", "x", "y")], [x], [y])), source)
    assert set(plan(source)["assumed_dims"]) == {"x[0]", "x[1]", "x[2]", "n"}

    fold(source, tmp_path / "out.onnx", "--shape", "x=2x3x4x5", "--freeze-shapes")
    body = onnx.load(tmp_path / "out.onnx").graph
    dims = body.input[0].type.tensor_type.shape.dim
    assert [d.dim_value for d in dims] == [2, 3, 4, 5]
    assert dims[0].denotation == "DATA_BATCH"
    assert body.output[0].type.tensor_type.shape.dim[3].dim_value == 5


def test_quantization_annotations_keep_what_they_name(tmp_path):
    nodes = [node("Identity", "x", "q"), node("Relu", "q", "y")]
    proto = model(graph(nodes, [value("x", F32, 2)], [value("y", F32, 2)], scale=f32(0.5)))
    annotation = proto.graph.quantization_annotation.add(tensor_name="q")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    folded, _ = fold_and_compare(tmp_path, proto, feeds=[{"x": noise(2)}])
    assert folded == proto


def test_a_training_model_is_planned_but_not_folded(tmp_path):
    proto = linear()
    proto.training_info.add().update_binding.add(key="w", value="new_w")
    onnx.save(proto, tmp_path / "in.onnx")
    assert plan(tmp_path / "in.onnx")["model"]["node_count"] == 3
    assert "training_info" in refusal(tmp_path, tmp_path / "in.onnx")
