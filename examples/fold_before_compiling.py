"""Folds an FX graph, so that the compiler meets merged weights and has nothing left to fold.

python fold_before_compiling.py [BACKEND]

BACKEND is one of torch.compile's (default inductor), or tensorrt for Torch-TensorRT on a GPU.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import foldplan
import torch
from torch import nn
from torch.export.passes import move_to_device_pass


class LoraLinear(nn.Module):
    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width, width) / width)
        self.down = nn.Parameter(torch.randn(rank, width) / width)
        self.up = nn.Parameter(torch.randn(width, rank))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(x, self.weight + self.up @ self.down * 0.5)


def fold(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    with tempfile.TemporaryDirectory(dir=".") as folder:
        path = Path(folder, "folded.pt2")
        plan = foldplan.fold(program, path, fold_host_budget="1GiB", no_sync=True)
        print(f"Folded {plan['model']['node_count']} nodes to {plan['fold']['nodes_after']}.")
        return torch.export.load(path)


def compiled(program: torch.export.ExportedProgram, x: torch.Tensor, backend: str) -> Any:
    if backend != "tensorrt":
        return torch.compile(program.module(), backend=backend)(x)
    import torch_tensorrt

    program, x = move_to_device_pass(program, "cuda"), x.cuda()
    return torch_tensorrt.dynamo.compile(program, [x], min_block_size=1)(x).cpu()


def main(backend: str = "inductor") -> None:
    model = nn.Sequential(LoraLinear(256, 8), nn.ReLU(), LoraLinear(256, 8)).eval()
    x = torch.randn(4, 256)
    program = fold(torch.export.export(model, (x,)))
    with torch.no_grad():
        torch.testing.assert_close(compiled(program, x, backend), model(x), rtol=1e-2, atol=1e-4)
    print(f"Compiled with {backend}, it gives the model's results.")


if __name__ == "__main__":
    main(*sys.argv[1:])
