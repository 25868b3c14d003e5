"""python -m bench.precision.half_pt2 CORPUS/*.pt2: --half, judged on each archive's sample inputs.

An error is the largest difference, as a share of the largest value of that output.
"""

import sys
import tempfile
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves

from bench.check_pt2 import foldplan

TOLERANCE = 1e-2


@torch.no_grad()
def compare(path: Path, output: Path) -> bool:
    plan, _ = foldplan("fold", path, "-o", output, "--half", "float16", "--no-sync")
    original = torch.export.load(path)
    args, kwargs = original.example_inputs
    wanted = tree_leaves(original.module()(*args, **kwargs))
    results = tree_leaves(torch.export.load(output).module()(*args, **kwargs))
    pairs = [(a, b) for a, b in zip(results, wanted, strict=True) if isinstance(b, torch.Tensor)]
    assert all(got.dtype == want.dtype for got, want in pairs)
    worst = torch.stack([(got - want).abs().max() / want.abs().max() for got, want in pairs]).max()
    ratio = plan["run"]["weight_bytes"] / plan["model"]["weight_bytes"]
    print(f"| {path.stem} | {ratio:.2f} | {worst:.1e} |", flush=True)
    return bool(worst <= TOLERANCE)


def main() -> int:
    print("| Archive | Weights, as a share | Error |\n| --- | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [compare(Path(path), Path(folder, "half.pt2")) for path in sys.argv[1:]]
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
