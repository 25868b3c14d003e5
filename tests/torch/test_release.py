"""The runner of release 0.1.0 runs today's splits."""

import runpy

import torch
from support.command import run
from support.exports import noise, save
from support.stored import RELEASE


def test_its_runner_on_a_new_split(tmp_path):
    model = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(4)))
    x = noise(2, 256)
    room = ["--device-budget", "640KiB", "--runtime", "onnxruntime", "--compiler", "none"]
    run("split", save(tmp_path / "model.pt2", model, (x,)), "-o", tmp_path / "pieces", *room)
    pieces = runpy.run_path(RELEASE / "run_pieces_torch.py")["Pieces"](tmp_path / "pieces")
    assert len(pieces.manifest["pieces"]) > 1
    torch.testing.assert_close(pieces(x), [model(x)])
