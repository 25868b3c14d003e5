"""Fold a model's constants inside memory budgets, and plan its compile and run.

    plan = foldplan.plan("model.onnx", device_budget="8GiB", dim={"batch": 8})
    foldplan.fold("model.onnx", "folded.onnx", host_budget="1GiB").save("plan.svg")

A model is a path, an onnx.ModelProto or a torch.export.ExportedProgram. Options are the command
line's, with underscores for dashes. `progress(phase, done_bytes, total_bytes)` is called from
another thread; an exception from it cancels the work, as Ctrl-C does.
"""

from pathlib import Path
from typing import Unpack

from foldplan._library import Error, Job, OverBudgetError, Progress, UsageError, library
from foldplan._models import Model, as_file
from foldplan._options import Options, Pathlike
from foldplan._plan import Plan, written

__all__ = ["Error", "Options", "OverBudgetError", "Plan", "UsageError", "fold", "plan", "split"]
__version__: str = library().foldplan_version().decode()


def _run(
    command: str, model: Model, outputs: list[Pathlike], progress: Progress | None, options: Options
) -> Plan:
    # The usual place for temporary files may be memory, which is what is short.
    folder = next((p for p in (Path(output).parent for output in outputs) if p.is_dir()), None)
    with Job(progress) as job:
        job.set(options)
        with as_file(model, folder) as path:
            job.call(command, path, *outputs, may_exceed=not outputs)
        return Plan(written(job, "json"))


def fold(
    model: Model, output: Pathlike, *, progress: Progress | None = None, **options: Unpack[Options]
) -> Plan:
    """Writes the folded model to `output`, in the format of `model`."""
    return _run("fold", model, [output], progress, options)


def plan(model: Model, *, progress: Progress | None = None, **options: Unpack[Options]) -> Plan:
    """Simulates folding, compiling and running. Being over budget is no error: see `Plan.fits`."""
    return _run("plan", model, [], progress, options)


def split(
    model: Model, folder: Pathlike, *, progress: Progress | None = None, **options: Unpack[Options]
) -> Plan:
    """Folds, and writes partitions that fit and their manifest.json into `folder`."""
    return _run("split", model, [folder], progress, options)
