"""The process around foldplan: closed standard streams, and a caller's floating-point mode."""

import ctypes
import itertools
import json
import os
import platform
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.command import run
from support.graphs import F32, f32, graph, model, node, value
from support.pictures import needs_dot
from support.shipping import call

STREAMS = [closed for n in (1, 2, 3) for closed in itertools.combinations(range(3), n)]


def closing(streams):
    return {"preexec_fn": lambda: [os.close(fd) for fd in streams]}


@needs_dot
@pytest.mark.parametrize("closed", STREAMS, ids=str)
def test_closed_streams_change_no_file(folder, closed):
    fold = ["fold", "in.onnx", "--keep", "warns-of-this", "--no-sync", "-o"]
    run(*fold, "want.onnx", cwd=folder)
    reports = ["--json", "plan.json", "--graph", "plan.svg"]
    run(*fold, "out.onnx", *reports, cwd=folder, **closing(closed))
    assert (folder / "out.onnx").read_bytes() == (folder / "want.onnx").read_bytes()
    assert len(json.loads((folder / "plan.json").read_text())["warnings"]) == 1
    assert (folder / "plan.svg").read_text().rstrip().endswith("</svg>")


def test_a_report_to_a_closed_stream_fails(folder):
    done = run("plan", "in.onnx", "--json", "-", cwd=folder, status=1, **closing([1]))
    assert "standard output: cannot write" in done.stderr


DAEMON = """
import contextlib, os, threading, foldplan

foldplan.fold("in.onnx", "want.onnx")
os.closerange(0, 3)
folding = threading.Thread(target=foldplan.fold, args=["in.onnx", "out.onnx"])
folding.start()
while folding.is_alive():
    for fd in range(3):
        with contextlib.suppress(OSError):
            os.write(fd, b"a line for the log")
            os._exit(10 + fd)
os._exit(sum(os.path.exists(f"/proc/self/fd/{fd}") for fd in range(3)))
"""


def test_the_library_leaves_closed_streams_closed(with_package, folder):
    call(sys.executable, "-c", DAEMON, cwd=folder, **with_package)
    assert (folder / "out.onnx").read_bytes() == (folder / "want.onnx").read_bytes()


def test_the_callers_rounding_is_neither_used_nor_lost(foldplan):
    upward = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]
    libm, seen = ctypes.CDLL("libm.so.6"), set()
    a, b = f32(range(1, 5001)), f32([3])
    onnx.save(
        model(graph([node("Div", "a b", "y")], [], [value("y", F32, 5000)], a=a, b=b)), "m.onnx"
    )
    libm.fesetround(upward)
    try:
        foldplan.fold("m.onnx", "out.onnx", progress=lambda *_: seen.add(libm.fegetround()))
        seen.add(libm.fegetround())
    finally:
        libm.fesetround(0)
    assert seen == {upward}
    (folded,) = onnx.load("out.onnx").graph.initializer
    assert np.array_equal(numpy_helper.to_array(folded), a / b)
