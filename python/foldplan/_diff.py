"""What grew between two plans."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from foldplan._errors import OverBudgetError
from foldplan._library import Job
from foldplan._options import Pathlike
from foldplan._plan import Plan, plan_of, written


class Diff:
    """Prints as the report of `foldplan diff`. `passes` is false if a total grew past the limit."""

    __module__ = "foldplan"

    def __init__(self, old: Plan, new: Plan, fail_above: str | int | None = None) -> None:
        self.old, self.new, self._limit = old, new, fail_above
        self.passes = True
        with self._job() as job:
            self._text = written(job, "text")

    @contextmanager
    def _job(self) -> Iterator[Job]:
        with tempfile.TemporaryDirectory() as folder, Job() as job:
            files = Path(folder, "old"), Path(folder, "new")
            for file, plan in zip(files, (self.old, self.new), strict=True):
                file.write_text(plan._text, encoding="utf-8")
            job.set({"fail_above": self._limit})
            try:
                job.call("diff", *files)
            except OverBudgetError:
                self.passes = False
            yield job

    def save(
        self,
        path: Pathlike,
        format: Literal["timeline"] | None = None,
        *,
        focus: str | None = None,
        depth: int | None = None,
    ) -> None:
        """Writes the report as .txt, or draws the two plans together as `Plan.save` draws one."""
        with self._job() as job:
            job.set({"focus": focus, "depth": depth})
            job.call("write", format, path)

    def __repr__(self) -> str:
        return self._text


def _as_plan(plan: Plan | Pathlike) -> Plan:
    if isinstance(plan, Plan):
        return plan
    with Job() as job:
        job.call("load", plan)
        return plan_of(job)


def diff(
    old: Plan | Pathlike, new: Plan | Pathlike, *, fail_above: str | int | None = None
) -> Diff:
    """Compares two plans, or their saved JSON. `fail_above` is a size, or a share such as "5%"."""
    return Diff(_as_plan(old), _as_plan(new), fail_above)
