"""Memory really runs out, at each size in turn. Unlike the sweeps, this reaches into libraries."""

import resource

import onnx
import pytest
from support.command import SANITIZED, run
from support.graphs import F32, KIB, MIB, graph, model, node, value

STEP_BYTES = 64 * KIB


@pytest.mark.skipif(SANITIZED, reason="a sanitizer reserves terabytes of address space")
def test_drawing_ends_in_the_picture_or_one_line(tmp_path):
    def within(limit_bytes, *args):
        def limit():
            resource.setrlimit(resource.RLIMIT_AS, (limit_bytes, limit_bytes))

        return run(*args, status=None, preexec_fn=limit)

    plan, picture = tmp_path / "plan.json", tmp_path / "plan.dot"
    nodes = [node("Sin", f"v{i}", f"v{i + 1}", name=f"/part{i}x/sin") for i in range(400)]
    body = graph(nodes, [value("v0", F32, 8)], [value("v400", F32, 8)])
    onnx.save(model(body), tmp_path / "m.onnx")
    run("plan", tmp_path / "m.onnx", "--json", plan)
    render = ["render", plan, "--depth", 1, "-o"]
    least = next(n for n in range(8 * MIB, 512 * MIB, MIB) if within(n, "--version").stdout)
    for limit_bytes in range(least, least + 32 * MIB, STEP_BYTES):
        done = within(limit_bytes, *render, picture)
        if done.returncode == 0:
            break
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), (limit_bytes, done.stderr)
        assert "memory" in done.stderr and not picture.exists()
    assert limit_bytes > least
    run(*render, tmp_path / "unhindered.dot")
    assert picture.read_text() == (tmp_path / "unhindered.dot").read_text()
