"""Four times the job takes about four times the reads. `python -m bench.growth` has the times."""

import numpy as np
import onnx
import pytest
from support.archives import Archive, Written, meta
from support.command import fold
from support.faults import FOR_EVER, HALVE, fault, finish, start
from support.graphs import BOOL, F32, I64, f32, graph, i64, model, node, noise, value
from support.judge import assert_same, fold_and_compare, op_types, results

SHAPE = (16, 20)  # too large to be computed at once
FOLD = ["fold", "in.onnx", "-o", "out.onnx", "--no-sync", "--max-growth", "unlimited"]


def reads(folder, *command):
    outcome = finish(start(command, fault("pread", HALVE, FOR_EVER), cwd=folder))
    assert outcome.status == 0, outcome.lines
    return outcome.calls


def constants(nodes, outputs, **weights):
    return model(graph(nodes, [], [value(name, F32, None, None) for name in outputs], **weights))


def chain(count, op="Add", shows=None):
    nodes = [node(op, f"s{i} w{i}", f"s{i + 1}") for i in range(count)]
    nodes += [node(shows, f"s{i + 1}", f"y{i}") for i in range(count) if shows]
    outputs = [f"y{i}" for i in range(count)] if shows else [f"s{count}"]
    weights = {f"w{i}": 1 + noise(*SHAPE, seed=i) / 16 for i in range(count)}
    return constants(nodes, outputs, s0=noise(*SHAPE), **weights)


def loop_that_tests_its_state(count):
    steps = [node("Add", "s w", "t"), node("ReduceMin", "t", "low", keepdims=0)]
    inputs = [value("i", I64), value("on", BOOL), value("s", F32, *SHAPE)]
    outputs = [value("more", BOOL), value("t", F32, *SHAPE)]
    body = graph([*steps, node("Less", "low bound", "more")], inputs, outputs)
    weights = {"start": noise(*SHAPE), "w": np.ones(SHAPE, "f"), "bound": f32(count)}
    nodes = [node("Loop", "_ true start", "y", body=body)]
    return constants(nodes, ["y"], true=np.array(True), **weights)


def scatter(count):
    """Rows this wide are read one by one. Narrow ones are read together while that is faster."""
    rows = 2 * count
    places = np.random.default_rng(0).permutation(rows)[: rows // 2, None]
    weights = {"w": noise(rows, 1100), "places": places, "updates": noise(rows // 2, 1100)}
    return constants([node("ScatterND", "w places updates", "y")], ["y"], **weights)


JOBS = {
    "sum": chain,
    "product": lambda count: chain(count, "Mul"),
    "every link": lambda count: chain(count, shows="Neg"),
    "every link reduced": lambda count: chain(count, shows="ReduceMax"),
    "loop": loop_that_tests_its_state,
    "scatter": scatter,
}


@pytest.mark.parametrize("job", JOBS)
def test_a_fold(tmp_path, job):
    counts = []
    for count in (150, 600):
        onnx.save(JOBS[job](count), tmp_path / "in.onnx")
        counts.append(reads(tmp_path, *FOLD, "--tile-size", "512KiB"))
    assert counts[1] < 6 * counts[0]
    assert op_types(onnx.load(tmp_path / "out.onnx")) == []
    assert_same(results(tmp_path / "out.onnx"), results(tmp_path / "in.onnx"), rtol=0, atol=0)


def test_the_outputs_of_a_pt2_chain_share_their_links(tmp_path):
    archive, count = Archive(), 200
    weights = [noise(*SHAPE, seed=i) for i in range(count + 1)]
    archive.weight("s0", weights[0])
    for i in range(1, count + 1):
        archive.weight(f"w{i}", weights[i])
        archive.call(f"s{i}", "add.Tensor", meta(SHAPE), self=f"s{i - 1}", other=f"w{i}")
        archive.output(f"s{i}")
    archive.save(tmp_path / "in.pt2")
    assert reads(tmp_path, "fold", "in.pt2", "-o", "out.pt2", "--no-sync") < 40 * count
    written = Written(tmp_path / "out.pt2")
    stored = {written.array(name).tobytes() for name in written.config}
    assert stored == {link.tobytes() for link in np.cumsum(weights, 0)[1:]}


def test_appending_spills_each_part_a_few_times(tmp_path):
    count = 3000
    nodes = [node("Concat", f"s{i} w{i % 7}", f"s{i + 1}", axis=0) for i in range(count)]
    weights = {f"w{i}": noise(1, 300, seed=i) for i in range(7)}
    source = constants(nodes, [f"s{count}"], s0=noise(1, 300), **weights)
    onnx.save(source, tmp_path / "in.onnx")
    planned = fold(tmp_path / "in.onnx", tmp_path / "out.onnx", "--max-growth", "unlimited")["fold"]
    assert planned["spill_bytes"] < 3 * planned["output_bytes"]
    rows = [noise(1, 300), *(weights[f"w{i % 7}"] for i in range(count))]
    assert_same(results(tmp_path / "out.onnx"), [np.concatenate(rows)], rtol=0, atol=0)


def test_a_split(tmp_path):
    counts = []
    for count in (100, 400):
        nodes = [node("MatMul", f"h{i} w{i}", f"h{i + 1}") for i in range(count)]
        weights = {f"w{i}": noise(32, 32, seed=i) for i in range(count)}
        ports = [value("h0", F32, 1, 32)], [value(f"h{count}", F32, 1, 32)]
        onnx.save(model(graph(nodes, *ports, **weights)), tmp_path / "in.onnx")
        budgets = ["--fold-host-budget", "1GiB", "--host-budget", "200KiB"]
        counts.append(
            reads(tmp_path, "split", "in.onnx", "-o", f"to{count}", "--no-sync", *budgets)
        )
    assert len(list((tmp_path / "to400").iterdir())) > 20 and counts[1] < 6 * counts[0]


def test_a_table_of_short_rows_is_not_loaded_whole(tmp_path):
    weights = {"w": noise(12000, 128), "places": i64([[7], [-1]]), "updates": noise(2, 128)}
    source = constants([node("ScatterND", "w places updates", "y")], ["y"], **weights)
    folded, _ = fold_and_compare(tmp_path, source, "--host-budget", "11MiB")
    assert op_types(folded) == []
