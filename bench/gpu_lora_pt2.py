"""Folds unmerged LoRA layers in a .pt2 with foldplan and with Inductor's folder, on one GPU.

python bench/gpu_lora_pt2.py build/foldplan [--folder DIR]

Needs torch and nvidia-ml-py, an otherwise idle GPU, and 17 GiB free in the folder. foldplan's
device peak is the rise in the card's used memory, its CUDA context included; Inductor's is
torch.cuda.max_memory_allocated, which leaves the context out. The exit status says whether
foldplan kept its budgets and gave the right weights, and whether Inductor then had nothing to do.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch._inductor.constant_folding import constant_fold

GIB = 2**30

# A child's peak resident memory starts at its parent's, so a small parent must stand between.
MEASURE = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss * 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Lora(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, width: int, rank: int, device: str) -> None:
        super().__init__()

        def weight(rows: int, columns: int) -> nn.Parameter:
            values = torch.randn(rows, columns, device=device) * width**-0.5
            return nn.Parameter(values.bfloat16(), requires_grad=False)

        self.w, self.a, self.b = weight(width, width), weight(rank, width), weight(width, rank)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.w + self.b @ self.a * 2.0)


@dataclass
class Cost:
    seconds: float
    device_bytes: int
    host_bytes: int

    def __str__(self) -> str:
        sizes = f"{self.device_bytes / GIB:10.3f} GiB{self.host_bytes / GIB:10.3f} GiB"
        return f"{self.seconds:8.2f} s{sizes}"


class Watch(threading.Thread):
    """The most that a gauge rises by while the block runs."""

    def __init__(self, gauge: Callable[[], int]) -> None:
        super().__init__()
        self.gauge, self.first, self.rise = gauge, gauge(), 0
        self.done = threading.Event()

    def run(self) -> None:
        while not self.done.wait(0.002):
            self.rise = max(self.rise, self.gauge() - self.first)

    def __enter__(self) -> "Watch":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.done.set()
        self.join()


def card_gauge(device: str) -> Callable[[], int]:
    if device == "cpu":
        return lambda: 0
    import pynvml

    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetHandleByIndex(0)
    return lambda: int(pynvml.nvmlDeviceGetMemoryInfo(card).used)


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def run_foldplan(command: list[str], device: str) -> Cost:
    start = time.perf_counter()
    with Watch(card_gauge(device)) as card:
        done = subprocess.run(
            [sys.executable, "-S", "-c", MEASURE, *command], stdout=subprocess.PIPE, check=True
        )
    return Cost(time.perf_counter() - start, card.rise, int(done.stdout.split()[-1]))


def run_inductor(module: torch.fx.GraphModule, device: str) -> Cost:
    """The folder alone, on a module that is loaded already. The host figure is the process's."""
    gc.collect()
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    with Watch(resident_bytes) as host:
        constant_fold(module)
        if device == "cuda":
            torch.cuda.synchronize()
    peak = torch.cuda.max_memory_allocated() if device == "cuda" else 0
    return Cost(time.perf_counter() - start, peak, host.first + host.rise)


def constants(module: torch.fx.GraphModule) -> list[Tensor]:
    return [getattr(module, node.target) for node in module.graph.find_nodes(op="get_attr")]


def measure(args: argparse.Namespace, folder: Path) -> bool:
    torch.manual_seed(0)
    source, output, report = folder / "lora.pt2", folder / "folded.pt2", folder / "plan.json"
    model = nn.Sequential(*(Lora(args.width, args.rank, args.device) for _ in range(args.layers)))
    x = torch.randn(4, args.width, device=args.device).bfloat16()
    program = torch.export.export(model, (x,)).run_decompositions()
    torch.export.save(program, source)
    print(
        f"{source.stat().st_size / GIB:.3f} GiB of {args.layers} layers, torch {torch.__version__}"
    )
    print(torch.cuda.get_device_name() if args.device == "cuda" else "no GPU: a dry run")
    print(f"{'':40}{'time':>10}{'device peak':>14}{'host peak':>14}", flush=True)

    costs = []
    for device in dict.fromkeys([args.device, "cpu"][::-1]):
        output.unlink(missing_ok=True)
        options = ["--device", device, "--device-budget", "1GiB", "--host-budget", "1GiB"]
        files = [str(source), "-o", str(output), "--no-sync", "--quiet", "--json", str(report)]
        costs.append(run_foldplan([str(args.foldplan), "fold", *files, *options], args.device))
        print(f"{f'foldplan --device {device}, file to file':40}{costs[-1]}", flush=True)
    device_tiles = json.loads(report.read_text())["fold"]["measured"]["device_tiles"]
    source.unlink()

    module = program.module()
    print(
        f"{'Inductor on the source, in memory':40}{run_inductor(module, args.device)}", flush=True
    )
    expected = [weight.cpu() for weight in constants(module)]
    del model, program, module
    gc.collect()
    if args.device == "cuda":
        torch._C._cuda_clearCublasWorkspaces()

    left_over = torch.cuda.memory_allocated() if args.device == "cuda" else 0
    print(f"({left_over / GIB:.3f} GiB is still held from above, and is not counted below)")
    module = torch.export.load(output).module().to(args.device)
    after = run_inductor(module, args.device)
    after.device_bytes -= left_over
    print(f"{'Inductor on our output, in memory':40}{after}")
    weights = constants(module)
    weight_bytes = sum(weight.nbytes for weight in weights)
    error = max(
        float((ours.float() - theirs.to(args.device)).abs().max() / ours.abs().max())
        for ours, theirs in zip(weights, expected, strict=True)
    )
    excess = after.device_bytes / weight_bytes - 1
    within = all(max(cost.device_bytes, cost.host_bytes) <= GIB for cost in costs)
    checks = {
        "foldplan stayed inside 1 GiB on both sides": within,
        f"it computed {device_tiles} tiles on the GPU": device_tiles > 0 or args.device == "cpu",
        f"its weights are Inductor's to {error:.1e} of the largest": error <= 2**-7,
        f"Inductor's peak on them is {excess:+.2%} of {weight_bytes / GIB:.3f} GiB": excess <= 0.02,
    }
    for claim, holds in checks.items():
        print("ok    " if holds else "FAILED", claim)
    return all(checks.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("foldplan", type=Path)
    parser.add_argument("--folder", type=Path, help="where the two archives go")
    parser.add_argument("--layers", type=int, default=64)
    parser.add_argument("--width", type=int, default=8192)
    parser.add_argument("--rank", type=int, default=64)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        sys.exit(0 if measure(args, Path(folder)) else 1)


if __name__ == "__main__":
    main()
