"""A fold's reports stay inside its host budget, `dot` included."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import onnx
import pytest
from support import pictures
from support.command import FOLDPLAN, run
from support.graphs import MIB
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
    assert (tmp_path / "plan.html").exists()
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


def peak_together(*command, cwd):
    """The most that foldplan and `dot` were seen to hold at once."""

    def resident(pid, name):
        status = Path(f"/proc/{pid}/status").read_text().split()
        return int(status[status.index("VmRSS:") + 1]) * 1024 if status[1] == name else 0

    peak = 0
    with subprocess.Popen([FOLDPLAN, *command, "-q"], cwd=cwd) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError, ValueError):
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
                held = resident(process.pid, "foldplan")
                peak = max(peak, held + sum(resident(pid, "dot") for pid in children.split()))
            time.sleep(0.002)
    return peak


@needs_dot
@pytest.mark.measures_memory
@pytest.mark.parametrize("budget, is_drawn", [(8, False), (22, False), (48, True)])
@pytest.mark.parametrize("command", ["fold -o o.onnx", "plan", "split -o pieces"])
def test_foldplan_and_dot_keep_to_the_budget_together(model, tmp_path, command, budget, is_drawn):
    """The smallest of these budgets is refused."""
    options = "--host-budget", f"{budget}MiB", "--compiler", "none", "--graph", "plan.png"
    peak = peak_together(*command.split(), model, *options, cwd=tmp_path)
    assert peak <= budget * MIB and (tmp_path / "plan.png").exists() == is_drawn


@pytest.mark.measures_memory
def test_a_dot_that_outgrows_its_estimate_is_stopped(model, tmp_path, monkeypatch):
    (tmp_path / "dot").write_text(
        f"#!{sys.executable}\nimport time\nheld = b'x' * 2**26\ntime.sleep(20)"
    )
    (tmp_path / "dot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    done = run("plan", model, "--fold-host-budget", "48MiB", "--graph", "a.svg", cwd=tmp_path)
    assert "that the host budget leaves it" in done.stderr and (tmp_path / "a.dot").exists()
