"""Sizes that depend on data, given by --shape or a hint. onnxruntime says what follows."""

import json

import numpy as np
import onnx
import pytest
from support.command import plan, run
from support.graphs import F32, I64, f32, graph, i64, model, node, noise, value
from support.judge import results

ROOM = ("--device-budget", "1GiB")
DURATIONS = {"durations": i64([3, 9, 1, 7])}


def save(folder, nodes, inputs, outputs, **weights):
    ends = [onnx.ValueInfoProto(name=name) for name in outputs.split()]
    onnx.save(model(graph(nodes, inputs, ends, **weights)), folder / "model.onnx")
    return folder / "model.onnx"


def hints(folder, **shapes):
    operators = {op: {"outputs": [{"shape": shape}]} for op, shape in shapes.items()}
    (folder / "hints.json").write_text(json.dumps({"operators": operators}))
    return "--hints", folder / "hints.json"


def shapes(made, names):
    found = {each["name"]: each["shape"] for each in made["graph"]["values"]}
    return [found[name] for name in names.split()]


@pytest.fixture
def speech(tmp_path):
    """The sum of the durations sizes two branches, and one of them is resized by a fraction."""
    nodes = [
        node("ReduceSum", "durations", "length", keepdims=0),
        node("Unsqueeze", "length axes", "lengths"),
        node("ConstantOfShape", "lengths", "silence"),
        node("Range", "zero length one", "frames"),
        node("Cast", "frames", "times", to=F32),
        node("Identity", "times", "copy"),
        node("Tile", "copy thrice", "samples"),
        node("Resize", "samples _ scale", "wave"),
        node("NonZero", "durations", "spoken"),
        node("Size", "spoken", "count"),
        node("Range", "zero count one", "words"),
    ]
    constants = {"zero": i64(0), "one": i64(1), "axes": i64([0]), "thrice": i64([3])}
    inputs = [value("durations", I64, "n")]
    return save(tmp_path, nodes, inputs, "silence wave words", scale=f32([0.7]), **constants)


@pytest.mark.parametrize("given", ["frames=20", "silence=20", "samples=60", "copy=20", "hint"])
def test_one_size_settles_all_that_follow_from_the_same_data(speech, tmp_path, given):
    option = hints(tmp_path, Range=["5 * 4"]) if given == "hint" else ("--shape", given)
    made = plan(speech, "--dim=n=4", *ROOM, *option)
    want = [list(result.shape) for result in results(speech, DURATIONS)]
    assert shapes(made, "silence wave words") == want
    assert (made["run"]["unknown"], made["warnings"]) == ([], [])
    assert made["run"]["peak_basis"] != "exact"


def test_the_verdict_says_which_tensor_to_give(speech):
    reason = plan(speech, "--dim=n=4", *ROOM, status=4)["fits_reason"]
    option = reason[reason.index("--shape") :].replace("=N", "=20")
    assert plan(speech, "--dim=n=4", *ROOM, *option.split())["fits"] is True


def test_the_written_model_is_not_bound_by_it(speech, tmp_path):
    for command, name in (("fold", "out.onnx"), ("split", "out")):
        run(command, speech, "-o", tmp_path / name, "--dim=n=4", "--shape=frames=1000", *ROOM)
    run("fold", speech, "-o", tmp_path / "plain.onnx")
    assert (tmp_path / "out.onnx").read_bytes() == (tmp_path / "plain.onnx").read_bytes()
    assert len(results(tmp_path / "out" / "piece-001.onnx", DURATIONS)[0]) == 20


@pytest.fixture
def chosen(tmp_path):
    nodes = [node("NonZero", "x", "places"), node("Gather", "table places", "rows")]
    return save(tmp_path, nodes, [value("x", F32, "n")], "rows", table=noise(4, 1024))


def test_a_size_below_the_bound_decides_the_verdict(chosen, tmp_path):
    options = ("--dim=n=1000000", *ROOM)
    assert "--shape rows=1x1000000x1024" in plan(chosen, *options, status=4)["fits_reason"]
    for given in (("--shape", "rows=1x5x1024"), hints(tmp_path, NonZero=[1, "in0[0] / 200000"])):
        made = plan(chosen, *options, *given)
        assert shapes(made, "places rows") == [[1, 5], [1, 5, 1024]]
    plan(chosen, *options, "--shape=places=1x900000", status=3)


def test_fit_follows_a_hints_formula(chosen, tmp_path):
    options = (*ROOM, *hints(tmp_path, NonZero=[1, "in0[0] / 10"]))
    largest = plan(chosen, *options, "--fit=n")["fit"]["largest"]
    assert np.isclose(largest * (4096 / 10), (1024 - 614) << 20, rtol=0.02)
    plan(chosen, *options, f"--dim=n={largest + 10}", status=3)


def test_fit_stops_where_the_model_can_no_longer_run(tmp_path):
    """Past the end of the table, the sum has no size, and must not pass for one that is small."""
    nodes = [
        node("Shape", "x", "length"),
        node("Slice", "table start length", "places"),
        node("Add", "x places", "sum"),
        node("NonZero", "sum", "y"),
    ]
    path = save(tmp_path, nodes, [value("x", F32, "n")], "y", table=noise(512), start=i64([0]))
    fit = plan(path, *ROOM, "--fit=n")["fit"]
    assert (fit["largest"], fit["largest_one_piece"]) == (512, 512)
    assert "cannot run" in plan(path, *ROOM, "--dim=n=513", status=None)["warnings"][0]


@pytest.mark.parametrize(
    ("given", "cause"),
    [("places=9", "rank 2"), ("places=2x5", "make it 1"), ("places=1x11", "at most 10")],
)
def test_an_impossible_shape_is_refused(chosen, given, cause):
    assert cause in run("plan", chosen, "--dim=n=10", "--shape", given, status=2).stderr
