"""python -m bench.graph_scale CORPUS: what the graph alone costs, at any number of nodes.

Folds deep-100000 and deep-1000000 in turns, and plans each of the sixteen architectures.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from bench.measure import FOLDPLAN, MIB, Run, fold_command, measure, median, remove, warm
from bench.node_counts import BEST_OTHER
from bench.race import model_in

MOST_SECONDS, MOST_BYTES = 2, 256 * MIB  # for deep-100000
MOST_RATIO = 12  # for ten times the nodes
MOST_PLAN_SECONDS = 0.3


def fold_in_turns(models: list[Path], output: Path, rounds: int) -> list[Run]:
    warm(models)
    runs: list[list[Run]] = [[] for _ in models]
    for _ in range(rounds):
        for model, own in zip(models, runs, strict=True):
            own.append(measure(fold_command(model, output, "--no-sync", "--quiet")))
            remove(output)
    return [median(own) for own in runs]


def report(label: str, text: object, is_met: bool) -> bool:
    print(f"{label}: {text}{'' if is_met else '  MISSED'}", flush=True)
    return is_met


def check_depth(corpus: Path, rounds: int) -> bool:
    models = [model_in(corpus, f"deep-{count}") for count in (100_000, 1_000_000)]
    with tempfile.TemporaryDirectory() as folder:
        small, large = fold_in_turns(models, Path(folder) / "out.onnx", rounds)
    is_fast = not small.failure and small.seconds < MOST_SECONDS and small.peak_bytes < MOST_BYTES
    report(models[0].stem, small, is_fast)
    if not report(models[1].stem, large, not large.failure) or small.failure:
        return False
    time, memory = large.seconds / small.seconds, large.peak_bytes / small.peak_bytes
    text = f"{time:.1f} in time ({large.cpu_seconds / small.cpu_seconds:.1f} in CPU time)"
    return (
        report("ratio", f"{text}, {memory:.1f} in memory", max(time, memory) <= MOST_RATIO)
        and is_fast
    )


def check_plan(model: Path, rounds: int) -> bool:
    run = median([measure([FOLDPLAN, "plan", model]) for _ in range(rounds)])
    return report(f"plan {model.stem}", run, not run.failure and run.seconds < MOST_PLAN_SECONDS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder of corpus models")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    plans = [check_plan(model_in(args.corpus, name), args.rounds) for name in BEST_OTHER]
    return 0 if check_depth(args.corpus, args.rounds) and all(plans) else 1


if __name__ == "__main__":
    sys.exit(main())
