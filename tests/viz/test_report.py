"""The HTML report, in headless Chromium."""

import json

import pytest
from support.pictures import live_at, needs_dot, render, size_text, step_bytes

LIVE_SIZES = "#step tbody td:first-child"
NAMES, SIZES = "#tensors tbody td:nth-child(1)", "#tensors tbody td:nth-child(4)"
EXACT = "Number(e.title.replace(/\\D/g, ''))"


@pytest.fixture
def page(browser, cut):
    """The report of the plan with partitions. It must raise no error, and fetch nothing."""
    report = render(cut[0], ".html")
    browser.open(report)
    yield browser
    assert browser.complaints() == []
    assert [url for url in browser.requests() if url != "data:,"] == [report.as_uri()]


def assert_shows_step(page, plan, step):
    assert page.each("#step h2")[0].endswith(f"step {step}")
    sizes = [buffer["size_bytes"] for buffer in live_at(plan, step)]
    assert page.each(LIVE_SIZES, EXACT) == sizes
    assert page.each(LIVE_SIZES) == [size_text(size) for size in sizes]
    node = plan["graph"]["nodes"][plan["run"]["order"][step]]
    assert page.each("#step .node") == [f"{node['name']} ({node['op']})"]


def test_its_figures_are_the_plans(page, cut):
    plan = cut[1]
    assert page.each("h1") == [f"model.onnx: Fits in {len(plan['partitions'])} partitions"]
    assert page.each("#strategies td.r") == [
        size_text(strategy[f"{side}_peak_bytes"])
        for strategy in plan["compile"]["strategies"].values()
        for side in ("device", "host")
    ]
    assert page.each("#phases td.r", "e.textContent.replace('! ', '')") == [
        size_text(phase[side]) if phase[side] else "-"
        for strategy in plan["compile"]["strategies"].values()
        for side in ("device_bytes", "host_bytes")
        for phase in strategy["phases"].values()
    ]
    assert page.each("#partitions td:nth-child(4)") == [
        size_text(piece["device_peak_bytes"]) for piece in plan["partitions"]
    ]
    assert page.each("#advice td.p") == [advice["text"] for advice in plan["advice"]]
    assert len(page.each("#folded td.n")) == len(plan["fold"]["folded"]) > 0
    assert_shows_step(page, plan, plan["run"]["peak_step"])


@pytest.mark.parametrize("chart", ["#timeline", "#arena"])
def test_clicking_a_chart_shows_what_is_live(page, cut, chart):
    plan = cut[1]
    for step in (0, 57, len(plan["run"]["order"]) - 1):
        page.click(f"{chart} .plot", across=(step + 0.5) / len(plan["run"]["order"]))
        assert_shows_step(page, plan, step)
    page.click("#step button")
    assert_shows_step(page, plan, plan["run"]["peak_step"])


@needs_dot
def test_the_step_is_marked_in_the_graph_and_a_box_chooses_its_worst(page, cut):
    plan, count = cut[1], len(cut[1]["run"]["order"])
    page.click("#timeline .plot", across=1 - 0.5 / count)
    (marked,) = page.each("#graph .current", "e.id")
    assert marked.endswith(f"_{count}")

    (first,) = page.each("#graph [id^=p1_box_0_]", "e.id")
    page.click(f"#{first}")
    levels = step_bytes(plan)[: int(first.split("_")[-1])]
    assert_shows_step(page, plan, levels.index(max(levels)))
    assert first in page.each("#graph .current", "e.id")


def test_search(page, cut):
    values = cut[1]["graph"]["values"]
    page.click("#tensors input")
    page.type("BLOCKS.3/ activation")
    wanted = [v["name"] for v in values if "blocks.3/" in v["name"] and v["role"] == "activation"]
    assert sorted(page.each(NAMES)) == sorted(wanted) != []
    assert page.each("#tensors .count") == [f"{len(wanted)} of {len(values)}"]


def test_sort(page, cut):
    values = cut[1]["graph"]["values"]
    sizes = sorted(v["size_bytes"] for v in values)
    assert page.each(SIZES, EXACT) == sizes[::-1][:100]
    page.click("#tensors th:nth-child(4) button")
    assert page.each(SIZES, EXACT) == sizes[:100]
    page.click("#tensors th:nth-child(1) button")
    page.click("#tensors .more")
    assert page.each(NAMES) == sorted(v["name"] for v in values)


def test_the_script_writes_sizes_as_the_command_does(page):
    sizes = [0, 1023, 1024, 1029, 1152, 10235, 102349, 1048063, 1048064, 3 << 39, 1 << 60]
    assert page.evaluate(f"{json.dumps(sizes)}.map(sizeText)") == [size_text(s) for s in sizes]
