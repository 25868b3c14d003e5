"""Runs the pieces that `foldplan split` wrote, one after another, in onnxruntime.

python run_pieces_onnxruntime.py DIR INPUTS.npz OUTPUTS.npz

NumPy has no bfloat16 or float8, so such inputs and outputs are their bits, as uint16 or uint8.
"""

import ctypes
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

# By the manifest's name: ONNX's number for the type, and what holds its bits.
AS_BITS: dict[str, tuple[int, Any]] = {
    "bfloat16": (16, np.uint16),
    "float8e4m3fn": (17, np.uint8),
    "float8e4m3fnuz": (18, np.uint8),
    "float8e5m2": (19, np.uint8),
    "float8e5m2fnuz": (20, np.uint8),
    "float8e8m0": (24, np.uint8),
}
PACKED = {"int4", "uint4", "float4e2m1", "int2", "uint2"}  # these cross a cut as OrtValues


def to_runtime(tensor: dict[str, Any], value: Any) -> Any:
    if tensor["dtype"] not in AS_BITS or not isinstance(value, np.ndarray):
        return value
    number, bits = AS_BITS[tensor["dtype"]]
    if value.itemsize != np.dtype(bits).itemsize or value.dtype == np.float16:
        raise TypeError(f"{tensor['name']} is {tensor['dtype']}, not {value.dtype}")
    array = np.asarray(value, order="C").view(bits)
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array, number)


def from_runtime(tensor: dict[str, Any], value: ort.OrtValue) -> Any:
    """A copy where possible, since an OrtValue keeps its session's memory alive."""
    if not value.is_tensor() or tensor["dtype"] in PACKED:
        return value
    if tensor["dtype"] not in AS_BITS:
        return value.numpy().copy()
    array = np.empty(value.shape(), AS_BITS[tensor["dtype"]][1])
    if array.size:
        ctypes.memmove(array.ctypes.data, value.data_ptr(), array.nbytes)
    return array


def run(session: ort.InferenceSession, outputs: list[dict[str, Any]], feed: dict[str, Any]) -> Any:
    names = [t["name"] for t in outputs]
    if not any(t["dtype"] in AS_BITS or t["dtype"] in PACKED for t in outputs):
        return session.run(names, feed)
    for name, value in feed.items():
        if not isinstance(value, ort.OrtValue):
            feed[name] = ort.OrtValue.ortvalue_from_numpy(np.asarray(value, order="C"))
    return list(map(from_runtime, outputs, session.run_with_ort_values(names, feed)))


class Pieces:
    """A split model. `session_options` go to each InferenceSession, `providers` for example."""

    def __init__(self, folder: Path, **session_options: Any) -> None:
        self.folder, self.session_options = folder, session_options
        self.manifest = json.loads((folder / "manifest.json").read_text())
        if self.manifest["format_version"] != 1:
            raise ValueError(f"{folder}: this runner knows only manifests of format_version 1")
        self.resident: dict[str, ort.InferenceSession] = {}

    def session(self, file: str) -> ort.InferenceSession:
        if file in self.resident:
            return self.resident[file]
        session = ort.InferenceSession(self.folder / file, **self.session_options)
        if self.manifest["residency"] == "all":
            self.resident[file] = session
        return session

    def __call__(self, inputs: dict[str, Any]) -> dict[str, Any]:
        pieces, outputs = self.manifest["pieces"], self.manifest["outputs"]
        last_read = {t["name"]: i for i, piece in enumerate(pieces) for t in piece["inputs"]}
        last_read |= {t["name"]: len(pieces) for t in outputs}
        values = dict(inputs)
        for i, piece in enumerate(pieces):
            given = [t for t in piece["inputs"] if t["name"] in values]
            feed = {t["name"]: to_runtime(t, values[t["name"]]) for t in given}
            results = run(self.session(piece["file"]), piece["outputs"], feed)
            values |= zip((t["name"] for t in piece["outputs"]), results, strict=True)
            del feed, results
            values = {name: v for name, v in values.items() if last_read.get(name, 0) > i}
        return {t["name"]: values[t["name"]] for t in outputs}


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    model = Pieces(Path(sys.argv[1]), providers=ort.get_available_providers())
    np.savez(sys.argv[3], **model(dict(np.load(sys.argv[2]))))
