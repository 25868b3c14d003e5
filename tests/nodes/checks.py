"""Judges foldplan on one node test. Each check gives a verdict and, unless it is "right", why."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from nodes.cases import Case
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from support.command import FOLDPLAN

FOLD_ALL = ("--max-growth", "unlimited", "--fold-quantized", "--device", "cpu", "--no-sync")

# ONNX's own tolerance. The expected values of 16-bit floats were rounded after every step, in
# NumPy's order, so they get a few units in the last place.
TOLERANCE = (1e-3, 1e-7)
WIDER_TOLERANCE = {TensorProto.FLOAT16: (2**-8, 2**-14), TensorProto.BFLOAT16: (2**-6, 1e-7)}
# Where a Fourier transform is exactly 0, the expected value is the noise of NumPy's float32 one.
TRANSFORM_NOISE = 1e-7


class Verdict(NamedTuple):
    kind: str  # right, left, wrong or failed
    detail: str = ""


class Failure(Exception):
    pass


def foldplan(*args: object) -> Any:
    command = [str(FOLDPLAN), *map(str, args), "--json", "-", "--quiet"]
    done = subprocess.run(command, capture_output=True, timeout=120, check=False)
    if done.returncode != 0:
        raise Failure(f"exit {done.returncode}: {done.stderr.decode(errors='replace').strip()}")
    return json.loads(done.stdout)


def with_constants(case: Case, is_constant: Callable[[TensorProto], bool]) -> onnx.ModelProto:
    """The case's model, with the chosen inputs turned into initializers."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    model.ir_version = max(model.ir_version, 4)
    del model.graph.input[:]
    for declared, tensor in zip(case.model.graph.input, case.inputs, strict=True):
        if is_constant(tensor):
            model.graph.initializer.append(tensor)
            model.graph.initializer[-1].name = declared.name
        else:
            model.graph.input.append(declared)
    return model


def difference(got: Any, expected: TensorProto, noise: float) -> str:
    """How an array differs from the expected tensor; empty if it does not."""
    want = numpy_helper.to_array(expected)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{list(got.shape)} for {want.dtype}{list(want.shape)}"
    if "float" in want.dtype.name:
        rtol, atol = WIDER_TOLERANCE.get(expected.data_type, TOLERANCE)
        got, want = got.astype(float), want.astype(float)
        atol += noise * np.abs(want[np.isfinite(want)]).max(initial=0)
        same = np.isclose(got, want, rtol, atol, equal_nan=True)
    else:
        same = np.asarray(got == want)
    if same.all():
        return ""
    return f"{(~same).sum()} of {same.size} differ, as {got[~same][0]} for {want[~same][0]}"


def first_difference(results: list[Any], case: Case) -> str:
    noise = case.noise or (TRANSFORM_NOISE if "dft" in case.name else 0)
    pairs = zip(results, case.outputs, strict=True)
    return next(filter(None, (difference(np.asarray(a), b, noise) for a, b in pairs)), "")


def reference_difference(model: onnx.ModelProto, case: Case) -> str:
    try:
        with np.errstate(all="ignore"):
            return first_difference(list(ReferenceEvaluator(model).run(None, {})), case)
    except Exception as error:
        return repr(error)


def stored_outputs(model: onnx.ModelProto) -> list[Any] | None:
    """The outputs of a model that computes nothing; None if it does compute."""
    tensors = {t.name: t for t in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "Identity":
            tensors[node.output[0]] = tensors[node.input[0]]
        elif node.op_type == "Constant" and node.attribute[0].name == "value":
            tensors[node.output[0]] = node.attribute[0].t
        else:
            return None
    return [numpy_helper.to_array(tensors[v.name]) for v in model.graph.output]


def check_fold(case: Case, folder: Path, *options: str) -> Verdict:
    """With all inputs constant, the model folds to the expected values."""
    source = with_constants(case, lambda _: True)
    onnx.save(source, folder / "in.onnx")
    plan = foldplan("fold", folder / "in.onnx", "-o", folder / "out.onnx", *FOLD_ALL, *options)
    folded = onnx.load(folder / "out.onnx")
    results = stored_outputs(folded)
    if results is not None:
        wrong = first_difference(results, case)
        return Verdict("wrong" if wrong else "right", wrong)
    if folded.graph != source.graph:  # the part that did fold must be right too
        wrong = reference_difference(folded, case)
        if wrong and not reference_difference(source, case):
            return Verdict("wrong", wrong)
    nodes = plan["graph"]["nodes"]
    reasons = [f"{nodes[kept['node']]['op']}: {kept['reason']}" for kept in plan["fold"]["kept"]]
    return Verdict("left", reasons[0]) if reasons else Verdict("failed", "left without a reason")


def judge_type(value: Any, expected: TensorProto) -> Verdict:
    dtype = TensorProto.DataType.Name(expected.data_type).lower()
    dtype = {"float": "float32", "double": "float64"}.get(dtype, dtype)
    shape, want = value["shape"], list(expected.dims)
    told = f"{value['dtype']}{shape} ({value['certainty']}) for {dtype}{want}"
    if value["dtype"] not in (None, dtype):
        return Verdict("wrong", told)
    if shape is None:
        return Verdict("left", str(value["why"]))
    is_bound = value["certainty"] in ("upper_bound", "unknown")
    if len(shape) != len(want) or not all(
        size is None or size == real or (is_bound and size > real)
        for size, real in zip(shape, want, strict=True)
    ):
        return Verdict("wrong", told)
    return Verdict("right") if shape == want else Verdict("left", str(value["why"]))


def check_types(case: Case, folder: Path, model: onnx.ModelProto, *options: str) -> Verdict:
    """With nothing declared about the outputs, what is inferred agrees with the expected ones."""
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    onnx.save(model, folder / "in.onnx")
    plan = foldplan("plan", folder / "in.onnx", "--no-fold", *options)
    values = {value["name"]: value for value in plan["graph"]["values"] if value["is_output"]}
    pairs = zip(model.graph.output, case.outputs, strict=True)
    verdicts = [judge_type(values[output.name], expected) for output, expected in pairs]
    return max(verdicts, key=lambda verdict: ("right", "left", "wrong").index(verdict.kind))


def check_shapes(case: Case, folder: Path, *options: str) -> Verdict:
    """With inputs left as inputs."""
    model = with_constants(case, lambda _: False)
    for declared, tensor in zip(model.graph.input, case.inputs, strict=True):
        declared.type.CopyFrom(helper.make_tensor_type_proto(tensor.data_type, tensor.dims))
    return check_types(case, folder, model, *options)


def check_symbols(case: Case, folder: Path, *options: str) -> Verdict:
    """With short lists constant, and every dimension of the other inputs a symbol."""
    model = with_constants(case, lambda t: len(t.dims) < 2 and sum(t.dims) <= 8)
    tensors = {v.name: t for v, t in zip(case.model.graph.input, case.inputs, strict=True)}
    for i, declared in enumerate(model.graph.input):
        tensor = tensors[declared.name]
        sizes = {f"d{i}_{axis}": size for axis, size in enumerate(tensor.dims)}
        declared.type.CopyFrom(helper.make_tensor_type_proto(tensor.data_type, list(sizes)))
        for name, size in sizes.items():
            options += ("--dim", f"{name}={size}")
    return check_types(case, folder, model, *options)


CHECKS = {"fold": check_fold, "shapes": check_shapes, "symbols": check_symbols}


def judge(check: str, case: Case, folder: Path, *options: str) -> Verdict:
    try:
        return CHECKS[check](case, folder, *options)
    except (Failure, subprocess.TimeoutExpired) as failure:
        return Verdict("failed", str(failure))
