"""The examples do what they say. Those that need PyTorch are in tests/torch."""

import re
import sys

import numpy as np
import onnx
import pytest
from support.command import ROOT
from support.judge import assert_same, op_types, results
from support.pieces import LAYER, layers, rows
from support.shipping import call


@pytest.fixture
def example(with_package, tmp_path):
    def run(name, *arguments, status=0):
        program = [sys.executable] * name.endswith(".py") + [ROOT / "examples" / name]
        return call(*program, *arguments, cwd=tmp_path, status=status, **with_package)

    return run


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        (["8GiB", "8GiB", "batch=4"], 0, "compile it as it is"),
        (["8GiB", "8GiB", "batch=100000000"], 1, "do not start"),
        (["8GiB", "8GiB"], 1, "settle the sizes"),
    ],
)
def test_plan_before_compiling(example, tmp_path, arguments, status, advice):
    model = layers(tmp_path, 2, batch="batch")
    assert advice in example("plan_before_compiling.py", model, *arguments, status=status)


def test_fold_larger_than_ram(example, tmp_path):
    said = example("fold_larger_than_ram.py", tmp_path, 96)
    assert int(re.fullmatch(r"Folded 96 MiB in (\d+) MiB of memory.\n", said)[1]) <= 64
    folded = onnx.load(tmp_path / "folded.onnx")
    assert op_types(folded) == ["MatMul"]
    weight = np.fromfile(tmp_path / "large.weights", np.float32).reshape(-1, 4096)
    assert np.array_equal(onnx.numpy_helper.to_array(folded.graph.initializer[0]), weight.T)
    for path in tmp_path.iterdir():
        path.unlink()


def test_split_and_run(example, tmp_path):
    model = layers(tmp_path, 4, batch="batch")
    np.savez(tmp_path / "in.npz", **rows(2))
    said = example("split_and_run.py", model, int(2.5 * LAYER), "pieces", "in.npz", "out.npz")
    assert "2 pieces" in said
    example("run_pieces_onnxruntime.py", "pieces", "in.npz", "again.npz")
    for name in ("out.npz", "again.npz"):
        assert_same([np.load(tmp_path / name)["y"]], results(model, rows(2)))


def test_memory_gate(example, tmp_path):
    assert "now the baseline" in example("memory_gate.sh", layers(tmp_path, 2), "plan.json")
    example("memory_gate.sh", layers(tmp_path, 2), "plan.json")
    example("memory_gate.sh", layers(tmp_path, 3), "plan.json", status=3)


def test_custom_operator(example):
    said = example("custom_operator.py")
    assert "Without hints, fits: None" in said and "With hints, fits: True" in said
    points, image, keys = 4 * 14 * 10**6, 4 * 1080 * 1920 * 3, 24 * 10**6 * 120
    peak_bytes = int(re.search(r"peak: (\d+)", said)[1])
    assert peak_bytes == pytest.approx(points + image + keys, abs=4096)
