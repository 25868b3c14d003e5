"""Models to draw, and ways to read a drawing back."""

import json
import re
import shutil
from dataclasses import dataclass
from xml.etree import ElementTree

import onnx
import pytest

from support import graphs
from support.command import run
from support.graphs import F32, noise, value

SVG = "{http://www.w3.org/2000/svg}"
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def tower(blocks=12, rows=512, width=32):
    """A stem, residual blocks of three levels of modules, and a head, named as torch.onnx does."""
    nodes, weights = [], {}

    def add(module, op, *inputs):
        name = f"/net/{module}/{op}"
        nodes.append(onnx.helper.make_node(op, inputs, [f"{name}_out"], name))
        return f"{name}_out"

    def linear(module, x, fan_in, fan_out):
        weights[module] = noise(fan_out, fan_in, seed=len(weights))
        return add(module, "MatMul", x, add(module, "Transpose", module))

    x = add("stem", "Tanh", linear("stem", "x", 8, width))
    for i in range(blocks):
        block = f"blocks.{i}"
        y = add(block, "Softmax", x)
        for j, op in enumerate(["Relu", "Erf"]):
            y = add(f"{block}/mlp", op, linear(f"{block}/mlp/up{j}", y, width, 4 * width << j))
            y = linear(f"{block}/mlp/down{j}", y, 4 * width << j, width)
        x = add(block, "Sigmoid", add(block, "Neg", add(block, "Max", x, y)))
    y = add("head", "Abs", linear("head", x, width, 4))
    body = graphs.graph(nodes, [value("x", F32, rows, 8)], [value(y, F32, rows, 4)], **weights)
    return graphs.model(body)


def saved_plan(folder, model, *options):
    """Plans `model` into folder/plan.json, and returns the path and the plan."""
    onnx.save(model, folder / "model.onnx")
    path = folder / "plan.json"
    done = run("plan", folder / "model.onnx", "--json", path, *options, status=None)
    assert done.returncode in (0, 3, 4), done.stderr
    return path, json.loads(path.read_text())


def render(path, extension, *options):
    output = path.with_suffix(extension)
    run("render", path, "-o", output, *options)
    return output


def size_text(size):
    """A size to three figures, as the pictures should write it."""
    if size < 1024:
        return f"{size} B"
    for unit in "KMGTPE":
        size /= 1024
        if size < 1023.5:
            places = 2 if size < 9.995 else 1 if size < 99.95 else 0
            return f"{int(size * 10**places + 0.5) / 10**places:.{places}f} {unit}iB"
    raise ValueError(size)


def step_bytes(plan):
    return [step["live_bytes"] + (step["workspace_bytes"] or 0) for step in plan["run"]["steps"]]


def live_at(plan, step):
    """The buffers alive at a step, largest first."""
    live = [b for b in plan["run"]["buffers"] if b["first"] <= step <= b["last"]]
    return sorted(live, key=lambda buffer: -buffer["size_bytes"])


def texts(element):
    """The runs of text in an SVG file or element."""
    if not isinstance(element, ElementTree.Element):
        element = ElementTree.parse(element).getroot()
    runs = ("".join(text.itertext()).replace("\xa0", " ") for text in element.iter(f"{SVG}text"))
    return [text.strip() for text in runs if text.strip()]


def band_bytes(svg, name, steps):
    """How thick a band of the timeline's last plot is at each of the steps that it shows."""
    frame = svg.findall(f".//{SVG}rect[@class='plot']")[-1]
    left, width, height, most = (float(frame.get(k)) for k in ("x", "width", "height", "data-most"))
    outline = svg.findall(f".//{SVG}path[@data-band='{name}']")[-1].get("d")
    blocks = re.findall(r"M([\d.]+) ([\d.]+)V([\d.]+)H([\d.]+)", outline)
    sizes = [0] * steps
    for begin, low, high, end in (map(float, block) for block in blocks):
        for step in range(*(round((x - left) / width * steps) for x in (begin, end))):
            sizes[step] = (low - high) / height * most
    return sizes


@dataclass
class Box:
    panel: int
    nodes: range  # of the main graph, in the order drawn
    texts: list


def boxes(svg):
    """The boxes of a Graphviz picture, by panel and then in order."""
    found = []
    for group in ElementTree.parse(svg).iter(f"{SVG}g"):
        if match := re.fullmatch(r"p(\d+)_box_(\d+)_(\d+)", group.get("id", "")):
            panel, begin, end = map(int, match.groups())
            found.append(Box(panel, range(begin, end), texts(group)))
    return sorted(found, key=lambda box: (box.panel, box.nodes.start))
