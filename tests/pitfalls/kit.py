"""How a pitfall is described."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx
from support.graphs import I64, node, value


@dataclass
class Case:
    """A model, and what folding it with default options must give."""

    model: onnx.ModelProto
    feeds: Sequence[dict] = ()
    absent: str = ""  # operators that must be gone, from subgraphs and functions too
    present: str = ""  # and ones that must remain
    max_bytes: int = 0  # of all that is written
    compare: bool = True  # false if results are random, or onnxruntime cannot run it
    refuse: bool = False
    files: dict[str, bytes] = field(default_factory=dict)  # by path from the model's folder


CASES = []


def case(build):
    CASES.append(build)
    return build


def shield(body, rank=1):
    """Passes each output through an Expand to a run-time shape of ones, and returns its feed.

    A case about arithmetic then does not depend on what becomes of outputs that are constant.
    """
    body.input.append(value("ones", I64, rank))
    for output in body.output:
        body.node.append(node("Expand", f"{output.name} ones", f"{output.name}_out"))
        output.name += "_out"
    return {"ones": np.ones(rank, np.int64)}


def externalize(tensor, location, **extent):
    """Points a tensor at an external file, and returns the bytes that belong there."""
    data = tensor.raw_data
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, entry in {"location": location, **extent}.items():
        tensor.external_data.add(key=key, value=str(entry))
    return data
