"""fold, plan and split."""

from pathlib import Path
from typing import Unpack

from foldplan._library import Job, Progress
from foldplan._models import Model, as_file
from foldplan._options import Options, Pathlike, check_names, with_files
from foldplan._plan import Plan, plan_of


def _run(
    command: str, model: Model, outputs: list[Pathlike], progress: Progress | None, options: Options
) -> Plan:
    check_names(options)
    # The usual place for temporary files may be memory, which is what is short.
    folder = next((p for p in (Path(output).parent for output in outputs) if p.is_dir()), None)
    with with_files(options) as settings, Job(progress) as job:
        job.set(settings)
        with as_file(job, model, folder) as path:
            job.call(command, path, *outputs, may_exceed=not outputs)
        return plan_of(job, has_files=path is model and settings == options)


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
