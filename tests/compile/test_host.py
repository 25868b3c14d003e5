"""A runtime on the CPU answers to the host budget."""

import re

import pytest
from support.command import plan, run
from support.graphs import GIB, MIB, node
from support.pieces import BARE, FOLD, LAYER, WIDTH, layers, plan_alone, save, split

ROW = 4 * WIDTH


@pytest.fixture
def sine(tmp_path):
    """It holds its input and its output, and nothing else."""
    return save(tmp_path, [node("Sin", "x", "y", name="wave")], batch="n")


@pytest.mark.parametrize("compiler", ["none", "torch-tensorrt"])
@pytest.mark.parametrize("card", [(), ("--device-budget", "80GiB")])
def test_the_run_fits_up_to_the_host_budget(sine, compiler, card):
    options = ("--runtime=onnxruntime", "--compiler", compiler, "--host-budget=1GiB", *card)
    most = GIB // (2 * ROW)
    fit = plan(sine, *options, "--fit=n")["fit"]
    assert (fit["largest"], fit["largest_one_piece"]) == (most, most)
    made = plan(sine, *options, f"--dim=n={2 * most}", status=3)
    assert made["fits_reason"] == "node 'wave' (Sin) alone needs --host-budget 2048MiB"
    assert made["run"]["on_host"] and made["run"]["fits"] is False
    assert f"run it at n={most}: the run takes 1.00 GiB on the host" in str(made["advice"])


def test_a_run_on_a_card_is_not_said_to_fit_by_the_host_budget(sine):
    made = plan(sine, "--host-budget=1GiB", f"--dim=n={16 * GIB // ROW}")
    assert made["run"]["fits"] is None and "not judged" in made["fits_reason"]


def test_a_small_card_is_no_obstacle(sine):
    made = plan(sine, *BARE, "--host-budget=1GiB", "--device-budget=1KiB", "--dim=n=4096")
    assert [way["device_peak_bytes"] for way in made["compile"]["strategies"].values()] == [0] * 3
    assert made["partitions"][0]["host_peak_bytes"] == 2 * MIB


def test_other_models_and_earlier_calls_count_on_the_host(sine):
    options = (*BARE, "--host-budget=10MiB", "--dim=n=4096")
    assert plan(sine, *options, "--resident=8MiB")["run"]["fits"] is True
    assert plan(sine, *options, "--resident=9MiB", status=3)["run"]["fits"] is False
    made = plan(sine, *options, "--iterations=20", "--retain-outputs=all", status=3)
    assert (
        made["fits_reason"] == "20 calls that each leave 1.00 MiB behind need --host-budget 21MiB"
    )
    assert made["run"]["breaks_at_call"] == 10


def test_pieces_take_turns_on_a_small_host(tmp_path):
    options = (*BARE, "--host-budget", 2 * LAYER + LAYER // 2)
    made, manifest = split(layers(tmp_path, 6), tmp_path / "out", *options)
    assert (len(made["partitions"]), made["residency"]) == (3, "in_turn")
    assert all(each["run"]["fits"] for each in plan_alone(tmp_path / "out", manifest, *options))


def test_the_host_budget_that_is_named_is_enough(tmp_path):
    path = layers(tmp_path, 3, batch=100)
    reason = plan(path, *BARE, "--host-budget", LAYER, status=3)["fits_reason"]
    plan(path, *BARE, *re.search(r"--host-budget \w+", reason)[0].split())


def test_pictures_of_a_saved_plan_show_the_host_budget(sine, tmp_path):
    saved, chart = tmp_path / "plan.json", tmp_path / "timeline.svg"
    options = (*BARE, "--host-budget=1MiB", "--dim=n=4096", "--json", saved)
    summary = run("plan", sine, *options, status=3).stdout
    assert not re.search("on the device|GPU|CUDA", summary)
    run("render", saved, "--timeline", chart, status=None)
    assert "host budget 1.00 MiB" in chart.read_text()
    assert "over the 1.00 MiB budget" in chart.read_text()


def test_a_device_budget_alone_stands_in_and_the_plan_says_so(sine):
    made = plan(sine, *BARE, "--device-budget=1MiB", "--dim=n=4096", status=3)
    assert not made["run"]["on_host"] and "no --host-budget" in made["compile"]["assumptions"][-1]


def test_fit_asks_for_the_host_budget(sine):
    done = run("plan", sine, "--runtime=onnxruntime", *FOLD, "--fit=n", status=2)
    assert "--host-budget" in done.stderr
