"""The simulated folder against Inductor's, as bench/inductor_fold.py measured it on a GPU."""

import json
from pathlib import Path

import pytest

from bench.inductor_fold import predict

FOLDS = json.loads(Path(__file__).with_name("inductor_folds.json").read_text())["folds"]


@pytest.mark.parametrize("measured", FOLDS, ids=lambda fold: f"{fold['case']}.{fold['form']}")
def test_fold_peaks_are_within_one_percent(measured):
    predicted = predict(measured["case"], measured["form"])
    assert predicted == pytest.approx({name: measured[name] for name in predicted}, rel=0.01)
