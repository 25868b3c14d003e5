"""Symbolic shapes hold for every size, 0 and 1 included, and data-dependent ones are bounded."""

from itertools import product

import numpy as np
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, RuntimeException
from support.calls import call, model_of
from support.command import fold, plan
from support.graphs import F32, noise, value
from support.judge import assert_same, op_types, results

LAST, FIRST = 2**63 - 1, -(2**63)
INPUTS = [value("x", F32, "n", "m", 6)]
N, M = (call("Shape", "x", start=i, end=i + 1) for i in (0, 1))


def joined(*parts):
    return call("Concat", *parts, axis=0)


def scalar(size):
    return call("Squeeze", size)


def planned(path, n, m):
    graph = plan(path, "--no-fold", "--dim", f"n={n}", "--dim", f"m={m}")["graph"]
    values = {v["name"]: v for v in graph["values"]}
    return [values[output.name] for output in onnx.load(path).graph.output]


def exact_calls():
    bounds = ([FIRST], [-3], [-1], [0], [2], [LAST - 1], M, call("Sub", M, [2]))
    for start, end, step in product(bounds, bounds, (1, -1, 2)):
        yield call("Slice", "x", start, end, [0], [step])
    yield call("Flatten", "x", axis=2)
    yield call("Reshape", "x", joined(N, M, [2, 3]))
    yield call("Reshape", "x", joined(call("Mul", N, M), [6]), allowzero=1)
    yield call("Expand", [1.0], joined(M, [2], N))
    yield call("Tile", "x", joined(M, [2], N))
    yield call("Concat", "x", "x", axis=1)
    yield call("Pad", "x", joined(M, [1, 0, 2], N, [-1]))
    yield call("Range", scalar(N), scalar(call("Mul", M, [3])), 2)
    yield call("Range", scalar(N), scalar(M), -1)
    yield call("ConstantOfShape", joined(M, N))
    yield call("Split", call("Concat", "x", "x", axis=0), joined(N, N), results=2)
    yield call("Gather", "x", [[0, 1]], axis=2)


@pytest.mark.parametrize(("n", "m"), [(0, 2), (1, 1), (2, 5), (7, 1), (4, 3), (3, 0)])
def test_sizes_are_exact(tmp_path, n, m):
    path = tmp_path / "in.onnx"
    onnx.save(model_of(exact_calls(), inputs=INPUTS), path)
    got = [(v["name"], v["shape"], v["certainty"]) for v in planned(path, n, m)]
    real = results(path, {"x": noise(n, m, 6)})
    assert got == [(name, list(y.shape), "exact") for (name, *_), y in zip(got, real, strict=True)]


def test_data_dependent_sizes_are_bounded(tmp_path):
    flat = call("Reshape", "x", [-1])
    k = call("Cast", call("Slice", flat, [0], [1]), to=onnx.TensorProto.INT64)
    calls = [
        call("NonZero", "x"),
        call("Unique", "x", results=4),
        call("Compress", "x", call("Greater", flat, 0.0)),
        call("TopK", "x", call("Mul", k, [6]), results=2),
        call("Slice", "x", [0], call("Mul", k, [9]), [1]),
    ]
    path = tmp_path / "in.onnx"
    onnx.save(model_of(calls, inputs=INPUTS), path)
    worst = results(path, {"x": np.arange(1, 37, dtype=np.float32).reshape(2, 3, 6)})
    assert [v["size_bytes"] for v in planned(path, 2, 3)] == [y.nbytes for y in worst]
    assert planned(path, 2, 3)[0]["certainty"] == "upper_bound"


def fold_shape_of(folder, result, axis):
    source, output = folder / "in.onnx", folder / "out.onnx"
    size = call("Shape", result, start=axis, end=axis + 1)
    onnx.save(model_of([size], inputs=INPUTS), source)
    fold(source, output)
    return source, output


def test_open_size_is_found_by_division(tmp_path):
    _, output = fold_shape_of(tmp_path, call("Reshape", "x", joined(N, M, [-1, 2])), 2)
    assert not op_types(onnx.load(output))
    assert results(output, {"x": noise(4, 5, 6)})[0] == [3]


@pytest.mark.parametrize(
    "target",
    [([-1], N), (M, [-1], N), (M, N, [6]), ([6], N, M), (call("Sub", M, [2]), [6]), ([-1], M)],
)
def test_target_entries_may_turn_out_to_be_0_or_minus_1(tmp_path, target):
    compared = 0
    for axis in range(len(target)):
        source, output = fold_shape_of(tmp_path, call("Reshape", "x", joined(*target)), axis)
        for n, m in [(0, 0), (0, 1), (0, 3), (2, 0), (1, 1), (2, 3)]:
            feed = {"x": noise(n, m, 6)}
            try:
                want = results(source, feed)
            except (Fail, RuntimeException):
                continue
            assert_same(results(output, feed), want)
            compared += 1
    assert compared > 0
