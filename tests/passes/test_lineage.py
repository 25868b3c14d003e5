"""Folded tensors lead back to their sources, and constant nodes that stay say why."""

import numpy as np
import pytest
from support.graphs import noise
from support.judge import fold_and_compare
from support.texts import feed_for, parse


def fold(folder, model):
    return fold_and_compare(folder, model, feeds=[feed_for(model, {"n": 2})])


def entries(plan):
    names = {value["id"]: value["name"] for value in plan["graph"]["values"]}
    return {names[entry["value"]]: entry for entry in plan["fold"]["folded"]}


@pytest.mark.parametrize("width", [4, 64], ids=["computed at once", "streamed"])
def test_a_merged_weight_is_named_after_its_largest_source(tmp_path, width):
    text = f"""(float[n,{width}] x) => (float[n,{width}] y) {{
        t0 = MatMul(up, down) t1 = Add(t0, base) t2 = Transpose(t1) y = MatMul(x, t2) }}"""
    model = parse(text, up=noise(width, 2), down=noise(2, width), base=noise(width, width))
    folded, plan = fold(tmp_path, model)
    assert [tensor.name for tensor in folded.graph.initializer] == ["base_Transpose"]
    entry = entries(plan)["base_Transpose"]
    assert sorted(entry["sources"]) == ["base", "down", "up"]
    assert entry["operators"] == ["MatMul", "Add", "Transpose"]


def test_a_folded_output_keeps_its_name(tmp_path):
    model = parse("() => (float[3,2] y) { y = Transpose(table) }", table=noise(2, 3))
    _, plan = fold(tmp_path, model)
    assert entries(plan)["y"]["sources"] == ["table"]


def test_weights_that_a_rewrite_makes_list_the_stored_ones(tmp_path):
    text = """(float[n,8,5] x) => (float[n,40,3] y) {
        c = Conv(x, kernel) y = BatchNormalization(c, gain, shift, mean, variance) }"""
    statistics = {name: noise(40, seed=i) for i, name in enumerate(["gain", "shift", "mean"])}
    model = parse(text, kernel=noise(40, 8, 3), variance=np.ones(40, "f"), **statistics)
    found = entries(fold(tmp_path, model)[1])
    assert set(found) == {"kernel_scaled", "shift_fused"}
    assert set(found["kernel_scaled"]["sources"]) >= {"kernel", "gain", "variance"}
    assert set(found["shift_fused"]["sources"]) >= {*statistics, "variance"}


def test_what_follows_a_kept_node_has_a_reason_too(tmp_path):
    text = """(float[n,4] x, int64 i) => (float[n,3] y, float[4] z) <float s = {0.5}> {
        w = DequantizeLinear(q, s) t = Transpose(w) y = MatMul(x, t)
        list = SequenceConstruct(a, b) zero = Mul(i, i) at = Sub(zero, zero)
        z = SequenceAt(list, at) }"""
    model = parse(text, q=np.ones((3, 4), np.int8), a=noise(4), b=noise(4, seed=1))
    _, plan = fold(tmp_path, model)
    operators = {node["id"]: node["op"] for node in plan["graph"]["nodes"]}
    reasons = {operators[kept["node"]]: kept["reason"] for kept in plan["fold"]["kept"]}
    assert set(reasons) == {"DequantizeLinear", "Transpose", "SequenceConstruct"}
    assert "a node that is kept" in reasons["Transpose"]
