"""Files that users have stored open whole in every later release.

1/ holds files of format version 1. Never change or remake them: add a folder.
`split` wrote plan.json and split/, and target.json is a made-up card from `probe`'s writer.
0.1.0/ holds programs for that release, which tests/packaging/test_release.py runs.
"""

import json
import shutil
from pathlib import Path

import foldplan
import numpy as np
import onnx
import pytest
from support import schema
from support.command import plan, run
from support.files import contents, names
from support.graphs import F32, MIB, graph, model, node, noise, value
from support.pieces import layers, room, save
from support.stored import assert_holds

STORED = Path(__file__).with_name("1")


def test_a_plan_loses_nothing(tmp_path):
    run("render", STORED / "plan.json", "-o", tmp_path / "again.json")
    old = schema.check(json.loads((STORED / "plan.json").read_text()))
    assert_holds(json.loads((tmp_path / "again.json").read_text()), old)


def test_a_plan_is_drawn_and_compared(tmp_path):
    stored = STORED / "plan.json"
    run(
        "render", stored, "-o", tmp_path / "plan.txt", "--verbose", "--graph", tmp_path / "plan.dot"
    )
    summary = (tmp_path / "plan.txt").read_text()
    assert all(fact in summary for fact in ("2 partitions", "540 KiB", "batch=36", "art.Paint"))
    assert "NonZero" in (tmp_path / "plan.dot").read_text()
    plan_file = tmp_path / "new.json"
    run("plan", layers(tmp_path, 1, batch=2**14), "--json", plan_file)
    assert "540 KiB" in run("diff", stored, plan_file, "--fail-above=5%", status=3).stdout


def test_hints(tmp_path):
    nodes = [node("Paint", "x", "image count", domain="art", width=40)]
    outputs = [onnx.ValueInfoProto(name=name) for name in ("image", "count")]
    body = graph(nodes, [value("x", F32, 32, 32)], outputs)
    onnx.save(model(body, domains=["art"]), tmp_path / "model.onnx")
    made = plan(tmp_path / "model.onnx", "--hints", STORED / "hints.json")
    types = {v["name"]: (v["dtype"], v["shape"]) for v in made["graph"]["values"]}
    assert (types["image"], types["count"]) == (("float16", [8, 3, 4]), ("int64", [17]))
    assert made["run"]["steps"][0]["workspace_bytes"] == 3 * MIB
    assert made["run"]["growth_bytes"] == 4096


def test_a_target(tmp_path):
    path = save(tmp_path, [node("MatMul", "x w", "y")], w=noise(64, 64))
    made = plan(path, "--target", STORED / "target.json", "--runtime=torch")
    assert made["device_budget"] == 6144 * MIB
    assert 300 * MIB <= made["run"]["context_bytes"] < 400 * MIB  # kernels come on top
    assert made["run"]["library_bytes"] == 8.125 * MIB  # PyTorch's, before Hopper


def test_a_split_runs_and_is_replaced(tmp_path):
    """Its pieces double x and reverse its columns."""
    x = noise(3, 16)
    assert np.array_equal(foldplan.load(STORED / "split")({"x": x})["y"], 2 * x[:, ::-1])
    folder = shutil.copytree(STORED / "split", tmp_path / "split")
    run("split", layers(tmp_path, 1), "-o", folder, *room(1))
    assert names(folder) == ["manifest.json", "piece-001.1.onnx"]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("plan.json", "render plan.json -o plan.dot"),
        ("hints.json", "plan model.onnx --hints hints.json"),
        ("target.json", "plan model.onnx --target target.json"),
        ("split/manifest.json", "split model.onnx -o split"),
    ],
)
def test_a_newer_version_is_refused_as_such(tmp_path, name, line):
    folder = shutil.copytree(STORED, tmp_path / "newer")
    newer = json.loads((folder / name).read_text()) | {"format_version": 2, "novelty": 1}
    (folder / name).write_text(json.dumps(newer))
    layers(folder, 1)
    before = contents(folder)
    said = run(*line.split(), cwd=folder, status=1).stderr
    assert said.startswith(f"foldplan: {name}: format_version is 2, which needs a newer foldplan")
    assert contents(folder) == before


def test_the_runner_refuses_a_newer_manifest(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format_version": 2}')
    with pytest.raises(foldplan.Error, match="format_version"):
        foldplan.load(tmp_path)
