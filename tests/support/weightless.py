"""ONNX graphs whose weights are inputs, and what comes of binding them."""

import onnx
from onnx import helper, numpy_helper

from support.command import run
from support.graphs import F32, graph, model, node, noise, value

TWO_LAYERS = {
    "layers.0.fc.weight": noise(6, 4),
    "layers.0.fc.bias": noise(6),
    "layers.1.fc.weight": noise(6, 6),
    "layers.1.fc.bias": noise(6, seed=1),
}


def inputs_for(tensors, prefix=""):
    kind = helper.np_dtype_to_tensor_dtype
    return [value(prefix + name, kind(x.dtype), *x.shape) for name, x in tensors.items()]


def two_layers(prefix=""):
    first, second = (f"{prefix}layers.{i}.fc.weight {prefix}layers.{i}.fc.bias" for i in (0, 1))
    nodes = [node("Gemm", f"x {first}", "h", transB=1), node("Gemm", f"h {second}", "y", transB=1)]
    inputs = [value("x", F32, 2, 4), *inputs_for(TWO_LAYERS, prefix)]
    return model(graph(nodes, inputs, [value("y", F32, 2, 6)]))


def showing(tensors):
    """A model that returns inputs like these, each in turn."""
    nodes = [node("Identity", name, f"out{i}") for i, name in enumerate(tensors)]
    outputs = inputs_for({f"out{i}": x for i, x in enumerate(tensors.values())})
    return model(graph(nodes, inputs_for(tensors), outputs))


def attempt(folder, proto, *options, status=0):
    """Folds into out.onnx, which must not appear after a failure. Returns the messages."""
    onnx.save(proto, folder / "in.onnx")
    done = run("fold", folder / "in.onnx", "-o", folder / "out.onnx", "-q", *options, status=status)
    assert (folder / "out.onnx").exists() == (status == 0)
    return done.stderr


def weights_after(folder, proto, *options):
    attempt(folder, proto, "--no-fold", *options)
    onnx.checker.check_model(folder / "out.onnx", full_check=True)
    written = onnx.load(folder / "out.onnx").graph.initializer
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in written}
