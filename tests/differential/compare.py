"""Makes the graph of a seed, folds it, and compares the two under onnxruntime."""

from __future__ import annotations

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper
from support.command import run

from differential import arithmetic, control, layout, resizing  # noqa: F401  (for their steps)
from differential.builder import F32, RUNS, Builder, fixed, grow
from differential.dressing import dress, graphs_of

# Sizes in each run: unlike each other, equal, 1 and 0.
SYMBOLS = {"batch": (2, 3, 1, 0), "rows": (3, 3, 1, 2), "length": (4, 1, 0, 3)}
NO_GROWTH = ["--max-growth", "0"]
OPTIONS = [[]] * 5 + [["--exact"], NO_GROWTH, ["--max-growth", "unlimited"]]

Feed = dict[str, Any]


@dataclass
class Outcome:
    runs: int = 0  # that the original completed; the others ask for what cannot be done
    nodes_before: int = 0
    nodes_after: int = 0
    difference: str = ""


def make_model(rng: random.Random) -> tuple[onnx.ModelProto, list[Feed]]:
    b = Builder(rng, rng.choice([9, 10, 11, 12, 13, 14, 17, 18, 18, 21, 23]))
    inputs, feeds = [], [Feed() for _ in range(RUNS)]
    for _ in range(rng.randint(1, 3)):
        dims: list[Any] = rng.choices([*SYMBOLS, 1, 2, 3, 4], k=rng.choice([0, 1, 2, 2, 3, 3, 4]))
        x = b.keep(b.fresh(), [SYMBOLS.get(dim) or fixed(dim) for dim in dims])
        stated = [None if rng.random() < 0.05 else dim for dim in dims]
        inputs.append(helper.make_tensor_value_info(x.name, F32, stated))
        for index, feed in enumerate(feeds):
            feed[x.name] = np.asarray(b.noise([dim[index] for dim in x.shape]))
    grow(b, rng.randint(2, 12))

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


def load(path: Path) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_mem_pattern = options.enable_mem_reuse = False
    return ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def attempt(session: Any, feed: Feed) -> Any:
    try:
        return session.run(None, feed)
    except Exception as error:  # onnxruntime's errors share no narrower base
        return error


def mismatch(got: Any, want: Any) -> str:
    if isinstance(got, Exception):
        return str(got)
    for index, (a, b) in enumerate(zip(got, want, strict=True)):
        if not isinstance(a, np.ndarray):
            return f"output {index} is {type(a).__name__}, not an array"
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return f"output {index} is {a.dtype}{a.shape}, not {b.dtype}{b.shape}"
        if not np.allclose(a, b, rtol=1e-5, atol=1e-5, equal_nan=True):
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
    if again.read_bytes() == output.read_bytes() or options[:2] == NO_GROWTH:
        return ""
    # In IR 3, a subgraph's constants move to the main graph under new names, and so again.
    model = onnx.load(output)
    is_renamed = model.ir_version == 3 and len(list(graphs_of(model.graph))) > 1
    return "" if is_renamed else f"a second fold changes it, with {options}"


def compare(seed: int, folder: Path) -> Outcome:
    """Leaves the two models in `folder`, as in.onnx and out.onnx."""
    rng = random.Random(seed)
    model, feeds = make_model(rng)
    source, output = folder / "in.onnx", folder / "out.onnx"
    onnx.save(model, source)
    outcome = Outcome(nodes_before=len(model.graph.node))
    original = load(source)
    wanted = [(feed, attempt(original, feed)) for feed in feeds]
    wanted = [(feed, want) for feed, want in wanted if not isinstance(want, Exception)]
    outcome.runs = len(wanted)
    if not wanted:
        return outcome

    options = rng.choice(OPTIONS)
    if rng.random() < 0.15:
        wanted = [rng.choice(wanted)]
        options = [*options, *frozen(wanted[0][0])]
    outcome.difference = fold_twice(source, output, options)
    if outcome.difference:
        return outcome
    try:
        folded = onnx.load(output)
        onnx.checker.check_model(folded)
        session = load(output)
    except Exception as error:
        outcome.difference = f"the output does not load: {error}"
        return outcome
    outcome.nodes_after = len(folded.graph.node)
    if [x.name for x in folded.graph.output] != [x.name for x in model.graph.output]:
        outcome.difference = "the outputs have other names"
    for feed, want in wanted:
        if problem := mismatch(attempt(session, feed), want):
            outcome.difference = f"{problem}, on {[x.shape for x in feed.values()]} {options}"
    return outcome
