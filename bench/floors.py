"""Large folds on the CPU under 64 MiB, beside `cp` of their output.

python -m bench.floors CORPUS [warm] [flushed] [cold]

Needs 45 GiB free in the folder for `cold`, and 25 GiB for the rest. The exit status says whether
every fold was right, left no constant node, and kept to its budget and its prediction.
"""

import argparse
import json
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.measure import (
    FOLD_EVERYTHING,
    MIB,
    Command,
    Run,
    evict,
    files_of,
    fold_command,
    measure,
    warm,
)
from bench.race import empty, model_in, race, show

OPTIONS = ["--device", "cpu", "--host-budget", "64MiB", "--json", "-"]
MODELS = ["heavy-3", "transpose-2", "cast-2", "lora-2"]


def faults_of(title: str, run: Run, leaves_constants: bool = False) -> list[str]:
    if run.failure:
        return [f"{title}: {run.failure}"]
    plan = json.loads(run.output)["fold"]
    predicted = plan["host_peak_bytes"]
    print(f"  predicted {predicted / MIB:.1f} MiB, measured {run.peak_bytes / MIB:.1f} MiB")
    checks = {
        "left a constant node": plan["kept"] and not leaves_constants,
        "passed its prediction or its budget": not run.peak_bytes <= predicted <= 64 * MIB,
        "was predicted too high": predicted > 1.1 * run.peak_bytes + 8 * MIB,
    }
    return [f"{title} {fault}" for fault, is_true in checks.items() if is_true]


def copy(source: Path, folder: Path, flushes: bool = False) -> Command:
    target = shlex.quote(str(folder / "copy"))
    return [
        "sh",
        "-c",
        f"cp --reflink=never {shlex.quote(str(source))} {target}" + f" && sync {target}" * flushes,
    ]


def faster_of_two(folder: Path, command: Command) -> Run:
    """A virtual machine may hand every second run pages that its host has yet to back, at several
    times the cost. Of two contenders in turn, one would always get those."""
    first = measure(command)
    empty(folder)
    if first.failure:
        return first
    second = measure(command)
    return second if second.failure or second.seconds < first.seconds else first


def beside_copy(model: Path, folder: Path, rounds: int, flushes: bool) -> list[str]:
    output, sample = folder / "out" / "folded.onnx", folder / "sample.onnx"
    options = [*OPTIONS, *FOLD_EVERYTHING]
    subprocess.run(
        list(map(str, fold_command(model, sample, *options))), check=True, capture_output=True
    )
    sources = {"cp": files_of(sample)[-1], "foldplan": files_of(model)[-1]}
    contenders = {
        "cp": copy(sources["cp"], output.parent, flushes),
        "foldplan": fold_command(model, output, *options, *["--no-sync"] * (not flushes)),
    }
    run = partial(faster_of_two, output.parent)
    results = race(model, output, contenders, rounds, lambda name: warm([sources[name]]), run)
    evict([sources["foldplan"]])
    title = f"{model.stem}, {'flushed' if flushes else 'warm'}"
    show(title, results, results["cp"].seconds)
    return faults_of(title, results["foldplan"])


def from_cold(corpus: Path, folder: Path, rounds: int) -> list[str]:
    """With no growth allowed, so that both read and write the same number of bytes."""
    model, output = model_in(corpus, "heavy-10"), folder / "out" / "folded.onnx"
    contenders = {
        "cp": copy(files_of(model)[-1], output.parent),
        "foldplan": fold_command(model, output, *OPTIONS, "--no-sync"),
    }
    results = race(
        model, output, contenders, rounds, prepare=lambda _: evict(files_of(model)), is_judged=False
    )
    show("heavy-10, cold", results, results["cp"].seconds)
    faults = faults_of("heavy-10", results["foldplan"], leaves_constants=True)
    small = measure(fold_command(model_in(corpus, "heavy-1"), output, *OPTIONS, "--no-sync"))
    empty(output.parent)
    show("heavy-1, for its memory", {"foldplan": small})
    return faults + faults_of("heavy-1", small, leaves_constants=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("parts", nargs="*", default=["warm", "flushed", "cold"])
    parser.add_argument("--models", nargs="+", default=MODELS, help="the first two are flushed too")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    faults = []
    for part in args.parts:
        for name in {"warm": args.models, "flushed": args.models[:2], "cold": ["heavy-10"]}[part]:
            with TemporaryDirectory(dir=args.corpus) as folder:
                if part == "cold":
                    faults += from_cold(args.corpus, Path(folder), args.rounds)
                else:
                    model = model_in(args.corpus, name)
                    faults += beside_copy(model, Path(folder), args.rounds, part == "flushed")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
