"""ONNX's node tests: nearly all fold, and none gives a wrong value or shape."""

import pytest
from nodes import cases, checks, variations
from support.command import SANITIZED

TINY_TILES = ("--tile-size", "64")
SMALL_BYTES = 1024  # a smaller result is computed at once, whatever the size of a tile


@pytest.fixture(scope="module")
def all_cases():
    return cases.load()


def share_right(check, chosen, folder, *options):
    chosen = chosen[:: 3 if SANITIZED and len(chosen) > 500 else 1]  # each run costs ten times more
    verdicts = {case.name: checks.judge(check, case, folder, *options) for case in chosen}
    assert {name: v for name, v in verdicts.items() if v.kind in ("wrong", "failed")} == {}
    return sum(v.kind == "right" for v in verdicts.values()) / len(verdicts)


def test_values(all_cases, tmp_path):
    chosen = list(filter(cases.can_fold, all_cases))
    assert len(chosen) > 1500
    assert share_right("fold", chosen, tmp_path) > 0.95


@pytest.mark.parametrize(("check", "least_share"), [("shapes", 0.8), ("symbols", 0.95)])
def test_shapes(all_cases, tmp_path, check, least_share):
    assert share_right(check, all_cases, tmp_path) > least_share


def test_values_in_tiny_tiles(all_cases, tmp_path):
    chosen = [
        case
        for case in filter(cases.can_fold, all_cases)
        if SMALL_BYTES < max(y.ByteSize() for y in case.outputs) < 8 * SMALL_BYTES
    ]
    assert share_right("fold", chosen, tmp_path, *TINY_TILES) > 0.8


def test_variations(all_cases, tmp_path):
    chosen = list(variations.draw(all_cases, range(3)))
    assert len(chosen) > 200
    assert share_right("fold", chosen, tmp_path) > 0.9
    assert share_right("symbols", chosen, tmp_path) > 0.9
