"""The guides and the README work as written, and foldplan still answers as they show.

They show all-MiniLM-L6-v2. Here a generated encoder stands in for it, so figures may differ.
tests/torch runs the guide that needs PyTorch.
"""

import re
import subprocess
import sys

import onnx
import pytest
from support.command import FOLDPLAN, ROOT
from support.graphs import F32, I64, graph, i64, model, node, noise, value
from support.manual import GUIDES, blocks, python_blocks
from support.shipping import call

PAGES = [
    page for page in [ROOT / "README.md", *sorted(GUIDES.iterdir())] if blocks(page, "console")
]
HEADS, WIDTH, WORDS = 12, 96, 16384


def encoder():
    """One layer of attention. Its scores are as large as MiniLM's, and its weights a seventh."""
    steps = [
        node("Gather", "words input_ids", "word"),
        node("Gather", "types token_type_ids", "type"),
        node("Add", "word type", "x"),
        node("Reshape", "x by_head", "heads"),
        node("Transpose", "heads", "q", perm=[0, 2, 1, 3]),
        node("Transpose", "heads", "k", perm=[0, 2, 3, 1]),
        node("Cast", "attention_mask", "seen", to=F32),
        node("Unsqueeze", "seen middle", "bias"),
        node("MatMul", "q k", "scores"),
        node("Add", "scores bias", "masked"),
        node("Softmax", "masked", "shares"),
        node("MatMul", "shares q", "mixed"),
        node("Transpose", "mixed", "rows", perm=[0, 2, 1, 3]),
        node("Reshape", "rows whole", "joined"),
        node("MatMul", "joined dense", "last_hidden_state"),
    ]
    sizes = ("batch_size", "sequence_length")
    inputs = [value(n, I64, *sizes) for n in ("input_ids", "attention_mask", "token_type_ids")]
    weights = {
        "words": noise(WORDS, WIDTH),
        "types": noise(WORDS, WIDTH, seed=1),
        "dense": noise(WIDTH, WIDTH),
    }
    shapes = {"by_head": i64([0, 0, HEADS, WIDTH // HEADS]), "whole": i64([0, 0, WIDTH])}
    output = value("last_hidden_state", F32, *sizes, WIDTH)
    return model(graph(steps, inputs, [output], middle=i64([1, 2]), **weights, **shapes))


def sessions(page):
    """Each foldplan command, with the output and any exit code that the page shows for it."""
    text = "".join(blocks(page, "console")).replace("\\\n", "")
    return re.findall(
        r"^\$ foldplan (.*)\n((?:[^$].*\n|\n)*?)(?:\$ echo \$\?\n(\d)\n|(?=\$|\Z))", text, re.M
    )


def command_for(line):
    """The budget for weights is scaled to the stand-in, and `verify` runs it at a small size."""
    words = line.replace("100MiB", "24MiB").split()
    if words[0] != "verify":
        return [FOLDPLAN, *words]
    return [sys.executable, "-m", "foldplan", *(re.sub(r"=\d+", "=4", word) for word in words)]


def answer(output):
    """Its first words, without their figures."""
    return re.sub(r"\d+", "N", re.match(r"[^.:\n]*", output)[0])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_answer_as_shown(page, tmp_path, with_package):
    onnx.save(encoder(), tmp_path / "model.onnx")
    assert len(sessions(page)) == page.read_text().count("$ foldplan ")
    for line, shown, status in sessions(page):
        done = subprocess.run(
            command_for(line), cwd=tmp_path, env=with_package, capture_output=True, text=True
        )
        assert answer(done.stdout) == answer(shown), (line, done.stdout, done.stderr)
        assert done.returncode == int(status or 3 * shown.startswith("Does not fit")), line
    if script := "".join(python_blocks(page)):
        call(sys.executable, "-c", script, cwd=tmp_path, **with_package)
