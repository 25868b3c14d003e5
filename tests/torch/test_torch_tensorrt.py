"""The simulated folder against Torch-TensorRT's, as bench/torch_tensorrt_fold.py ran it."""

import json
from pathlib import Path

import pytest
import torch
from support.command import plan
from support.exports import FORMS, Module, fold_and_compare, fold_archive, noise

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


def test_fold_leaves_no_constant_of_the_scores_size(programs):
    path = programs / "attention_decomposed.pt2"
    assert plan(path)["compile"]["assumptions"][-1].endswith("foldplan fold removes them")
    folded = fold_archive(path)
    assert "full_like" not in folded.operators
    x = noise(2, 4, 512, 64) / 8
    assert torch.equal(folded.after.module()(x), folded.before.module()(x))
    assert folded_bytes(plan(folded.output)) < 1 << 20


def served(m, x):
    lowest = torch.full_like(x, -torch.inf)
    a = torch.where(x[:1] > 0, lowest, x)
    return a, x.T - torch.ones_like(x.T), torch.full_like(x, 0.1) * x, x > x.new_zeros(x.shape)


def needed(m, x):
    written = torch.zeros_like(x)
    written[0] = x[0]
    wider = x.half() + torch.full_like(x, 0.1)
    return wider, x[0] * torch.full_like(x, 2), x.T + x.new_ones(x.T.shape), x - written


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("function", "left"), [(served, 0), (needed, 4)])
def test_a_fill_becomes_a_scalar_only_where_the_result_stays_the_same(
    tmp_path, function, left, form
):
    folded = fold_and_compare(tmp_path, Module(function), (noise(6, 5),), form, dynamic=[[0]])
    assert (
        sum(any(word in op for word in ("full", "ones", "zeros")) for op in folded.operators)
        == left
    )
