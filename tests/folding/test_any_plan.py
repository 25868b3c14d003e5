"""Results do not depend on the plan: not on tiles, threads or the back end.

Data movement, casts and exactly rounded arithmetic give the same bytes. Products, reductions and
transcendentals agree within TOLERANCE of the result's largest magnitude, or of 1 if that is less.
RECIPE_SEEDS in the environment asks for more models than the usual few.
"""

import os
from functools import lru_cache

import numpy as np
import onnx
import pytest
from support.command import fold
from support.recipes import Recipes, constant_outputs

SEEDS = range(int(os.environ.get("RECIPE_SEEDS", 4)))
RECIPES_A_MODEL = 90
TOLERANCE = {"float32": 2e-5, "float64": 1e-12}
EVERYTHING = ["--max-growth", "unlimited", "--fold-quantized"]

CPU_PLANS = [("cpu", "700", 1), ("cpu", "3KiB", 2), ("cpu", "20KiB", 7)]
CUDA_PLANS = [("cuda", "1GiB", 1), ("cuda", "6KiB", 3)]


@lru_cache(1)
def recipes(seed):
    return Recipes(seed, RECIPES_A_MODEL)


def folded(folder, *options):
    plan = fold(folder / "in.onnx", folder / "out.onnx", *EVERYTHING, *options)
    return constant_outputs(onnx.load(folder / "out.onnx")), plan["fold"]["measured"]


def assert_close(got, want, name):
    assert (got.dtype, got.shape) == (want.dtype, want.shape), name
    scale = max(np.abs(want).max(), 1)
    assert np.abs(got - want).max() <= TOLERANCE[want.dtype.name] * scale, name


def assert_judge_agrees(got, result):
    want = result.array
    if not result.is_exact:
        return assert_close(got, want, result.name)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), result.name
    # The judge's NaNs have other bits than ours, but its zeros must have the same signs.
    is_number = ~np.isnan(want.astype(np.float64))
    assert np.isnan(got.astype(np.float64)[~is_number]).all(), result.name
    assert got[is_number].tobytes() == want[is_number].tobytes(), result.name


@pytest.mark.parametrize(
    "plans", [CPU_PLANS, pytest.param(CUDA_PLANS, marks=pytest.mark.gpu)], ids=["cpu", "cuda"]
)
@pytest.mark.parametrize("seed", SEEDS)
def test_random_recipes_give_the_same_under_any_plan(tmp_path, seed, plans):
    onnx.save(recipes(seed).model(), tmp_path / "in.onnx")
    whole, measured = folded(tmp_path, "--device", "cpu", "--threads", 1)
    for result in recipes(seed).results:
        assert_judge_agrees(whole[result.name], result)

    for device, tile_size, threads in plans:
        tiled, seen = folded(
            tmp_path, "--device", device, "--tile-size", tile_size, "--threads", threads
        )
        tiles = seen["device_tiles" if device == "cuda" else "cpu_tiles"]
        assert tiles > measured["cpu_tiles"] * (0.5 if tile_size == "1GiB" else 1.5)
        for result in recipes(seed).results:
            got, want = tiled[result.name], whole[result.name]
            if result.is_exact:
                assert got.tobytes() == want.tobytes(), (result.name, device, tile_size)
            else:
                assert_close(got, want, (result.name, device, tile_size))
