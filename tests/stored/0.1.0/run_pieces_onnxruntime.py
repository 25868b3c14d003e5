"""Runs the pieces that `foldplan split` wrote, one after another, in onnxruntime.

python run_pieces_onnxruntime.py DIR INPUTS.npz OUTPUTS.npz
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort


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
            feed = {t["name"]: values[t["name"]] for t in piece["inputs"] if t["name"] in values}
            names = [t["name"] for t in piece["outputs"]]
            values |= zip(names, self.session(piece["file"]).run(names, feed), strict=True)
            values = {name: v for name, v in values.items() if last_read.get(name, 0) > i}
        return {t["name"]: values[t["name"]] for t in outputs}


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    model = Pieces(Path(sys.argv[1]), providers=ort.get_available_providers())
    np.savez(sys.argv[3], **model(dict(np.load(sys.argv[2]))))
