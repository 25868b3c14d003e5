"""python -m bench.plain_torch MODEL OUT_FILE: the straightforward fold, in PyTorch on a GPU.

It loads each constant's sources whole, computes it on the card and appends it to one file. It knows
only the operators of the synthetic models, and writes no graph.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch

OPERATORS: dict[str, Callable[..., torch.Tensor]] = {
    "Transpose": lambda x: x.T.contiguous(),
    "Cast": lambda x: x.float(),
    "DequantizeLinear": lambda x, scale: x.float() * scale[:, None],
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "Add": torch.add,
}


def load(tensor: onnx.TensorProto, folder: Path) -> torch.Tensor:
    where = {entry.key: entry.value for entry in tensor.external_data}
    if where:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        count = int(where["length"]) // dtype.itemsize
        array = np.fromfile(folder / where["location"], dtype, count, offset=int(where["offset"]))
    else:
        array = onnx.numpy_helper.to_array(tensor).copy()
    return torch.from_numpy(array).reshape(tuple(tensor.dims)).cuda()


def main(model: str, output: str) -> None:
    graph = onnx.load(model, load_external_data=False).graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    makers: dict[str, onnx.NodeProto] = {}

    def compute(name: str) -> torch.Tensor:
        if name in stored:
            return load(stored[name], Path(model).parent)
        return OPERATORS[makers[name].op_type](*map(compute, makers[name].input))

    with open(output, "wb") as file:
        for node in graph.node:
            constants = [name for name in node.input if name in stored or name in makers]
            if len(constants) == len(node.input):
                makers[node.output[0]] = node
            else:
                for name in constants:
                    file.write(compute(name).cpu().numpy().data)


if __name__ == "__main__":
    main(*sys.argv[1:])
