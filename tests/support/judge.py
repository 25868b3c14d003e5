"""onnxruntime and onnx.checker as independent judges of a folded model."""

import numpy as np
import onnx
import onnxruntime as ort

from support.command import fold


def results(path, feed=None):
    """The model's outputs under onnxruntime, with its optimisations off."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return session.run(None, feed or {})


def assert_same(got, want, rtol=1e-5, atol=1e-6):
    """Lists of arrays agree: floats within the tolerance, all else exactly."""
    assert len(got) == len(want)
    for a, b in zip(got, want, strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        if a.dtype.kind == "f":
            np.testing.assert_allclose(a, b, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(a, b)


def op_types(model):
    """The operator types of the main graph, in order."""
    return [node.op_type for node in model.graph.node]


def fold_and_compare(folder, model, *options, feeds=({},), **tolerance):
    """Folds `model`, checks the result against it on each feed, and returns (folded, plan)."""
    source, output = folder / "in.onnx", folder / "out.onnx"
    onnx.save(model, source)
    plan = fold(source, output, *options)
    onnx.checker.check_model(output)
    for feed in feeds:
        assert_same(results(output, feed), results(source, feed), **tolerance)
    return onnx.load(output), plan
