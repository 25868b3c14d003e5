"""The three ways to compile, and the profile behind them."""

import numpy as np
import pytest
from support.command import plan, run
from support.graphs import F32, node, noise
from support.pieces import FOLD, LAYER, WIDTH, layers, save, squares


def phases(made, strategy):
    """(host, device) by phase, without the CUDA context."""
    found = made["compile"]["strategies"][strategy]["phases"]
    idle = made["compile"]["idle_bytes"]
    return {name: (p["host_bytes"], p["device_bytes"] - idle) for name, p in found.items()}


def test_a_model_that_loads_overflows_the_device_or_the_host_while_building(tmp_path):
    options = ("--host-budget", 10 * LAYER, "--device-budget", 10 * LAYER, *FOLD)
    made = plan(layers(tmp_path, 6), "--runtime", "onnxruntime", *options)
    eager, offload, ours = made["compile"]["strategies"].values()
    assert (eager["fits"], eager["failed_phase"]) == (False, "build")
    assert eager["device_peak_bytes"] > 12 * LAYER
    assert (offload["fits"], offload["failed_phase"]) == (False, "build")
    assert offload["device_peak_bytes"] < 7 * LAYER and offload["host_peak_bytes"] == 30 * LAYER
    assert (ours["fits"], ours["failed_phase"]) == (True, None)


def test_the_summary_says_what_overflows_when_and_on_what_assumption(tmp_path):
    options = ("--host-budget", 10 * LAYER, "--device-budget", 10 * LAYER, *FOLD)
    command = ("plan", layers(tmp_path, 6), "--runtime", "onnxruntime", *options)
    summary = " ".join(run(*command).stdout.split())
    assert summary.startswith("Runs whole, but builds in 3 partitions.")
    assert "the build by TensorRT (assumed) overflows the host" in summary
    assert "both overflow in build" in summary and "host overflows in build" in summary
    assert "2x on the device and 4x on the host" in summary
    assert "(assumed)" not in run(*command, "--compiler=tensorrt").stdout
    verbose = run(*command, "--verbose").stdout
    assert verbose.count("! ") == 1 + 3  # the legend, and the three figures over budget


def test_a_transpose_is_free_until_offloading_copies_it(tmp_path):
    nodes = [node("Transpose", "w0", "t"), node("MatMul", "x t", "y")]
    made = plan(save(tmp_path, nodes, **squares(1)))
    assert phases(made, "eager")["fold"] == (0, LAYER)
    assert phases(made, "offload")["fold"] == (2 * LAYER, LAYER)


def test_sources_stay_and_intermediates_go(tmp_path):
    nodes = [node("Cast", "half", "a", to=F32), node("Neg", "a", "b"), node("Abs", "b", "c")]
    half = noise(WIDTH, WIDTH).astype(np.float16)
    made = plan(save(tmp_path, [*nodes, node("MatMul", "x c", "y")], half=half))
    assert phases(made, "eager")["fold"] == (0, LAYER // 2 + 2 * LAYER)
    assert phases(made, "offload")["fold"][0] == LAYER


@pytest.mark.parametrize(
    ("compiler", "host"),
    [
        ("torch-tensorrt", 8 * LAYER),
        ("torch-tensorrt-trim", 4 * LAYER),
        ("tensorrt", 8 * LAYER),
        ("torch-tensorrt,version=2.14.1", 8 * LAYER),
        ("torch-tensorrt,version=2.15", 4 * LAYER),
        ("host=3,version=2.15", 6 * LAYER),
        ("inductor,host=0,host-base=0", 0),
        ("host=1.5", 3 * LAYER),
        ("torch-tensorrt-trim,host-base=1MiB,linear=decomposed", 4 * LAYER + (1 << 20)),
    ],
)
def test_the_profile_sets_the_build_cost(tmp_path, compiler, host):
    made = plan(layers(tmp_path, 2), "--compiler", compiler)
    assert phases(made, "eager")["build"][0] == host
    assert any("linear" in text for text in made["compile"]["assumptions"])


@pytest.mark.parametrize(
    "compiler",
    [
        "tvm",
        "",
        "host=",
        "device=0.5",
        "none,",
        "none,speed=2",
        "version=2.8",
        "version=2.1x",
        "none,version=2.15",
        "torch-tensorrt-trim,version=2.9",
    ],
)
def test_a_wrong_profile_is_refused(tmp_path, compiler):
    assert "--compiler" in run("plan", layers(tmp_path, 1), "--compiler", compiler, status=2).stderr


def test_resident_engines_of_torch_tensorrt_add_their_activations(tmp_path):
    path = layers(tmp_path, 3, batch=WIDTH)
    options = ("--host-budget", 4 * LAYER, *FOLD, "--compiler")
    shared, own = (plan(path, *options, name) for name in ("tensorrt", "version=2.14"))
    assert len(own["partitions"]) == 3
    more = own["compile"]["resident_peak_bytes"] - shared["compile"]["resident_peak_bytes"]
    assert more == (1 + 2 + 2 - 2) * LAYER  # each has an output, and all but the first an input


def test_a_piece_is_offloaded_only_as_a_last_resort(tmp_path):
    path = layers(tmp_path, 2)
    options = ("--runtime", "onnxruntime", *FOLD, "--device-budget")
    assert not plan(path, *options, 3 * LAYER)["compile"]["offloads_pieces"]
    made = plan(path, *options, LAYER * 3 // 2)
    assert made["compile"]["offloads_pieces"]
    assert [piece["host_peak_bytes"] for piece in made["partitions"]] == [5 * LAYER] * 2
