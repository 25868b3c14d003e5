"""A plan, as its JSON."""

import html
import json
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from foldplan._errors import Error
from foldplan._library import Job
from foldplan._options import Pathlike


def written(job: Job, kind: str) -> str:
    """The job's result in one of foldplan_write's text formats."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report")
        job.call("write", kind, path)
        return path.read_text(encoding="utf-8")


class Plan(Mapping[str, Any]):
    """Has the keys of the plan JSON. Prints as the summary; shows as the report in a notebook."""

    __module__ = "foldplan"

    def __init__(self, text: str) -> None:
        """`text` is plan JSON. A damaged plan, or one of a newer format, is an Error."""
        self._text = text.removeprefix("\N{BYTE ORDER MARK}")
        with Job() as job:
            self._load_into(job)
        self._data: dict[str, Any] = json.loads(self._text)

    def __getitem__(self, key: str) -> Any:
        return self._data[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

    @property
    def fits(self) -> bool | None:
        """None if there is no budget, or a size is unknown or assumed."""
        verdict: bool | None = self._data["fits"]
        return verdict

    def _load_into(self, job: Job) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "plan.json")
            path.write_text(self._text, encoding="utf-8")
            try:
                job.call("load", path)
            except Error as error:
                raise Error(str(error).removeprefix(f"{path}: ")) from None

    def _as(self, kind: str) -> str:
        with Job() as job:
            self._load_into(job)
            return written(job, kind)

    def save(
        self,
        path: Pathlike,
        format: Literal["timeline", "arena", "sweep"] | None = None,
        *,
        focus: str | None = None,
        depth: int | None = None,
        verbose: bool = False,
    ) -> None:
        """Writes .json, .txt, .csv, .dot, .svg, .png, .pdf or .html, or a chart as SVG."""
        with Job() as job:
            job.set({"focus": focus, "depth": depth, "verbose": verbose})
            self._load_into(job)
            job.call("write", format, path)

    def __repr__(self) -> str:
        return self._as("text")

    def _repr_html_(self) -> str:
        page = html.escape(self._as("html"))
        style = "width: 100%; height: 48em; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def plan_of(job: Job, has_files: bool = True) -> Plan:
    """The job's own plan, which needs no checking. Commands cannot name what was only in memory."""
    plan = Plan.__new__(Plan)
    plan._text = written(job, "json")
    plan._data = json.loads(plan._text)
    if not has_files and any(advice["command"] for advice in plan["advice"]):
        plan._data["advice"] = [advice | {"command": None} for advice in plan["advice"]]
        plan._text = json.dumps(plan._data)
    return plan
