"""Sizes that depend on data in an export, given by --shape or a hint."""

import json

import torch
from support.command import plan
from support.exports import Module, noise, save


def stretch(m, durations):
    length = durations.sum().item()
    torch._check(length >= 0)
    return torch.zeros(2 * length + 1), torch.arange(length)[:, None] * m.w


def test_one_size_settles_all_that_follow_from_the_same_data(tmp_path):
    module, durations = Module(stretch, w=noise(64)), torch.tensor([3, 9, 1, 7])
    path, hints = save(tmp_path / "model.pt2", module, (durations,)), tmp_path / "hints.json"
    hints.write_text(json.dumps({"operators": {"arange": {"outputs": [{"shape": [20]}]}}}))
    reason = plan(path, "--device-budget=1GiB", status=4)["fits_reason"]
    assert reason.endswith("--shape zeros=N")
    for given in (("--shape", "zeros=41"), ("--shape", "arange=20"), ("--hints", hints)):
        values = plan(path, "--device-budget=1GiB", *given)["graph"]["values"]
        outputs = [each for each in values if each["is_output"]]
        assert [each["shape"] for each in outputs] == [list(y.shape) for y in module(durations)]
