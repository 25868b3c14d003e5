"""foldplan diff, as a report and as a gate."""

import json

import pytest
from support.command import fold, plan, run
from support.graphs import F32, node, noise, value
from support.pieces import layers, save


def diff(folder, old, new, *options, status=0):
    for name, made in (("old", old), ("new", new)):
        (folder / f"{name}.json").write_text(json.dumps(made))
    return run("diff", folder / "old.json", folder / "new.json", *options, status=status)


def test_hidden_workspace_is_named_and_fails_the_gate(tmp_path):
    ends = [value("x", F32, 1, 96, 6, 626, 626)], [value("y", F32, 1, 96, 4, 624, 624)]
    conv = node("Conv", "x k", "y", name="decoder.conv")
    path = save(tmp_path, [conv], *ends, k=noise(96, 96, 3, 3, 3))
    old, new = plan(path), plan(path, "--conv-algo", "im2col")
    report = diff(tmp_path, old, new, "--fail-above", "5%", status=3).stdout
    assert "node 'decoder.conv' (Conv): workspace (im2col" in report and "run: peak" in report
    diff(tmp_path, old, new)
    diff(tmp_path, new, old, "--fail-above", "5%")


@pytest.mark.parametrize(
    ("limit", "status"), [("24.9%", 3), ("25%", 0), ("0", 3), ("1KiB", 3), ("1MiB", 0)]
)
def test_the_gate_is_exact(tmp_path, limit, status):
    old, new = plan(layers(tmp_path, 4)), plan(layers(tmp_path, 5))
    report = diff(tmp_path, old, new, "--fail-above", limit, status=status).stdout
    assert "new node 'm4' (MatMul): weights" in report


def test_measurements_budgets_and_the_card_do_not_count(tmp_path):
    path = layers(tmp_path, 3)
    old = fold(path, tmp_path / "out.onnx", "--threads", "1")
    new = plan(path, "--threads", "4", "--resident", "2GiB", "--device-budget", "80GB")
    assert diff(tmp_path, old, new, "--fail-above", "0%").stdout.count("\n") == 1


def test_a_changed_dimension_is_pointed_out(tmp_path):
    path = layers(tmp_path, 2, batch="batch")
    old, new = (plan(path, "--dim", f"batch={batch}") for batch in (8, 64))
    report = diff(tmp_path, old, new).stdout
    assert "batch was 8, and is 64" in report and "node 'm0' (MatMul): output" in report


def test_a_size_that_is_no_longer_known_fails_the_gate(tmp_path):
    old = plan(save(tmp_path, [node("Neg", "x", "a"), node("Relu", "a", "y")]))
    nodes = [node("Mystery", "x", "a", domain="custom"), node("Relu", "a", "y")]
    new = plan(save(tmp_path, nodes, domains=["custom"]))
    assert "unknown" in diff(tmp_path, old, new, "--fail-above", "500%", status=3).stdout


def test_names_stay_text(tmp_path):
    old, new = plan(layers(tmp_path, 1)), plan(layers(tmp_path, 2))
    new["graph"]["nodes"][1]["name"] = "\x1b[2J\nfake"
    assert "\\x1B[2J\\x0Afake" in diff(tmp_path, old, new).stdout


def test_bad_input(tmp_path):
    made = plan(layers(tmp_path, 1))
    assert "new.json" in diff(tmp_path, made, {"name": "an app"}, status=1).stderr
    for limit in ("5", "-5%", "lots"):
        assert "--fail-above" in diff(tmp_path, made, made, "--fail-above", limit, status=2).stderr


def test_on_the_cpu_resident_memory_is_a_total(tmp_path):
    path, on_cpu = layers(tmp_path, 2, batch="batch"), ["--runtime", "onnxruntime-cpu"]
    old, new = (plan(path, *on_cpu, "--dim", f"batch={batch}") for batch in (8, 4096))
    report = diff(tmp_path, old, new).stdout
    assert "run: resident" in report and "offload" not in report
    crowded = plan(path, *on_cpu, "--dim=batch=8", "--resident=1GiB", "--host-budget=2GiB")
    diff(tmp_path, old, crowded, "--fail-above", "0%")
