"""The comparison with other folders as a picture: time and peak memory, a row a model."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib.pyplot as plt

from bench.measure import MIB, Run

# Okabe and Ito's colours, with a shape each.
MARKS = {
    "foldplan": ("#000000", "o"),
    "cp": ("#999999", "|"),
    "onnxruntime": ("#0072B2", "s"),
    "onnxscript": ("#009E73", "^"),
    "onnxsim": ("#E69F00", "D"),
    "onnxslim": ("#D55E00", "v"),
    "polygraphy": ("#CC79A7", "P"),
}


def draw(results: Mapping[str, Mapping[str, Run]], path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "foldplan", "font.size": 9})
    figure, (time, memory) = plt.subplots(1, 2, sharey=True, figsize=(9, 5.5), layout="constrained")
    for tool, (colour, shape) in MARKS.items():
        runs = {
            row: each[tool] for row, each in enumerate(results.values()) if not each[tool].failure
        }
        style = {"color": colour, "marker": shape, "markersize": 5, "linestyle": ""}
        time.plot([run.seconds for run in runs.values()], list(runs), label=tool, **style)
        memory.plot([run.peak_bytes / MIB for run in runs.values()], list(runs), **style)
    for axes, label in ((time, "Seconds"), (memory, "Peak memory, MiB")):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlabel(label)
        axes.grid(color="#e5e5e5")
    time.set_yticks(range(len(results)), list(results))
    time.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(MARKS), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
