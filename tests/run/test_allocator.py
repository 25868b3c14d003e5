"""PyTorch's allocator under a budget, and what the verdict says of its slack."""

import re

import pytest
from support.command import plan, run
from support.graphs import MIB

from bench.torch_memory.sequences import save_program

CONTEXT = 690 * MIB
EAGER = ("--compiler", "none", "--no-fold")


def program(path, steps):
    """Each step makes a tensor of so many MiB, and is the last to read those that it lists."""
    return save_program([(mib * MIB, freed) for mib, freed in steps], path / "program.pt2")


@pytest.fixture
def growing(tmp_path):
    """No tensor fits in the segment of an earlier one."""
    return program(tmp_path, [(100, []), *((100 * (i + 2), [i]) for i in range(20))])


@pytest.fixture
def pinned(tmp_path):
    """A tensor of 30 MiB lands in the idle segment of 1000, and keeps it from being given back."""
    return program(tmp_path, [(1000, []), (1, [0]), (30, [1]), (1010, []), (1, [2, 3])])


def test_idle_segments_are_given_back_before_it_fails(growing):
    assert plan(growing, *EAGER)["run"]["reserved_bytes"] == 23100 * MIB
    least = CONTEXT + (2000 + 2100) * MIB
    for budget in (least, 8192 * MIB):
        made = plan(growing, *EAGER, "--device-budget", budget)
        assert made["run"]["fits"] is True and len(made["partitions"]) == 1
        assert CONTEXT + made["run"]["reserved_bytes"] <= budget
    assert plan(growing, *EAGER, "--device-budget", least - 1, status=3)["run"]["fits"] is False


def test_other_models_lower_the_cap(growing):
    made = plan(growing, *EAGER, "--device-budget=16GiB", "--resident=11GiB")
    assert made["run"]["fits"] is True and made["run"]["reserved_bytes"] <= 5120 * MIB - CONTEXT


def test_idle_segments_do_not_count_against_a_build(growing):
    made = plan(growing, "--compiler=none,device-base=3GiB", "--device-budget=8GiB")
    assert made["compile"]["strategies"]["eager"]["fits"] is True


def test_slack_is_not_blamed_on_a_node_or_on_cuda(pinned, tmp_path):
    options = (*EAGER, "--device-budget", CONTEXT + 1500 * MIB)
    made = plan(pinned, *options, status=3)
    assert made["compile"]["misfit"]["node"] is None
    assert re.match(r"with 9\d\d MiB of allocator slack, the model needs", made["fits_reason"])
    plan(pinned, *EAGER, *re.search(r"--device-budget \w+", made["fits_reason"])[0].split())
    run("plan", pinned, *options, "--timeline", tmp_path / "chart.svg", status=3)
    assert "allocator slack" in (tmp_path / "chart.svg").read_text()


def test_a_node_that_is_too_large_answers_only_for_its_tensors(pinned):
    made = plan(pinned, *EAGER, "--device-budget=1GiB", status=3)
    assert "alone needs 1.69 GiB; with 9" in made["fits_reason"]


def test_expandable_segments_are_advised_where_they_help(pinned):
    options = (*EAGER, "--device-budget", CONTEXT + 1500 * MIB)
    (advice,) = (a for a in plan(pinned, *options, status=3)["advice"] if a["kind"] == "setting")
    assert "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True" in advice["text"]
    assert "then fits in one piece" in advice["text"] and advice["saving_bytes"] > 900 * MIB
    assert plan(pinned, *options, "--runtime=torch,expandable-segments=on")["run"]["fits"] is True
