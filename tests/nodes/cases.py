"""ONNX's node tests, from the installed onnx package."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
RANDOM = re.compile("bernoulli|training_dropout")


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: list[TensorProto]
    outputs: list[TensorProto]
    noise: float = 0  # a further tolerance, as a share of an output's largest element


def has_tensors_only(model: onnx.ModelProto) -> bool:
    return all(v.type.HasField("tensor_type") for v in (*model.graph.input, *model.graph.output))


def can_fold(case: Case) -> bool:
    """Deterministic, in the default domain, with numbers in and out."""
    return (
        not RANDOM.search(case.name)
        and all(n.domain == "" and n.op_type != "ImageDecoder" for n in case.model.graph.node)
        and all(t.data_type != TensorProto.STRING for t in case.inputs + case.outputs)
    )


def stored_cases(pattern: str) -> Iterator[Case]:
    def read(folder: Path, role: str, count: int) -> list[TensorProto]:
        paths = (folder / "test_data_set_0" / f"{role}_{i}.pb" for i in range(count))
        return [onnx.load_tensor(path) for path in paths]

    for folder in sorted(f for f in DATA.iterdir() if re.search(pattern, f.name)):
        model = onnx.load(folder / "model.onnx")
        if has_tensors_only(model):
            inputs = read(folder, "input", len(model.graph.input))
            yield Case(folder.name, model, inputs, read(folder, "output", len(model.graph.output)))


def generated_cases(pattern: str) -> Iterator[Case]:
    """From onnx 1.23 the package holds only the code that makes the cases."""
    from onnx.backend.test.case.node import collect_testcases

    def tensor(item: Any) -> TensorProto:
        return item if isinstance(item, TensorProto) else numpy_helper.from_array(np.asarray(item))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        made = collect_testcases()
    for case in sorted(made, key=lambda case: case.name):
        if re.search(pattern, case.name) and has_tensors_only(case.model):
            inputs, outputs = (list(map(tensor, items)) for items in case.data_sets[0])
            yield Case(case.name, case.model, inputs, outputs)


def load(pattern: str = "") -> list[Case]:
    """The cases with tensors in and out whose names match the regular expression."""
    return list(stored_cases(pattern) if DATA.is_dir() else generated_cases(pattern))
