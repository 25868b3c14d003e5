"""Folds a model in 64 MiB of memory, however large the model is.

python fold_larger_than_ram.py FOLDER MEBIBYTES

Writes FOLDER/large.onnx, whose one weight has that size and is stored transposed, and folds it to
FOLDER/folded.onnx. The folder needs room for both.
"""

import sys
from pathlib import Path

import foldplan
import numpy as np
import onnx
from onnx import TensorProto, helper

MIB = 1 << 20
COLUMNS = 4096
ROWS_IN_A_MIB = MIB // (4 * COLUMNS)


def write_model(path: Path, mebibytes: int) -> None:
    """y = x @ w.T, a MiB at a time."""
    data, rows = path.with_suffix(".weights"), mebibytes * ROWS_IN_A_MIB
    random = np.random.default_rng(0)
    with data.open("wb") as file:
        for _ in range(mebibytes):
            random.random((ROWS_IN_A_MIB, COLUMNS), np.float32).tofile(file)

    w = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[rows, COLUMNS])
    w.data_location = TensorProto.EXTERNAL
    w.external_data.add(key="location", value=data.name)
    nodes = [
        helper.make_node("Transpose", ["w"], ["transposed"]),
        helper.make_node("MatMul", ["x", "transposed"], ["y"]),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, COLUMNS])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, rows])
    graph = helper.make_graph(nodes, "large", [x], [y], [w])
    opsets = [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


def show(phase: str, done_bytes: int, total_bytes: int) -> None:
    if total_bytes and sys.stderr.isatty():
        print(f"{phase}: {done_bytes / total_bytes:.0%}", end="\r", file=sys.stderr)


def main(folder: Path, mebibytes: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_model(folder / "large.onnx", mebibytes)
    # Pass the path: a ModelProto would have to be in memory already.
    plan = foldplan.fold(
        folder / "large.onnx", folder / "folded.onnx", host_budget=64 * MIB, progress=show
    )
    peak_bytes = plan["fold"]["measured"]["host_peak_bytes"]
    print(
        f"Folded {plan['model']['weight_bytes'] // MIB} MiB in {peak_bytes // MIB} MiB of memory."
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), int(sys.argv[2]))
