"""ONNX's node tests: nearly all fold, and none gives a wrong value or shape."""

import pytest
from nodes import cases, checks


@pytest.fixture(scope="module")
def all_cases():
    return cases.load()


@pytest.mark.parametrize(
    ("check", "least_share"), [("fold", 0.92), ("shapes", 0.75), ("symbols", 0.75)]
)
def test_node_tests(all_cases, tmp_path, check, least_share):
    chosen = [case for case in all_cases if check != "fold" or cases.can_fold(case)]
    verdicts = {case.name: checks.judge(check, case, tmp_path) for case in chosen}
    assert {name: v for name, v in verdicts.items() if v.kind in ("wrong", "failed")} == {}
    assert len(verdicts) > 1500
    assert sum(v.kind == "right" for v in verdicts.values()) >= least_share * len(verdicts)
