"""A fold's reports stay inside its host budget, as /usr/bin/time counts it: `dot` included."""

import onnx
import pytest
from support import pictures
from support.command import run
from support.pictures import needs_dot


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("budget") / "model.onnx"
    onnx.save(pictures.tower(), path)
    return path


@needs_dot
def test_a_budget_too_small_for_dot_gets_the_dot_file(model, tmp_path):
    reports = ["--graph", "plan.svg", "--graph", "plan.html", "--json", "plan.json"]
    done = run("fold", model, "-o", "out.onnx", "--host-budget", "12MiB", *reports, cwd=tmp_path)
    assert "dot needs about" in done.stderr and "plan.dot" in done.stderr
    assert not (tmp_path / "plan.svg").exists()
    assert "The graph is left out" in (tmp_path / "plan.html").read_text()
    assert pictures.boxes(pictures.render(tmp_path / "plan.json", ".svg"))


def test_a_mistyped_focus_does_not_cost_the_json(model, tmp_path):
    reports = ["--json", "plan.json", "--graph", "plan.dot", "--focus", "nowhere"]
    assert "nowhere" in run("plan", model, *reports, cwd=tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["plan.json"]


@needs_dot
def test_a_folds_picture_judges_only_the_fold(model, tmp_path):
    run("fold", model, "-o", "o.onnx", "--host-budget", "32MiB", "--graph", "a.svg", cwd=tmp_path)
    shown = pictures.texts(tmp_path / "a.svg")
    assert {"Fold", "measured", "32.0 MiB"} <= set(shown) and "Compile" not in shown
