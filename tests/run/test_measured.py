"""Predictions against what PyTorch allocated on a card (see bench/torch_memory)."""

import pytest
from support import command
from support.archives import Archive, meta
from support.command import plan
from support.graphs import GIB
from support.runs import checked_run

from bench.torch_memory import compare, compare_caps

ROWS = compare.read_table(compare.MEASURED / "peaks.csv")
CAPS = compare.read_table(compare.MEASURED / "caps.csv")
# What these take inside is not modelled, or not fully.
UNMODELLED = ("cdist", "masked_scatter", "rfft", "top_few")


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    compare.unpack(compare.MEASURED, folder)
    return folder


def comparisons(graphs, group):
    rows = [row for row in ROWS if row["group"] == group]
    return [compare.compare(row, compare.predict(graphs / f"{row['name']}.pt2")) for row in rows]


def beyond(results, key, limit):
    return {c.name.split(".")[0] for c in results if abs(getattr(c, key)) > limit}


def test_fitted_networks(graphs):
    results = comparisons(graphs, "fitted")
    assert len(results) == 68
    assert not beyond(results, "peak_error", 0.03)
    assert not beyond(results, "reserved_error", 0.1)


def test_held_out_networks(graphs):
    """For the two named, cuDNN takes other kernels than the formulas expect."""
    results = comparisons(graphs, "held_out")
    assert len(results) == 68
    assert sum(abs(c.peak_error) <= 0.03 for c in results) >= 66
    assert beyond(results, "reserved_error", 0.1) <= {"r2plus1d_18", "regnet_y_800mf"}
    assert not beyond(results, "peak_error", 0.15) | beyond(results, "reserved_error", 0.16)


def test_single_operators(graphs):
    assert beyond(comparisons(graphs, "operator"), "peak_error", 0.1) == set(UNMODELLED)


def test_sequences_of_allocations_under_caps(graphs):
    rows = [row for row in CAPS if compare_caps.is_sequence(row)][::9]
    seen = [compare_caps.measured(row) for row in rows]
    assert [compare_caps.predicted(row, graphs) for row in rows] == seen
    assert 5 < seen.count(None) < len(seen) - 5


@pytest.mark.parametrize("name", ["llama", "opt"])
def test_networks_under_caps(graphs, name):
    rows = [row for row in CAPS if row["name"].startswith(name)]
    seen = [compare_caps.measured(row) for row in rows]
    assert [compare_caps.predicted(row, graphs) for row in rows] == seen
    assert None in seen


def test_convolutions(tmp_path):
    rows = compare.read_table(compare.MEASURED / "convolutions.csv")
    results = compare.compare_convolutions(rows, tmp_path)
    assert sum(abs(c.peak_error) <= 0.03 for c in results) >= 0.84 * len(rows)


@pytest.mark.parametrize("name", ["resnet50.large.exported", "t5.small.decomposed"])
def test_orders_and_offsets_of_real_graphs(graphs, name):
    assert checked_run(graphs / f"{name}.pt2")["order"][:3] == [0, 1, 2]


@pytest.mark.parametrize("name", ["swin_t", "llama", "unet3d", "deberta_v2", "inception_v3"])
def test_an_arena_comes_close_to_the_bound(graphs, name):
    run = plan(graphs / f"{name}.large.exported.pt2", "--no-fold", "--runtime", "arena")["run"]
    assert run["activation_peak_bytes"] <= run["given_order_peak_bytes"]
    assert run["activation_peak_bytes"] <= 1.02 * run["lower_bound_bytes"]
    assert run["arena_bytes"] <= 1.01 * run["activation_peak_bytes"]


@pytest.mark.parametrize(
    ("dtype", "algorithm", "reported_gib"),
    [("float32", "cudnn", 3.3555), ("bfloat16", "cudnn", 1.6773), ("bfloat16", "im2col", 8.5288)],
)
def test_a_conv3d_in_a_loop_takes_what_a_user_reported(tmp_path, dtype, algorithm, reported_gib):
    archive = Archive()
    archive.input("x", [1, 96, 6, 626, 626], dtype=dtype)
    archive.input("w", [96, 96, 3, 3, 3], dtype=dtype)
    archive.call("y", "conv3d.default", meta([1, 96, 4, 624, 624], dtype), input="x", weight="w")
    archive.output("y")
    options = ["--iterations", 2, "--retain-outputs", "last", "--conv-algo", algorithm]
    run = checked_run(archive.save(tmp_path / "conv.pt2"), *options)
    assert run["peak_bytes"] / GIB == pytest.approx(reported_gib, rel=0.002)


def test_one_image_out_of_attention_is_not_channels_last(tmp_path):
    """Export records it so, but cuDNN took 4,098 MiB to lay it out in Stable Diffusion's VAE."""
    small, large = [1, 256, 1024, 1024], [1, 256, 2048, 2048]

    def channels_last(shape):
        return meta(shape, "bfloat16", [256 * shape[2] ** 2, 1, 256 * shape[2], 256])

    archive = Archive()
    archive.input("x", [1, 256, 2**20], dtype="bfloat16", strides=[2**28, 1, 256])
    archive.input("w", [256, 256, 3, 3], dtype="bfloat16")
    archive.call("image", "reshape.default", channels_last(small), self="x", shape=small)
    archive.call("sum", "add.Tensor", channels_last(small), self="image", other="image")
    wider = {"self": "sum", "output_size": large[2:]}
    archive.call("wide", "upsample_nearest2d.default", channels_last(large), **wider)
    sliding = {"input": "wide", "weight": "w", "padding": [1, 1]}
    archive.call("y", "conv2d.default", meta(large, "bfloat16"), **sliding)
    archive.output("y")
    steps = checked_run(archive.save(tmp_path / "vae.pt2"))["steps"]
    assert steps[-1]["workspace_bytes"] == pytest.approx(4098 * 2**20, rel=0.001)


@pytest.mark.gpu
def test_a_card_is_probed_and_its_cudnn_asked(tmp_path, graphs):
    card = tmp_path / "card.json"
    command.run("probe", "-o", card)
    model = graphs / "r3d_18.small.exported.pt2"
    assert plan(model, "--target", card)["fits"]
    steps = plan(model, "--device", "cuda")["run"]["steps"]
    asked = [step for step in steps if step["workspace_cause"] == "cuDNN workspace"]
    assert {step["workspace_basis"] for step in asked} == {"queried"}
