"""What the processes of a verification tell one another."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foldplan._verify.subject import Shapes, Subject


@dataclass(kw_only=True)
class Task:
    original: Subject
    result: Subject
    scratch: Path
    given: list[Any]  # the user's inputs, an item for each call
    shapes: Shapes  # those wanted for the first call, if any
    seed: int
    tolerance: float
    runtime: str
    device: str
    is_measured: bool
    imports: list[str]

    # The original's process fills these in.
    source: str = ""  # of the inputs: "given", "stored" or "seeded"
    sizes: list[Shapes] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def file(self, content: str, call: int) -> Path:
        """Where a call's inputs or expected outputs wait for the result's process."""
        return self.scratch / f"{content}.{call}"
