"""Exports a network in the format that its file's suffix stands for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.corpus import OPSET, SEED, architectures


def randomise(net: torch.nn.Module) -> None:
    """Add noise to tensors that start out uniform: zeros and ones would hide folding errors."""
    for tensor in net.state_dict().values():
        if tensor.is_floating_point() and not tensor.is_meta and tensor.min() == tensor.max():
            tensor.add_(torch.empty_like(tensor).uniform_(-0.1, 0.1))


def export(architecture: str, path: Path) -> None:
    torch.manual_seed(SEED)
    model: architectures.Model = getattr(architectures, architecture)()
    randomise(model.net)

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.net = model.net

        def forward(self, *args: torch.Tensor) -> torch.Tensor:
            return model.call(self.net, *args)

    net, args = Wrapper().eval(), tuple(model.inputs.values())
    names = {"input_names": list(model.inputs), "output_names": ["output"], "opset_version": OPSET}

    def shapes(dim: Callable[[str], Any]) -> tuple[Any] | None:
        axes = (
            {i: dim(d) for i, d in model.dynamic.get(name, {}).items()} for name in model.inputs
        )
        return (tuple(axes),) if model.dynamic else None

    options: dict[str, Any]
    if path.name.endswith(".ts.onnx"):
        options = {"dynamo": False, "do_constant_folding": False, "dynamic_axes": model.dynamic}
        torch.onnx.export(net, args, str(path), **options, **names)
    elif path.name.endswith(".dynamo.onnx"):
        named = shapes(lambda name: torch.export.Dim(name, max={"batch": 64, "seq": 512}[name]))
        options = {"dynamo": True, "optimize": False, "dynamic_shapes": named, "verbose": False}
        torch.onnx.export(net, args, str(path), external_data=True, **options, **names)
    else:
        # Named dimensions fail Llama's stride guards.
        unnamed = shapes(lambda _: torch.export.Dim.DYNAMIC)
        program = torch.export.export(net, args, dynamic_shapes=unnamed, strict=False)
        if path.name.endswith(".core.pt2"):
            program = program.run_decompositions()
        torch.export.save(program, path)
    if path.suffix == ".onnx":
        np.savez(f"{path}.inputs.npz", **{name: t.numpy() for name, t in model.inputs.items()})
