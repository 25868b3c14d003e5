"""Models made of independent operator calls, so that one fold checks many."""

from dataclasses import dataclass, field

import numpy as np
from onnx import ValueInfoProto, helper, numpy_helper

from support.graphs import model


@dataclass
class Call:
    op: str
    operands: tuple
    attributes: dict = field(default_factory=dict)
    results: int = 1


def call(op, *operands, results=1, **attributes):
    """An operand is an array, a graph input's name, another call, or None if omitted.

    Python numbers and lists become int64 or float32 arrays.
    """
    return Call(op, operands, attributes, results)


def model_of(calls, opset=18, inputs=()):
    """A model that returns every result of the calls, with no type declared for them."""
    nodes, weights = [], []

    def name_of(operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        if isinstance(operand, Call):
            return add(operand)[0]
        array = np.asarray(operand)
        if not isinstance(operand, np.ndarray | np.generic) and array.dtype == np.float64:
            array = array.astype(np.float32)
        weights.append(numpy_helper.from_array(array, f"w{len(weights)}"))
        return weights[-1].name

    def add(c):
        reads = [name_of(operand) for operand in c.operands]
        writes = [f"{c.op}{len(nodes)}_{i}" for i in range(c.results)]
        nodes.append(helper.make_node(c.op, reads, writes, **c.attributes))
        return writes

    outputs = [ValueInfoProto(name=name) for c in calls for name in add(c)]
    return model(helper.make_graph(nodes, "calls", list(inputs), outputs, weights), opset)
