"""Folds .pt2 archives, and has PyTorch compare each with its original.

python -m bench.check_pt2 CORPUS/*.pt2 [--through llama_lora.core]

Runs $FOLDPLAN, or else build/foldplan.

Each is folded under a host budget, and verified on its sample inputs and, if it is dynamic, at a
second size. An archive without weights is planned instead. Those named by --through also
go through torch.compile and torch.onnx.export, which need a C++ compiler and onnxscript.
"""

import argparse
import json
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import foldplan
import torch
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

from bench.measure import FOLDPLAN, measure


def run_command(*args: Path | str) -> tuple[dict[str, Any], str]:
    """The plan, and the time and peak memory that GNU time saw."""
    run = measure([FOLDPLAN, *args, "--quiet", "--json", "-"])
    if run.failure:
        raise RuntimeError(run.failure)
    return json.loads(run.output), str(run)


def has_weights(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return any(i.file_size for i in archive.infolist() if "/weights/weight_" in i.filename)


def through_compilers(original: ExportedProgram, folded: ExportedProgram) -> str:
    args, kwargs = original.example_inputs
    wanted = tree_leaves(original.module()(*args, **kwargs))
    onnx = torch.onnx.export(folded, args, kwargs=kwargs, dynamo=True, verbose=False)
    assert onnx is not None
    for model in (torch.compile(folded.module()), onnx):
        for got, want in zip(tree_leaves(model(*args, **kwargs)), wanted, strict=True):
            torch.testing.assert_close(got, want, rtol=0, atol=1e-4 * float(want.abs().max()))
    return "; torch.compile and torch.onnx.export agree"


def constant_products(program: ExportedProgram) -> int:
    """Matrix products that no input of the user leads to, such as LoRA's."""
    varying = set(program.graph_signature.user_inputs)
    for node in program.graph.nodes:
        if any(operand.name in varying for operand in node.all_input_nodes):
            varying.add(node.name)
    products = (torch.ops.aten.mm.default, torch.ops.aten.matmul.default)
    return sum(node.target in products and node.name not in varying for node in program.graph.nodes)


def check(path: Path, output: Path, args: argparse.Namespace) -> str:
    if not has_weights(path):
        plan, cost = run_command("plan", path)
        weights, peak = plan["model"]["weight_bytes"], plan["run"]["peak_bytes"]
        return f"planned in {cost}: weights {weights / 2**30:.2f} GiB, peak {peak / 2**30:.2f} GiB"
    budget = ["--device", "cpu", "--host-budget", args.host_budget, "--no-sync"]
    plan, cost = run_command("fold", path, "-o", output, *budget)
    with zipfile.ZipFile(output) as archive:
        if damaged := archive.testzip():
            raise RuntimeError(f"{damaged} has a wrong CRC")

    if not (found := foldplan.verify(path, output, measure=False)):
        raise RuntimeError(found)
    original, folded = torch.export.load(path), torch.export.load(output)
    return (
        f"{plan['model']['node_count']} to {plan['fold']['nodes_after']} nodes"
        f" ({constant_products(original)} to {constant_products(folded)} constant products),"
        f" {output.stat().st_size / path.stat().st_size:.3f} of the size, in {cost};"
        f" off by {found.error:.0e} at {len(found.sizes)} size(s)"
    ) + (through_compilers(original, folded) if path.stem in args.through else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", nargs="+", type=Path)
    parser.add_argument("--host-budget", default="128MiB")
    parser.add_argument("--through", action="append", default=[], metavar="STEM")
    args = parser.parse_args()
    failures = 0
    for path in args.archives:
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            try:
                outcome = check(path, Path(folder) / path.name, args)
            except (RuntimeError, AssertionError, foldplan.Error) as error:
                outcome, failures = f"FAILED: {error}", failures + 1
        print(f"{path.stem:28}{outcome}", flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
