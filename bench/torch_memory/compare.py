"""Holds foldplan's `torch` predictions against what measure.py saw on a card. Needs no GPU.

python -m bench.torch_memory.compare [ARCHIVE]
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
FOLDPLAN = os.environ.get("FOLDPLAN", str(ROOT / "build" / "foldplan"))
MEASURED = ROOT / "tests" / "run" / "h200.tar.xz"


@dataclass
class Comparison:
    """Errors are fractions of what was measured: negative where the plan is too low."""

    name: str
    measured_bytes: int
    peak_error: float
    reserved_error: float


def unpack(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as files:
        for member in files:
            source = files.extractfile(member)
            if source:
                (folder / Path(member.name).name).write_bytes(source.read())


def predict(model: Path) -> Any:
    """The graph is planned as it stands, because that is what ran."""
    command = [FOLDPLAN, "plan", str(model), "--no-fold", "--quiet", "--json", "-"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def compare(model: Path) -> Comparison:
    measured, run = json.loads(model.with_suffix(".json").read_text()), predict(model)["run"]
    return Comparison(
        model.stem,
        measured["activation_peak"],
        run["activation_peak_bytes"] / measured["activation_peak"] - 1,
        run["reserved_bytes"] / measured["reserved"] - 1,
    )


def report(title: str, rows: list[Comparison]) -> None:
    print(f"\n{title:44}{'measured':>12}{'peak':>9}{'reserved':>10}")
    for row in rows:
        size = f"{row.measured_bytes / 2**20:.1f} MiB"
        print(f"{row.name:44}{size:>12}{row.peak_error:+9.1%}{row.reserved_error:+10.1%}")
    peaks, reserved = [abs(r.peak_error) for r in rows], [abs(r.reserved_error) for r in rows]
    print(
        f"of {len(rows)}: peak within 3% {sum(e <= 0.03 for e in peaks)}, "
        f"within 10% {sum(e <= 0.1 for e in peaks)}, worst {max(peaks):.1%}; "
        f"reserved within 10% {sum(e <= 0.1 for e in reserved)}, worst {max(reserved):.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, nargs="?", default=MEASURED)
    parser.add_argument("--only", choices=["fitted", "held_out", "op"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        unpack(options.archive, Path(folder))
        for group in [options.only] if options.only else ["fitted", "held_out", "op"]:
            report(group, [compare(model) for model in sorted(Path(folder).glob(f"{group}.*.pt2"))])


if __name__ == "__main__":
    main()
