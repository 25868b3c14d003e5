"""Compares many random graphs: PYTHONPATH=tests:python python -m differential --count 20000"""

import argparse
import sys
import tempfile
from pathlib import Path

from differential.compare import compare


def main() -> int:
    parser = argparse.ArgumentParser(description="Fold random graphs and compare their results.")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--folder", type=Path, help="where to leave the last pair of models")
    parser.add_argument("--half", action="store_true", help="convert too, and compare loosely")
    args = parser.parse_args()
    graphs = runs = before = after = pieces = chunks = differences = 0
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(args.first, args.first + args.count):
            outcome = compare(seed, args.folder or Path(scratch), args.half)
            if outcome.difference:
                differences += 1
                print(f"seed {seed}: {outcome.difference.strip()[:400]}", flush=True)
            if outcome.runs:
                graphs += 1
                runs += outcome.runs
                before += outcome.nodes_before
                after += outcome.nodes_after
                pieces += outcome.pieces
                chunks += outcome.chunks
    print(f"{graphs} graphs, {runs} runs, {before} nodes to {after}, ", end="")
    print(f"{pieces} pieces, {chunks} chunked regions, {differences} differences")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
