"""Seeded mixes of the attributes of windows and of resampling, on which runtimes are known to
stray. A node may be left, but most must fold, and none to another value than onnxruntime's.

FOLDPLAN_NN_DRAWS sets how many nodes of each kind are drawn.
"""

import os
import random

import pytest
from nn.judging import Data, assert_close, case, folded
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors
from support.graphs import f32, i64
from support.judge import results

DRAWS = int(os.environ.get("FOLDPLAN_NN_DRAWS", "25"))
REFUSALS = (ort_errors.Fail, ort_errors.InvalidArgument, ort_errors.RuntimeException)


def numbers(rng, low, high, count):
    return [rng.randint(low, high) for _ in range(count)]


def window(rng, dilates=True):
    """An input's spatial shape, and attributes to go with it."""
    rank = rng.randint(1, 3)
    kernel = numbers(rng, 1, 3, rank)
    attributes = {"kernel_shape": kernel, "strides": numbers(rng, 1, 4, rank)}
    if dilates and rng.random() < 0.3:
        attributes["dilations"] = numbers(rng, 1, 2, rank)
    if rng.random() < 0.3:
        attributes["auto_pad"] = rng.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])
    else:
        attributes["pads"] = [rng.randrange(size) for size in kernel * 2]
    return numbers(rng, 2, 8, rank), attributes


def conv(rng):
    space, attributes = window(rng)
    weights = Data(4, 2, *attributes["kernel_shape"])
    return case("Conv", Data(2, 4, *space), weights, Data(4), group=2, **attributes)


def conv_transpose(rng):
    space, attributes = window(rng)
    strides = attributes["strides"]
    if rng.random() < 0.4:
        attributes["output_padding"] = [rng.randrange(stride) for stride in strides]
    if rng.random() < 0.3:
        attributes["output_shape"] = [
            n * stride - rng.randint(0, 1) for n, stride in zip(space, strides, strict=True)
        ]
    weights = Data(4, 3, *attributes["kernel_shape"])
    return case(
        "ConvTranspose", Data(2, 4, *space), weights, group=rng.choice([1, 2]), **attributes
    )


def pool(rng):
    op, opset = rng.choice(["MaxPool", "AveragePool", "LpPool"]), rng.choice([18, 19, 22])
    space, attributes = window(rng, dilates=(op, opset) != ("AveragePool", 18))
    attributes["ceil_mode"] = rng.randint(0, 1)
    if op == "AveragePool":
        attributes["count_include_pad"] = rng.randint(0, 1)
    if op == "MaxPool":
        attributes.update(outputs=rng.randint(1, 2), storage_order=rng.randint(0, 1))
    return case(op, Data(2, 2, *space), opset=opset, **attributes)


def resize(rng):
    mappings = [
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_crop_and_resize",
    ]
    attributes = {
        "mode": rng.choice(["nearest", "linear", "cubic"]),
        "coordinate_transformation_mode": rng.choice(mappings),
        "nearest_mode": rng.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        "extrapolation_value": 9.0,
    }
    if attributes["mode"] != "nearest":
        attributes["antialias"] = int(rng.random() < 0.3)
    if attributes["mode"] == "cubic" or attributes.get("antialias"):
        attributes["exclude_outside"] = rng.randint(0, 1)
    roi = f32(
        [
            0,
            0,
            *(n / 8 for n in numbers(rng, -1, 3, 2)),
            1,
            1,
            *(n / 8 for n in numbers(rng, 5, 9, 2)),
        ]
    )
    if rng.random() < 0.5:
        target = [f32([1, 1, *rng.choices([0.5, 0.6, 0.75, 1, 1.3, 1.5, 2, 3], k=2)])]
    else:
        target = [None, i64([1, 2, *numbers(rng, 1, 12, 2)])]
    return case("Resize", Data(1, 2, *numbers(rng, 2, 9, 2)), roi, *target, opset=19, **attributes)


def grid_sample(rng):
    mode = rng.choice(["linear", "nearest", "cubic"])
    rank = 2 if mode == "cubic" else rng.randint(2, 3)
    return case(
        "GridSample",
        Data(2, 2, *numbers(rng, 2, 6, rank)),
        Data(2, *numbers(rng, 1, 3, rank), rank),
        opset=20,
        mode=mode,
        padding_mode=rng.choice(["zeros", "border", "reflection"]),
        align_corners=rng.randint(0, 1),
    )


@pytest.mark.parametrize("draw", [conv, conv_transpose, pool, resize, grid_sample])
def test_what_folds_agrees_with_onnxruntime(draw, tmp_path):
    compared, wrong = 0, []
    for seed in range(DRAWS):
        node = draw(random.Random(seed))
        got = folded(node, tmp_path)
        if isinstance(got, str):
            continue
        try:
            assert_close(got, results(tmp_path / "in.onnx"))
            compared += 1
        except REFUSALS:
            continue
        except AssertionError:
            wrong.append(f"seed {seed}: {node!r}")
    assert not wrong, "\n".join(wrong)
    assert compared > DRAWS / 2
