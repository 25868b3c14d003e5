"""The pictures of `foldplan diff`."""

from xml.etree import ElementTree

import pytest
from support import graphs, pictures
from support.command import run
from support.graphs import F32, node, noise, value
from support.pictures import band_bytes, boxes, needs_dot, size_text, step_bytes, texts


def stages(widths):
    """Modules that widen and narrow again. The nodes are numbered in order, as FX does it."""
    nodes, weights = [], {}
    for name, width in widths.items():
        for half, shape in (("up", (8, width)), ("down", (width, 8))):
            at = len(nodes)
            weights[f"w{at}"] = noise(*shape, seed=at)
            nodes.append(node("MatMul", f"v{at} w{at}", f"v{at + 1}", name=f"mm_{at}"))
            scopes = f"['', '{name}', '{name}.{half}', 'mm']"
            nodes[-1].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    ends = [value("v0", F32, 256, 8)], [value(f"v{len(nodes)}", F32, 256, 8)]
    return graphs.model(graphs.graph(nodes, *ends, **weights))


def two_plans(folder, old, new, *options):
    (folder / "old").mkdir()
    return pictures.saved_plan(folder / "old", old), pictures.saved_plan(folder, new, *options)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """One module is added in front, one stays, one grows and one shrinks."""
    old = stages({"same": 64, "wider": 64, "narrower": 128})
    new = stages({"added": 32, "same": 64, "wider": 256, "narrower": 16})
    return two_plans(tmp_path_factory.mktemp("pair"), old, new)


def changes(pair):
    """Each module's mark and old figure. Both steps of a module hold its wide tensor."""
    old, new = (step_bytes(plan)[1::2] for _, plan in pair)
    return [
        ["new"],
        ["=", f"was {size_text(old[0])}"],
        [f"▲ {size_text(new[2] - old[1])}", f"was {size_text(old[1])}"],
        [f"▼ {size_text(old[2] - new[3])}", f"was {size_text(old[2])}"],
    ]


@needs_dot
def test_the_graph_marks_what_grew(pair, tmp_path):
    (old_path, old), (new_path, new) = pair
    options = "--graph", tmp_path / "a.svg", "--fail-above", "5%", "--depth", "1"
    report = run("diff", old_path, new_path, *options, status=3).stdout
    assert "'mm_4' (MatMul): output" in report and "'mm_2'" not in report
    peaks = [size_text(plan["run"]["peak_bytes"]) for plan in (old, new)]
    shown = texts(tmp_path / "a.svg")
    assert shown[0] == f"model.onnx: The peak grew from {peaks[0]} to {peaks[1]}"
    assert {f"Before: {peaks[0]}", f"After: {peaks[1]}"} <= set(shown)
    modules = [box for box in boxes(tmp_path / "a.svg") if box.panel == 1]
    for box, marks in zip(modules, changes(pair), strict=True):
        assert set(marks) <= set(box.texts)
    assert f"▲ {size_text(2 * 8 * (256 - 64) * 4)} of weights" in modules[2].texts


def test_the_timeline_and_the_report_mark_it_too(pair, tmp_path, browser):
    (old_path, old), (new_path, new) = pair
    options = "--timeline", tmp_path / "a.svg", "--graph", tmp_path / "a.html"
    run("diff", old_path, new_path, *options)
    before, after = (
        [plan["run"]["weight_bytes"] + size for size in step_bytes(plan)] for plan in (old, new)
    )
    growth = [0, 0] + [a - b for a, b in zip(after[2:], before, strict=True)]
    browser.open(tmp_path / "a.html")
    redrawn = ElementTree.fromstring(browser.each("#timeline svg", "e.outerHTML")[0])
    for svg in (ElementTree.parse(tmp_path / "a.svg").getroot(), redrawn):
        for band, sign in (("grew", 1), ("shrank", -1)):
            wanted = [max(sign * change, 0) for change in growth]
            assert band_bytes(svg, band, 8) == pytest.approx(wanted, abs=max(after) / 500)
    marks = browser.each("#graph > .column > .box > .card > .figure:not(.level)")
    assert marks == ["".join(each) for each in changes(pair)]
    assert browser.complaints() == []


@needs_dot
def test_a_chunked_region_is_held_against_the_nodes_that_it_replaces(tmp_path):
    model = pictures.tower(blocks=1, rows=4096)
    (old_path, old), (new_path, _) = two_plans(tmp_path, model, model, "--activation-budget=3MiB")
    run("diff", old_path, new_path, "--graph", tmp_path / "a.svg")
    was = f"was {size_text(old['run']['activation_peak_bytes'])}"
    regions = [box for box in boxes(tmp_path / "a.svg") if "pieces" in " ".join(box.texts)]
    assert any(was in box.texts and "▼" in " ".join(box.texts) for box in regions)


def test_a_picture_replaces_neither_plan(pair):
    (old_path, _), (new_path, _) = pair
    before = new_path.read_bytes()
    assert run("diff", old_path, new_path, "--timeline", new_path, status=None).returncode != 0
    assert new_path.read_bytes() == before
