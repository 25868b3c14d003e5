"""python -m bench.precision.speed FOLDER [GIB]: times both conversions, their rivals and cp.

The model is a chain of products with float32 weights in a data file, which is in the page cache.
Nothing is flushed. Our times are medians of three, and the rivals run once.
"""

import shutil
import sys
from pathlib import Path

import numpy as np

from bench.corpus.synthetic import Graph
from bench.measure import GIB, Command, Run, files_of, fold_command, measure, median, warm

WIDTH = 4096


def make(path: Path, gib: float) -> None:
    g, x = Graph(path, WIDTH), "x"
    with open(f"{path}.data", "wb") as data:
        while data.tell() < gib * GIB:
            x = g.op("Relu", g.op("MatMul", x, g.streamed(data, WIDTH, WIDTH, np.float32)))
    g.save(x)


def timed(command: Command, outputs: Path, times: int) -> Run:
    runs = []
    for _ in range(times):
        outputs.mkdir()
        runs.append(measure(command))
        shutil.rmtree(outputs)
    return median(runs)


def main(folder: Path, gib: float) -> None:
    model, outputs = folder / "products.onnx", folder / "outputs"
    make(model, gib)
    warm(files_of(model))
    ours = fold_command(model, outputs / "ours.onnx", "--no-sync", "--fold-host-budget", "64MiB")
    rivals, theirs = [sys.executable, "-m", "bench.precision.rivals"], outputs / "rival.onnx"
    commands: list[tuple[str, Command, int]] = [
        ("cp", ["cp", "--reflink=never", *files_of(model), outputs], 3),
        ("--half float16", [*ours, "--half", "float16"], 3),
        ("--quantize int4", [*ours, "--quantize", "int4"], 3),
        ("onnxconverter-common", [*rivals, "half", model, theirs], 1),
        ("MatMulNBitsQuantizer", [*rivals, "int4", model, theirs], 1),
    ]
    for name, command, times in commands:
        print(f"{name}: {timed(command, outputs, times)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]) if len(sys.argv) > 2 else 3)
