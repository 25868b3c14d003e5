"""Test models in ONNX's text syntax, folded and judged in one call."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support.graphs import noise
from support.judge import fold_and_compare, op_types

SIZES = ({"n": 2, "m": 3}, {"n": 1, "m": 5}, {"n": 0, "m": 2}, {"n": 3, "m": 0})


def parse(text, opset=18, **weights):
    """`text` is a graph from its inputs on, then any functions, whose domain is "local"."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}, "local" : 1]> test '
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return model


def feed_for(model, sizes):
    feed = {}
    for seed, info in enumerate(model.graph.input):
        tensor = info.type.tensor_type
        shape = [
            sizes[dim.dim_param] if dim.dim_param else dim.dim_value for dim in tensor.shape.dim
        ]
        feed[info.name] = np.asarray(noise(*shape, seed=seed)).astype(
            helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        )
    return feed


def folded(folder, model, *options, sizes=SIZES, **tolerance):
    """The folded model, whose results match the original's with n and m at each of `sizes`."""
    feeds = {str([x.shape for x in f.values()]): f for f in (feed_for(model, s) for s in sizes)}
    return fold_and_compare(folder, model, *options, feeds=feeds.values(), **tolerance)[0]


def left(folder, model, *options, **keywords):
    """The operators that folding leaves, in order, with spaces between."""
    return " ".join(op_types(folded(folder, model, *options, **keywords)))
