"""Runs several ways of writing one output in turns, so that all meet the same machine."""

import math
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import foldplan

from bench.measure import Command, Run, files_of, measure, median, warm

Contenders = Mapping[str, Command]


def model_in(folder: Path, name: str) -> Path:
    """The corpus model of that name, made if it is not there yet."""
    path = folder / f"{name}.onnx"
    if not Path(f"{path}.inputs.npz").exists():
        command = [sys.executable, "-m", "bench.corpus", str(folder), path.name]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return path


def empty(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for path in folder.iterdir():
        path.unlink()


def wrongness(model: Path, folded: Path) -> str:
    try:
        found = foldplan.verify(model, folded, runtime="onnxruntime", measure=False)
    except foldplan.Error as error:
        return f"wrong: {str(error)[:200]}"
    return "" if found else f"wrong: off by {found.error:.2g} of an output's largest value"


def race(
    model: Path,
    output: Path,
    contenders: Contenders,
    rounds: int,
    prepare: Callable[[str], None] | None = None,
    run: Callable[[Command], Run] = measure,
    repeated_under: float = math.inf,
    is_judged: bool = True,
) -> dict[str, Run]:
    """Medians. What a contender leaves at `output` is judged once.

    One that fails, or takes `repeated_under` seconds or more, runs only once.
    """
    runs: dict[str, list[Run]] = {name: [] for name in contenders}
    for turn in range(rounds):
        for name, command in contenders.items():
            if runs[name] and (runs[name][0].failure or runs[name][0].seconds > repeated_under):
                continue
            empty(output.parent)
            prepare(name) if prepare else warm(files_of(model))
            runs[name].append(done := run(command))
            if is_judged and turn == 0 and not done.failure and output.exists():
                done.failure = wrongness(model, output)
    empty(output.parent)
    return {name: median(each) for name, each in runs.items()}


def show(title: str, results: Mapping[str, Run], base: float | None = None) -> None:
    print(title)
    for name, run in results.items():
        ratio = f"{run.seconds / base:6.2f}x  " if base and not run.failure else " " * 9
        print(f"  {name:24}{ratio}{run}", flush=True)
