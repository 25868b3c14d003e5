"""The Graphviz picture, read back from its SVG."""

import json
import os

import onnx
import pytest
from support import graphs, pictures
from support.command import run
from support.graphs import BOOL, F32, node, value
from support.pictures import boxes, needs_dot, render, size_text, step_bytes, texts


def assert_honest(svg, plan):
    """The first panel covers every node once, and each box shows its worst step."""
    found, by_node = boxes(svg), sorted(zip(plan["run"]["order"], step_bytes(plan), strict=True))
    nodes, levels = zip(*by_node, strict=True)
    covered = [n for box in found if box.panel == 1 for n in box.nodes]
    assert covered == list(range(len(nodes)))
    for box in found:
        assert size_text(max(levels[n] for n in box.nodes)) in [t.lstrip("≥ ") for t in box.texts]
        is_marked = any(text.split(" ")[0] == "peak" for text in box.texts)
        assert is_marked == (nodes.index(plan["run"]["peak_node"]) in box.nodes)
    return found


@needs_dot
def test_repeats_collapse_and_the_peak_is_opened(whole):
    path, plan = whole
    svg = render(path, ".svg")
    found = assert_honest(svg, plan)
    assert "blocks.0–11 ×12" in [box.texts[0] for box in found if box.panel == 1]
    peak = plan["run"]["peak_node"]
    assert range(peak, peak + 1) in [box.nodes for box in found]
    assert "model.onnx: Fits" in texts(svg)


@needs_dot
def test_what_is_live_at_the_peak_has_its_size_and_type(whole):
    path, plan = whole
    shown = texts(render(path, ".svg"))
    largest = pictures.live_at(plan, plan["run"]["peak_step"])[0]
    at = shown.index("A")
    assert shown[at + 1 : at + 3] == [size_text(largest["size_bytes"]), "float32[512, 256]"]
    assert "♦48" in shown  # a transposed weight for each of the blocks' products


@needs_dot
def test_repeats_are_found_without_names(tmp_path):
    model = pictures.tower()
    for each in model.graph.node:
        each.name = ""
        for names in (each.input, each.output):
            names[:] = [name.replace("/", "_") for name in names]
    for each in (*model.graph.initializer, *model.graph.output):
        each.name = each.name.replace("/", "_")
    path, plan = pictures.saved_plan(tmp_path, model)
    svg = render(path, ".svg")
    (repeat,) = (box for box in assert_honest(svg, plan) if "×" in box.texts[0])
    assert (repeat.texts[0], len(repeat.nodes)) == ("block.0–11 ×12", 12 * 10)
    assert any(text.startswith("2. Inside block.") for text in texts(svg))
    assert "2. Inside block.7" in texts(render(path, ".svg", "--focus", "block.7"))


@needs_dot
def test_blocks_that_differ_are_not_called_copies(tmp_path):
    nodes = [
        onnx.helper.make_node(op, inputs, [output], f"/stage.{i}/{op}")
        for i in range(3)
        for op, inputs, output in [
            ("MatMul", [f"x{i}", f"w{i}"], f"y{i}"),
            ("Relu", [f"y{i}"], f"x{i + 1}"),
        ]
    ]
    weights = {f"w{i}": graphs.noise(8 << i, 16 << i) for i in range(3)}
    body = graphs.graph(nodes, [value("x0", F32, 4, 8)], [value("x3", F32, 4, 64)], **weights)
    path, _ = pictures.saved_plan(tmp_path, graphs.model(body))
    assert not any("×" in text for text in texts(render(path, ".svg")))


@needs_dot
def test_partitions_are_shown_with_their_peaks(cut):
    path, plan = cut
    svg = render(path, ".svg")
    assert_honest(svg, plan)
    shown, count = texts(svg), len(plan["partitions"])
    assert f"model.onnx: Fits in {count} partitions" in shown
    assert f"P1–P{count}" in shown
    assert size_text(plan["partitions"][0]["device_peak_bytes"]) in shown


@needs_dot
@pytest.mark.parametrize("focus", ["/net/blocks.7/Sigmoid", "blocks.7.mlp", "net/blocks.7"])
def test_focus_opens_a_node_or_module(whole, focus):
    svg = render(whole[0], ".svg", "--focus", focus)
    (innermost,) = [box for box in assert_honest(svg, whole[1]) if "focus" in box.texts]
    (focused,) = innermost.nodes
    assert whole[1]["graph"]["nodes"][focused]["name"].startswith("/net/blocks.7/")
    assert "Live at the focus" in texts(svg)


def test_a_mistyped_focus_gets_a_suggestion(whole, tmp_path):
    done = run("render", whole[0], "-o", tmp_path / "a.dot", "--focus", "/net/stem/Tahn", status=2)
    assert "did you mean '/net/stem/Tanh'" in done.stderr


@needs_dot
def test_depth_opens_more(whole):
    path, plan = whole
    counts = [
        sum(box.panel == 1 for box in assert_honest(render(path, ".svg", "--depth", depth), plan))
        for depth in (1, 2, 9)
    ]
    assert counts == [3, 2 + 12 * 5 + 2, len(plan["run"]["order"])]


@needs_dot
def test_a_long_graph_without_names_stays_small(tmp_path):
    nodes = [node(["Sin", "Cos"][i % 2], f"v{i}", f"v{i + 1}") for i in range(5000)]
    nodes[3000:3001] = [
        node("Concat", "v3000 v3000 v3000", "wide", axis=0),
        node("ReduceMax", "wide axes", "v3001"),
    ]
    ends = [value("v0", F32, 1, 4096)], [value("v5000", F32, 1, 4096)]
    path, plan = pictures.saved_plan(
        tmp_path, graphs.model(graphs.graph(nodes, *ends, axes=graphs.i64([0])))
    )
    found = assert_honest(render(path, ".svg"), plan)
    assert len(found) <= 27
    assert [box.texts[0] for box in found if "peak" in box.texts] in (["Concat"], ["ReduceMax"])


@needs_dot
def test_subgraphs_and_unknown_sizes(tmp_path):
    def branch(op):
        return graphs.graph([node(op, "x", op)], [], [value(op, F32, 4)])

    nodes = [
        node("If", "c", "y", then_branch=branch("Sin"), else_branch=branch("Cos")),
        node("Mystery", "y", "z", domain="custom"),
    ]
    inputs = [value("c", BOOL), value("x", F32, 4)]
    body = graphs.graph(nodes, inputs, [onnx.helper.make_empty_tensor_value_info("z")])
    path, plan = pictures.saved_plan(tmp_path, graphs.model(body, domains=["custom"]))
    choice, mystery = assert_honest(render(path, ".svg"), plan)
    assert choice.texts[0] == "If" and "3 nodes" in choice.texts
    assert "? 1 unknown" in mystery.texts


@needs_dot
def test_a_model_without_nodes(tmp_path):
    both = [value("x", F32, 4)]
    path, _ = pictures.saved_plan(tmp_path, graphs.model(graphs.graph([], both, both)))
    assert texts(render(path, ".svg"))[0].startswith("model.onnx: Runs in")
    assert b"Runs in" in render(path, ".html").read_bytes()


@needs_dot
@pytest.mark.parametrize(
    ("extension", "start"), [(".PNG", b"\x89PNG"), (".pdf", b"%PDF"), (".dot", b"digraph")]
)
def test_the_extension_chooses_the_format(whole, extension, start):
    assert render(whole[0], extension).read_bytes().startswith(start)


def test_an_unknown_extension_is_wrong_usage(whole, tmp_path):
    assert ".svg" in run("render", whole[0], "-o", tmp_path / "plan.gif", status=2).stderr


def test_render_draws_what_plan_drew(whole, tmp_path):
    model = whole[0].with_name("model.onnx")
    run("plan", model, "--json", tmp_path / "a.json", "--graph", tmp_path / "direct.dot")
    assert render(tmp_path / "a.json", ".dot").read_text() == (tmp_path / "direct.dot").read_text()


def test_without_dot_the_dot_file_is_written(whole, tmp_path):
    bare = os.environ | {"PATH": str(tmp_path)}
    model = whole[0].with_name("model.onnx")
    done = run("plan", model, "--graph", tmp_path / "a.svg", "--json", "-", env=bare)
    assert "install graphviz" in done.stderr and json.loads(done.stdout)
    done = run("render", whole[0], "-o", tmp_path / "b.png", env=bare, status=1)
    assert "b.dot" in done.stderr
    run("render", whole[0], "-o", tmp_path / "c.html", env=bare)
    report = (tmp_path / "c.html").read_text()
    assert report == render(whole[0], ".html").read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.dot", "b.dot", "c.html"]


def test_a_failing_dot_leaves_the_old_picture(whole, tmp_path):
    (tmp_path / "dot").write_text("#!/bin/sh\necho '<svg'; echo 'no plugins' >&2; exit 1\n")
    (tmp_path / "dot").chmod(0o755)
    (tmp_path / "a.svg").write_text("old")
    broken = os.environ | {"PATH": str(tmp_path)}
    done = run("render", whole[0], "-o", tmp_path / "a.svg", env=broken, status=1)
    assert "no plugins" in done.stderr
    assert (tmp_path / "a.svg").read_text() == "old"
