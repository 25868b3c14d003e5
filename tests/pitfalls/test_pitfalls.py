"""Folds each pitfall and judges what is written."""

import shutil

import onnx
import pytest
from support.command import run
from support.judge import assert_same, results

from pitfalls import cases  # noqa: F401  (it fills CASES)
from pitfalls.kit import CASES

# Relative and absolute. The first is below a unit in the last place, so that rounding errors show.
TOLERANCE = {"float16": (1e-4, 0.0), "float32": (1e-5, 1e-6), "float64": (1e-12, 1e-14)}


def operators(model):
    found, pending = set(), [*model.graph.node, *(n for f in model.functions for n in f.node)]
    while pending:
        node = pending.pop()
        found.add(node.op_type)
        pending += [inner for attribute in node.attribute for inner in attribute.g.node]
    return found


def interface(model):
    """All that a caller of the model sees, other than its results."""
    graph = model.graph
    constants = {tensor.name for tensor in graph.initializer} if model.ir_version < 4 else set()
    inputs = [info for info in graph.input if info.name not in constants]
    about = (model.doc_string, graph.doc_string, model.domain, model.model_version)
    return inputs, list(graph.output), about, list(model.metadata_props)


def passes_full_check(path):
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("build", CASES, ids=lambda build: build.__name__)
def test_pitfall(build, tmp_path):
    case = build()
    inbox, output = tmp_path / "in", tmp_path / "out" / "model.onnx"
    source = inbox / "model" / "model.onnx"
    output.parent.mkdir()
    for name, data in {source.name: case.model.SerializeToString(), **case.files}.items():
        (source.parent / name).parent.mkdir(parents=True, exist_ok=True)
        (source.parent / name).write_bytes(data)
    original = contents(inbox)

    done = run("fold", source, "-o", output, "--no-sync", status=int(case.refuse))
    assert contents(inbox) == original
    if case.refuse:
        assert done.stderr and not contents(output.parent)
        return

    is_strict = passes_full_check(source)
    wanted = [results(source, feed) for feed in case.feeds]
    shutil.rmtree(inbox)  # the output must stand alone
    folded = onnx.load(output, load_external_data=False)
    assert not operators(folded) & set(case.absent.split())
    assert operators(folded) >= set(case.present.split())
    assert not case.max_bytes or sum(map(len, contents(output.parent).values())) <= case.max_bytes
    assert interface(folded) == interface(case.model)
    onnx.checker.check_model(output, full_check=is_strict)
    for feed, want in zip(case.feeds, wanted, strict=True):
        for a, b in zip(results(output, feed), want, strict=True):
            if case.compare:
                assert_same([a], [b], *TOLERANCE.get(b.dtype.name, ()))
