"""Whatever nests as deep as it may is handled in a stack of 512 KiB."""

import random
import resource

import onnx
import pytest
from onnx import helper
from support.command import SANITIZED, run
from support.files import field
from support.graphs import BOOL, F32, I64, KIB, graph, model, node, noise, value

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer's frames are far larger")


def shrink():
    resource.setrlimit(resource.RLIMIT_STACK, (448 * KIB, 448 * KIB))  # and the rest for a caller


def chain(ops, count=260):
    """Each link is reduced to a number, which is computed at once while the chain is short."""
    nodes = [node("Abs", "w", "s0")]
    for i in range(count):
        op = ops[i % len(ops)]
        inputs = f"s{i} w" if op in ("Add", "MatMul") else f"s{i}"
        nodes += [node(op, inputs, f"s{i + 1}"), node("ReduceMax", f"s{i + 1}", f"m{i}")]
    return [*nodes, node("Sum", " ".join(f"m{i}" for i in range(count)), "y")]


def nested(op, depth):
    """A chain inside so many graphs, as bytes, since protobuf's own library stops sooner."""
    inner = encoded(chain(["Neg", "Abs"]))
    for i in range(depth):
        result, states = f"y{i}" if i else "y", [value(f"go{i}", BOOL)] * (op == "Loop")
        ports = [value(f"i{i}", I64), *states] if states else []
        body = inner + graph([], ports, [*states, value(result, F32)]).SerializeToString()
        other = (
            {} if states else {"else_branch": graph([node("Neg", "w", "e")], [], [value("e", F32)])}
        )
        owner = node(op, "n _" if states else "c", f"y{i + 1}", **other).SerializeToString()
        attribute = onnx.AttributeProto(name="body" if states else "then_branch", type=5)
        inner = field(1, owner + field(5, attribute.SerializeToString() + field(6, body)))
    return inner, f"y{depth}"


def save(path, nodes, result, functions=()):
    inputs = [value("c", BOOL), value("n", I64)]
    body = graph([], inputs, [onnx.ValueInfoProto(name=result)], w=noise(20, 20) / 8)
    head = model(body, domains=["own"], functions=functions)
    head.ClearField("graph")
    path.write_bytes(head.SerializeToString() + field(7, nodes + body.SerializeToString()))


def encoded(nodes):
    return b"".join(field(1, each.SerializeToString()) for each in nodes)


def calls(depth):
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("own", 1)]
    bodies = [chain(["Add"], 130)] + [[node(f"f{i}", "w", "y", domain="own")] for i in range(depth)]
    made = [helper.make_function("own", f"f{i}", "w", "y", b, opsets) for i, b in enumerate(bodies)]
    return encoded([node(f"f{depth}", "w", "y", domain="own")]), "y", made


MODELS = {
    "sum": lambda: (encoded(chain(["Add"], 130)), "y"),
    "unary": lambda: (encoded(chain(["Neg", "Abs"])), "y"),
    "product": lambda: (encoded(chain(["MatMul", "Transpose"], 200)), "y"),
    "branches": lambda: nested("If", 63),
    "loops": lambda: nested("Loop", 63),
    "functions": lambda: calls(60),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_deep_model(tmp_path, name):
    save(tmp_path / "in.onnx", *MODELS[name]())
    run("fold", "in.onnx", "-o", "roomy.onnx", "--no-sync", cwd=tmp_path)
    reports = "--json", "plan.json", "--graph", "plan.dot"
    run("fold", "in.onnx", "-o", "out.onnx", "--no-sync", *reports, cwd=tmp_path, preexec_fn=shrink)
    assert (tmp_path / "out.onnx").read_bytes() == (tmp_path / "roomy.onnx").read_bytes()


def test_deep_json_is_refused(tmp_path):
    (tmp_path / "plan.json").write_text('{"a":[' * 1000 + "]}" * 1000)
    run("render", "plan.json", "-o", "plan.dot", status=1, cwd=tmp_path, preexec_fn=shrink)


def test_a_deep_search_for_a_packing(tmp_path):
    """Buffers that tile a strip exactly, which takes a search that places each in turn."""
    draw, tops, rows = random.Random(0), [0] * 16, ["id,lower,upper,size"]
    while len(rows) < 4000:
        low = tops.index(min(tops))
        width = next(n for n in range(1, 17) if low + n == 16 or tops[low + n] != tops[low])
        size, end = draw.randint(1, width), tops[low] + draw.randint(1, 9)
        rows.append(f"b{len(rows)},{tops[low]},{end},{size}")
        tops[low : low + size] = [end] * size
    (tmp_path / "in.csv").write_text("\n".join(rows))
    run("pack", "in.csv", "-o", "out.csv", cwd=tmp_path, preexec_fn=shrink)
