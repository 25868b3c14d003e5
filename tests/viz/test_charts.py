"""The timeline and the arena map."""

import itertools
import json
from xml.etree import ElementTree

import pytest
from support.command import run
from support.pictures import SVG, band_bytes, saved_plan, size_text, step_bytes, texts, tower


def chart(path, option, folder):
    run("render", path, "-o", folder / "plan.txt", option, folder / "chart.svg")
    return ElementTree.parse(folder / "chart.svg").getroot()


def frame_of(svg):
    """The last plot's left, bottom and width."""
    frame = svg.findall(f"{SVG}rect[@class='plot']")[-1]
    x, y, width, height = (float(frame.get(key)) for key in ("x", "y", "width", "height"))
    return x, y + height, width


def test_the_timeline_is_as_high_as_each_step(whole, tmp_path):
    svg, levels = chart(whole[0], "--timeline", tmp_path), step_bytes(whole[1])
    assert band_bytes(svg, "activations", len(levels)) == pytest.approx(
        levels, abs=max(levels) / 500
    )


def test_the_timeline_labels_budget_cuts_and_peak(cut, tmp_path):
    plan, order = cut[1], cut[1]["run"]["order"]
    halves = [plan["partitions"][0] | {"nodes": nodes} for nodes in (order[:60], order[60:])]
    (tmp_path / "plan.json").write_text(json.dumps(plan | {"partitions": halves}))
    shown = texts(chart(tmp_path / "plan.json", "--timeline", tmp_path))
    assert f"device budget {size_text(plan['device_budget'])}" in shown
    assert {"P1", "P2"} <= set(shown)
    assert shown[0].endswith(f"inside the {size_text(plan['device_budget'])} budget")
    peak = f"{size_text(plan['run']['activation_peak_bytes'])} at step {plan['run']['peak_step']} "
    assert any(text.startswith(peak) for text in shown)


def test_the_arena_map_puts_each_buffer_at_its_offset(whole, tmp_path):
    svg, planned = chart(whole[0], "--arena", tmp_path), whole[1]["run"]
    left, bottom, width = frame_of(svg)
    drawn = [rect for rect in svg.iter(f"{SVG}rect") if rect.find(f"{SVG}title") is not None]
    per_byte = (bottom - min(float(rect.get("y")) for rect in drawn)) / planned["arena_bytes"]
    per_step = width / len(planned["order"])
    for rect, buffer in zip(drawn, planned["buffers"], strict=True):
        assert [float(rect.get(key)) for key in ("x", "y", "width", "height")] == pytest.approx(
            [
                left + buffer["first"] * per_step,
                bottom - (buffer["offset"] + buffer["size_bytes"]) * per_byte,
                (buffer["last"] - buffer["first"] + 1) * per_step,
                buffer["size_bytes"] * per_byte,
            ],
            abs=0.05,
        )


def test_a_long_run_gets_a_closer_look(tmp_path):
    path, _ = saved_plan(tmp_path, tower(70, rows=8, width=8))
    run("render", path, "--arena", tmp_path / "a.svg", "--focus", "400", "-o", tmp_path / "a.txt")
    step = json.loads(path.read_text())["run"]["order"].index(400)
    assert f"Closer, over steps {step - 100} to {step + 99}" in texts(tmp_path / "a.svg")
    assert "activation peak over steps 0 to 127" in (tmp_path / "a.txt").read_text()


def test_streamed_weights_come_and_go(cut, tmp_path):
    path, plan = cut
    svg, stream = chart(path, "--timeline", tmp_path), plan["stream"]
    turns = svg.find(f"{SVG}svg")
    per_byte = float(turns.get("height")) / (stream["slots"] * stream["slot_bytes"])
    blocks = {}
    for rect in turns:
        x, y, width, height = (float(rect.get(key)) for key in ("x", "y", "width", "height"))
        blocks.setdefault(rect[0].text.split(",")[0], []).append((x, x + width, y, height))
    end, streamed = 0, []
    for number, piece in enumerate(plan["partitions"], 1):
        begin, end = end, end + len(piece["nodes"])
        assert (f"P{number}" in blocks) != piece["resident"]
        if not piece["resident"]:
            own = blocks[f"P{number}"]
            assert (own[0][0], *own[-1][:2]) == (piece["arrives_at"], begin, end)
            assert own[-1][3] == pytest.approx(piece["weight_bytes"] * per_byte, abs=0.2)
            streamed.append((piece["arrives_at"], end, own[-1][2], own[-1][2] + own[-1][3]))
    assert len(streamed) > stream["slots"]
    for earlier, later in itertools.combinations(streamed, 2):
        overlap = min(earlier[3], later[3]) - max(earlier[2], later[2])
        assert earlier[1] <= later[0] or overlap < 0.2  # never in one place at one time
