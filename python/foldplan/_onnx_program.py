"""An ONNXProgram as a file that holds its graph, with each initializer lent as a data file."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
import torch

from foldplan._library import Job
from foldplan._tensors import element_bytes, has_values, lend

INLINE_BYTES = 1024


def _view_of(array: np.ndarray[Any, Any]) -> torch.Tensor:
    """The same memory as integers, as PyTorch takes none of NumPy's narrow floats."""
    with warnings.catch_warnings():  # that it is not writable
        warnings.simplefilter("ignore")
        whole = array if min(array.strides, default=0) >= 0 else array.copy()
        return torch.from_numpy(whole if whole.itemsize > 8 else whole.view(f"i{whole.itemsize}"))


class _Lender:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._files: dict[object, str] = {}
        self.transposed: dict[str, list[int]] = {}  # initializers' axes, in the order stored

    def _file_of(self, tensor: torch.Tensor) -> str:
        data = element_bytes(tensor.resolve_conj().resolve_neg())
        key = data.device, data.data_ptr(), data.shape, data.stride()
        if key not in self._files:
            self._files[key] = f"lent_{len(self._files)}"
            lend(self._job, self._files[key], data)
        return self._files[key]

    def _as_stored(self, value: Any, is_main: bool) -> torch.Tensor:
        """The exporter's optimizer leaves a folded Transpose as a view of the weight."""
        tensor = _view_of(value.const_value.numpy())
        order = sorted(range(tensor.dim()), key=lambda axis: -tensor.stride(axis))
        stored = tensor.permute(order)
        is_constant = is_main and not value.is_graph_input()
        if tensor.is_contiguous() or not stored.is_contiguous() or not is_constant:
            return tensor
        self.transposed[value.name] = order
        return stored

    def stand_in(self, value: Any, is_main: bool) -> Any:
        """What to save in the place of an initializer's tensor."""
        held = value.const_value
        if held is None or held.dtype == ir.DataType.STRING or held.dtype.bitwidth < 8:
            return held
        raw = held.raw if isinstance(held, ir.Tensor) else None
        if isinstance(raw, torch.Tensor) and held.nbytes > 0:
            if has_values(raw):
                location = self._file_of(raw)
            elif raw.untyped_storage().device.type == "meta":
                location = "absent"
            else:
                return held
        elif held.nbytes > INLINE_BYTES:
            location = self._file_of(self._as_stored(value, is_main))
        else:
            return held
        return ir.ExternalTensor(
            location, 0, held.nbytes, held.dtype, shape=held.shape, name=value.name
        )


def _restore_transposes(graph: Any, transposed: dict[str, list[int]]) -> None:
    for tensor in graph.initializer:
        if order := transposed.get(tensor.name):
            name, tensor.name = tensor.name, f"{tensor.name}.stored"
            tensor.dims[:] = [tensor.dims[axis] for axis in order]
            back = [order.index(axis) for axis in range(len(order))]
            graph.node.insert(
                0, onnx.helper.make_node("Transpose", [tensor.name], [name], perm=back)
            )


def save_graph(job: Job, program: Any, path: Path) -> None:
    model, lender = program.model, _Lender(job)
    held = {
        value: value.const_value
        for graph in model.graphs()
        for value in graph.initializers.values()
    }
    try:
        for value in held:
            value.const_value = lender.stand_in(value, value.graph is model.graph)
        proto = ir.to_proto(model)
    finally:
        for value, tensor in held.items():
            value.const_value = tensor
    _restore_transposes(proto.graph, lender.transposed)
    path.write_bytes(proto.SerializeToString())
