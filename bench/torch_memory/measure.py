"""Measures PyTorch's memory on a CUDA card, and saves each graph without its weights.

    python bench/torch_memory/measure.py OUT.tar.xz [--seconds 170] [--only NAME...]

The archive holds, for each case, NAME.pt2 and NAME.json: the allocator's peaks, and what every
node allocated and freed. compare.py holds foldplan's predictions against it.
"""

from __future__ import annotations

import argparse
import contextlib
import gc
import io
import json
import multiprocessing
import os
import random
import tarfile
import tempfile
import time
import traceback
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from networks import FITTED, HELD_OUT, SIZES, Call
from operators import OPERATORS, random_convolution

MARK = 77  # an allocation of this many bytes separates nodes in the trace
Inputs = tuple[torch.Tensor, ...]


def mark() -> None:
    torch.empty(MARK, dtype=torch.uint8, device="cuda")


def traced(run: Callable[[], object]) -> list[list[int]]:
    """Bytes allocated (positive) and freed (negative) between each mark and the next."""
    torch.cuda.memory._record_memory_history("all", context=None, max_entries=10**6)
    try:
        run()
        events = torch.cuda.memory._snapshot()["device_traces"][0]
    finally:
        torch.cuda.memory._record_memory_history(None)
    spans: list[list[int]] = [[]]
    for event in events:
        sign = {"alloc": 1, "free_requested": -1}.get(event["action"], 0)
        if sign and event["size"] != MARK:
            spans[-1].append(sign * event["size"])
        elif sign > 0:
            spans.append([])
    return spans[1::2]


def node_traces(module: Any, inputs: Inputs) -> dict[str, list[int]]:
    names = []

    class Marking(torch.fx.Interpreter):  # type: ignore[misc,unused-ignore]
        def run_node(self, node: Any) -> Any:
            names.append(node.name)
            mark()
            result = super().run_node(node)
            mark()
            return result

    spans = traced(lambda: Marking(module).run(*inputs, enable_io_processing=False))
    return {name: span for name, span in zip(names, spans[-len(names) :], strict=True) if span}


def peaks(module: Any, inputs: Inputs) -> dict[str, int]:
    """The first call after loading, with nothing cached and no cuBLAS workspace yet."""
    gc.collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    input_bytes = sum(-(-x.nbytes // 512) * 512 for x in inputs)
    weights, before = torch.cuda.memory_allocated() - input_bytes, torch.cuda.memory_reserved()
    module(*inputs)
    return {
        "weights": weights,
        "reserved_before": before,
        "activation_peak": torch.cuda.max_memory_allocated() - weights,
        "reserved": torch.cuda.max_memory_reserved(),
    }


def save_without_weights(program: Any, path: Path) -> None:
    whole = io.BytesIO()
    torch.export.save(program, whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(path, "w") as bare:
        for name in source.namelist():
            is_payload = "/data/" in name and not name.endswith(".json")
            data = b"" if is_payload else source.read(name)
            if name.endswith("models/model.json"):
                model = json.loads(
                    data, object_hook=lambda o: o | {"metadata": {}} if "target" in o else o
                )
                data = json.dumps(model, separators=(",", ":")).encode()
            bare.writestr(zipfile.ZipInfo(name), data)


def record(program: Any, inputs: Inputs, folder: Path, name: str) -> None:
    module = program.module()
    result: dict[str, Any] = peaks(module, inputs)
    save_without_weights(program, folder / f"{name}.pt2")
    try:
        result["nodes"] = node_traces(module, inputs)
    finally:
        (folder / f"{name}.json").write_text(json.dumps(result))


def measure_network(folder: Path, name: str, size: str) -> None:
    net, examples = (FITTED | HELD_OUT)[name](size == "large")
    net = net.eval().to("cuda", SIZES[size])
    inputs = tuple((x.to(SIZES[size]) if x.is_floating_point() else x).cuda() for x in examples)
    program = torch.export.export(net, inputs)
    name = ("fitted." if name in FITTED else "held_out.") + name
    record(program, inputs, folder, f"{name}.{size}.exported")
    record(program.run_decompositions(), inputs, folder, f"{name}.{size}.decomposed")


def measure_operators(folder: Path, names: list[str], dtype: str) -> None:
    for name in names:
        call, shapes = OPERATORS[name]
        inputs = tuple(torch.rand(s, dtype=getattr(torch, dtype), device="cuda") for s in shapes)
        try:
            record(torch.export.export(Call(call), inputs), inputs, folder, f"op.{name}.{dtype}")
        except RuntimeError as error:
            print(name, dtype, str(error)[:200])


def convolution_trace(case: dict[str, Any]) -> list[int]:
    axes, groups, transposed = len(case["sides"]), case["groups"], case["transposed"]
    options = {"dtype": getattr(torch, case["dtype"]), "device": "cuda"}
    sides = (case["inputs"], case["outputs"]) if transposed else (case["outputs"], case["inputs"])
    x = torch.zeros(case["batch"], case["inputs"], *case["sides"], **options)
    w = torch.zeros(sides[0], sides[1] // groups, *[case["kernel"]] * axes, **options)
    if case["channels_last"]:
        x = x.to(memory_format=torch.channels_last if axes == 2 else torch.channels_last_3d)
    padding = (case["kernel"] - 1) // 2 * case["dilation"]
    settings = [[case["stride"]] * axes, [padding] * axes, [case["dilation"]] * axes]

    def run() -> None:
        mark()
        y = torch.convolution(x, w, None, *settings, transposed, [0] * axes, groups)
        mark()
        del y

    torch.convolution(x, w, None, *settings, transposed, [0] * axes, groups)
    return traced(run)[-1]


def measure_convolutions(folder: Path, seed: int) -> None:
    rng = random.Random(seed)
    with (folder / f"convolutions.{seed}.jsonl").open("w", buffering=1) as out:
        for _ in range(250):
            case = random_convolution(rng)
            with contextlib.suppress(torch.OutOfMemoryError):
                print(json.dumps(case | {"trace": convolution_trace(case)}), file=out)
            torch.cuda.empty_cache()


def measure_card(folder: Path) -> None:
    x = torch.ones(8, 64, 64, 64, device="cuda", dtype=torch.bfloat16)
    y = torch.conv2d(x, x[:, :, :3, :3]).relu() @ x[0, 0, :62]
    torch.nn.functional.scaled_dot_product_attention(y, y, y).softmax(-1).sum().item()
    free, total = torch.cuda.mem_get_info()
    card = {
        "name": torch.cuda.get_device_name(),
        "torch": torch.__version__,
        "cudnn": torch.backends.cudnn.version(),  # type: ignore[no-untyped-call,unused-ignore]
        "context": total - free - torch.cuda.memory_reserved(),
    }
    (folder / "card.json").write_text(json.dumps(card))


def work(job: tuple[Any, ...]) -> None:
    began = time.monotonic()
    torch.set_num_threads(1)
    try:
        with torch.no_grad():
            job[0](*job[1:])
    except Exception:
        print(traceback.format_exc()[-700:])
    print(str(job[2:])[:50], f"{time.monotonic() - began:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--seconds", type=float, default=170, help="save what is done by then")
    parser.add_argument("--only", nargs="+", help="networks, 'operators' or 'convolutions'")
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds
    wanted = options.only or [*FITTED, *HELD_OUT, "operators", "convolutions"]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        networks = [name for name in FITTED | HELD_OUT if name in wanted]
        jobs: list[Any] = [(measure_network, folder, n, size) for n in networks for size in SIZES]
        if "operators" in wanted:
            halves, dtypes = [[*OPERATORS][::2], [*OPERATORS][1::2]], ["float32", "bfloat16"]
            jobs += [(measure_operators, folder, half, t) for half in halves for t in dtypes]
        if "convolutions" in wanted:
            jobs += [(measure_convolutions, folder, seed) for seed in range(20)]
        # A process for each job, so that each starts with an empty allocator.
        with multiprocessing.get_context("fork").Pool(os.cpu_count(), maxtasksperchild=1) as pool:
            pool.apply(work, [(measure_card, folder)])
            pool.map_async(work, jobs, chunksize=1).wait(deadline - time.monotonic())
        with tarfile.open(options.archive, "w:xz", preset=9) as archive:
            for path in sorted(folder.iterdir()):
                archive.add(path, path.name)


if __name__ == "__main__":
    main()
