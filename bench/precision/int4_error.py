"""python -m bench.precision.int4_error MODEL: --quantize int4 beside MatMulNBitsQuantizer.

The error is that of all the model's matrices together, as onnxruntime expands them.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper

from bench.measure import fold_command


def expanded(path: Path) -> dict[str, Any]:
    """The matrix of each quantized product, by the name of its result."""
    model, matrices = onnx.load(path), {}
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in (node for node in model.graph.node if node.op_type == "MatMulNBits"):
        del node.input[4:]  # a bias
        x, y = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
            for name in (node.input[0], node.output[0])
        )
        alone = helper.make_graph([node], "product", [x], [y], [weights[n] for n in node.input[1:]])
        proto = helper.make_model(alone, opset_imports=model.opset_import, ir_version=9)
        identity = np.eye(helper.get_node_attr_value(node, "K"), dtype=np.float32)
        session = ort.InferenceSession(proto.SerializeToString(), None, ["CPUExecutionProvider"])
        matrices[y.name] = session.run(None, {x.name: identity})[0]
    return matrices


def main(path: Path) -> None:
    graph = onnx.load(path).graph
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    products = [n for n in graph.node if n.op_type == "MatMul" and n.input[1] in weights]
    wanted = {node.output[0]: weights[node.input[1]] for node in products}
    print("| Block | foldplan | onnxruntime |\n| ---: | ---: | ---: |")
    for block in (16, 32, 128):
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = Path(folder, "int4.onnx"), Path(folder, "rival.onnx")
            for command in (
                fold_command(path, ours, "--no-fold", "--quantize", f"int4,block={block}"),
                [sys.executable, "-m", "bench.precision.rivals", "int4", path, theirs, block],
            ):
                subprocess.run(list(map(str, command)), check=True, capture_output=True)
            both = expanded(ours), expanded(theirs)
        norm = np.linalg.norm([np.linalg.norm(wanted[name]) for name in both[1]])
        errors = [
            np.linalg.norm([np.linalg.norm(side[name] - wanted[name]) for name in both[1]]) / norm
            for side in both
        ]
        print(f"| {block} | {errors[0]:.6f} | {errors[1]:.6f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
