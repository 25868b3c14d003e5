"""Small files that ask for the impossible. Each must end soon, in little memory."""

import json
import resource
import zipfile

import onnx
import pytest
from onnx import helper
from support.archives import PROGRAM, ROOT
from support.calls import call, model_of
from support.command import SANITIZED, plan, run
from support.files import field, refusal
from support.graphs import BOOL, F32, GIB, I64, MIB, f32, graph, i64, model, node, noise, value
from support.judge import results

TERA = 1 << 42
OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid("mine", 1)]


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20) if SANITIZED else (3, 3))
    if not SANITIZED:  # a sanitizer reserves terabytes of addresses
        resource.setrlimit(resource.RLIMIT_AS, (GIB, GIB))


def fold(folder, proto):
    onnx.save(proto, folder / "m.onnx")
    options = ["--device", "cpu", "--no-sync", "--json", "-"]
    done = run("fold", folder / "m.onnx", "-o", folder / "out.onnx", *options, preexec_fn=cap)
    assert (folder / "out.onnx").stat().st_size < 2 * MIB
    return json.loads(done.stdout)["fold"]


def spread(*shape):
    return call("Expand", [1.5], list(shape))


def ramp(length):
    return call("Cast", call("Range", 0, length, 1), to=F32)


def loops(trips, depth):
    step = [node("Add", "v0 v0", "w0")]
    for i in range(depth):
        inputs = [value(f"i{i}", I64), value(f"c{i}", BOOL), value(f"v{i}", F32, 1)]
        outputs = [value(f"d{i}", BOOL), value(f"w{i}", F32, 1)]
        body = graph([*step, node("Identity", f"c{i}", f"d{i}")], inputs, outputs)
        step = [node("Loop", f"n _ v{i + 1}", f"w{i + 1}", body=body)]
    start = {"n": i64(trips), f"v{depth}": f32([0])}
    return model(graph(step, [], [value(f"w{depth}", F32, 1)], **start))


def functions(count, first):
    """Each calls the one before it twice."""
    bodies = [[first]] + [
        [node(f"f{i}", "a", "t", domain="mine"), node(f"f{i}", "t", "b", domain="mine")]
        for i in range(count - 1)
    ]
    made = [
        helper.make_function("mine", f"f{i}", "a", "b", b, OPSETS) for i, b in enumerate(bodies)
    ]
    top = node(f"f{count - 1}", "x", "y", domain="mine")
    body = graph([top], [value("x", F32, 2)], [value("y", F32, 2)])
    return model(body, domains=["mine"], functions=made)


def doubling(op, count, **attributes):
    nodes = [node(op, f"v{i} v{i}", f"v{i + 1}", **attributes) for i in range(count)]
    return model(graph(nodes, [], [onnx.ValueInfoProto(name=f"v{count}")], v0=noise(4096)))


WORK, GROWTH = "more than its data warrant", "--max-growth"


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        (call("Range", 0, TERA, 1), GROWTH),
        (spread(1 << 21, 1 << 21), GROWTH),
        (call("ReduceSum", spread(1 << 21, 1 << 21)), WORK),
        (call("ReduceSum", call("Sin", ramp(TERA))), WORK),
        (call("ArgMax", ramp(TERA)), ""),
        (call("MatMul", spread(256, 1 << 32), spread(1 << 32, 256)), WORK),
        (call("Conv", spread(1, 1, 1 << 16, 1 << 16), spread(1, 1, 65436, 65436)), ""),
        (call("MaxPool", spread(1, 1, 1 << 20, 1 << 20), kernel_shape=[(1 << 20) - 8] * 2), ""),
        (call("NonZero", spread(1 << 21, 1 << 21)), ""),
        (call("TopK", ramp(TERA), [1], results=2), ""),
        (call("Slice", call("CumSum", ramp(TERA), 0), [-2], [-1]), ""),
        (call("Neg", call("Reshape", [1.5], [1] * 5000)), ""),
    ],
    ids=lambda argument: getattr(argument, "op", ""),
)
def test_a_constant_out_of_reach_is_left_alone(tmp_path, asked, reason):
    report = fold(tmp_path, model_of([asked]))
    assert any(reason in kept["reason"] for kept in report["kept"]), report["kept"]
    assert asked.op in {n.op_type for n in onnx.load(tmp_path / "out.onnx").graph.node}


def test_a_filter_wider_than_any_table_for_an_empty_result(tmp_path):
    resize = node("Resize", "x _ scales", "y", antialias=1, mode="linear")
    weights = {"x": noise(1, 4), "scales": f32([1e-42, 0.5])}
    report = fold(tmp_path, model(graph([resize], [], [value("y", F32, 0, 2)], **weights)))
    assert "too wide" in report["kept"][0]["reason"]


def test_a_small_part_of_one_still_folds(tmp_path):
    fold(tmp_path, model_of([call("Slice", call("Range", 0, TERA, 1), [-3], [-1])]))
    assert results(tmp_path / "out.onnx", {})[0].tolist() == [TERA - 3, TERA - 2]


@pytest.mark.parametrize(
    "proto",
    [
        loops(1 << 60, 1),
        loops(1000, 12),
        functions(60, node("Neg", "a", "b")),
        doubling("Concat", 100, axis=0),
    ],
    ids=["trips", "nested loops", "calls", "concatenations"],
)
def test_a_graph_that_would_grow_without_end_is_left_alone(tmp_path, proto):
    assert fold(tmp_path, proto)["kept"]


def test_shared_operands_are_not_computed_once_for_each_path(tmp_path):
    fold(tmp_path, doubling("Max", 200))
    assert (results(tmp_path / "out.onnx", {})[0] == noise(4096)).all()


def test_an_expression_that_keeps_growing_becomes_unknown(tmp_path):
    nodes = [node("Shape", "x", "v0")]
    for i in range(200):
        nodes += [node("Mul", f"v{i} v{i}", f"m{i}"), node("Div", f"m{i} k", f"v{i + 1}")]
    nodes.append(node("ConstantOfShape", "v200", "y"))
    fold(tmp_path, model(graph(nodes, [value("x", F32, "n")], [value("y", F32, None)], k=i64([3]))))
    assert results(tmp_path / "out.onnx", {"x": noise(3)})[0].shape == (3,)


@pytest.mark.parametrize("runtime", ["arena", "onnxruntime", "onnxruntime-cuda", "torch"])
def test_a_size_past_64_bits_does_not_fit(tmp_path, runtime):
    nodes = [node("Relu", "x", "r"), node("Neg", "r", "y")]
    body = graph(nodes, [value("x", F32, TERA, TERA)], [value("y", F32, TERA, TERA)])
    onnx.save(model(body), tmp_path / "m.onnx")
    report = plan(tmp_path / "m.onnx", "--runtime", runtime, "--device-budget", "1GiB", status=3)
    assert "--reorder" not in json.dumps(report)


def test_a_function_that_calls_itself(tmp_path):
    onnx.save(functions(3, node("f2", "a", "b", domain="mine")), tmp_path / "m.onnx")
    assert "calls itself" in refusal(tmp_path, tmp_path / "m.onnx", preexec_fn=cap)


def test_nesting(tmp_path):
    body = b""
    for _ in range(3000):
        body = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, body)))
    (tmp_path / "m.onnx").write_bytes(field(1, 9) + field(7, body) + field(8, field(2, 18)))
    assert "nest more than 64 deep" in refusal(tmp_path, tmp_path / "m.onnx", preexec_fn=cap)


def test_nodes(tmp_path):
    body = field(1, field(4, b"A")) * ((1 << 22) + 1)
    (tmp_path / "m.onnx").write_bytes(field(1, 9) + field(7, body) + field(8, field(2, 18)))
    assert "more than 4194304 nodes" in refusal(tmp_path, tmp_path / "m.onnx", preexec_fn=cap)


def test_dynamic_dimensions(tmp_path):
    inputs = [value(f"x{i}", F32, *[None] * 10) for i in range(3000)]
    onnx.save(model(graph([], inputs, inputs)), tmp_path / "m.onnx")
    assert "8192 dynamic dimensions" in refusal(tmp_path, tmp_path / "m.onnx", preexec_fn=cap)


def test_domains(tmp_path):
    x = value("x", F32)
    onnx.save(model(graph([], [x], [x]), domains=map(str, range(30_000))), tmp_path / "m.onnx")
    assert "256 operator domains" in refusal(tmp_path, tmp_path / "m.onnx", preexec_fn=cap)


@pytest.mark.parametrize(
    ("text", "cause"),
    [(b" " * 32 * MIB, "too much"), (b"[" * MIB, "deep")],
    ids=["inflation", "nesting"],
)
def test_archives(tmp_path, text, cause):
    with zipfile.ZipFile(tmp_path / "m.pt2", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(ROOT + PROGRAM, text)
    assert cause in refusal(tmp_path, tmp_path / "m.pt2", tmp_path / "out.pt2", preexec_fn=cap)
