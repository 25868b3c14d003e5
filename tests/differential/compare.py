"""Makes the graph of a seed, folds or splits it, and compares the two under onnxruntime."""

from __future__ import annotations

import faulthandler
import json
import os
import random
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import foldplan
import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper
from support.command import FORCED, run
from support.pieces import ON_CARD

from differential import arithmetic, control, layout, narrow, resizing  # noqa: F401  (steps)
from differential.builder import F32, I64, RUNS, Builder, fixed, grow
from differential.dressing import dress, graphs_of

# Sizes in each run: unlike each other, equal, 1 and 0.
SYMBOLS = {"batch": (2, 3, 1, 0), "rows": (3, 3, 1, 2), "length": (4, 1, 0, 3)}
NO_GROWTH = ["--max-growth", "0"]
OPTIONS = [[]] * 5 + [["--exact"], NO_GROWTH, ["--max-growth", "unlimited"]]
HALF = ["--half", "float16"]
HALF_TOLERANCE = 0.03  # as a share of a tensor's largest value
TABLE_LENGTH = 1 << 13  # a piece has room for one table of this many floats

Feed = dict[str, Any]


@dataclass
class Outcome:
    runs: int = 0  # that the original completed; the others ask for what cannot be done
    nodes_before: int = 0
    nodes_after: int = 0
    pieces: int = 0
    chunks: int = 0
    difference: str = ""


def add_table(b: Builder, row: str) -> None:
    """A large weight, so that a split has to cut somewhere before the next."""
    table = np.resize(b.noise([61]), TABLE_LENGTH)
    x = b.pool[-1]
    b.keep(b.op("Add", x.name, b.op("Gather", b.store(table), row)), x.shape)


def make_model(rng: random.Random, is_split: bool) -> tuple[onnx.ModelProto, list[Feed]]:
    b = Builder(rng, rng.choice([9, 10, 11, 12, 13, 14, 17, 18, 19, 21, 23]))
    inputs, feeds = [], [Feed() for _ in range(RUNS)]
    for _ in range(rng.randint(1, 3)):
        dims: list[Any] = rng.choices([*SYMBOLS, 1, 2, 3, 4], k=rng.choice([0, 1, 2, 2, 3, 3, 4]))
        x = b.keep(b.fresh(), [SYMBOLS.get(dim) or fixed(dim) for dim in dims])
        stated = [None if rng.random() < 0.05 else dim for dim in dims]
        inputs.append(helper.make_tensor_value_info(x.name, F32, stated))
        for index, feed in enumerate(feeds):
            feed[x.name] = np.asarray(b.noise([dim[index] for dim in x.shape]))
    if is_split:
        inputs.append(helper.make_tensor_value_info("row", I64, []))
        feeds = [feed | {"row": np.array(index, np.int64)} for index, feed in enumerate(feeds)]
    for _ in range(rng.randint(2, 12)):
        grow(b, 1)
        if is_split and b.chance(0.5):
            add_table(b, "row")

    # Everything unread is an output, and a few values are both.
    read = {name for node in b.nodes for name in node.input}
    for x in dict.fromkeys(b.pool):
        if x.name not in feeds[0] and (x.name not in read or b.chance(0.1)):
            b.output(x.name, F32, x.rank)
    if not b.outputs:
        b.output(b.op("Identity", b.pool[-1].name), F32, b.pool[-1].rank)
    opsets = [helper.make_opsetid("", b.opset), helper.make_opsetid("local", 1)]
    model = helper.make_model(
        b.graph(inputs), opset_imports=opsets, ir_version=10, functions=b.functions
    )
    dress(model, rng)
    return model, feeds


def session_options() -> dict[str, Any]:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_mem_pattern = options.enable_mem_reuse = False
    return {"sess_options": options, "providers": ["CPUExecutionProvider"]}


def load(path: Path) -> Any:
    """The model as a function of a feed, which loads it when it is first called."""
    session = cache(lambda: ort.InferenceSession(str(path), **session_options()))
    return lambda feed: session().run(None, feed)


def attempt(function: Any, feed: Feed) -> Any:
    try:
        return function(feed)
    except Exception as error:  # onnxruntime's errors share no narrower base
        return error


def mismatch(got: Any, want: Any, is_half: bool) -> str:
    if isinstance(got, Exception):
        return str(got)
    for index, (a, b) in enumerate(zip(got, want, strict=True)):
        if not isinstance(a, np.ndarray):
            return f"output {index} is {type(a).__name__}, not an array"
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return f"output {index} is {a.dtype}{a.shape}, not {b.dtype}{b.shape}"
        atol = HALF_TOLERANCE * np.abs(b[np.isfinite(b)]).max(initial=1) if is_half else 1e-5
        if not np.allclose(a, b, rtol=1e-5, atol=atol, equal_nan=True):
            return f"output {index} differs by {np.abs(a - b).max()}"
    return ""


def frozen(feed: Feed) -> list[str]:
    """The options that pin the inputs' shapes to those of the feed."""
    shapes = [f"--shape={name}={'x'.join(map(str, x.shape))}" for name, x in feed.items() if x.ndim]
    return ["--freeze-shapes", *shapes]


def fold_twice(source: Path, output: Path, options: list[str]) -> str:
    """Writes `output`, and says what went wrong, if anything. A second fold must not change it."""
    again = output.with_name("again.onnx")
    for model, result in ((source, output), (output, again)):
        done = run("fold", model, "-o", result, "--no-sync", "--quiet", *options, status=None)
        if done.returncode != 0:
            return f"exit {done.returncode}: {done.stderr}"
    # With no growth allowed, what a fold frees can pay for one that was refused before it.
    if again.read_bytes() == output.read_bytes() or options[:2] == NO_GROWTH or HALF[0] in options:
        return ""
    # In IR 3, a subgraph's constants move to the main graph under new names, and so again.
    model = onnx.load(output)
    is_renamed = model.ir_version == 3 and len(list(graphs_of(model.graph))) > 1
    return "" if is_renamed else f"a second fold changes it, with {options}"


def infer_strictly(model: onnx.ModelProto) -> None:
    onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)


def passes_full_check(model: onnx.ModelProto) -> bool:
    """In another process, since onnx's inference crashes on a few graphs with empty tensors."""
    if (child := os.fork()) == 0:
        faulthandler.disable()
        try:
            infer_strictly(model)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def check(path: Path, is_full: bool) -> None:
    """The checker wants a rank for each input and output, and what crosses a cut may have none."""
    model = onnx.load(path)
    ports = [port.type for port in [*model.graph.input, *model.graph.output]]
    if all(t.tensor_type.HasField("shape") for t in ports if t.HasField("tensor_type")):
        onnx.checker.check_model(model)
    if is_full:
        infer_strictly(model)


def folded(source: Path, options: list[str]) -> tuple[list[Path], Any]:
    """The files that it writes, and the result as a function."""
    output = source.with_name("out.onnx")
    problem = fold_twice(source, output, options)
    assert not problem, problem
    return [output], load(output)


def split(source: Path, options: list[str]) -> tuple[list[Path], Any]:
    folder = source.with_name("pieces")
    shutil.rmtree(folder, ignore_errors=True)
    command = ["split", source, "-o", folder, "--no-sync", "--quiet", *ON_CARD, *options]
    done = run(*command, "--host-budget", 7 * TABLE_LENGTH, status=None)
    if done.returncode == 3:
        done = run(*command, status=None)
    assert done.returncode == 0, f"exit {done.returncode}: {done.stderr}"
    chain = cache(lambda: foldplan.load(folder, **session_options()))  # it may lack a kernel
    pieces = json.loads((folder / "manifest.json").read_text())["pieces"]
    return [folder / piece["file"] for piece in pieces], lambda feed: list(chain()(feed).values())


def chunked(source: Path, options: list[str], is_full: bool) -> tuple[int, Any]:
    """How many regions it has been forced to chunk, and the result as a function."""
    output = source.with_name("chunked.onnx")
    done = run("fold", source, "-o", output, "--no-sync", "--json=-", *options, program=FORCED)
    check(output, is_full)
    return len(json.loads(done.stdout)["fold"]["chunks"]), load(output)


def compare(seed: int, folder: Path, is_half: bool = False) -> Outcome:
    """Leaves the models in `folder`: in.onnx, chunked.onnx, and out.onnx or pieces/."""
    rng = random.Random(seed)
    is_split = rng.random() < 0.3
    model, feeds = make_model(rng, is_split)
    source = folder / "in.onnx"
    onnx.save(model, source)
    outcome = Outcome(nodes_before=len(model.graph.node))
    original = load(source)
    wanted = [(feed, attempt(original, feed)) for feed in feeds]
    # onnxruntime lacks kernels for some narrow types. The checker can still judge such a model.
    lacks_kernel = "NOT_IMPLEMENTED" in str(wanted[0][1])
    wanted = [(feed, want) for feed, want in wanted if not isinstance(want, Exception)]
    outcome.runs = len(wanted)
    if not wanted and not lacks_kernel:
        return outcome

    options = [*rng.choice(OPTIONS), *["--reorder"] * (rng.random() < 0.2), *HALF * is_half]
    if wanted and rng.random() < 0.2:
        wanted = [rng.choice(wanted)]
        options += frozen(wanted[0][0])
    try:
        files, function = (split if is_split else folded)(source, options)
        is_full = passes_full_check(model)
        for file in files:
            check(file, is_full)
        outcome.chunks, in_chunks = chunked(source, [*options, "--chunk"], is_full)
    except Exception as error:
        # A model that never ran may have impossible shapes, which folding brings to light.
        is_moot = not wanted and "Inference" in str(error) and "unsupported type" not in str(error)
        outcome.difference = "" if is_moot else f"{error} {options}"
        return outcome
    graphs = [onnx.load(file).graph for file in files]
    outcome.nodes_after = sum(len(graph.node) for graph in graphs)
    outcome.pieces = len(files) * is_split
    if not is_split and [x.name for x in graphs[0].output] != [x.name for x in model.graph.output]:
        outcome.difference = "the outputs have other names"
    for feed, want in wanted:
        for how, result in ((options, function), ([*options, "--chunk"], in_chunks)):
            if problem := mismatch(attempt(result, feed), want, is_half):
                outcome.difference = f"{problem}, on {[x.shape for x in feed.values()]} {how}"
    return outcome
