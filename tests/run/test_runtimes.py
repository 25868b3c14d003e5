"""Small graphs whose peaks can be worked out by hand."""

import json

import numpy as np
import onnx
import pytest
from support import command
from support.archives import Archive, meta
from support.graphs import BOOL, F32, GIB, I64, MIB, graph, i64, model, node, value
from support.runs import checked_run

N = MIB // 4  # float32 numbers in a MiB
X = value("x", F32, N)


def untyped(*names):
    return [onnx.ValueInfoProto(name=name) for name in names]


@pytest.fixture
def save(tmp_path):
    def saved(nodes, inputs=(X,), opset=18, **weights):
        body = graph(nodes, list(inputs), untyped("y"), **weights)
        onnx.save(model(body, opset, domains=["splat"]), tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return saved


@pytest.fixture
def write_json(tmp_path):
    def written(content):
        (tmp_path / "given.json").write_text(json.dumps(content))
        return tmp_path / "given.json"

    return written


def mib(run, key="activation_peak_bytes"):
    return round(run[key] / MIB, 2)


def test_views_and_dying_inputs_share_a_buffer(save):
    nodes = [node("Neg", "x", "a"), node("Reshape", "a shape", "b"), node("Exp", "b", "y")]
    path = save(nodes, shape=i64([2, -1]))
    assert mib(checked_run(path)) == 2
    assert mib(checked_run(path, "--runtime", "torch")) == 3
    assert mib(checked_run(path, "--runtime", "onnxruntime")) == 3


def test_a_buffer_is_not_overwritten_while_a_view_of_it_is_needed(save):
    nodes = [node("Neg", "x", "a"), node("Identity", "a", "view"), node("Exp", "a", "b")]
    assert mib(checked_run(save([*nodes, node("Add", "view b", "y")]))) == 3


def test_reorder_writes_the_order_with_the_least_peak(save, tmp_path):
    grow = [node("Tile", f"x {times}", f"big_{times}") for times in ("four", "five")]
    shrink = [node("ReduceMax", f"big_{times}", f"max_{times}") for times in ("four", "five")]
    path = save(
        [*grow, *shrink, node("Add", "max_four max_five", "y")], four=i64([4]), five=i64([5])
    )
    run = checked_run(path)
    assert (mib(run, "given_order_peak_bytes"), mib(run), mib(run, "lower_bound_bytes")) == (
        10,
        6,
        6,
    )
    command.fold(path, tmp_path / "out.onnx", "--reorder")
    assert mib(checked_run(tmp_path / "out.onnx", "--runtime", "torch")) == 6


def test_a_reader_stays_after_a_write_in_place(tmp_path):
    """Summing `a` at once would free it soonest, but would miss the addition."""
    archive = Archive()
    archive.input("x", [N])
    archive.call("a", "neg.default", meta([N]), self="x")
    archive.call("view", "view.default", meta([N]), self="a", size=[N])
    archive.call("b", "exp.default", meta([N]), self="x")
    archive.call("added", "add_.Tensor", meta([N]), self="view", other="b")
    archive.call("y", "sum.default", meta([]), self="a")
    archive.output("y")
    assert checked_run(archive.save(tmp_path / "m.pt2"), "--runtime", "arena")["order"][-1] == 4


def test_the_larger_branch_counts(save):
    def branch(name, times):
        nodes = [node("Tile", f"x n_{name}", f"big_{name}"), node("ReduceMax", f"big_{name}", name)]
        return graph(nodes, [], untyped(name), **{f"n_{name}": i64([times])})

    choice = node("If", "flag", "y", then_branch=branch("a", 2), else_branch=branch("b", 7))
    assert mib(checked_run(save([choice], [X, value("flag", BOOL)]))) == 1 + 7


def test_a_loop_holds_carried_and_stacked_values(save):
    nodes = [node("Identity", "go", "on"), node("Neg", "c", "next"), node("Exp", "c", "row")]
    inputs = [value("i", I64), value("go", BOOL), value("c", F32, N)]
    body = graph(nodes, inputs, [value("on", BOOL), value("next", F32, N), value("row", F32, N)])
    path = save([node("Loop", "trips _ x", "last y", body=body)], trips=i64(10))
    assert mib(checked_run(path)) == 1 + (1 + 10) + 3  # input, results, one trip


def test_math_attention_makes_its_scores(save):
    path = save([node("Attention", "q q q", "y")], [value("q", F32, 1, 4, 1024, 64)], opset=23)
    assert mib(checked_run(path)) == 2
    assert mib(checked_run(path, "--attention", "math")) == 2 + 16


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("operator", "weights", "measured_mib"),
    [
        (node("HardSwish", "x", "y"), {}, 3),
        (node("Sum", "x x", "y"), {}, 2),
        (node("Sum", "x x x", "y"), {}, 3),
        (node("Einsum", "x w", "y", equation="bqd,bkd->bqk"), {"w": ones(512, 8, 64)}, 3.25),
        (node("GRU", "x w w", "y", hidden_size=64), {"w": ones(1, 192, 64)}, 5),
        (
            node("LSTM", "x w w", "y", hidden_size=64, direction="bidirectional"),
            {"w": ones(2, 256, 64)},
            13,
        ),
    ],
)
def test_what_onnxruntime_takes_inside(save, operator, weights, measured_mib):
    """As bench/onnxruntime_memory/plain.py measures it."""
    path = save([operator], [value("x", F32, 512, 8, 64)], **weights)
    assert mib(checked_run(path, "--runtime", "onnxruntime")) == measured_mib


IMAGE = value("x", F32, "n", 4, "h", 256)
HALVED = [node("Shape", "x", "all"), node("Div", "all by", "half"), node("Expand", "one half", "a")]


@pytest.mark.parametrize(
    ("makers", "measured_mib"),
    [
        ([node("Neg", "x", "a")], 2),
        (HALVED, 2),
        ([node("Concat", "x x", "a", axis=2)], 5),
        ([node("Concat", "x x", "a", axis=1)], 3),
        ([node("Conv", "x w", "a")], 3),
    ],
)
def test_onnxruntime_works_in_place_only_on_shapes_that_it_proves(save, makers, measured_mib):
    nodes = [*makers, node("Relu", "a", "b"), node("ReduceMax", "b", "y")]
    path = save(nodes, [IMAGE], by=i64([1, 1, 1, 2]), one=ones(1), w=ones(4, 4, 1, 1))
    run = checked_run(path, "--runtime", "onnxruntime", "--no-fold", "--dim=n=1", "--dim=h=256")
    assert mib(run) == measured_mib


@pytest.mark.parametrize(
    ("runtime", "complaint"),
    [("tvm", "'tvm' is not one of arena, "), ("arena,fast=on", "arena has no setting 'fast=on'")],
)
def test_an_unknown_runtime_or_setting_is_refused(save, runtime, complaint):
    done = command.run("plan", save([node("Neg", "x", "y")]), "--runtime", runtime, status=2)
    assert complaint in done.stderr


def test_a_bound_decides_only_when_it_fits(save):
    path = save([node("NonZero", "x", "y")])
    run = checked_run(path, "--device-budget", "1GiB")
    assert (mib(run), len(run["bounded"]), run["fits"]) == (1 + 2, 1, True)
    budget = run["context_bytes"] + 2 * MIB
    whole = command.plan(path, "--device-budget", budget, "--compiler", "none", status=None)
    assert whole["run"]["fits"] is None


RASTERIZE = [node("Rasterize", "points", "y", domain="splat", width=1024)]
POINTS = [value("points", F32, "splats", 4)]
HINT = {
    "outputs": [{"shape": ["width", "width"]}],
    "workspace_bytes": "in0[0] * ceil_div(width, 16)",
    "retained_bytes": "1 GiB",
}


def test_a_custom_operator_is_unknown_without_a_hint(save):
    options = ["--dim", f"splats={N}", "--device-budget", "8GiB"]
    run = checked_run(save(RASTERIZE, POINTS), *options, status=4)
    assert run["fits"] is None
    assert len(run["unknown"]) == 1


def test_a_hint_gives_sizes_and_the_call_that_breaks_the_budget(save, write_json):
    options = ["--dim", f"splats={N}", "--hints", write_json({"operators": {"Rasterize": HINT}})]
    run = checked_run(
        save(RASTERIZE, POINTS), *options, "--device-budget", "8GiB", "--iterations", 3
    )
    assert mib(run) == 4 + 2 * 4 + 16 + 3 * 1024
    assert (run["growth_bytes"], run["breaks_at_call"], run["peak_basis"]) == (GIB, 8, "declared")


def test_the_hint_with_the_fuller_name_applies(save, write_json):
    hints = {"Rasterize": HINT, "splat::Rasterize": HINT | {"retained_bytes": MIB}}
    run = checked_run(save(RASTERIZE, POINTS), "--hints", write_json({"operators": hints}))
    assert run["growth_bytes"] == MIB


def test_hinted_outputs_of_a_known_operator_only_fill_gaps(save, write_json):
    nodes = [node("Range", "s s s", "steps"), node("Neg", "steps", "y")]
    hints = {"Range": {"outputs": [{"shape": [7]}]}, "Neg": {"outputs": [{"shape": [9]}]}}
    options = ["--hints", write_json({"operators": hints}), "--json", "-"]
    done = command.run("plan", save(nodes, [value("s", F32)]), *options)
    assert "operator 'Neg' has its own shape rule" in done.stderr
    shapes = {v["name"]: v["shape"] for v in json.loads(done.stdout)["graph"]["values"]}
    assert shapes["steps"] == shapes["y"] == [7]


def test_memory_retained_in_a_loop_leaves_the_verdict_open(save, write_json):
    nodes = [node("Identity", "go", "on"), node("Rasterize", "x", "row", domain="splat", width=4)]
    body = graph(nodes, [value("i", I64), value("go", BOOL)], [value("on", BOOL), *untyped("row")])
    path = save([node("Loop", "trips _", "y", body=body)], trips=i64(100))
    hints = write_json({"operators": {"Rasterize": HINT}})
    run = checked_run(path, "--hints", hints, "--device-budget", "8GiB", status=4)
    assert ["every trip" in doubt["reason"] for doubt in run["unknown"]] == [True]


def test_keeping_all_outputs_grows_by_them(save):
    run = checked_run(save([node("Neg", "x", "y")]), "--iterations", 5, "--retain-outputs", "all")
    assert (mib(run), mib(run, "growth_bytes")) == (6, 1)


def test_what_earlier_calls_keep_is_not_blamed_on_a_node(save):
    calls = [save([node("Neg", "x", "y", name="flip")]), "--iterations=100", "--retain-outputs=all"]
    calls += ["--runtime=onnxruntime", "--compiler=none", "--fold-device-budget=1GiB"]
    reason = command.plan(*calls, "--device-budget=50MiB", status=3)["fits_reason"]
    assert reason == "100 calls that each leave 1.00 MiB behind need --device-budget 101MiB"
    assert command.plan(*calls, "--device-budget=101MiB")["fits"] is True
    assert "'flip'" in command.plan(*calls, "--device-budget=512KiB", status=3)["fits_reason"]


@pytest.mark.parametrize("side", [1 << 23, 1 << 40])
def test_an_absurd_tensor_is_named(save, side):
    path = save(
        [node("Expand", "s shape", "y", name="blow")], [value("s", F32)], shape=i64([side] * 2)
    )
    done = command.run("plan", path, "--device-budget", "80GB", status=3)
    assert "'blow'" in done.stderr
    assert f"{side} x {side}" in done.stderr


@pytest.mark.parametrize(
    ("hint", "message"),
    [
        ({"workspace_byte": 1}, 'did you mean "workspace_bytes"'),
        ({"workspace_bytes": "in0[0] *"}, "Rasterize"),
        ({"workspace_bytes": "height"}, "height"),
        ({"outputs": [{"shape": [1]}] * 2}, "2 outputs"),
    ],
)
def test_a_wrong_hint_is_refused(save, write_json, hint, message):
    hints = write_json({"operators": {"Rasterize": hint}})
    assert (
        message in command.run("plan", save(RASTERIZE, POINTS), "--hints", hints, status=1).stderr
    )


def test_a_target_gives_the_context_and_the_budget(save, write_json):
    path = save([node("MatMul", "x w", "y")], w=np.ones(N, np.float32))
    card = write_json(
        {"memory_bytes": "1 GiB", "context_bytes": 300 * MIB, "compute_capability": 86}
    )
    run = checked_run(path, "--target", card)
    assert (mib(run, "context_bytes"), run["context_basis"], run["fits"]) == (300, "declared", True)
    assert checked_run(path, "--target", card, "--runtime", "torch")["library_bytes"] == 8.125 * MIB


@pytest.mark.parametrize(("capability", "blas_mib"), [(9.0, 32), (9, 32), (8.9, 8.125), (120, 32)])
def test_a_capability_may_have_its_point(save, write_json, capability, blas_mib):
    path = save([node("MatMul", "x w", "y")], w=np.ones(N, np.float32))
    card = write_json({"compute_capability": capability})
    run = checked_run(path, "--target", card, "--runtime", "torch")
    assert run["library_bytes"] == blas_mib * MIB


def test_a_capability_in_quotes_is_refused(save, write_json):
    card = write_json({"compute_capability": "9.0"})
    done = command.run("plan", save([node("Neg", "x", "y")]), "--target", card, status=1)
    assert "without quotes" in done.stderr


def test_a_context_of_null_is_not_declared(save, write_json):
    run = checked_run(
        save([node("Neg", "x", "y")]), "--target", write_json({"context_bytes": None})
    )
    assert run["context_basis"] == "estimated"


def test_exported_buffers_pack(save, tmp_path):
    nodes = [node("Softmax", a, b) for a, b in ("xa", "ab", "bc", "cy")]
    run = checked_run(save(nodes), "--buffers", tmp_path / "b.csv")
    done = command.run("pack", tmp_path / "b.csv", "-o", tmp_path / "placed.csv")
    assert f"5 buffers in {run['arena_bytes']} bytes" in done.stdout
