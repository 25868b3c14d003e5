"""foldplan beside the other folders, as a Markdown table and a chart.

python -m bench.others CORPUS [MODEL...] [--chart FILE.svg]

Whole processes with a warm cache and no flush, taking turns. Every output is judged by onnxruntime.
"""

import argparse
import math
import statistics
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.chart import draw
from bench.measure import FOLD_EVERYTHING, GIB, MIB, Command, Run, files_of, fold_command, measure
from bench.node_counts import BEST_OTHER
from bench.race import model_in, race
from bench.rivals import TOOLS

MOST_SECONDS, MOST_BYTES = 30, 12 * GIB
REPEATED_UNDER_SECONDS = 2


def compare(model: Path, output: Path, rounds: int) -> dict[str, Run]:
    is_heavy = model.name.startswith("heavy")
    ours = [*FOLD_EVERYTHING, "--host-budget", "64MiB"] * is_heavy
    contenders: dict[str, Command] = {
        "foldplan": fold_command(model, output, "--no-sync", *ours),
        "cp": ["cp", "--reflink=never", *files_of(model), output.parent],
    }
    for tool in TOOLS:
        command = [sys.executable, "-m", "bench.rivals", tool, model, output]
        contenders[tool] = command + ["--everything"] * is_heavy
    most_seconds = MOST_SECONDS * (3 if is_heavy else 1)
    capped = partial(measure, most_seconds=most_seconds, most_bytes=MOST_BYTES)
    return race(
        model,
        output,
        contenders,
        rounds,
        run=capped,
        repeated_under=REPEATED_UNDER_SECONDS * (3 if is_heavy else 1),
    )


def cell(run: Run) -> str:
    if run.failure and not run.is_wrong:
        return run.failure.split(":")[0]
    figures = f"{run.seconds:.2f} / {run.cpu_seconds:.2f} / {run.peak_bytes / MIB:,.0f}"
    return f"{figures}, wrong" if run.is_wrong else figures


def lead(runs: dict[str, Run]) -> float:
    """Over the fastest other tool that finished, right or wrong."""
    finished = [runs[t].seconds for t in TOOLS if runs[t].is_wrong or not runs[t].failure]
    return min(finished, default=math.inf) / runs["foldplan"].seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("models", nargs="*", default=[*BEST_OTHER, "heavy-3", "deep-100000"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path)
    args = parser.parse_args()
    print(", ".join(f"{tool} {version(tool)}" for tool in TOOLS))
    print("Seconds / CPU seconds / peak MiB\n")
    print(
        f"| Model | foldplan | `cp` | {' | '.join(TOOLS)} | Lead |\n{'| --- ' * (len(TOOLS) + 4)}|"
    )
    results = {}
    for name in args.models:
        with TemporaryDirectory(dir=args.corpus) as folder:
            runs = compare(model_in(args.corpus, name), Path(folder) / "folded.onnx", args.rounds)
        ratio = f"{lead(runs):.1f}×" if lead(runs) < math.inf else ""
        print(f"| {name} | {' | '.join(map(cell, runs.values()))} | {ratio} |", flush=True)
        for tool, run in runs.items():
            if ":" in run.failure:
                print(f"{name}, {tool}: {run.failure}", file=sys.stderr)
        results[name] = runs
    if leads := [lead(runs) for name, runs in results.items() if name in BEST_OTHER]:
        print(
            f"\nLead on the architectures: {statistics.geometric_mean(leads):.1f}× in the "
            f"geometric mean, {min(leads):.1f}× at least"
        )
    if args.chart:
        draw(results, args.chart)
    sys.exit(any(runs["foldplan"].failure for runs in results.values()))


if __name__ == "__main__":
    main()
