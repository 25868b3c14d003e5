"""Converts ONNX models with --half and with onnxconverter-common, and judges both results.

python -m bench.precision.half_onnx [--published] [--alone] [MODEL...]

A result must pass onnx.checker's full check, load in onnxruntime at its defaults, and be within
1e-2 of each output's largest value. Inputs are random, with 32 for each dynamic size but the batch.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from huggingface_hub import hf_hub_download

from bench.judge import session_with
from bench.measure import Command, fold_command, measure
from bench.published import SOURCES, Feed, error

TOLERANCE = 1e-2
PUBLISHED = {
    "minilm": "onnx/model.onnx",
    "piper": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "kokoro": "onnx/model.onnx",
}


def session(path: Path) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return session_with(options, str(path))


def random_feed(ports: Any) -> Feed:
    rng, feed = np.random.default_rng(0), Feed()
    for port in ports:
        shape = [n if isinstance(n, int) else 32 if i else 1 for i, n in enumerate(port.shape)]
        if "float" in port.type:
            feed[port.name] = rng.standard_normal(shape, np.float32)
        elif "mask" in port.name or "bool" in port.type:
            feed[port.name] = np.ones(shape, bool if "bool" in port.type else np.int64)
        else:
            feed[port.name] = rng.integers(0, 2 if "type" in port.name else 50, shape)
    return feed


def verdict(command: Command, output: Path, feed: Feed, wanted: list[Any]) -> tuple[bool, str]:
    if measure(command).failure:
        return False, "does not convert"
    step = "fails the checker"
    try:
        onnx.checker.check_model(output, full_check=True)
        step = "does not run"
        pairs = zip(session(output).run(None, feed), wanted, strict=True)
    except Exception:  # neither library's errors share a narrower base
        return False, step
    worst = float(np.max([error(got, want) for got, want in pairs]))
    return worst <= TOLERANCE, f"{worst:.1e}"


def compare(path: Path, feed: Feed | None, is_alone: bool) -> list[tuple[bool, str]]:
    original = session(path)
    feed = feed or random_feed(original.get_inputs())
    wanted = original.run(None, feed)
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "half.onnx"), Path(folder, "rival.onnx")
        commands = {
            ours: fold_command(path, ours, "--half", "float16", "--no-sync"),
            theirs: [sys.executable, "-m", "bench.precision.rivals", "half", path, theirs],
        }
        outputs = [ours] if is_alone else [ours, theirs]
        return [verdict(commands[output], output, feed, wanted) for output in outputs]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--published", action="store_true", help=f"also {', '.join(PUBLISHED)}")
    parser.add_argument("--alone", action="store_true", help="without onnxconverter-common")
    args = parser.parse_args()
    cases: list[tuple[str, Path, Feed | None]] = [(path.stem, path, None) for path in args.models]
    for name, file in PUBLISHED.items() if args.published else ():
        path = Path(hf_hub_download(SOURCES[name].repository, file))
        cases.append((name, path, SOURCES[name].feed(2, 14)))
    print("| Model | foldplan | onnxconverter-common |\n| --- | --- | --- |")
    rows = []
    for name, path, feed in cases:
        rows.append(compare(path, feed, args.alone))
        print(f"| {name} | {' | '.join(text for _, text in rows[-1])} |", flush=True)
    counts = [sum(is_right for is_right, _ in column) for column in zip(*rows, strict=True)]
    print(f"| Right, of {len(rows)} | {' | '.join(map(str, counts))} |")
    return counts[0] != len(rows)


if __name__ == "__main__":
    sys.exit(main())
