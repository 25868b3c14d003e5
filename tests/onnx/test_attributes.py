"""Attributes that ONNX's checker refuses are not read as their defaults."""

import re

import onnx
import pytest
from onnx import AttributeProto, helper
from support.command import ROOT, fold
from support.files import refusal
from support.graphs import F32, graph, i64, model, node, noise, value
from support.judge import op_types


def twice():
    flatten = node("Flatten", "x", "y", axis=0)
    flatten.attribute.append(helper.make_attribute("axis", 2))
    return flatten


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (node("ReduceMax", "x", "y", keepdims=0.0), "'keepdims' must be an integer"),
        (node("Transpose", "x", "y", perm=[0.0, 2.0, 1.0]), "'perm' must be a list of integers"),
        (node("Elu", "x", "y", alpha="2"), "'alpha' must be a float"),
        (twice(), "'axis' twice"),
    ],
    ids=["float", "floats", "string", "twice"],
)
def test_the_node_is_kept_or_the_model_refused(tmp_path, bad, cause):
    source, y = tmp_path / "in.onnx", value("y", F32, None, None, None)
    onnx.save(model(graph([bad], [value("x", F32, 2, 3, 4)], [y])), source)
    with pytest.raises(onnx.checker.ValidationError, match="ttribute"):
        onnx.checker.check_model(source)
    assert cause in refusal(tmp_path, source)

    onnx.save(model(graph([bad], [], [y], x=noise(2, 3, 4))), source)
    assert cause in fold(source, tmp_path / "out.onnx")["fold"]["kept"][0]["reason"]
    assert op_types(onnx.load(tmp_path / "out.onnx")) == [bad.op_type]


def test_a_list_of_axes_that_is_too_short_stops_a_rewrite(tmp_path):
    nodes = [node("Pad", "x pads", "p", axes=[2]), node("Conv", "p w", "y")]
    x, y = value("x", F32, 1, 1, 4), value("y", F32, 1, 1, 5)
    body = graph(nodes, [x], [y], pads=i64([0, 0, 0, 0, 0, 1]), w=noise(1, 1, 1))
    onnx.save(model(body), tmp_path / "in.onnx")
    fold(tmp_path / "in.onnx", tmp_path / "out.onnx")
    assert op_types(onnx.load(tmp_path / "out.onnx")) == ["Pad", "Conv"]


def test_each_name_has_its_kind_under_every_operator():
    rows = re.findall(
        r'{FP_ATTR_(\w+), "[^"]*",([^}]*)}', (ROOT / "ops/onnx/attributes.c").read_text()
    )
    ours = {(name, kind) for kind, names in rows for name in re.findall(r"\w+", names)}
    assert len(ours) > 100
    assert ours == {
        (name, AttributeProto.AttributeType.Name(attribute.type))
        for schema in onnx.defs.get_all_schemas_with_history()
        for name, attribute in schema.attributes.items()
        if schema.domain == "" and name in dict(ours)
    }
