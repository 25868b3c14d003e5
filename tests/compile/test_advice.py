"""Advice and --fit: each claim is checked by planning the change itself."""

import onnx
import pytest
from support.command import plan, run
from support.graphs import F16, F32, graph, model, node, noise, value
from support.pieces import BARE, FOLD, LAYER, WIDTH, layers, room, save, squares

NO_ROOM = ("--device-budget", "1KiB", *FOLD)


def advice(made):
    return {item["kind"]: item for item in made["advice"]}


def peak(path, *options):
    return plan(path, *options)["run"]["peak_bytes"]


@pytest.mark.parametrize("runtime", ["arena", "onnxruntime", "torch"])
def test_the_largest_batch_fits_and_the_next_does_not(tmp_path, runtime):
    path = layers(tmp_path, 4, batch="batch")
    options = ("--device-budget", "1GiB", "--runtime", runtime, *FOLD)
    made = plan(path, *options, "--fit", "batch")
    largest, whole = made["fit"]["largest"], made["fit"]["largest_one_piece"]
    assert made["assumed_dims"] == {} and made["dims"][0]["value"] == largest
    assert f"batch={largest}" in advice(made)["fit"]["command"]
    plan(path, *options, "--dim", f"batch={largest}")
    plan(path, *options, "--dim", f"batch={largest + 1}", status=3)
    for batch, fits in ((whole, True), (whole + 1, False)):
        assert plan(path, *options, "--dim", f"batch={batch}", status=None)["run"]["fits"] is fits


def test_fit_leaves_a_given_size_as_it_is(tmp_path):
    path = layers(tmp_path, 2, batch="batch")
    made = plan(path, *room(2), "--fit", "batch", "--dim", "batch=100000", status=3)
    assert made["dims"][0]["value"] == 100000 and 1 < made["fit"]["largest"] < 100000


def test_fit_gives_its_saving_and_takes_an_input_and_axis(tmp_path):
    path, options = layers(tmp_path, 2, batch="batch"), (*room(2), "--dim", "batch=1000")
    made = plan(path, *options, "--fit", "x:0", status=3)
    smaller = peak(path, *BARE, "--dim", f"batch={made['fit']['largest']}")
    assert advice(made)["fit"]["saving_bytes"] == made["run"]["peak_bytes"] - smaller
    assert "'x:1'" in run("plan", path, *options, "--fit", "x:1", status=2).stderr


def test_a_dimension_named_by_a_formula_follows_the_one_that_is_fitted(tmp_path):
    inputs = [value("x", F32, "seq", WIDTH), value("mask", F32, "seq + 8", WIDTH)]
    outputs = [value("y", F32, "seq", WIDTH), value("z", F32, "seq + 8", WIDTH)]
    path = save(tmp_path, [node("Neg", "x", "y"), node("Neg", "mask", "z")], inputs, outputs)
    made = plan(path, *room(8), "--fit", "seq")
    largest = made["fit"]["largest"]
    assert [dim["value"] for dim in made["dims"]] == [largest, largest + 8]
    plan(path, *room(8), "--dim", f"seq={largest}")
    plan(path, *room(8), "--dim", f"seq={largest + 1}", status=3)


def test_fit_varies_several_dimensions_together(tmp_path):
    inputs = [value("x", F32, "s0", WIDTH), value("mask", F32, "s1", WIDTH)]
    outputs = [value("y", F32, "s0", WIDTH), value("z", F32, "s1", WIDTH)]
    path = save(tmp_path, [node("Neg", "x", "y"), node("Neg", "mask", "z")], inputs, outputs)
    fit = plan(path, *room(8), "--fit", "s0,1:0")["fit"]
    assert fit["dim"] == "s0,s1"
    for size, status in ((fit["largest"], 0), (fit["largest"] + 1, 3)):
        plan(path, *room(8), "--dim", f"s0={size}", "--dim", f"s1={size}", status=status)


def test_a_batch_that_is_too_large_gets_a_smaller_one_unasked(tmp_path):
    path = layers(tmp_path, 2, batch="batch")
    found = advice(plan(path, *room(2), "--dim", "batch=1000", status=3))["fit"]
    largest = plan(path, *room(2), "--fit", "batch")["fit"]["largest_one_piece"]
    assert f"batch={largest}:" in found["text"] and found["saving_bytes"] > LAYER


def test_fit_says_when_nothing_fits(tmp_path):
    made = plan(layers(tmp_path, 2, batch="batch"), *room(0), "--fit", "batch", status=3)
    assert made["fit"]["largest"] is None


def test_fit_needs_a_dimension_and_a_budget(tmp_path):
    path = layers(tmp_path, 1, batch="batch")
    assert "'batch'" in run("plan", path, *room(2), "--fit", "bacth", status=2).stderr
    assert "--device-budget" in run("plan", path, "--fit", "batch", status=2).stderr


def test_no_advice_where_all_fits(tmp_path):
    assert plan(layers(tmp_path, 2), *room(8))["advice"] == []


def test_half_precision_and_partitions(tmp_path):
    path = layers(tmp_path, 4)
    made = plan(path, *room(2))
    found = advice(made)
    saving = peak(path, *BARE) - peak(path, *BARE, "--half=float16")
    assert found["half_weights"]["saving_bytes"] == saving >= 2 * LAYER
    assert "one piece" in found["half_weights"]["text"]
    eager, _, ours = made["compile"]["strategies"].values()
    saving = eager["device_peak_bytes"] - ours["device_peak_bytes"]
    assert found["partitions"]["saving_bytes"] == saving > LAYER


def test_weights_that_are_half_already_get_no_such_advice(tmp_path):
    ends = [[value(name, F16, 1, WIDTH)] for name in "xy"]
    weight = squares(1)["w0"].astype("float16")
    path = save(tmp_path, [node("MatMul", "x w", "y")], *ends, w=weight)
    assert "half_weights" not in advice(plan(path, *NO_ROOM, status=3))


def test_a_build_that_alone_is_too_large_is_pointed_out(tmp_path):
    path = layers(tmp_path, 1)
    assert "compiler" in advice(plan(path, "--host-budget", 2 * LAYER, *FOLD, status=3))
    plan(path, "--host-budget", 2 * LAYER, *BARE)


def test_what_changes_only_the_prediction_is_not_advised(tmp_path):
    ends = [[value(name, F32, 1, 32, 256, 256)] for name in "xy"]
    conv = node("Conv", "x k", "y", pads=[1, 1, 1, 1])
    path = save(tmp_path, [conv], *ends, k=noise(32, 32, 3, 3))
    slow = ("--conv-algo", "im2col")
    found = advice(plan(path, *slow, *NO_ROOM, status=3))
    assert peak(path) < peak(path, *slow) and "conv_algo" not in found and "cudnn" not in str(found)


def test_fused_attention(tmp_path):
    q, y = (value(name, F16, 1, 8, 2048, 64) for name in "qy")
    path = tmp_path / "model.onnx"
    onnx.save(model(graph([node("Attention", "q q q", "y")], [q], [y]), opset=23, ir=11), path)
    slow = ("--attention", "math")
    found = advice(plan(path, *slow, *NO_ROOM, status=3))
    assert found["attention"]["saving_bytes"] == peak(path, *slow) - peak(path)


def test_attention_that_is_spelled_out_is_fused_too(tmp_path):
    """The judge is the plan of the same model with an Attention operator."""
    ends = [value(name, F16, 1, 8, 2048, 64) for name in "qkvy"]
    spelled = [
        node("Transpose", "k", "t", perm=[0, 1, 3, 2]),
        node("MatMul", "q t", "s"),
        node("Mul", "s s", "scaled"),
        node("Softmax", "scaled", "p"),
        node("MatMul", "p v", "y"),
    ]
    paths = tmp_path / "spelled.onnx", tmp_path / "fused.onnx"
    for path, nodes in zip(paths, (spelled, [node("Attention", "q k v", "y")]), strict=True):
        onnx.save(model(graph(nodes, ends[:3], ends[3:]), opset=23, ir=11), path)
    saving = advice(plan(paths[0], *NO_ROOM, status=3))["attention"]["saving_bytes"]
    assert saving == pytest.approx(peak(paths[0]) - peak(paths[1]), rel=0.03)

    ends.append(value("p", F16, 1, 8, 2048, 2048))
    onnx.save(model(graph(spelled, ends[:3], ends[3:]), opset=23, ir=11), paths[0])
    assert "attention" not in advice(plan(paths[0], *NO_ROOM, status=3))


def test_a_better_order(tmp_path):
    """The file makes all the wide tensors before it narrows any."""
    nodes = [node(op, "x", f"wide{i}") for i, op in enumerate(["Sin", "Cos", "Exp", "Tanh"])]
    nodes += [node("ReduceMax", f"wide{i}", f"top{i}") for i in range(4)]
    nodes.append(node("Sum", "top0 top1 top2 top3", "y"))
    path = save(tmp_path, nodes, outputs=[value("y", F32, 1, 1)], batch=4096)
    eager = ("--runtime", "torch")
    run("fold", path, "-o", tmp_path / "ordered.onnx", "--reorder", "--no-sync", *eager)
    found = advice(plan(path, *eager, *NO_ROOM, status=3))
    saving = peak(path, *eager) - peak(tmp_path / "ordered.onnx", *eager)
    assert found["order"]["saving_bytes"] == saving > 2 * 4096 * 4 * WIDTH
