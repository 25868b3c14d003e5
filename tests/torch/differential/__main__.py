"""Compares many random programs: PYTHONPATH=tests:python python -m tests.torch.differential"""

import argparse
import gc
import logging
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from .compare import compare, draw
from .shrink import shrink


def arguments():
    parser = argparse.ArgumentParser(description="Fold, reorder and split random .pt2 programs.")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--folder", type=Path, help="where to leave the last program's archives")
    parser.add_argument("--cache", type=Path, help="where to keep the exports, for later runs")
    parser.add_argument("--shrink", action="store_true", help="cut failing programs down")
    parser.add_argument("--half", action="store_true", help="convert too, and compare loosely")
    return parser.parse_args()


def check(seed, folder, args):
    """Prints the program if it fails, and returns what there is to count."""
    program, trial = draw(seed, args.half)
    outcome = compare(program, trial, folder, args.cache)
    if not outcome.differences:
        return outcome.counts
    differences = outcome.differences
    if args.shrink:
        program = shrink(program, lambda smaller: compare(smaller, trial, folder).differences)
        differences = compare(program, trial, folder).differences
    for command, difference in differences.items():
        print(f"# seed {seed}: {command}: {' '.join(difference.split())[:400]}")
    print(program.source, end="\n\n", flush=True)
    return outcome.counts + Counter(differences=1)


def main():
    args = arguments()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(args.first, args.first + args.count):
            counts += check(seed, args.folder or Path(scratch), args)
            if seed == args.first:
                gc.freeze()  # by now PyTorch is imported, and too large to scan again and again
    totals = ("programs", "simplified", "reordered", "chunked", "cut", "differences")
    print(", ".join(f"{counts[name]} {name}" for name in totals))
    return 1 if counts["differences"] else 0


if __name__ == "__main__":
    sys.exit(main())
