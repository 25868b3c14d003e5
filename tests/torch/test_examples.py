"""The Python package with an ExportedProgram, and the examples that need PyTorch."""

import sys

import pytest
import torch
from support.command import ROOT, run
from support.exports import noise, save
from support.shipping import call, python_package


@pytest.fixture(scope="module")
def with_package(tmp_path_factory):
    return python_package(tmp_path_factory.mktemp("site"))


def test_fold_before_compiling(with_package, tmp_path):
    """Inductor itself would spend a minute in the C++ compiler."""
    example = ROOT / "examples" / "fold_before_compiling.py"
    said = call(sys.executable, example, "aot_eager", cwd=tmp_path, **with_package)
    assert "Folded 9 nodes to 3." in said and "gives the model's results" in said


def test_run_pieces(with_package, tmp_path):
    model = torch.nn.Sequential(*(torch.nn.Linear(256, 256, bias=False) for _ in range(4)))
    x = noise(2, 256)
    room = ["--device-budget", "640KiB", "--runtime", "onnxruntime", "--compiler", "none"]
    run("split", save(tmp_path / "model.pt2", model, (x,)), "-o", tmp_path / "pieces", *room)
    assert len(list(tmp_path.glob("pieces/*.pt2"))) == 4  # two are on the card at once
    torch.save([x], tmp_path / "in.pt")
    example = ROOT / "examples" / "run_pieces_torch.py"
    call(sys.executable, example, "pieces", "in.pt", "out.pt", cwd=tmp_path, **with_package)
    torch.testing.assert_close(torch.load(tmp_path / "out.pt"), [model(x)])
