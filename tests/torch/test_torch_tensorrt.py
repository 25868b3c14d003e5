"""The simulated folder against Torch-TensorRT's, as bench/torch_tensorrt_fold.py ran it."""

import json
from pathlib import Path

import pytest
import torch
from support.command import plan

from bench.torch_tensorrt_fold import CASES, export

FOLDS = json.loads(Path(__file__).with_name("torch_tensorrt_folds.json").read_text())


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for case in CASES:
        torch.export.save(export(case), folder / f"{case}.pt2")
    return folder


def folded_bytes(made):
    """Offloading copies every constant that the folder has left to the host, beside the weights."""
    host_bytes = made["compile"]["strategies"]["offload"]["phases"]["run"]["host_bytes"]
    return host_bytes - made["model"]["weight_bytes"]


@pytest.mark.parametrize("case", CASES)
def test_each_release_folds_what_is_predicted(programs, case):
    found = {
        version: folded_bytes(plan(programs / f"{case}.pt2", f"--compiler=version={version}"))
        for version in FOLDS
    }
    assert found == pytest.approx({v: FOLDS[v][case] for v in FOLDS}, rel=0.01, abs=64)


def test_a_constant_from_no_weight_is_named_and_counts_in_the_build(programs):
    made = plan(programs / "attention_decomposed.pt2", "--no-fold")
    assert "32.0 MiB of constants" in made["compile"]["assumptions"][-1]
    assert "full_like" in made["compile"]["assumptions"][-1]
    assert made["partitions"][0]["host_peak_bytes"] > 4 * (32 << 20)
    assert "constants" not in str(plan(programs / "attention.pt2")["compile"]["assumptions"])
