"""Runs the pieces that `foldplan split` wrote, one after another, in PyTorch.

python run_pieces_torch.py DIR INPUTS.pt OUTPUTS.pt [DEVICE]

INPUTS.pt is a list of the model's inputs in the manifest's order, saved with torch.save.
"""

import gc
import json
import sys
from pathlib import Path
from typing import Any

import torch
from torch.export.passes import move_to_device_pass


class Pieces:
    """A split model. Pieces that take turns are read again at each call."""

    def __init__(self, folder: Path, device: str = "cpu") -> None:
        self.folder, self.device = folder, device
        self.manifest = json.loads((folder / "manifest.json").read_text())
        if self.manifest["format_version"] != 1:
            raise ValueError(f"{folder}: this runner knows only manifests of format_version 1")
        self.resident: dict[str, torch.nn.Module] = {}
        self.state: dict[str, dict[str, torch.Tensor]] = {}

    def module(self, file: str) -> torch.nn.Module:
        """Compile the program here, if you like: it is an ordinary ExportedProgram."""
        if file in self.resident:
            return self.resident[file]
        # A graph module has cycles, so the last piece's weights wait for the collector.
        gc.collect()
        torch.cuda.empty_cache()
        program = move_to_device_pass(torch.export.load(self.folder / file), self.device)
        module: torch.nn.Module = program.module()
        if self.manifest["residency"] == "all":
            self.resident[file] = module
        return module

    def run(self, file: str, inputs: list[Any]) -> Any:
        """The buffers that a piece writes to wait on the host for its next turn."""
        module, state = self.module(file), self.state.setdefault(file, {})
        if file in self.resident:
            return module(*inputs)
        buffers = dict(module.named_buffers())
        versions = {name: buffer._version for name, buffer in buffers.items()}
        for name, contents in state.items():
            buffers[name].copy_(contents)
        results = module(*inputs)
        state |= {name: b.cpu() for name, b in buffers.items() if b._version != versions[name]}
        return results

    def __call__(self, *inputs: Any) -> list[Any]:
        pieces, outputs = self.manifest["pieces"], self.manifest["outputs"]
        last_read = {t["name"]: i for i, piece in enumerate(pieces) for t in piece["inputs"]}
        last_read |= {t["name"]: len(pieces) for t in outputs}
        values = dict(zip((t["name"] for t in self.manifest["inputs"]), inputs, strict=True))
        for i, piece in enumerate(pieces):
            with torch.no_grad():
                results = self.run(piece["file"], [values[t["name"]] for t in piece["inputs"]])
            values |= zip((t["name"] for t in piece["outputs"]), results, strict=True)
            values = {name: v for name, v in values.items() if last_read.get(name, 0) > i}
        return [values[t["name"]] for t in outputs]


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    model = Pieces(Path(sys.argv[1]), *sys.argv[4:])
    torch.save(model(*torch.load(sys.argv[2], map_location=model.device)), sys.argv[3])
