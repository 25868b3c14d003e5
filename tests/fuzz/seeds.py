"""Writes small inputs of each kind for `make fuzz` to start from: seeds.py FOLDER."""

import sys
from pathlib import Path

import onnx
from onnx import numpy_helper
from support.command import run

NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
LARGEST_BYTES = 4096


def with_constant_inputs(case):
    """The case's model with its inputs as initializers, so that it is evaluated."""
    model = onnx.load(case / "model.onnx")
    if not all(value.type.HasField("tensor_type") for value in model.graph.input):
        return model
    for index, value in enumerate(model.graph.input):
        array = numpy_helper.to_array(onnx.load_tensor(case / f"test_data_set_0/input_{index}.pb"))
        model.graph.initializer.append(numpy_helper.from_array(array, value.name))
    model.graph.ClearField("input")
    return model


def main(folder):
    for kind in ("model", "plan", "buffers"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for index, case in enumerate(sorted(NODE_TESTS.iterdir())):
        model = with_constant_inputs(case) if index % 4 else onnx.load(case / "model.onnx")
        if model.ByteSize() <= LARGEST_BYTES:
            onnx.save(model, folder / "model" / f"{case.name}.onnx")
    for name in ("test_if", "test_loop11", "test_softmax_example_expanded", "test_nonzero_example"):
        output = folder / "plan" / f"{name}.json"
        run("plan", NODE_TESTS / name / "model.onnx", "--json", output)
    (folder / "buffers" / "three.csv").write_text(
        "id,lower,upper,size\na,0,2,8\nb,1,3,4\nc,2,4,8\n"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
