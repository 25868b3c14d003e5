"""What many results need is computed once, and what is appended bit by bit is not nested."""

import numpy as np
import pytest
from support.graphs import F32, graph, i64, model, node, noise, value
from support.judge import fold_and_compare

UNLIMITED = ["--max-growth", "unlimited"]


def sorted_and_split():
    nodes = [node("TopK", "w k", "v places"), node("Split", "v", "y z", num_outputs=2)]
    w = np.random.default_rng(0).permutation(2048).astype(np.float32)
    return nodes, {"w": w, "k": i64([2048])}


def reduced_and_shared():
    largest = node("ReduceMax", "w", "m", keepdims=0, axes=[0])
    return [largest, node("Neg", "m", "y"), node("Abs", "m", "z")], {"w": noise(64, 1024)}


@pytest.mark.parametrize("make, opset", [(sorted_and_split, 18), (reduced_and_shared, 17)])
def test_a_costly_result_that_two_weights_need_is_spilled(tmp_path, make, opset):
    nodes, weights = make()
    outputs = [value(name, F32, 1024) for name in "yz"]
    source = model(graph(nodes, [], outputs, **weights), opset)
    folded, planned = fold_and_compare(tmp_path, source, *UNLIMITED)
    assert not folded.graph.node and planned["fold"]["spill_bytes"] > 0


def test_two_hundred_appended_parts_are_joined_in_one_pass(tmp_path):
    nodes = [node("Concat", f"t{i} w", f"t{i + 1}", axis=1) for i in range(200)]
    weights = {"t0": noise(509, 3), "w": noise(509, 2)}
    source = model(graph(nodes, [], [value("t200", F32, 509, 403)], **weights))
    folded, planned = fold_and_compare(tmp_path, source, *UNLIMITED, "--no-rewrite")
    assert not folded.graph.node and planned["fold"]["spill_bytes"] == 0


def test_a_sort_between_long_parts_gets_the_memory_that_it_needs(tmp_path):
    """No tile that the planner would sample holds any of it."""
    nodes = [node("TopK", "w k", "top places"), node("Concat", "a top b", "y", axis=0)]
    w = np.random.default_rng(0).permutation(900_001).astype(np.float32)
    weights = {"w": w, "k": i64([100]), "a": noise(700_003), "b": noise(4_000_003)}
    source = model(graph(nodes, [], [value("y", F32, 4_700_106)], **weights))
    folded, _ = fold_and_compare(tmp_path, source, "--host-budget", "20MiB")
    assert not folded.graph.node


def test_a_deep_product_between_long_parts_is_tiled_alone(tmp_path):
    nodes = [node("MatMul", "p q", "m"), node("Concat", "a m b", "y", axis=0)]
    weights = {
        "p": noise(4, 600),
        "q": noise(600, 256),
        "a": noise(300, 256),
        "b": noise(1700, 256),
    }
    source = model(graph(nodes, [], [value("y", F32, 2004, 256)], **weights))
    folded, planned = fold_and_compare(tmp_path, source, "--tile-size", "128KiB")
    assert not folded.graph.node and planned["fold"]["spill_bytes"] > 0
