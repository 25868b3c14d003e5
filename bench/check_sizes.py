"""Checks the planned size of every tensor against what onnxruntime really produces.

    python bench/check_sizes.py CORPUS/*.onnx

Each MODEL.onnx needs its sample inputs beside it, in MODEL.onnx.inputs.npz.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

Measured = dict[str, tuple[list[int], int]]


def planned_values(foldplan: Path, model: Path, feed: dict[str, Any]) -> dict[str, Any]:
    command = [str(foldplan), "plan", str(model), "--no-fold", "--quiet", "--json", "-"]
    for name, array in feed.items():
        if array.ndim > 0:
            command += ["--shape", f"{name}={'x'.join(map(str, array.shape))}"]
    plan = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {value["name"]: value for value in plan["graph"]["values"]}


def measure(path: Path, feed: dict[str, Any]) -> Measured:
    """The shape and bytes of each node's results in a run without optimisations.

    Fetching every tensor would hold them all at once. So the graph gives each one's Shape, and an
    empty slice of it that shows its element type.
    """
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    names = [name for node in graph.node for name in node.output if name]
    make_node = onnx.helper.make_node
    zero = onnx.numpy_helper.from_array(np.zeros(1, np.int64), "probe.zero")
    graph.initializer.append(zero)
    del graph.value_info[:], graph.output[:]
    nodes = list(graph.node)
    probed = []
    for node in nodes:
        probed.append(node)
        for name in filter(None, node.output):
            probed += [
                make_node("Shape", [name], [f"{name}.shape"]),
                make_node("Flatten", [name], [f"{name}.flat"], axis=0),
                make_node("Slice", [f"{name}.flat", zero.name, zero.name], [f"{name}.empty"]),
            ]
    graph.ClearField("node")
    graph.node.extend(probed)
    graph.output.extend(
        onnx.ValueInfoProto(name=f"{name}.{probe}")
        for name in names
        for probe in ("shape", "empty")
    )
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(path.parent)
    )
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    results = session.run(None, feed)
    return {
        name: (shape.tolist(), int(shape.prod()) * empty.itemsize)
        for name, shape, empty in zip(names, results[::2], results[1::2], strict=True)
    }


def check(foldplan: Path, model: Path) -> bool:
    feed = dict(np.load(f"{model}.inputs.npz"))
    values = planned_values(foldplan, model, feed)
    measured = measure(model, feed)
    misses = [
        name
        for name, (shape, size) in measured.items()
        if [values[name][key] for key in ("shape", "size_bytes", "certainty")]
        != [shape, size, "exact"]
    ]
    print(f"{model.name}: {len(measured) - len(misses)} of {len(measured)} exact", flush=True)
    for name in misses[:5]:
        print(f"    really {measured[name]}, planned {values[name]}")
    return not misses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    default = Path(__file__).resolve().parents[1] / "build" / "foldplan"
    parser.add_argument("--foldplan", type=Path, default=default)
    args = parser.parse_args()
    return 0 if all([check(args.foldplan, model) for model in args.models]) else 1


if __name__ == "__main__":
    sys.exit(main())
