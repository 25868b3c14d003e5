"""Holds `--runtime onnxruntime` against onnxruntime's own peak on the CPU.

    python -m bench.onnxruntime_memory MODEL.onnx... [--dim batch=8 ...]

The measurement is the rise in resident memory during a second run, plus the inputs, with
onnxruntime's arena, memory patterns and optimisations off. It needs Linux and glibc.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

FOLDPLAN = os.environ.get("FOLDPLAN", str(Path(__file__).parents[1] / "build" / "foldplan"))
M_MMAP_THRESHOLD = -3


def resident_bytes(key: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(key))


def sample_inputs(model: Path, dims: dict[str, int]) -> dict[str, Any]:
    feed = {}
    for value in onnx.load(model, load_external_data=False).graph.input:
        tensor = value.type.tensor_type
        shape = [dim.dim_value or dims[dim.dim_param] for dim in tensor.shape.dim]
        feed[value.name] = np.ones(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return feed


def measure(model: Path, dims: dict[str, int]) -> int:
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_THRESHOLD, 1 << 15)  # so that what is freed stops being resident
    feed = sample_inputs(model, dims)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
    session.run(None, feed)  # pages in code and weights
    libc.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_bytes("VmRSS")
    session.run(None, feed)
    return resident_bytes("VmHWM") - before + sum(int(x.nbytes) for x in feed.values())


def predict(model: Path, dims: dict[str, int]) -> int:
    command = [FOLDPLAN, "plan", str(model), "--runtime", "onnxruntime", "--no-fold", "--json", "-"]
    command += [f"--dim={name}={size}" for name, size in dims.items()]
    plan = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return int(plan["run"]["activation_peak_bytes"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--dim", action="append", default=[], metavar="NAME=N")
    options = parser.parse_args()
    dims = {name: int(size) for name, size in (dim.split("=") for dim in options.dim)}
    for model in options.models:
        measured = measure(model, dims)
        error = predict(model, dims) / measured - 1
        print(f"{model.name:36}{measured / 2**20:9.1f} MiB{error:+8.1%}", flush=True)


if __name__ == "__main__":
    main()
