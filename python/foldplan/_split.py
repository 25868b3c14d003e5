"""foldplan.load: the pieces of a split as one callable."""

import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from foldplan import _split_manifest
from foldplan._errors import Error, UsageError
from foldplan._options import Pathlike
from foldplan._split_manifest import Files, Json


class Split:
    """What `foldplan.load` returns. `manifest` is the split's manifest.json."""

    __module__ = "foldplan"

    def __init__(self, folder: Path, manifest: Json) -> None:
        self.folder, self.manifest = folder, manifest
        self._files = Files(folder, manifest)
        self._one_call = threading.Lock()
        readers = [*(piece["inputs"] for piece in manifest["pieces"]), manifest["outputs"]]
        self._last_read = {t["name"]: i for i, tensors in enumerate(readers) for t in tensors}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def run_flat(self, inputs: list[Any]) -> list[Any]:
        """Takes and gives tensors in the order of the manifest's `inputs` and `outputs`."""
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        """The buffers that the model writes, by name. Writing to one changes the next call."""
        return {}

    def _named(self, inputs: list[Any]) -> dict[str, Any]:
        names = [tensor["name"] for tensor in self.manifest["inputs"]]
        if len(inputs) != len(names):
            raise UsageError(f"the model takes the inputs {names}, and was given {len(inputs)}")
        return dict(zip(names, inputs, strict=True))

    def _chain(self, values: dict[str, Any], run: Callable[[int, list[Any]], Any]) -> list[Any]:
        """Runs the pieces, and holds no tensor past the start of the last piece that reads it."""
        for i, piece in enumerate(self.manifest["pieces"]):
            inputs = [values.get(tensor["name"]) for tensor in piece["inputs"]]
            values = {name: x for name, x in values.items() if self._last_read.get(name, 0) > i}
            names = [tensor["name"] for tensor in piece["outputs"]]
            values.update(zip(names, run(i, inputs), strict=True))
        return [values[tensor["name"]] for tensor in self.manifest["outputs"]]


def load(
    folder: Pathlike,
    device: object = "cpu",
    *,
    compile: bool | Mapping[str, Any] = False,
    check: bool = True,
    **session_options: Any,
) -> Split:
    """Loads what `split` wrote, to run on `device`: "cpu", "cuda", "cuda:1" or a torch.device.

    A .pt2 split is called as the original program was. `compile` puts each piece through
    torch.compile, and may be a dict of its arguments. An ONNX split takes and returns arrays by
    name, and `session_options` go to each onnxruntime.InferenceSession. `check=False` saves
    reading every file once to compare its checksum.
    """
    path = Path(folder).absolute()
    manifest = _split_manifest.read(path)
    kind, _, index = str(device).partition(":")
    if kind not in ("cpu", "cuda") or (index and not index.isdecimal()):
        raise UsageError(f"device must be 'cpu', 'cuda' or 'cuda:N', not '{device}'")
    is_onnx = manifest["format"] == "onnx"
    if compile if is_onnx else session_options:
        option = "compile" if is_onnx else next(iter(session_options))
        raise UsageError(f"'{option}' is not an option for a split of a .{manifest['format']} file")
    try:
        if is_onnx:
            from foldplan._split_onnx import OnnxSplit

            return OnnxSplit(path, manifest, str(device), check, session_options)
        from foldplan._split_torch import TorchSplit

        return TorchSplit(path, manifest, str(device), check, compile)
    except ModuleNotFoundError as error:
        raise Error(f"running {path} needs the package {error.name}: install it") from error
