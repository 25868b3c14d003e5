"""Shorthand over onnx.helper for small test models."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

F16, F32, F64 = TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE
I32, I64, BOOL = TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


def f32(values):
    return np.array(values, np.float32)


def i64(values):
    return np.array(values, np.int64)


def noise(*shape, seed=0):
    """Repeatable multiples of 1/16 in [-2, 2], so that short sums are exact in any order."""
    return f32(np.random.RandomState([seed, *shape]).randint(-32, 33, shape) / 16)


def value(name, elem_type, *dims):
    return helper.make_tensor_value_info(name, elem_type, dims)


def node(op, inputs, outputs, **attributes):
    """Names are separated by spaces; "_" stands for an omitted optional input or output."""
    ins, outs = (["" if n == "_" else n for n in s.split()] for s in (inputs, outputs))
    return helper.make_node(op, ins, outs, **attributes)


def constant(name, array):
    return node("Constant", "", name, value=numpy_helper.from_array(array))


def graph(nodes, inputs, outputs, **initializers):
    tensors = [numpy_helper.from_array(array, name) for name, array in initializers.items()]
    return helper.make_graph(nodes, "graph", inputs, outputs, tensors)


def model(body, opset=18, ir=9, domains=(), functions=()):
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(d, 1) for d in domains)]
    return helper.make_model(body, opset_imports=opsets, ir_version=ir, functions=functions)
