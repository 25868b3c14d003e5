"""Other ways to store the same model, as exporters and earlier tools leave them."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator

import numpy as np
import onnx
from onnx import helper, numpy_helper


def graphs_of(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_of(attribute.g)


def record_shapes(model: onnx.ModelProto, _: random.Random) -> None:
    inferred = onnx.shape_inference.infer_shapes(model)
    model.graph.value_info.extend(inferred.graph.value_info)


def write_minus_one(model: onnx.ModelProto, _: random.Random) -> None:
    """Some exporters write that for a size that is not fixed. onnx's inference cannot go on from
    one, so only outputs that nothing reads get it."""
    read = {name for graph in graphs_of(model.graph) for node in graph.node for name in node.input}
    inferred = onnx.shape_inference.infer_shapes(model).graph.output
    for output, found in zip(model.graph.output, inferred, strict=True):
        if output.name not in read:
            output.CopyFrom(found)
            for dim in output.type.tensor_type.shape.dim:
                dim.dim_value = dim.dim_value if dim.HasField("dim_value") else -1


def shuffle_nodes(model: onnx.ModelProto, rng: random.Random) -> None:
    nodes = rng.sample(list(model.graph.node), len(model.graph.node))
    del model.graph.node[:]
    model.graph.node.extend(nodes)


def make_sparse(model: onnx.ModelProto, rng: random.Random) -> None:
    graph = model.graph
    for tensor in list(graph.initializer):
        dense = numpy_helper.to_array(tensor)
        is_output = any(output.name == tensor.name for output in graph.output)
        if dense.dtype != np.float32 or not dense.ndim or not dense.any() or is_output:
            continue
        indices = rng.choice([np.flatnonzero, np.argwhere])(dense)
        values = numpy_helper.from_array(dense[dense != 0], tensor.name)
        sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), dense.shape)
        graph.sparse_initializer.append(sparse)
        graph.initializer.remove(tensor)


def as_input(tensor: onnx.TensorProto) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)


def make_ir_3(model: onnx.ModelProto, _: random.Random) -> None:
    """There, every initializer is listed as an input, and subgraphs have none."""
    if model.functions:
        return
    model.ir_version = 3
    main, *inner = graphs_of(model.graph)
    main.input.extend(map(as_input, main.initializer))
    for graph in inner:
        for tensor in graph.initializer:
            graph.node.insert(0, helper.make_node("Constant", [], [tensor.name], value=tensor))
        del graph.initializer[:]


def make_overridable(model: onnx.ModelProto, rng: random.Random) -> None:
    model.graph.input.extend(as_input(t) for t in model.graph.initializer if rng.random() < 0.3)


DRESSINGS: list[Callable[[onnx.ModelProto, random.Random], None]] = [
    record_shapes,
    record_shapes,
    write_minus_one,
    shuffle_nodes,
    make_sparse,
    make_ir_3,
    make_overridable,
]


def dress(model: onnx.ModelProto, rng: random.Random) -> None:
    if rng.random() < 0.5:
        rng.choice(DRESSINGS)(model, rng)
