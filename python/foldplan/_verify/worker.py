"""What the process of each model does. The original's chooses the inputs."""

import importlib
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from foldplan._errors import Error
from foldplan._verify import inputs
from foldplan._verify.compare import compare
from foldplan._verify.report import Output, shapes_text
from foldplan._verify.runner import Feed, Runner
from foldplan._verify.subject import Shapes, Subject
from foldplan._verify.task import Task


@contextmanager
def _failing_as(what: str) -> Iterator[None]:
    """The runtimes' errors share no narrower base than Exception."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:400] or type(error).__name__
        raise Error(f"{what}: {cause}") from None


def _runner(subject: Subject, task: Task) -> Runner:
    for name in task.imports:
        with _failing_as(f"cannot import {name}"):
            importlib.import_module(name)
    if subject.format == "onnx":
        from foldplan._verify.in_onnxruntime import OnnxRunner

        return OnnxRunner(subject, task)
    from foldplan._verify.in_torch import TorchRunner

    return TorchRunner(subject, task)


def _shapes_of(feed: Feed) -> Shapes:
    return {name: tuple(x.shape) for name, x in feed.items() if hasattr(x, "shape")}


def _record(runner: Runner, guesses: Iterable[Feed]) -> Feed:
    """Calls the original on the first feed that it accepts, and keeps that call for the result."""
    task, failures = runner.task, []
    for feed in guesses:
        shapes = _shapes_of(feed)
        tried = f"{task.source} inputs ({shapes_text(shapes)})"
        try:
            with _failing_as(f"{runner.subject.label} does not run on the {tried}"):
                arguments = runner.arguments(feed)
                expected = runner.call(arguments)
        except Error as error:
            failures.append(error)
            continue
        for content, value in {"inputs": arguments, "expected": expected}.items():
            with task.file(content, len(task.sizes)).open("wb") as file:
                pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
        task.sizes.append(shapes)
        return feed
    raise failures[0] if failures else Error("there is no other size to try")


def _guesses(runner: Runner, sample: Feed | None, sizes: Iterable[Shapes]) -> Iterator[Feed]:
    """The sample at each size, or seeded values if there is none."""
    for shapes in sizes:
        if sample is None:
            seed = runner.task.seed + len(runner.task.sizes)
            yield from map(runner.from_arrays, inputs.seeded_arrays(runner.ports(), shapes, seed))
        else:
            known = shapes.keys() & _shapes_of(sample).keys()
            yield sample | {name: inputs.resized(sample[name], shapes[name]) for name in known}


def _seed_noise(task: Task) -> None:
    if not find_spec("onnx"):
        task.notes.append("The model draws random numbers. To seed them, install the package onnx.")
        return
    from foldplan._verify.noise import with_seeds

    task.original = with_seeds(task.original, task.scratch / "seeded-original", task.seed)
    task.result = with_seeds(task.result, task.scratch / "seeded-result", task.seed)
    task.notes.append("The models draw random numbers, and were given the same seeds.")


def _first_call(runner: Runner, ports: list[inputs.Port]) -> Feed:
    task = runner.task
    sample = runner.stored()
    task.source = "seeded" if sample is None else "stored"
    if task.shapes or sample is not None:
        shapes = _shapes_of(sample or {}) | task.shapes
        sizes: Iterable[Shapes] = [next(inputs.first_shapes(ports)) | inputs.fitted(ports, shapes)]
    else:
        sizes = inputs.first_shapes(ports)
    try:
        return _record(runner, _guesses(runner, sample, sizes))
    except Error as error:
        raise Error(f"{error}; give it inputs, or their sizes") from None


def original(task: Task) -> Task:
    if task.original.is_random:
        _seed_noise(task)
    runner = _runner(task.original, task)
    with _failing_as(f"{task.original.label} does not load"):
        runner.load()
    ports = runner.ports()
    if any(isinstance(axis, str) for port in ports for axis in port.axes):
        fixed = task.result.fixed_axes()
        ports = [inputs.with_fixed_axes(port, fixed.get(port.name, {})) for port in ports]
        if frozen := [a.name for a, b in zip(ports, runner.ports(), strict=True) if a != b]:
            task.notes.append(f"The result fixes dynamic sizes of {', '.join(frozen[:4])}.")

    with _failing_as("cannot read the inputs"):
        feeds = [runner.from_user(given) for given in task.given]
        task.source = "given"
        feeds = [_record(runner, [feed]) for feed in feeds] or [_first_call(runner, ports)]
    if len(feeds) > 1:
        return task

    ports = [port for port in ports if len(task.sizes[0].get(port.name, ())) == len(port.axes)]
    if others := list(inputs.second_shapes(ports, task.sizes[0])):
        try:
            _record(runner, _guesses(runner, None if task.source == "seeded" else feeds[0], others))
        except Error:
            task.notes.append("The original accepted no second size. Give inputs of two sizes.")
    if len(task.sizes) == 1 and runner.has_state():
        _record(runner, feeds)
    return task


def _unpickled(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def result(task: Task) -> tuple[list[Output], int | None]:
    """The outputs' errors, and the measured peak."""
    runner, outputs, peak_bytes = _runner(task.result, task), [], None
    for call, shapes in enumerate(task.sizes):
        file = task.file("inputs", call)
        with _failing_as(
            f"{task.result.label} does not run as the original does ({shapes_text(shapes)})"
        ):
            if call == 0 and task.is_measured:
                got, peak_bytes = runner.measured_call(partial(_unpickled, file))
            else:
                if call == 0:
                    runner.load()
                got = runner.call(_unpickled(file))
        outputs += compare(got, _unpickled(task.file("expected", call)), call, task.tolerance)
    return outputs, peak_bytes


if __name__ == "__main__":
    role, request, answer = sys.argv[1:]
    outcome: object
    try:
        outcome = {"original": original, "result": result}[role](_unpickled(Path(request)))
    except Error as error:
        outcome = error
    Path(answer).write_bytes(pickle.dumps(outcome))
