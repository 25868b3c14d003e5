"""Splits real models, chains the pieces against the original, and plans each piece alone.

python -m bench.split_models CORPUS/bert.ts.onnx CORPUS/llama.aten.pt2 ...

The card has room to build a third of the weights, or the largest node if that is more. The split
itself has 128 MiB.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from foldplan import verify

from bench.measure import FOLDPLAN

HOST_BUDGET = 128 << 20


def foldplan(*args: object) -> Any:
    command = [FOLDPLAN, *map(str, args), "--json", "-", "--quiet"]
    done = subprocess.run(command, capture_output=True, text=True)
    return json.loads(done.stdout) if done.stdout else sys.exit(done.stderr)


def dim_options(dims: list[dict[str, Any]]) -> list[str]:
    return [f"--dim={dim['name']}={dim['value']}" for dim in dims]


def plan_alone(piece: Path, dims: list[dict[str, Any]], card: list[object]) -> Any:
    used = " ".join(dim["name"] for dim in foldplan("plan", piece)["dims"])
    return foldplan("plan", piece, *dim_options([d for d in dims if d["name"] in used]), *card)


def fits_whole(plan: Any, is_offloaded: bool) -> bool:
    """A plan prefers more cuts to offloading, so there the `offload` strategy must answer."""
    if is_offloaded:
        return bool(plan["compile"]["strategies"]["offload"]["fits"])
    # A piece that is handed a size as a tensor cannot tell all its own, and has no verdict.
    return (
        plan["fits"] is not False
        and plan["run"]["fits"] is not False
        and len(plan["partitions"]) == 1
    )


def check(model: Path, folder: Path) -> bool:
    feed = dict(np.load(f"{model}.inputs.npz")) if model.suffix == ".onnx" else {}
    shapes = [f"--shape={name}={'x'.join(map(str, a.shape))}" for name, a in feed.items() if a.ndim]
    whole = foldplan("plan", model, *shapes)
    dims, build = dim_options(whole["dims"]), whole["compile"]
    budget = build["resident_peak_bytes"] - build["weight_bytes"] // 3
    misfit = foldplan("plan", model, *dims, "--device-budget", budget)["compile"]["misfit"]
    card = ["--device-budget", misfit["device_bytes"] if misfit else budget, "--device", "cpu"]

    options = ["-o", folder, "--no-sync", "--fold-host-budget", HOST_BUDGET, *dims, *card]
    made = foldplan("split", model, *options)
    peak = made["fold"]["measured"]["host_peak_bytes"]
    pieces = json.loads((folder / "manifest.json").read_text())["pieces"]
    alone = [plan_alone(folder / piece["file"], whole["dims"], card) for piece in pieces]
    fitting = sum(fits_whole(p, made["compile"]["offloads_pieces"]) for p in alone)
    error = verify(model, folder, measure=False).error
    print(
        f"{model.name:24}{len(pieces):3} pieces, {len(pieces) - fitting:3} overflow alone, "
        f"error {error:.1e}, split in {peak >> 20} MiB",
        flush=True,
    )
    return bool(fitting == len(pieces) >= 3 and error < 1e-3 and peak <= HOST_BUDGET)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    passed = True
    for model in parser.parse_args().models:
        with tempfile.TemporaryDirectory() as folder:
            passed &= check(model, Path(folder))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
