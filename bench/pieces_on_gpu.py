"""Splits a transformer that is twice the device budget, and runs it piece by piece on the GPU.

python -m bench.pieces_on_gpu [--width N] [--device cpu]

The peak is all that the runner's process adds to the card, as NVML reports it.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from torch import Tensor, nn

from bench.measure import FOLDPLAN, MIB, ROOT, card_gauge, measure

BLOCKS, HEAD_WIDTH = 12, 128


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.project = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.attend(x).unflatten(-1, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        heads = nn.functional.scaled_dot_product_attention(q, k, v)
        x = x + self.project(heads.transpose(1, 2).flatten(2))
        return x + self.feed(x)


def make_model(folder: Path, width: int, device: str) -> tuple[int, Tensor]:
    """Writes model.pt2 and inputs.pt. Returns the weights' bytes and the right result."""
    torch.manual_seed(0)
    with torch.device(device), torch.no_grad():
        model = nn.Sequential(*(Block(width).bfloat16() for _ in range(BLOCKS)))
        x = torch.randn(2, width // 4, width).bfloat16()
        result = model(x).cpu()
    torch.export.save(torch.export.export(model.cpu(), (x.cpu(),)), folder / "model.pt2")
    torch.save([x.cpu()], folder / "inputs.pt")
    torch.cuda.empty_cache()
    return sum(weight.nbytes for weight in model.parameters()), result


def run_watched(command: list[str | Path], device: str) -> int:
    """Runs the command, and returns the most that it added to the card."""
    run = measure(command, gauge=card_gauge() if device == "cuda" else None)
    if run.failure:
        sys.exit(f"the runner {run.failure}")
    return run.device_bytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=4096)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--budget", type=int, help="in bytes; half the weights by default")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        weight_bytes, want = make_model(folder, args.width, args.device)
        budget = args.budget or weight_bytes // 2
        print(f"weights {weight_bytes / MIB:.0f} MiB, budget {budget / MIB:.0f} MiB", flush=True)
        for compiler in ("none", "torch-tensorrt"):
            split: list[str | Path] = [
                FOLDPLAN,
                "split",
                folder / "model.pt2",
                "-o",
                folder / "pieces",
            ]
            split += ["--device-budget", str(budget), "--compiler", compiler, "--device", "cpu"]
            plan = json.loads(subprocess.check_output([*split, "--no-sync", "--json", "-"]))
            predicted = plan["compile"]["strategies"]["foldplan"]["phases"]["run"]["device_bytes"]

            runner: list[str | Path] = [sys.executable, ROOT / "examples" / "run_pieces_torch.py"]
            runner += [folder / "pieces", folder / "inputs.pt", folder / "outputs.pt", args.device]
            peak = run_watched(runner, args.device)
            (got,) = torch.load(folder / "outputs.pt", map_location="cpu")
            print(
                f"--compiler {compiler}: {len(plan['partitions'])} pieces, {plan['residency']}, "
                f"predicted {predicted / MIB:.0f} MiB, measured {peak / MIB:.0f} MiB, "
                f"largest difference {(got.float() - want.float()).abs().max():g}",
                flush=True,
            )


if __name__ == "__main__":
    main()
