"""Runs a very long graph in onnxruntime a stretch of nodes at a time.

onnxruntime's time to load a graph grows with the square of its length: one of 100,000 nodes does
not load in a quarter of an hour.
"""

from collections.abc import Callable
from typing import Any

import onnx
from onnx import helper

from foldplan._verify.subject import MOST_NODES

NODES_A_STRETCH = 250


def wants_stretches(model: onnx.ModelProto) -> bool:
    """Is it long, with no subgraphs, sequences or external data?"""
    nodes = model.graph.node
    return (
        len(nodes) > MOST_NODES
        and not any("Sequence" in node.op_type for node in nodes)
        and not any(attribute.HasField("g") for node in nodes for attribute in node.attribute)
        and not any(tensor.external_data for tensor in model.graph.initializer)
    )


class Stretches:
    """Stands in for a session, for a sorted graph that `wants_stretches`."""

    def __init__(self, model: onnx.ModelProto, open_session: Callable[[bytes], Any]) -> None:
        self.model, self.open_session = model, open_session

    def _ports(self, values: Any) -> Any:
        return self.session_of(helper.make_graph([], "ports", values, values)).get_inputs()

    def get_inputs(self) -> Any:
        return self._ports(self.model.graph.input)

    def get_outputs(self) -> Any:
        return self._ports(self.model.graph.output)

    def session_of(self, graph: onnx.GraphProto) -> Any:
        versions = {"opset_imports": self.model.opset_import, "ir_version": self.model.ir_version}
        return self.open_session(helper.make_model(graph, **versions).SerializeToString())

    def run(self, _: None, feed: dict[str, Any]) -> list[Any]:
        graph, values = self.model.graph, dict(feed)
        weights = {tensor.name: tensor for tensor in graph.initializer}
        last_use = {name: i for i, node in enumerate(graph.node) for name in node.input}
        last_use |= {output.name: 2 * len(graph.node) + NODES_A_STRETCH for output in graph.output}
        for first in range(0, len(graph.node), NODES_A_STRETCH):
            nodes = graph.node[first : (end := first + NODES_A_STRETCH)]
            reads = sorted({name for node in nodes for name in node.input})
            given = {name: values[name] for name in reads if name in values}
            made = [name for node in nodes for name in node.output if last_use.get(name, 0) >= end]
            inputs = [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
                )
                for name, x in given.items()
            ]
            outputs = [helper.make_empty_tensor_value_info(name) for name in made]
            stored = [weights[name] for name in reads if name in weights]
            session = self.session_of(helper.make_graph(nodes, "stretch", inputs, outputs, stored))
            values |= zip(made, session.run(made, given), strict=True)
        return [values[output.name] for output in graph.output]
