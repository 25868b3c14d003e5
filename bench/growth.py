"""python -m bench.growth [NAME...]: four times the job may take at most eight times as long.

Each job is a model that is built here at two sizes. Times are medians of CPU seconds.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node

from bench.measure import FOLDPLAN, Run, measure, median
from tests.support.archives import Archive, meta

MOST_RATIO = 8
ROUNDS = 3
LEAST_SECONDS = 0.02  # GNU time counts hundredths
RANDOM = np.random.default_rng(0)
STATE = (64, 20)  # too large to be computed at once


def floats(*shape: int) -> Any:
    return RANDOM.standard_normal(shape, dtype=np.float32)


def port(name: str, shape: Sequence[int | str] | None = None, dtype: int = 1) -> Any:
    return helper.make_tensor_value_info(name, dtype, shape)


def onnx_model(nodes: list[Any], inputs: list[Any], outputs: list[str], **weights: Any) -> Any:
    tensors = [numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items()]
    graph = helper.make_graph(nodes, "g", inputs, [port(name) for name in outputs], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def chain(operator: str, shows: str | None, count: int) -> Any:
    """With `shows`, that operator of every link is an output."""
    nodes = [node(operator, [f"s{i}", f"w{i}"], [f"s{i + 1}"]) for i in range(count)]
    nodes += [node(shows, [f"s{i + 1}"], [f"y{i}"]) for i in range(count) if shows]
    outputs = [f"y{i}" for i in range(count)] if shows else [f"s{count}"]
    shape = (24, 24) if operator == "MatMul" else STATE
    weights = {f"w{i}": floats(*shape) for i in range(count)}
    return onnx_model(nodes, [], outputs, s0=floats(*shape), **weights)


def loop(tests_state: bool, count: int) -> Any:
    steps = [node("Add", ["state", "w"], ["next"]), node("Identity", ["on"], ["goes_on"])]
    if tests_state:
        steps[1:] = [
            node("ReduceMax", ["next"], ["most"], keepdims=0),
            node("Less", ["most", "bound"], ["goes_on"]),
        ]
    inputs = [port("i", [], TensorProto.INT64), port("on", [], TensorProto.BOOL), port("state")]
    outputs = [port("goes_on", [], TensorProto.BOOL), port("next")]
    body = helper.make_graph(steps, "body", inputs, outputs)
    nodes = [node("Loop", ["trips", "true", "s"], ["y"], body=body)]
    weights = {"s": floats(*STATE), "w": floats(*STATE), "bound": np.float32(1e9)}
    return onnx_model(nodes, [], ["y"], trips=count, true=True, **weights)


def scatters(operator: str, rows: int, updates: int, links: int) -> Any:
    nodes = [node(operator, [f"s{i}", f"i{i}", "u"], [f"s{i + 1}"]) for i in range(links)]
    shape = (updates, 1 if operator == "ScatterND" else 256)
    places = {f"i{i}": RANDOM.integers(rows, size=shape) for i in range(links)}
    weights = {"s0": floats(rows, 256), "u": floats(updates, 256)}
    return onnx_model(nodes, [], [f"s{links}"], **weights, **places)


def shifted_convolution(count: int) -> Any:
    nodes = [node("Conv", ["x", "w"], ["s0"])]
    nodes += [node("Add", [f"s{i}", f"b{i}"], [f"s{i + 1}"]) for i in range(count)]
    shifts = {f"b{i}": floats(512, 1) for i in range(count)}
    return onnx_model(nodes, [port("x", [1, 2, 4])], [f"s{count}"], w=floats(512, 2, 1), **shifts)


def appending(count: int) -> Any:
    nodes = [node("Concat", [f"s{i}", f"w{i}"], [f"s{i + 1}"], axis=0) for i in range(count)]
    weights = {f"w{i}": floats(*STATE) for i in range(count)}
    return onnx_model(nodes, [], [f"s{count}"], s0=floats(*STATE), **weights)


def layers(count: int) -> Any:
    nodes = []
    for i in range(count):
        nodes.append(node("MatMul", [f"h{i}", f"w{i}"], [f"m{i}"]))
        nodes.append(node("Relu", [f"m{i}"], [f"h{i + 1}"]))
    weights = {f"w{i}": floats(32, 32) for i in range(count)}
    return onnx_model(nodes, [port("h0", [1, 32])], [f"h{count}"], **weights)


def dimensions(count: int) -> Any:
    nodes = [node("ReduceSum", [f"x{i}"], [f"r{i}"]) for i in range(count)]
    nodes.append(node("Sum", [f"r{i}" for i in range(count)], ["y"]))
    return onnx_model(nodes, [port(f"x{i}", ["batch", f"n{i}"]) for i in range(count)], ["y"])


def pt2_chain(target: str, shows_links: bool, count: int) -> Archive:
    archive = Archive()
    archive.weight("w", floats(*STATE))
    archive.call("s0", "clone.default", meta(STATE), self="w")
    for i in range(count):
        archive.weight(f"w{i}", floats(*STATE))
        archive.call(f"s{i + 1}", target, meta(STATE), self=f"s{i}", other=f"w{i}")
    for i in range(1 if shows_links else count, count + 1):
        archive.output(f"s{i}")
    return archive


def pt2_index_puts(rows: int, updates: int, links: int) -> Archive:
    archive = Archive()
    archive.weight("s0", floats(rows, 256))
    archive.weight("u", floats(updates, 256))
    for i in range(links):
        archive.weight(f"i{i}", RANDOM.integers(rows, size=updates))
        arguments = {"self": f"s{i}", "indices": {"as_tensors": [{"name": f"i{i}"}]}, "values": "u"}
        archive.call(f"s{i + 1}", "index_put.default", meta((rows, 256)), **arguments)
    archive.output(f"s{links}")
    return archive


def pt2_layers(count: int) -> Archive:
    archive = Archive()
    archive.input("h0", (1, 32))
    for i in range(count):
        archive.weight(f"w{i}", floats(32, 32))
        archive.call(f"m{i}", "mm.default", meta((1, 32)), self=f"h{i}", mat2=f"w{i}")
        archive.call(f"h{i + 1}", "relu.default", meta((1, 32)), self=f"m{i}")
    archive.output(f"h{count}")
    return archive


class Job(NamedTuple):
    build: Callable[[int], Any]
    size: int
    command: str = "fold"
    option: str = ""  # given once for each unit of size


TIGHT = "fold --host-budget 16MiB"
SPLIT = "split --fold-host-budget 1GiB --host-budget 200KiB"
JOBS = {
    "sum": Job(partial(chain, "Add", None), 400),
    "product": Job(partial(chain, "Mul", None), 400),
    "matrix-product": Job(partial(chain, "MatMul", None), 400),
    "every-link": Job(partial(chain, "Add", "Identity"), 400),
    "every-link-reduced": Job(partial(chain, "Add", "ReduceSum"), 400),
    "shifted-convolution": Job(shifted_convolution, 400),
    "append": Job(appending, 2000),
    "loop": Job(partial(loop, False), 400),
    "loop-on-its-state": Job(partial(loop, True), 400),
    "scatter-rows": Job(lambda n: scatters("ScatterND", n, n // 2, 1), 16000),
    "scatter-rows-tight": Job(lambda n: scatters("ScatterND", n, n // 2, 1), 16000, TIGHT),
    "scatter-few-rows-tight": Job(lambda n: scatters("ScatterND", n, 8, 1), 16000, TIGHT),
    "scatter-elements-tight": Job(lambda n: scatters("ScatterElements", n, n // 2, 1), 8000, TIGHT),
    "scatter-chain": Job(partial(scatters, "ScatterND", 64, 2), 200),
    "scatter-elements-chain": Job(partial(scatters, "ScatterElements", 64, 2), 200),
    "split": Job(layers, 1000, SPLIT),
    "dimensions": Job(dimensions, 2000),
    "dimensions-frozen": Job(dimensions, 2000, "fold --freeze-shapes --dim batch=2"),
    "dimensions-given": Job(dimensions, 2000, "fold", "--dim=n{}=3"),
    "dimensions-by-shape": Job(dimensions, 2000, "fold", "--shape=x{}=2x3"),
    "pt2-sum": Job(partial(pt2_chain, "add.Tensor", False), 400),
    "pt2-sum-in-place": Job(partial(pt2_chain, "add_.Tensor", False), 400),
    "pt2-every-link": Job(partial(pt2_chain, "mul.Tensor", True), 400),
    "pt2-index-put": Job(lambda n: pt2_index_puts(n, n // 2, 1), 16000, TIGHT),
    "pt2-index-put-chain": Job(partial(pt2_index_puts, 64, 2), 200),
    "pt2-split": Job(pt2_layers, 1000, SPLIT),
}


def run(job: Job, size: int, folder: Path) -> Run:
    model = job.build(size)
    if isinstance(model, Archive):
        path = model.save(folder / "in.pt2")
    else:
        onnx.save(model, path := folder / "in.onnx")
    options = ["-o", folder / "out" / path.name, "--no-sync", "--quiet", "--device", "cpu"]
    options += [job.option.format(i) for i in range(size) if job.option]
    runs = []
    for _ in range(ROUNDS):
        shutil.rmtree(folder / "out", ignore_errors=True)
        (folder / "out").mkdir()
        runs.append(measure([FOLDPLAN, *job.command.split(), path, *options], most_seconds=20))
    return median(runs)


def check(name: str, folder: Path) -> bool:
    job = JOBS[name]
    small, large = (run(job, size, folder) for size in (job.size, 4 * job.size))
    ratio = large.cpu_seconds / max(small.cpu_seconds, LEAST_SECONDS)
    is_met = not small.failure and not large.failure and ratio <= MOST_RATIO
    print(f"{name}: {small}; {large}; {ratio:.1f} times{'' if is_met else '  MISSED'}", flush=True)
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(JOBS))
    names = parser.parse_args().names or JOBS
    with tempfile.TemporaryDirectory() as folder:
        met = [check(name, Path(folder)) for name in names]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
