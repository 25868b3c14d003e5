"""Layout, indexing and generator operators fold to what onnxruntime computes."""

from itertools import product

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.calls import call, model_of
from support.command import fold, run
from support.graphs import BOOL, F32, I32, f32, i64, noise, value
from support.judge import assert_same, op_types, results

LAST, FIRST = 2**63 - 1, -(2**63)
X = noise(5, 12, 14)  # large enough for the tile executor
EMPTY, SCALAR = noise(3, 0, 2), f32(1.5)


def places(size, *shape):
    return i64(np.random.RandomState(size).randint(-size, size, shape))


def distinct(size, *shape):
    """Indices that do not repeat along the last axis."""
    return i64(np.random.RandomState(size).rand(*shape[:-1], size).argsort()[..., : shape[-1]])


def reshapes():
    yield from (call("Reshape", X, to) for to in ([-1], [0, -1, 7], [14, 0, 5], [1, 840, 1]))
    yield call("Reshape", EMPTY, [0, -1])
    yield call("Reshape", EMPTY, [0, 7], allowzero=1)
    yield call("Reshape", f32([[2]]), i64([]))
    yield from (call("Flatten", x, axis=a) for x in (X, EMPTY) for a in (0, 2, 3, -1))
    yield call("Flatten", SCALAR, axis=0)
    yield call("Squeeze", noise(1, 300, 1))
    yield call("Squeeze", noise(1, 300, 1), [-1])
    yield from (call("Unsqueeze", x, [-1, 0]) for x in (X, EMPTY, SCALAR))
    yield from (call("Transpose", x) for x in (X, EMPTY, SCALAR))
    yield call("Transpose", X, perm=[1, 2, 0])
    yield call("Dropout", X, 0.5, False, results=2)
    yield from (call("Shape", X, start=s, end=e) for s, e in ((1, 9), (-9, -1), (2, 1)))
    yield from (call(op, x) for op in ("Shape", "Size") for x in (EMPTY, SCALAR))


def repeats():
    yield from (call("Expand", noise(12, 1), to) for to in ([3, 1, 14], [1], i64([]), [12, 0]))
    yield from (call("Tile", X, times) for times in ([2, 1, 3], [1, 0, 2], [1, 1, 1]))
    yield call("Tile", EMPTY, [2, 2, 2])
    yield from (call("Concat", X, -X, X, axis=a) for a in (0, 1, -1))
    yield call("Concat", X, noise(5, 0, 14), X, axis=1)
    yield call("Concat", *(noise(3, 4, seed=i) for i in range(70)), axis=1)
    yield call("Split", X, [3, 0, 9], axis=1, results=3)
    yield call("Split", X, axis=-1, num_outputs=3, results=3)
    yield call("Split", noise(70, 4), [1] * 70, results=70)


def slices():
    bounds = (FIRST, -20, -12, -3, 0, 5, 11, 12, LAST - 1)
    for start, end, step in product(bounds, bounds, (1, -1, 5, -5)):
        yield call("Slice", X[0, :, :2], [start], [end], [0], [step])
    yield call("Slice", X, [-1, 1], [FIRST, LAST], [-1, 1], [-1, 2])
    yield call("Slice", X, [1, 1], [LAST, FIRST], [0, 1], [2**40, -(2**40)])
    yield call("Slice", X, np.int32([1, 2]), np.int32([4, -1]))
    yield call("Slice", EMPTY, [-1], [FIRST], [1], [-1])


def pads():
    for mode in ("constant", "edge", "reflect", "wrap"):
        yield call("Pad", X, [1, 2, 3, 4, 0, 5], mode=mode)
        yield call("Pad", X, [11, 3], None, [-2], mode=mode)
    for mode in ("constant", "edge", "reflect"):
        yield call("Pad", X, [0, -2, 3, 0, 4, -1], 7.0, mode=mode)
    yield call("Pad", EMPTY, [0, 1, 0, 0, 2, 0], 3.0)
    yield call("Pad", X > 0, [0, 1, 0, 0, 2, 0], True)
    yield call("CenterCropPad", X, [8, 7, 17])
    yield call("CenterCropPad", X, [11, 6], axes=[-1, 0])


def gathers():
    for indices in (3, -1, [2, 4, 6], [-1, -2, -3], [4, 4], [-1, 0], i64([]), places(12, 4, 5)):
        yield call("Gather", X, indices, axis=1)
    yield call("Gather", X, np.int32([[0, 1], [2, 3]]))
    yield call("GatherElements", X, places(12, 5, 20, 14), axis=1)
    yield call("GatherElements", X, places(14, 4, 1, 90), axis=-1)
    yield from (call("GatherND", X, places(5, 9, 10, n)) for n in (1, 2, 3))
    yield call("GatherND", X, places(12, 5, 8, 1), batch_dims=1)
    yield call("ReverseSequence", X, [12, 1, 5, 2, 7], batch_axis=0, time_axis=1)
    yield call("ReverseSequence", X, np.arange(12) % 5 + 1)


def scatters():
    yield call("ScatterElements", X, distinct(14, 5, 12, 6), noise(5, 12, 6), axis=2)
    yield call("ScatterND", X, distinct(5, 3)[:, None], noise(3, 12, 14))
    yield call("ScatterND", X, np.zeros((0, 2), np.int64), noise(0, 14))
    for reduction, x in product(("add", "mul", "min", "max"), (X, np.int32(X * 16))):
        some, rows = noise(4, 6, 9).astype(x.dtype), noise(30, 14).astype(x.dtype)
        yield call("ScatterElements", x, places(12, 4, 6, 9), some, axis=1, reduction=reduction)
        yield call("ScatterND", x, places(5, 30, 2), rows, reduction=reduction)


def orders():
    for axis, flag, other in product((0, 1, -1), (0, 1), (0, 1)):
        yield call("CumSum", X, axis, reverse=flag, exclusive=other)
        yield call("TopK", i64(X) if other else X, [4], axis=axis, largest=flag, results=2)
    yield call("CumSum", EMPTY, 1, exclusive=1)
    yield from (call("TopK", X, [k], results=2) for k in (0, 14))
    yield from (call("NonZero", x) for x in (X, X > 1, EMPTY, 0 * X))
    yield call("Compress", X, noise(10) > 0, axis=1)
    yield call("Compress", X, noise(800) > 0)
    for is_sorted in (0, 1):
        yield call("Unique", X, sorted=is_sorted, results=4)
        yield call("Unique", i64(noise(2, 90, 2)), axis=1, sorted=is_sorted, results=4)
    for centered in (0, 1):
        boxes, scores = abs(noise(2, 40, 4)), noise(2, 3, 40)
        yield call(
            "NonMaxSuppression", boxes, scores, [9], [0.3], [-1.0], center_point_box=centered
        )


def generators():
    for bounds in ((0, 500, 1), (7, -900, -4), (5, 5, 1), (5, 0, 1), (-3, 4, 100)):
        yield from (call("Range", *map(kind, bounds)) for kind in (np.int64, np.int16, np.float32))
    yield call("Range", 0.5, 100.0, 0.25)
    yield from (call("ConstantOfShape", shape) for shape in ([20, 30], [2, 0], i64([])))
    yield call("ConstantOfShape", [20, 30], value=numpy_helper.from_array(i64([2**60 + 1])))
    yield from (call("Trilu", X, k, upper=u) for k in (0, -3, 2, 99) for u in (0, 1))
    yield from (call("EyeLike", noise(20, 30), k=k, dtype=I32) for k in (0, -4, 40))
    yield from (call("OneHot", places(9, 8, 7), 7, [2.0, 5.0], axis=a) for a in (0, 1, -1))


def blocks():
    for mode in ("DCR", "CRD"):
        yield call("DepthToSpace", noise(2, 18, 4, 5), blocksize=3, mode=mode)
    yield call("SpaceToDepth", noise(2, 3, 8, 10), blocksize=2)
    yield call("Col2Im", noise(2, 12, 80), [11, 10], [2, 3])
    geometry = {"strides": [2, 3], "dilations": [2, 1], "pads": [1, 0, 2, 2]}
    yield call("Col2Im", noise(2, 12, 24), [11, 10], [2, 3], **geometry)


def ngrams():
    tokens = np.random.RandomState(0).randint(0, 3, (4, 90))
    pool = {"pool_int64s": [0, 2, 0, 1, 1, 1, 2, 0, 1], "ngram_counts": [0, 2, 6]}
    for mode, shortest, skip in product(("TF", "IDF", "TFIDF"), (1, 2), (0, 2)):
        how = {"mode": mode, "min_gram_length": shortest, "max_gram_length": 3, **pool}
        how["max_skip_count"] = skip
        yield call("TfIdfVectorizer", tokens, ngram_indexes=[6, 0, 3, 1, 2], **how)
        weights = [0.5, 2.0, 3.0, 0.25, 7.0]
        yield call("TfIdfVectorizer", tokens[0, :4], ngram_indexes=range(5), weights=weights, **how)


def opset_9():
    yield call("Slice", X, starts=[1, -5], ends=[LAST, -1], axes=[2, 0])
    yield call("Pad", X, pads=[0, 1, 2, 1, 0, -2], value=2.5)
    yield call("Pad", X, pads=[0, 1, 2, 1, 0, 2], mode="reflect")
    yield call("Split", X, split=[2, 3], results=2)
    yield call("Split", X, axis=1, results=3)
    yield call("Squeeze", noise(1, 300, 1), axes=[2])
    yield call("Unsqueeze", X, axes=[4, 1])
    yield call("TopK", X, k=3, results=2)
    yield call("Scatter", X, distinct(14, 5, 12, 6), noise(5, 12, 6), axis=2)
    yield call("Dropout", X)


def fold_calls(folder, calls, opset=19, options=(), inputs=()):
    source, output = folder / "in.onnx", folder / "out.onnx"
    onnx.save(model_of(calls, opset, inputs), source)
    return source, output, fold(source, output, "--max-growth", "unlimited", *options)


@pytest.mark.parametrize("options", [(), ("--tile-size", "256")], ids=["whole", "tiled"])
@pytest.mark.parametrize(
    "family",
    [
        reshapes,
        repeats,
        slices,
        pads,
        gathers,
        scatters,
        orders,
        generators,
        blocks,
        ngrams,
        opset_9,
    ],
)
def test_folds_as_onnxruntime_runs(tmp_path, family, options):
    source, output, plan = fold_calls(tmp_path, family(), 9 if family is opset_9 else 19, options)
    assert set(op_types(onnx.load(output))) <= {"Identity"}, plan["fold"]["kept"]
    assert_same(results(output), results(source))


@pytest.mark.parametrize("mode", ["reflect", "wrap", "edge"])
def test_padding_longer_than_the_axis(tmp_path, mode):
    rows = [noise(size, 40) for size in (1, 2, 5)]
    _, output, _ = fold_calls(tmp_path, [call("Pad", x, [13, 0, 11, 0], mode=mode) for x in rows])
    assert not op_types(onnx.load(output))
    assert_same(results(output), [np.pad(x, [(13, 11), (0, 0)], mode) for x in rows])


UNDEFINED = {
    "index past the end": call("Gather", X, [0, 5]),
    "index before the start": call("GatherElements", X, places(3, 5, 12, 14) - 4),
    "coordinate that spills into the next row": call("GatherND", X, [[0, 12]] * 30),
    "scatter past the end": call("ScatterND", X, [[5]], noise(1, 12, 14)),
    "negative length": call("ReverseSequence", X, [-1] * 12),
    "backward slice to the largest integer": call("Slice", X, [-1], [LAST], [0], [-1]),
    "index with a fraction": call("OneHot", [2.5], 4, [0.0, 1.0]),
    "shift by the whole width": call("BitShift", np.uint8(1), np.uint8(8), direction="LEFT"),
    "unsorted top": call("TopK", X, [3], sorted=0, results=2),
    "NaN among the distinct": call("Unique", f32([1, np.nan, np.nan])),
    "NaN among the top": call("TopK", f32([1, np.nan, 3, 2]), [2], largest=0, results=2),
    "NaN under a minimum": call("ScatterElements", [1.0, np.nan], [1], [2.0], reduction="min"),
    "NaN over a maximum": call("ScatterND", [1.0, 2.0], [[0]], [np.nan], reduction="max"),
    "NaN as a lower limit": call("Clip", X, np.nan, 1.0),
    "NaN as an upper limit": call("Clip", X, None, np.nan),
    "training": call("Dropout", X, 0.5, True),
    "random": call("RandomUniformLike", X),
}


@pytest.mark.parametrize("name", UNDEFINED)
def test_what_has_no_one_result_stays(tmp_path, name):
    _, output, _ = fold_calls(tmp_path, [UNDEFINED[name]])
    assert op_types(onnx.load(output)) == [UNDEFINED[name].op]


def test_dropouts_that_may_train_are_not_merged(tmp_path):
    twins = [call("Dropout", "x", 0.5, "training")] * 2
    inputs = [value("x", F32, 4), value("training", BOOL)]
    _, output, _ = fold_calls(tmp_path, [call("Sub", *twins)], inputs=inputs)
    assert op_types(onnx.load(output)) == ["Dropout", "Dropout", "Sub"]


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (call("Reshape", "x", [5, -1]), "12 elements"),
        (call("Squeeze", "x", [0]), "axis 0 has size 3"),
        (call("Split", "x", [1, 1], results=2), "add up to 2"),
        (call("Slice", "x", [0], [1], [0], [0]), "step is 0"),
        (call("TopK", "x", [5], results=2), "k is 5"),
    ],
    ids=lambda item: getattr(item, "op", ""),
)
def test_what_can_never_run_is_named(tmp_path, broken, cause):
    onnx.save(model_of([broken], inputs=[value("x", F32, 3, 4)]), tmp_path / "in.onnx")
    message = run("plan", tmp_path / "in.onnx", status=1).stderr
    assert broken.op in message and cause in message
