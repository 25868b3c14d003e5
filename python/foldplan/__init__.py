"""Fold a model's constants inside memory budgets, and plan its compile and run.

    plan = foldplan.plan("model.onnx", device_budget="8GiB", dim={"batch": 8})
    foldplan.fold("model.onnx", "folded.onnx", host_budget="1GiB").save("plan.svg")

A model is a path, an onnx.ModelProto or a torch.export.ExportedProgram. Options are the command
line's, with underscores for dashes. `progress(phase, done_bytes, total_bytes)` is called from
another thread; an exception from it cancels the work, as Ctrl-C does.
"""

from collections.abc import Mapping
from pathlib import Path

from foldplan._library import Error, Job, OverBudgetError, Pathlike, Progress, UsageError
from foldplan._models import as_file
from foldplan._plan import Plan, written

__all__ = ["Error", "OverBudgetError", "Plan", "UsageError", "fold", "plan", "split"]


def _run(
    command: str,
    model: object,
    outputs: list[Pathlike],
    progress: Progress | None,
    options: Mapping[str, object],
) -> Plan:
    # The usual place for temporary files may be memory, which is what is short.
    folder = next((p for p in (Path(output).parent for output in outputs) if p.is_dir()), None)
    with Job(progress) as job:
        job.set(options)
        with as_file(model, folder) as path:
            job.call(command, path, *outputs, may_exceed=not outputs)
        return Plan(written(job, "json"))


def fold(
    model: object, output: Pathlike, *, progress: Progress | None = None, **options: object
) -> Plan:
    """Writes the folded model to `output`, in the format of `model`."""
    return _run("fold", model, [output], progress, options)


def plan(model: object, *, progress: Progress | None = None, **options: object) -> Plan:
    """Simulates folding, compiling and running. Being over budget is no error: see `Plan.fits`."""
    return _run("plan", model, [], progress, options)


def split(
    model: object, folder: Pathlike, *, progress: Progress | None = None, **options: object
) -> Plan:
    """Folds, and writes partitions that fit and their manifest.json into `folder`."""
    return _run("split", model, [folder], progress, options)
