"""Runs ONNX's node tests and lists those that are not right.

PYTHONPATH=tests python -m nodes [PATTERN] [--check fold|shapes|symbols] [--vary N] [OPTIONS]

OPTIONS go to foldplan.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

import onnx
from nodes import cases, checks, variations


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m nodes", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--check", choices=checks.CHECKS, action="append", help="default: all")
    parser.add_argument("--folder", type=Path, help="where to leave the last case's files")
    parser.add_argument("--vary", type=int, metavar="N", help="draw N variations an operator")
    args, options = parser.parse_known_args()
    found = cases.load(args.pattern)
    if args.vary:
        found = list(variations.draw(found, range(args.vary)))
    faults = 0
    with tempfile.TemporaryDirectory() as scratch:
        for check in args.check or checks.CHECKS:
            counts = Counter(right=0, left=0, wrong=0, failed=0)
            for case in filter(cases.can_fold if check == "fold" else None, found):
                verdict = checks.judge(check, case, args.folder or Path(scratch), *options)
                counts[verdict.kind] += 1
                if verdict.kind != "right":
                    print(f"{check} {verdict.kind} {case.name}: {verdict.detail}")
            summary = ", ".join(f"{count} {kind}" for kind, count in counts.items())
            print(f"onnx {onnx.__version__}, {check}: {summary}")
            faults += counts["wrong"] + counts["failed"]
    return 1 if faults else 0


sys.exit(main())
