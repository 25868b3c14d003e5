"""Folds .pt2 archives, and has PyTorch compare each with its original.

python -m bench.check_pt2 CORPUS/*.pt2 [--through llama_lora.core]

Runs $FOLDPLAN, or else build/foldplan.

Each is folded under a host budget, and called twice on its sample inputs and, if it is dynamic,
twice at a second size. An archive without weights is planned instead. Those named by --through also
go through torch.compile and torch.onnx.export, which need a C++ compiler and onnxscript.
"""

import argparse
import json
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from bench.measure import FOLDPLAN, measure

# Of a result's largest magnitude. Other dtypes must be equal.
TOLERANCE = {torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 2e-2}
TOLERANCE |= {torch.float64: 1e-10, torch.complex64: 1e-4}

Call = tuple[tuple[Any, ...], dict[str, Any]]


class WideProducts(TorchDispatchMode):  # type: ignore[misc, unused-ignore]
    """Computes bfloat16 products in float32, which is many times faster on most CPUs."""

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_product = op.overloadpacket.__name__ in ("mm", "bmm", "addmm")
        if is_product and args[0].dtype == torch.bfloat16:
            return op(*(operand.float() for operand in args), **kwargs or {}).bfloat16()
        return op(*args, **kwargs or {})


def foldplan(*args: Path | str) -> tuple[dict[str, Any], str]:
    """The plan, and the time and peak memory that GNU time saw."""
    run = measure([FOLDPLAN, *args, "--quiet", "--json", "-"])
    if run.failure:
        raise RuntimeError(run.failure)
    return json.loads(run.output), str(run)


def has_weights(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return any(i.file_size for i in archive.infolist() if "/weights/weight_" in i.filename)


def sample_calls(program: ExportedProgram) -> list[Call]:
    """The sample inputs, and if they are dynamic the same with each such axis one longer."""
    samples, structure = tree_flatten(program.example_inputs)
    placeholders = program.graph.find_nodes(op="placeholder")
    longer, is_dynamic = [], False
    for node, sample in zip(placeholders[-len(samples) :], samples, strict=True):
        for axis, size in enumerate(node.meta["val"].shape if isinstance(sample, Tensor) else ()):
            if isinstance(size, torch.SymInt):
                sample, is_dynamic = torch.cat([sample, sample.narrow(axis, 0, 1)], axis), True
        longer.append(sample)
    return [tree_unflatten(leaves, structure) for leaves in [samples, longer][: 1 + is_dynamic]]


def difference(got: Any, want: Any) -> float:
    worst = 0.0
    for ours, theirs in zip(tree_leaves(got), tree_leaves(want), strict=True):
        if ours is None and theirs is None:
            continue
        ours, theirs = torch.as_tensor(ours), torch.as_tensor(theirs)
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            raise RuntimeError(f"{ours.dtype}{ours.shape} for {theirs.dtype}{theirs.shape}")
        differs = ~torch.isclose(ours, theirs, rtol=0, atol=0, equal_nan=True)
        if not differs.any():
            continue
        if theirs.dtype not in TOLERANCE:
            raise RuntimeError(f"a result of {theirs.dtype} differs")
        error = float((ours - theirs)[differs].abs().max() / theirs.abs().nan_to_num(0, 0).max())
        if not error <= TOLERANCE[theirs.dtype]:
            raise RuntimeError(f"a result is off by {error:.1e}")
        worst = max(worst, error)
    return worst


def through_compilers(program: ExportedProgram, call: Call, want: Any) -> str:
    args, kwargs = call
    compiled = difference(torch.compile(program.module())(*args, **kwargs), want)
    onnx = torch.onnx.export(program, args, kwargs=kwargs, dynamo=True, verbose=False)
    assert onnx is not None
    exported = difference(onnx(*args, **kwargs), want)
    return f"; torch.compile off by {compiled:.0e}, torch.onnx.export by {exported:.0e}"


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
        plan, cost = foldplan("plan", path)
        weights, peak = plan["model"]["weight_bytes"], plan["run"]["peak_bytes"]
        return f"planned in {cost}: weights {weights / 2**30:.2f} GiB, peak {peak / 2**30:.2f} GiB"
    budget = ["--device", "cpu", "--host-budget", args.host_budget, "--no-sync"]
    plan, cost = foldplan("fold", path, "-o", output, *budget)
    with zipfile.ZipFile(output) as archive:
        if damaged := archive.testzip():
            raise RuntimeError(f"{damaged} has a wrong CRC")

    original, folded = torch.export.load(path), torch.export.load(output)
    calls, before, after = sample_calls(original), original.module(), folded.module()
    with WideProducts():
        results = [before(*inputs, **keywords) for inputs, keywords in calls * 2]
        worst = max(
            difference(after(*inputs, **keywords), want)
            for (inputs, keywords), want in zip(calls * 2, results, strict=True)
        )
    return (
        f"{plan['model']['node_count']} to {plan['fold']['nodes_after']} nodes"
        f" ({constant_products(original)} to {constant_products(folded)} constant products),"
        f" {output.stat().st_size / path.stat().st_size:.3f} of the size, in {cost};"
        f" off by {worst:.0e} at {len(calls)} size(s)"
    ) + (through_compilers(folded, calls[0], results[0]) if path.stem in args.through else "")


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
            except RuntimeError as error:
                outcome, failures = f"FAILED: {error}", failures + 1
        print(f"{path.stem:28}{outcome}", flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
