"""`--runtime inductor` against what torch.compile allocated on a card (see bench/torch_memory)."""

import numpy as np
import onnx
import pytest
from support.archives import Archive, meta
from support.command import plan, run
from support.graphs import graph, model, node, value
from support.runs import check_offsets

from bench.torch_memory import compare

MIB = 1 << 20
ROWS = compare.read_table(compare.COMPILED / "peaks.csv")
BUILDS = compare.read_table(compare.COMPILED / "builds.csv")


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    compare.unpack(compare.COMPILED, folder)
    return folder


def comparisons(graphs, group):
    options, rows = compare.as_compiled(group), [row for row in ROWS if row["group"] == group]
    return [
        compare.compare(row, compare.predict(graphs / f"{row['name']}.pt2", *options))
        for row in rows
    ]


def beyond(results, key, limit):
    return {c.name.split(".")[0] for c in results if abs(getattr(c, key)) > limit}


@pytest.mark.parametrize(
    ("group", "count", "close", "missed"),
    [
        ("fitted", 82, 74, {"unet2d"}),
        ("held_out", 84, 79, {"cogvideo", "r2plus1d_18"}),
        ("later", 66, 63, {"sew"}),
    ],
)
def test_networks(graphs, group, count, close, missed):
    """For CogVideoX, Inductor's timing chose to pad. For the others, cuDNN took another kernel."""
    results = comparisons(graphs, group)
    assert len(results) == count
    assert sum(abs(c.peak_error) <= 0.03 for c in results) >= close
    assert beyond(results, "peak_error", 0.1) <= missed
    assert not beyond(results, "peak_error", 0.25) | beyond(results, "reserved_error", 0.25)


@pytest.mark.parametrize("group", ["fitted_expandable", "held_out_expandable"])
def test_expandable_segments(graphs, group):
    results = comparisons(graphs, group)
    assert len(results) == 4
    assert not beyond(results, "peak_error", 0.01) | beyond(results, "reserved_error", 0.1)


def test_single_operators(graphs):
    """Inductor decomposes those named further than we do, or runs a kernel that is not modelled."""
    missed = "cdist conv_same fold gru lstm masked_scatter pad_circular rfft top_few"
    assert beyond(comparisons(graphs, "operator"), "peak_error", 0.1) == set(missed.split())


def test_patterns_and_their_near_misses(graphs):
    """Scores take several times all else. The three named are off by one copy of their result."""
    results = comparisons(graphs, "pattern")
    assert not beyond(results, "peak_error", 0.26)
    copied = {"divided_masked_transposed", "divided_transposed", "multiplied_single"}
    assert beyond(results, "peak_error", 0.01) <= copied


def test_eager_attention_stores_its_scores_if_heads_only_broadcast(graphs):
    (row,) = [row for row in ROWS if row["name"] == "falcon.large.exported"]
    peak_bytes = compare.predict(graphs / f"{row['name']}.pt2")["run"]["activation_peak_bytes"]
    assert peak_bytes == pytest.approx(int(row["eager_activation_peak"]), rel=0.1)


@pytest.mark.parametrize("name", ["resnet50.large.exported", "t5.large.decomposed"])
def test_every_node_is_shown_after_what_it_reads(graphs, name):
    whole = plan(graphs / f"{name}.pt2", "--no-fold", "--runtime", "inductor")
    nodes, order = whole["graph"]["nodes"], whole["run"]["order"]
    assert sorted(order) == list(range(len(nodes)))
    made_at = {v: step for step, index in enumerate(order) for v in nodes[index]["outputs"]}
    for step, index in enumerate(order):
        assert all(made_at.get(v, -1) < step for v in nodes[index]["inputs"])
    buffers = whole["run"]["buffers"]
    blocks = [(b["first"], b["last"] + 1, b["size_bytes"], b["offset"]) for b in buffers]
    check_offsets(blocks, whole["run"]["arena_bytes"])


def test_the_peak_is_named_for_the_kernel_and_not_for_a_view_before_it(graphs):
    whole = plan(graphs / "gemma2.large.exported.pt2", "--no-fold", "--runtime", "inductor")
    assert "softmax" in whole["graph"]["nodes"][whole["run"]["peak_node"]]["op"]


def test_advice_fuses_the_attention_that_inductor_leaves(graphs):
    """The judge is the measured peak of a twin that Inductor's patterns do fuse."""
    peaks = {row["name"].split(".")[0]: int(row["activation_peak"]) for row in ROWS}
    options = ["--runtime", "inductor", "--device-budget", "1MiB"]
    advice = plan(graphs / "unscaled.bfloat16.pt2", *options, status=3)["advice"]
    (saving,) = [item["saving_bytes"] for item in advice if item["kind"] == "attention"]
    assert saving == pytest.approx(peaks["unscaled"] - peaks["multiplied"], rel=0.01)


@pytest.mark.parametrize(
    ("options", "runtime", "compiler"),
    [
        ("--runtime inductor", "inductor", "inductor"),
        ("--compiler inductor", "inductor", "inductor"),
        ("--compiler aotinductor,host=3", "inductor", "aotinductor"),
        ("--compiler inductor --runtime torch", "torch", "inductor"),
        ("--runtime inductor --compiler none", "inductor", "none"),
    ],
)
def test_the_runtime_and_the_compiler_imply_each_other(graphs, options, runtime, compiler):
    whole = plan(graphs / "linear.bfloat16.pt2", *options.split())
    assert (whole["run"]["runtime"], whole["compile"]["compiler"]) == (runtime, compiler)


def test_an_onnx_file_is_refused_and_implies_nothing(tmp_path):
    path = tmp_path / "relu.onnx"
    ends = [value(name, onnx.TensorProto.FLOAT, 8) for name in "xy"]
    onnx.save(model(graph([node("Relu", "x", "y")], ends[:1], ends[1:])), path)
    assert "relu.onnx" in run("plan", path, "--runtime", "inductor", status=2).stderr
    assert plan(path, "--compiler", "inductor")["run"]["runtime"] == "arena"


@pytest.mark.parametrize("row", [row for row in BUILDS if row["how"] != "freezing"])
def test_a_build_takes_what_was_measured_on_the_host(tmp_path, row):
    archive = Archive()
    archive.input("x", [1])
    archive.weight("w", np.zeros(1, "float32"), shape=[int(row["weights"]) // 4])
    archive.files["data/weights/weight_0"] = b""
    archive.call("y", "mul.Tensor", meta([int(row["weights"]) // 4]), self="x", other="w")
    archive.output("y")
    compiler = "aotinductor" if row["how"] == "aotinductor" else "inductor"
    made = plan(archive.save(tmp_path / "m.pt2"), "--compiler", compiler)["compile"]
    host_bytes = made["strategies"]["eager"]["phases"]["build"]["host_bytes"]
    assert host_bytes == pytest.approx(int(row["host"]), rel=0.01)


@pytest.mark.parametrize("target", ["sin.default", "t.default", "sin_.default"])
def test_a_long_chain_takes_little_more_than_its_ends(tmp_path, target):
    archive = Archive()
    archive.input("x", [512, 512])
    archive.call("v0", "cos.default", meta([512, 512]), self="x")
    for i in range(1, 3001):
        strides = [1, 512] if target == "t.default" and i % 2 else None
        archive.call(f"v{i}", target, meta([512, 512], strides=strides), self=f"v{i - 1}")
    archive.output("v3000")
    made = plan(archive.save(tmp_path / "chain.pt2"), "--no-fold", "--runtime", "inductor")
    assert made["run"]["activation_peak_bytes"] == 2 * MIB
