"""Hostile names stay text in every output."""

import csv
import json
import re
import subprocess
import unicodedata
from xml.etree import ElementTree

import onnx
import pytest
from support import graphs
from support.command import run
from support.graphs import F32, value
from support.pictures import needs_dot, render, texts

# Each name, and how people should see it.
NAMES = {
    "quotes": (b"a\"b'c,d", "a\"b'c,d"),
    "backslashes": (b"\\N\\G\\\\n\\", "\\N\\G\\\\n\\"),
    "markup": (b"<b>&lt;&x;]]>", "<b>&lt;&x;]]>"),
    "bracket": (b"]", "]"),
    "script": (b"</script><!--<script>", "</script><!--<script>"),
    "handler": (b"<img src onerror=f()>", "<img src onerror=f()>"),
    "escapes": (b"\x1b[2J\n\x07", "\\x1B[2J\\x0A\\x07"),
    "not utf-8": (b"a\xff\xc1\xaf", "a\\xFF\\xC1\\xAF"),
    "direction": ("a\u202e".encode(), "a\\xE2\\x80\\xAE"),
    "unicode": ("层é😀".encode(), "层é😀"),
    "format": (b"%s%n", "%s%n"),
    "long": (b"begin" + b"x" * 20_000 + b"end", "beginxxx"),
}


def model_named(name):
    """A model in which a module, a node, an operator, two tensors and a dimension have the name."""
    mark = "@" * len(name)  # protobuf refuses to hold bytes that are not UTF-8
    nodes = [
        onnx.helper.make_node("Concat", [mark, mark], [f"{mark}2"], f"/{mark}/a", axis=0),
        onnx.helper.make_node("Tanh", [f"{mark}2"], ["y"], f"/{mark}/b"),
        onnx.helper.make_node(mark, ["y", mark], ["z"], mark, domain="custom"),
    ]
    body = graphs.graph(nodes, [value(mark, F32, mark, 999)], [value("z", F32, mark, 9)])
    serialized = graphs.model(body, domains=["custom"]).SerializeToString()
    return re.sub(rb"(?<!@)" + mark.encode() + rb"(?!@)", lambda _: name, serialized)


@pytest.fixture(scope="module", params=NAMES)
def case(request, tmp_path_factory):
    """The folder with every output, the name, how it should look, and what was printed."""
    name, shown = NAMES[request.param]
    folder = tmp_path_factory.mktemp("names")
    (folder / "model.onnx").write_bytes(model_named(name))
    outputs = ["--json", "plan.json", "--buffers", "buffers.csv", "--graph", "direct.dot"]
    charts = ["--timeline", "timeline.svg", "--arena", "arena.svg"]
    done = run("plan", "model.onnx", *outputs, *charts, cwd=folder, encoding="utf-8")
    return folder, name, shown, done.stdout + done.stderr


def is_harmless(text):
    return all(c in "\n\t" or unicodedata.category(c) not in ("Cc", "Cf") for c in text)


def test_terminal(case):
    _, _, shown, printed = case
    assert shown in printed and is_harmless(printed) and "\ufffd" not in printed
    assert max(map(len, printed.splitlines())) < 1000


def test_json_and_csv(case):
    folder, name, _, _ = case
    text = (folder / "plan.json").read_text(encoding="ascii")
    plan = json.loads(text)
    assert is_harmless(text)
    assert plan["graph"]["nodes"][-1]["name"] == name.decode(errors="replace")
    with open(folder / "buffers.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))
    assert len(rows) == len(plan["run"]["buffers"]) + 1 and {len(row) for row in rows} == {4}


def test_charts(case):
    folder, _, shown, _ = case
    assert texts(folder / "timeline.svg")
    assert texts(folder / "arena.svg")
    for chart in ("timeline.svg", "arena.svg"):
        assert is_harmless((folder / chart).read_text(encoding="utf-8"))
    assert shown in "".join(ElementTree.parse(folder / "arena.svg").getroot().itertext())


@needs_dot
def test_graphviz(case):
    folder, _, shown, _ = case
    assert is_harmless((folder / "direct.dot").read_text(encoding="utf-8"))
    subprocess.run(["dot", "-Tsvg", "-o", "direct.svg", "direct.dot"], cwd=folder, check=True)
    drawn = texts(folder / "direct.svg")
    assert sum(shown in text for text in drawn) >= 3
    assert "Live at the peak" in drawn  # a label that Graphviz cannot parse is dropped whole


def test_report(case, browser):
    folder, name, shown, _ = case
    browser.open(render(folder / "plan.json", ".html"))
    if "\ufffd" in (saved := name.decode(errors="replace")):
        shown = saved
    assert any(shown in text for text in browser.each("#tensors td.n"))
    assert browser.each("script, img, b", "e.tagName") == ["SCRIPT", "SCRIPT"]
    assert browser.complaints() == []
