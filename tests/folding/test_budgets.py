"""A fold keeps to its budget and its prediction, as GNU time measures them."""

import json
import re
import subprocess

import numpy as np
import onnx
import pytest
from support.command import FOLDPLAN, peak_of, plan, run
from support.graphs import F32, MIB, f32, graph, i64, model, node, noise, value
from support.judge import assert_same, fold_and_compare, op_types, results

EVERYTHING = ["--device", "cpu", "--max-growth", "unlimited"]
ROWS, COLUMNS = 2048, 4096


def large(dtype=np.float32):
    return np.resize(noise(1009), (ROWS, COLUMNS)).astype(dtype)


def constant_model(nodes, shape, kind=F32, **weights):
    return model(graph(nodes, [], [value("y", kind, *shape)], **weights))


def transpose():
    return constant_model([node("Transpose", "w", "y")], (COLUMNS, ROWS), w=large())


def cast():
    return constant_model([node("Cast", "w", "y", to=F32)], (ROWS, COLUMNS), w=large(np.float16))


def lora():
    nodes = [node("MatMul", "b a", "p"), node("Mul", "p s", "q"), node("Add", "w q", "y")]
    weights = {"w": large(), "b": noise(ROWS, 16), "a": noise(16, COLUMNS), "s": f32(0.5)}
    return constant_model(nodes, (ROWS, COLUMNS), **weights)


def deep_product():
    weights = {"a": noise(300, 600), "b": noise(600, 700)}
    return constant_model([node("MatMul", "a b", "y")], (300, 700), **weights)


def shuffle():
    """No box of the result comes from a small box of the source."""
    nodes = [node("Transpose", "w", "t"), node("Reshape", "t s", "r"), node("Transpose", "r", "y")]
    w = np.resize(noise(1009), (2039, 4093))
    return constant_model(nodes, (4093, 2039), w=w, s=i64([2039, 4093]))


def measured_fold(folder, *options):
    """The peak in bytes, and the plan's part on the fold."""
    command = [FOLDPLAN, "fold", "in.onnx", "-o", "out.onnx", "--no-sync", "--json", "-", *options]
    done = subprocess.run(
        ["time", "-f", "%M", *command], cwd=folder, capture_output=True, check=True
    )
    return int(done.stderr.split()[-1]) * 1024, json.loads(done.stdout)["fold"]


@pytest.mark.measures_memory
@pytest.mark.parametrize("make", [transpose, cast, lora, shuffle])
def test_a_tensor_larger_than_the_budget_folds_inside_it(tmp_path, make):
    onnx.save(make(), tmp_path / "in.onnx")
    options = [*EVERYTHING, "--host-budget", "20MiB"]
    peak, planned = measured_fold(tmp_path, *options)
    spare = (13 if make is lora else 8) * MIB  # 5 MiB of BLAS's code may or may not be mapped
    assert peak <= planned["host_peak_bytes"] <= min(20 * MIB, 1.1 * peak + spare)
    assert planned["kept"] == [] and planned["measured"]["cpu_tiles"] == planned["cpu_tiles"] > 2
    assert (planned["spill_bytes"] > 0) == (make is shuffle)
    assert_same(results(tmp_path / "out.onnx"), results(tmp_path / "in.onnx"), rtol=0, atol=0)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.onnx", "out.onnx"]

    dry = plan(tmp_path / "in.onnx", *EVERYTHING, "--fold-host-budget", "20MiB")["fold"]
    for key in ("host_peak_bytes", "cpu_tiles", "spill_bytes", "nodes_after"):
        assert dry[key] == planned[key]
    assert dry["output_bytes"] == (tmp_path / "out.onnx").stat().st_size


def product_and_chain(length):
    steps = [node(["Neg", "Transpose"][i % 2], f"t{i}", f"t{i + 1}") for i in range(length)]
    nodes = [node("MatMul", "a b", "t0"), *steps, node("Abs", f"t{length}", "y")]
    return constant_model(nodes, (512, 512), a=noise(512, 384), b=noise(384, 512))


@pytest.mark.measures_memory
@pytest.mark.parametrize(
    "length, budget, options",
    [(240, 64, ["--threads", "16", "--tile-size", "64KiB"]), (300, 19, [])],
    ids=["deep", "cut"],
)
def test_a_long_recipe_keeps_to_the_budget(tmp_path, length, budget, options):
    """Each thread's stack grows with the depth, and a product behind a cut needs BLAS too."""
    onnx.save(product_and_chain(length), tmp_path / "in.onnx")
    options = [*EVERYTHING, *options, "--no-rewrite", "--host-budget", f"{budget}MiB"]
    peak, planned = measured_fold(tmp_path, *options)
    assert peak <= planned["host_peak_bytes"] <= budget * MIB
    assert_same(results(tmp_path / "out.onnx"), results(tmp_path / "in.onnx"), rtol=0, atol=0)


@pytest.mark.measures_memory
@pytest.mark.parametrize("make", [lora, deep_product])
def test_too_small_a_budget_names_the_least_that_does(tmp_path, make):
    onnx.save(make(), tmp_path / "in.onnx")
    command = ["fold", "in.onnx", "-o", "out.onnx", *EVERYTHING, "--host-budget"]
    refused = run(*command, "1MiB", status=3, cwd=tmp_path)
    least = int(re.search(r"--host-budget (\d+)MiB", refused.stderr)[1])
    run(*command, f"{least - 1}MiB", status=3, cwd=tmp_path)
    assert not (tmp_path / "out.onnx").exists()
    peak, planned = measured_fold(tmp_path, *EVERYTHING, "--host-budget", f"{least}MiB")
    assert peak <= least * MIB and planned["kept"] == []


@pytest.mark.parametrize("option", ["--host-budget", "--fold-host-budget"])
def test_a_node_that_cannot_be_tiled_stays_and_names_its_budget(tmp_path, option):
    """Unpooling needs all of its result at once."""
    nodes = [node("MaxUnpool", "w places", "y", kernel_shape=[2], strides=[2])]
    weights = {"w": noise(1, 1, 1_000_000), "places": 2 * np.arange(1_000_000).reshape(1, 1, -1)}
    source = constant_model(nodes, (1, 1, 2_000_000), **weights)
    folded, small = fold_and_compare(tmp_path, source, option, "16MiB")
    assert op_types(folded) == ["MaxUnpool"]
    needed = re.search(rf"{option} (\w+)", small["fold"]["kept"][0]["reason"])[1]
    folded, _ = fold_and_compare(tmp_path, source, option, needed)
    assert "MaxUnpool" not in op_types(folded)


@pytest.mark.parametrize("limit, left", [("1MiB", ["Cast"]), ("2MiB", [])])
def test_growth_up_to_the_limit_is_allowed(tmp_path, limit, left):
    w = noise(1024, 1024).astype(np.float16)
    source = constant_model([node("Cast", "w", "y", to=F32)], w.shape, w=w)
    folded, planned = fold_and_compare(tmp_path, source, "--max-growth", limit)
    assert op_types(folded) == left
    assert ["2.00 MiB" in kept["reason"] for kept in planned["fold"]["kept"]] == [True] * len(left)


@pytest.mark.measures_memory
@pytest.mark.parametrize("command", ["fold -o out.onnx", "plan", "split -o pieces"])
@pytest.mark.parametrize("layers, width", [(2000, 20), (2, 1024)])
def test_a_budget_that_a_refusal_names_is_enough(tmp_path, command, layers, width):
    """Of many small layers, the graph takes most; of few large ones, the compile does."""
    nodes = [node("MatMul", f"h{i} w{i}", f"h{i + 1}") for i in range(layers)]
    weights = {f"w{i}": np.full((width, width), i, np.float32) for i in range(layers)}
    ports = [value("h0", F32, 1, width)], [value(f"h{layers}", F32, 1, width)]
    onnx.save(model(graph(nodes, *ports, **weights)), tmp_path / "in.onnx")
    command = [
        *command.split(),
        "in.onnx",
        "--json",
        "plan.json",
        "--graph",
        "plan.dot",
        "--host-budget",
    ]
    refused = run(*command, "4MiB", status=3, cwd=tmp_path)
    needed = int(re.search(r"needs --host-budget (\d+)MiB", refused.stderr)[1])
    assert peak_of(*command, f"{needed}MiB", cwd=tmp_path) <= needed * MIB
