"""The source line that made a node. Python's own traceback module writes the traces."""

import traceback

import pytest
from support import graphs, pictures
from support.archives import PROGRAM, Archive, meta
from support.command import plan
from support.graphs import F32, node, value
from support.pictures import boxes, needs_dot, render, texts

CALLER = ("/home/me/net.py", 7, "forward", "return self.block(x)")
MINE = ("/home/me/torch/bléck.py", 41, "forward", 'x = self.act(x, "<b>\\n")')
TORCHS = ("/env/site-packages/torch/nn/modules/activation.py", 133, "forward", "return F.relu(x)")
WRAPPER = ("/home/me/util.py", 3, "forward", "return func(*args, **kwargs)")
CASES = [
    ([CALLER, MINE, WRAPPER, TORCHS], MINE),
    ([CALLER] + [(f"/é/{i}.py", i + 1, "f", "g()") for i in range(200)] + [MINE, TORCHS], MINE),
    ([TORCHS], TORCHS),
    ([CALLER], CALLER),
    ([], None),
]


def trace_of(frames):
    return "".join(traceback.format_list(frames)).strip()


def source_of(frame):
    return frame and {"file": frame[0], "line": frame[1], "code": frame[3]}


def chain(count):
    nodes = [node("Sin", f"v{i}", f"v{i + 1}", name=f"sin{i}") for i in range(count)]
    ends = [value("v0", F32, 64)], [value(f"v{count}", F32, 64)]
    return graphs.model(graphs.graph(nodes, *ends))


def sources(made):
    return [each["source"] for each in made["graph"]["nodes"]]


@pytest.mark.parametrize("is_deflated", [False, True])
def test_an_archives_stack_traces(tmp_path, is_deflated):
    archive = Archive()
    archive.input("v0", (64,))
    for i, (frames, _) in enumerate(CASES * 20):
        archive.call(f"v{i + 1}", "sin.default", meta((64,)), self=f"v{i}")
        archive.graph["nodes"][-1]["metadata"] = {"stack_trace": trace_of(frames)}
    archive.output(f"v{20 * len(CASES)}")
    path = archive.save(tmp_path / "a.pt2", deflate=lambda name: is_deflated and name == PROGRAM)
    assert sources(plan(path)) == [source_of(frame) for _, frame in CASES] * 20


def test_the_dynamo_exporters_metadata(tmp_path):
    model = chain(len(CASES))
    for each, (frames, _) in zip(model.graph.node, CASES, strict=True):
        each.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace_of(frames))
    _, made = pictures.saved_plan(tmp_path, model)
    assert sources(made) == [source_of(frame) for _, frame in CASES]


def test_the_torchscript_exporters_doc_strings(tmp_path):
    model = chain(2)
    lines = [f"{file}({line}): {function}\n" for file, line, function, _ in (TORCHS, MINE, CALLER)]
    model.graph.node[0].doc_string = "".join(lines)
    model.graph.node[1].doc_string = "Takes the sine (see page 2): of its input."
    _, made = pictures.saved_plan(tmp_path, model)
    assert sources(made) == [{"file": MINE[0], "line": MINE[1], "code": ""}, None]


@needs_dot
def test_nodes_and_buffers_show_their_lines(tmp_path, browser):
    model = chain(2)
    for each, frame in zip(model.graph.node, (MINE, CALLER), strict=True):
        each.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace_of([frame]))
    path, _ = pictures.saved_plan(tmp_path, model)
    lines = [f"bléck.py:41: {MINE[3]}", f"net.py:7: {CALLER[3]}"]
    svg = render(path, ".svg", "--focus", "sin1")
    assert all(line in box.texts for line, box in zip(lines, boxes(svg), strict=True))
    assert "net.py:7" in texts(svg)  # beside the output, which is live
    browser.open(render(path, ".html", "--focus", "sin1"))
    assert browser.each("#graph .source") == lines
    assert lines[1] in browser.each("#step td .source")
    assert sorted(browser.each("#tensors .source")) == ["", *lines]
