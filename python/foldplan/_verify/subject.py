"""A model under verification, whole or split, and what foldplan's plans say about it."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldplan import _split_manifest
from foldplan._commands import plan
from foldplan._errors import Error
from foldplan._plan import Plan

Shapes = dict[str, tuple[int, ...]]  # by input

MOST_NODES = 20_000  # that one session of onnxruntime loads in good time
RANDOM_OPERATORS = set(
    "RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli Multinomial".split()
)


def _plan(file: Path, **options: Any) -> Plan:
    """Of the file as it stands."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return plan(file, no_fold=True, compiler="none", **options)


def _input_shapes(made: Plan) -> Shapes:
    inputs = (v for v in made["graph"]["values"] if v["role"] == "input")
    known = (v for v in inputs if v["shape"] is not None and None not in v["shape"])
    return {value["name"]: tuple(value["shape"]) for value in known}


def _read_manifest(folder: Path) -> tuple[dict[str, Any], list[Path]]:
    if not (folder / "manifest.json").exists():
        raise Error(f"{folder}: this folder has no manifest.json of a split")
    manifest = _split_manifest.read(folder)
    return manifest, [folder / piece["file"] for piece in manifest["pieces"]]


@dataclass
class Subject:
    path: Path
    label: str  # for messages
    manifest: dict[str, Any] | None
    files: list[Path]
    format: str
    dims: list[list[dict[str, Any]]]  # as each file's plan lists them
    dtypes: set[str]
    operators: set[str]
    node_count: int = 0  # in the largest file

    @classmethod
    def of(cls, path: Path, label: str) -> "Subject":
        if path.name == "manifest.json":
            path = path.parent
        manifest, files = _read_manifest(path) if path.is_dir() else (None, [path])
        subject = cls(path, label, manifest, files, "", [], set(), set())
        for made in map(_plan, files):
            subject.format = made["model"]["format"]
            subject.node_count = max(subject.node_count, made["model"]["node_count"])
            subject.dims.append(made["dims"])
            subject.dtypes |= {value["dtype"] for value in made["graph"]["values"]}
            subject.operators |= {node["op"] for node in made["graph"]["nodes"]}
        return subject

    @property
    def is_random(self) -> bool:
        """Is it an ONNX model that draws random numbers?"""
        return not self.operators.isdisjoint(RANDOM_OPERATORS)

    @property
    def stored_inputs(self) -> Path:
        return Path(f"{self.files[0]}.inputs.npz")

    def plan(self, **options: Any) -> Plan:
        return _plan(self.path, **options)

    def shapes_at(
        self, dim: Mapping[str, int] | None, shape: Mapping[str, Sequence[int]] | None
    ) -> Shapes:
        return _input_shapes(self.plan(dim=dim, shape=shape))

    def planned_shapes(self) -> Shapes:
        """Those that a split was cut for, unless they were only assumed."""
        sizes = {dim["name"]: dim["value"] for dim in (self.manifest or {}).get("dims", [])}
        if not self.manifest or max(sizes.values(), default=0) <= 2:
            return {}
        shapes = {
            tensor["name"]: tuple(sizes.get(axis, axis) for axis in tensor["shape"] or [])
            for tensor in self.manifest["inputs"]
        }
        are_known = all(isinstance(size, int) for shape in shapes.values() for size in shape)
        return shapes if are_known else {}

    def fixed_axes(self) -> dict[str, dict[int, int]]:
        """The sizes of the inputs' static axes. `--freeze-shapes` adds to the original's."""
        if self.manifest:
            return {
                tensor["name"]: {
                    i: n for i, n in enumerate(tensor["shape"] or []) if isinstance(n, int)
                }
                for tensor in self.manifest["inputs"]
            }
        larger = {d["name"]: min(d["value"] + 1, d["high"] or 2**62) for d in self.dims[0]}
        before = self.shapes_at(None, None)
        after = self.shapes_at(larger, None) if larger else before
        return {
            name: {i: n for i, n in enumerate(shape) if n == after[name][i]}
            for name, shape in before.items()
        }

    def predict(self, runtime: str, device: str, shapes: Shapes) -> int | None:
        """The peak that a run at these shapes should measure. None if a size is unknown."""
        if not self.manifest:
            shapes = {name: shape for name, shape in shapes.items() if shape}
            return _peak(self.plan(runtime=runtime, shape=shapes if self.dims[0] else None), device)
        sizes = {
            axis: size
            for tensor in self.manifest["inputs"]
            for axis, size in zip(
                tensor["shape"] or [], shapes.get(tensor["name"], []), strict=False
            )
        }
        has_arenas = runtime.startswith("onnxruntime-") and "arena=off" not in runtime
        staying = running = waiting = 0
        for file, dims, piece in zip(self.files, self.dims, self.manifest["pieces"], strict=True):
            names = {word for d in dims for word in [d["name"], *re.findall(r"\w+", d["name"])]}
            dim = {name: sizes[name] for name in names if name in sizes}
            peak = _peak(_plan(file, runtime=runtime, dim=dim), device)
            if peak is None:
                return None
            if piece["resident"]:
                stays = peak if has_arenas else piece["weight_bytes"]
                staying, peak = staying + stays, peak - stays
            else:
                waiting = max(waiting, piece["weight_bytes"])
            running = max(running, peak)
        slots = (self.manifest.get("stream") or {}).get("slots", 1)
        return int(staying + running + (slots - 1) * waiting)


def _peak(made: Plan, device: str) -> int | None:
    run = made["run"]
    if run["unknown"] or made["assumed_dims"]:
        return None
    if device != "cpu":
        return int(run["reserved_bytes"])
    return int(run["resident_bytes"] or run["peak_bytes"] - (run["library_bytes"] or 0))
