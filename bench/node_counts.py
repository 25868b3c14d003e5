"""How many nodes folding leaves in each corpus model, against the best of three other folders.

Each result must also match the original under onnxruntime (at two sizes if it is dynamic), pass
onnx.checker, be at most 3% larger than the input, and come through a second fold unchanged.
"""

import argparse
import filecmp
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

# The fewest nodes that onnxruntime 1.24.2 (basic level), onnxscript 0.5.6 or onnxslim 0.1.90 leaves
# with correct results.
BEST_OTHER = {
    "resnet50.ts": 122,
    "resnet50.dynamo": 277,
    "mobilenet_v3_small.ts": 122,
    "vit_b_16.dynamo": 524,
    "swin_t.ts": 536,
    "bert.ts": 567,
    "bert.dynamo": 588,
    "gpt2.dynamo": 629,
    "llama.ts": 391,
    "llama.dynamo": 329,
    "llama_lora.dynamo": 341,
    "whisper_tiny.dynamo": 410,
    "t5_small.ts": 548,
    "unet.ts": 1011,
    "vae3d.dynamo": 713,
    "qwen_image_narrow.dynamo": 416,
}
MAX_GROWTH = 1.03
MAX_ERROR = 1e-4  # of an output's largest value

Arrays = dict[str, Any]


def open_session(model: Path) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def results(model: Path, sample: Arrays) -> Arrays:
    """The outputs for the sample, and for it with every dynamic dimension cut to about half."""
    session = open_session(model)
    smaller = {}
    for info in session.get_inputs():
        array = sample[info.name]
        cuts = zip(info.shape, array.shape, strict=True)
        smaller[info.name] = array[
            tuple(slice(None if isinstance(dim, int) else (size + 1) // 2) for dim, size in cuts)
        ]
    is_dynamic = any(smaller[name].shape != sample[name].shape for name in smaller)
    return {
        f"{size} output {index}": output
        for size, feed in {"full": sample, "half": smaller}.items()
        if size == "full" or is_dynamic
        for index, output in enumerate(session.run(None, feed))
    }


def expected(model: Path, sample: Arrays, cache: Path) -> Arrays:
    saved = cache / f"{model.name}.npz"
    if not saved.exists():
        np.savez(saved, **results(model, sample))
    return dict(np.load(saved))


def relative_error(got: Arrays, want: Arrays) -> float:
    if any(got[key].shape != want[key].shape for key in want):
        return float("inf")
    return float(np.max([np.abs(got[k] - want[k]).max() / np.abs(want[k]).max() for k in want]))


def files_of(model: Path) -> list[Path]:
    return [path for path in (model, model.with_name(f"{model.name}.data")) if path.exists()]


def total_bytes(model: Path) -> int:
    return sum(path.stat().st_size for path in files_of(model))


def count_nodes(model: Path) -> int:
    return len(onnx.load(model, load_external_data=False).graph.node)


def fold(command: Path, model: Path, folder: Path) -> Path:
    folder.mkdir()
    output = folder / model.name
    subprocess.run([command, "fold", model, "-o", output, "--no-sync", "--quiet"], check=True)
    return output


def faults(nodes: int, best: int, growth: float, error: float, is_stable: bool) -> Iterator[str]:
    if nodes > best:
        yield "more nodes"
    if growth > MAX_GROWTH:
        yield "too large"
    if not error <= MAX_ERROR:
        yield "wrong results"
    if not is_stable:
        yield "a second fold changes it"


def measure(command: Path, model: Path, scratch: Path, cache: Path) -> bool:
    """Prints the model's row of the table. True if all is as it should be."""
    once = fold(command, model, scratch / "once")
    twice = fold(command, once, scratch / "twice")
    is_stable = len(files_of(once)) == len(files_of(twice)) and all(
        filecmp.cmp(a, b, shallow=False)
        for a, b in zip(files_of(once), files_of(twice), strict=True)
    )
    onnx.checker.check_model(once)
    sample = dict(np.load(f"{model}.inputs.npz"))
    error = relative_error(results(once, sample), expected(model, sample, cache))
    nodes, best = count_nodes(once), BEST_OTHER[model.stem]
    growth = total_bytes(once) / total_bytes(model)
    found = ", ".join(faults(nodes, best, growth, error, is_stable))
    print(
        f"| `{model.stem}` | {count_nodes(model):,} | {best:,} | {nodes:,} | {growth - 1:+.1%} "
        f"| {error:.0e} | {found}",
        flush=True,
    )
    return not found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder of corpus models")
    parser.add_argument("names", nargs="*", help="models to measure; all by default")
    parser.add_argument("--foldplan", type=Path, default=Path("build/foldplan"))
    parser.add_argument("--cache", type=Path, help="a folder that keeps the originals' outputs")
    args = parser.parse_args()
    print("| Model | Before | Best other | foldplan | File size | Largest error |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    failures = 0
    for name in args.names or BEST_OTHER:
        with tempfile.TemporaryDirectory() as folder:
            model, scratch = args.corpus / f"{name}.onnx", Path(folder)
            failures += not measure(args.foldplan, model, scratch, args.cache or scratch)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
