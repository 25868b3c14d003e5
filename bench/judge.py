"""python -m bench.judge MODEL FOLDED: do they agree on the model's sample input?"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

from bench.stretches import Stretches, wants_stretches

MOST_ERROR = 1e-4  # of an output's largest value


def plain_options() -> Any:
    """For running the graph as it is written, on one thread."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return options


def session_with(options: Any, model: str | bytes) -> Any:
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def plain_session(model: str | bytes) -> Any:
    options = plain_options()
    options.intra_op_num_threads = 0  # all cores
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.enable_mem_reuse = False  # planning it is slow for long graphs
    return session_with(options, model)


def open_session(model: str) -> Any:
    proto = onnx.load(model, load_external_data=False)
    return Stretches(proto, plain_session) if wants_stretches(proto) else plain_session(model)


def outputs(model: str, feed: dict[str, Any]) -> list[Any]:
    return list(open_session(model).run(None, feed))


def main(model: str, folded: str) -> None:
    feed, known = dict(np.load(f"{model}.inputs.npz")), Path(f"{model}.expected.npz")
    if not known.exists() or known.stat().st_mtime < Path(model).stat().st_mtime:
        np.savez(known, *outputs(model, feed))
    expected = np.load(known).values()
    for index, (got, want) in enumerate(zip(outputs(folded, feed), expected, strict=True)):
        if got.shape != want.shape:
            sys.exit(f"output {index} has shape {got.shape}, not {want.shape}")
        error = np.abs(got.astype(float) - want).max() / np.abs(want).max()
        if not error <= MOST_ERROR:
            sys.exit(f"output {index} is off by {error:.2g} of its largest value")


if __name__ == "__main__":
    main(*sys.argv[1:])
