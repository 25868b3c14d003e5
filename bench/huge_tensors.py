"""Folds tensors of more than 2^31 and 2^32 elements, and checks every element of the results.

python -m bench.huge_tensors FOLDER [OPTION...]

The options go to foldplan, such as `--device cuda`. The source is a sparse file of zeros with marks
around each 32-bit limit. A result takes up to 9 GiB in the folder.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench.measure import FOLD_EVERYTHING, fold_command, measure, remove

ROWS, COLUMNS = 65_539, 65_543
COUNT = ROWS * COLUMNS
PLACES = [0, 2**31 - 1, 2**31, 2**31 + 77_777, 2**32 - 1, 2**32, 2**32 + 99_999, COUNT - 1]
MARKS = {place: value for value, place in enumerate(PLACES, 1)}

# Nodes from the int8 matrix `w` to `y`; y's type and shape; its elements that are not zero.
Case = tuple[list[onnx.NodeProto], int, list[int], dict[int, int]]


def node(kind: str, inputs: str, output: str = "y", **attributes: Any) -> onnx.NodeProto:
    return helper.make_node(kind, inputs.split(), [output], **attributes)


def cases() -> Iterator[tuple[str, Case]]:
    flat, wide = node("Reshape", "w flat", "f"), node("Cast", "f", "r", to=TensorProto.FLOAT)
    turned = {p % COLUMNS * ROWS + p // COLUMNS: v for p, v in MARKS.items()}
    yield "Transpose", ([node("Transpose", "w")], TensorProto.INT8, [COLUMNS, ROWS], turned)
    half = node("Cast", "f", to=TensorProto.FLOAT16)
    yield "Cast of one axis", ([flat, half], TensorProto.FLOAT16, [COUNT], MARKS)
    picked = dict(enumerate(MARKS.values()))
    yield "Gather", ([flat, node("Gather", "f places")], TensorProto.INT8, [len(MARKS)], picked)
    total = {0: sum(MARKS.values())}
    yield "ReduceSum", ([flat, wide, node("ReduceSum", "r")], TensorProto.FLOAT, [1], total)
    squares = {0: sum(v * v for v in MARKS.values())}
    yield "MatMul", ([flat, wide, node("MatMul", "r r")], TensorProto.FLOAT, [], squares)


def save(path: Path, case: Case) -> None:
    nodes, kind, shape, _ = case
    w = TensorProto(
        name="w",
        dims=[ROWS, COLUMNS],
        data_type=TensorProto.INT8,
        data_location=TensorProto.EXTERNAL,
    )
    w.external_data.add(key="location", value=f"{path.name}.data")
    small = [
        numpy_helper.from_array(np.array(v), name)
        for name, v in (("flat", [-1]), ("places", PLACES))
    ]
    output = helper.make_tensor_value_info("y", kind, shape)
    graph = helper.make_graph(nodes, "huge", [], [output], [w, *small])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), path)


def nonzero_elements(path: Path) -> dict[int, int] | None:
    """Of the output; None if it was not folded."""
    graph = onnx.load(path, load_external_data=False).graph
    if any(n.op_type != "Identity" for n in graph.node):
        return None
    (tensor,) = graph.initializer
    if where := {entry.key: entry.value for entry in tensor.external_data}:
        dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
        array: Any = np.memmap(
            path.parent / where["location"], dtype, "r", int(where["offset"]), np.prod(tensor.dims)
        )
    else:
        array = numpy_helper.to_array(tensor).ravel()
    bits, step = array.view(f"u{array.itemsize}"), 2**24
    starts = (s for s in range(0, len(bits), step) if bits[s : s + step].max())
    return {
        s + int(i): int(array[s + i]) for s in starts for i in np.flatnonzero(bits[s : s + step])
    }


def main(folder: Path, options: list[str]) -> None:
    model, output, wrong = folder / "huge.onnx", folder / "huge-folded.onnx", []
    with open(f"{model}.data", "wb") as data:
        for place, value in MARKS.items():
            data.seek(place)
            data.write(bytes([value]))
    for name, case in cases():
        save(model, case)
        run = measure(fold_command(model, output, *FOLD_EVERYTHING, "--no-sync", *options))
        is_right = not run.failure and nonzero_elements(output) == case[3]
        print(f"{name:18}{'right' if is_right else 'WRONG':7}{run}", flush=True)
        wrong += [name] * (not is_right)
        remove(output)
    remove(model)
    sys.exit(f"wrong: {', '.join(wrong)}" if wrong else None)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
