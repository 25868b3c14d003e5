"""A split's manifest, and what it lets us check: the files, the inputs and the room on a card."""

import json
import re
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from foldplan._errors import Error, OverBudgetError, UsageError

Json = dict[str, Any]

MIB = 1 << 20
AGAIN = "run foldplan split again"
# A size that follows from one name, such as "batch" or "2*s0 + 1".
LINEAR = re.compile(r"(?:([1-9]\d*)\*)?([^\W\d][\w.]*)(?: ([+-] \d+))?")


def read(folder: Path) -> Json:
    """Fills in `resident` for splits that are older than that key."""
    path = folder / "manifest.json"
    try:
        manifest: Json = json.loads(path.read_bytes())
        if (version := manifest["format_version"]) != 1:
            raise Error(f"{path}: format_version is {version}, which needs a newer foldplan")
        if manifest["format"] not in ("onnx", "pt2"):
            raise ValueError(f"the format is {manifest['format']}")
        known = {tensor["name"] for tensor in manifest["inputs"]}
        for piece in manifest["pieces"]:
            piece.setdefault("resident", manifest["residency"] == "all")
            if any(Path(file["name"]).name != file["name"] for file in files_of(piece)):
                raise ValueError(f"{piece['file']} lies outside the folder")
            _check_made(piece["inputs"], known)
            known |= {tensor["name"] for tensor in piece["outputs"]}
        _check_made(manifest["outputs"], known)
    except OSError as error:
        raise Error(f"{path}: {error.strerror}; give a folder that foldplan split wrote") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Error(f"{path} is not the manifest of a split: {error!r}") from None
    return manifest


def _check_made(tensors: list[Json], known: set[str]) -> None:
    for tensor in tensors:
        if tensor["name"] not in known:
            raise ValueError(f"no piece makes '{tensor['name']}' in time")


def files_of(piece: Json) -> list[Json]:
    return list(piece.get("files", [{"name": piece["file"]}]))


def _crc32(path: Path) -> int:
    crc = 0
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(MIB // 4):
            crc = zlib.crc32(chunk, crc)
    return crc


class Files:
    """The pieces' files, as they were when the split was loaded."""

    def __init__(self, folder: Path, manifest: Json) -> None:
        self._seen = []
        for piece in manifest["pieces"]:
            for file in files_of(piece):
                path = folder / file["name"]
                if not path.is_file():
                    raise Error(f"{path} is missing: {AGAIN}")
                about = path.stat()
                if about.st_size != file.get("size_bytes", about.st_size):
                    raise Error(
                        f"{path} has changed: it holds {about.st_size} bytes, "
                        f"and the manifest says {file['size_bytes']}; {AGAIN}"
                    )
                self._seen.append((path, about, file.get("crc32"), piece["resident"]))

    def check_contents(self) -> None:
        sealed = {path: crc for path, _, crc, _ in self._seen if crc is not None}
        try:
            with ThreadPoolExecutor(8) as readers:
                for path, crc in zip(sealed, readers.map(_crc32, sealed), strict=True):
                    if crc != sealed[path]:
                        raise Error(f"{path} has changed: its checksum is wrong; {AGAIN}")
        except OSError as error:
            raise Error(f"{error.filename}: {error.strerror}") from None

    def check_unchanged(self) -> None:
        """A resident piece may be removed or replaced, but not written to: it may be mapped."""
        for path, then, _, is_resident in self._seen:
            now = path.stat() if path.exists() else None
            if now is None or now.st_ino != then.st_ino:
                if not is_resident:
                    raise Error(f"{path} is missing: it was removed after the split was loaded")
            elif (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
                raise Error(f"{path} has changed since the split was loaded")


def check_room(manifest: Json, device: str, free_bytes: int) -> None:
    """`free_bytes` is what the card has left once the CUDA context is on it."""
    pieces = manifest["pieces"]
    weights = sum(piece["weight_bytes"] for piece in pieces if piece["resident"])
    weights += max((piece["weight_bytes"] for piece in pieces if not piece["resident"]), default=0)
    needed = max(weights, manifest.get("device_peak_bytes", 0) - manifest.get("idle_bytes", 0))
    if needed > free_bytes:
        raise OverBudgetError(
            f"the split needs {-(-needed // MIB)} MiB on {device}, which has {free_bytes // MIB} "
            "MiB free: free some, or split the model again with a smaller --device-budget"
        )


class Shapes:
    """Checks the inputs of one call, in which a named size must be the same everywhere."""

    def __init__(self, manifest: Json) -> None:
        self._dims = {dim["name"]: dim for dim in manifest["dims"]}
        self._seen: dict[str, tuple[int, str]] = {}

    def check(self, tensor: Json, dtype: str | None, shape: Sequence[int]) -> None:
        """`dtype` is NumPy's or PyTorch's name for it, or None to leave it unchecked."""
        name, wanted = tensor["name"], tensor["shape"]
        dtype = dtype and dtype.replace("_", "").removesuffix("fnu")  # as the manifest spells it
        if dtype and tensor["dtype"] and dtype != tensor["dtype"]:
            raise UsageError(f"input '{name}' must be {tensor['dtype']}, not {dtype}")
        if wanted is None:
            return
        said = (
            f"input '{name}' has shape {list(shape)}, and must be [{', '.join(map(str, wanted))}]"
        )
        if len(shape) != len(wanted):
            raise UsageError(said)
        for size, dim in zip(shape, wanted, strict=True):
            if isinstance(dim, int) and size != dim:
                raise UsageError(said)
            if isinstance(dim, str) and (fault := self._bind(dim, size, name)):
                raise UsageError(f"{said}, where {fault}")

    def _bind(self, dim: str, size: int, source: str) -> str | None:
        if dim not in self._dims and (linear := LINEAR.fullmatch(dim)):
            times, dim, plus = linear.groups("")
            size, rest = divmod(size - int(plus.replace(" ", "") or 0), int(times or 1))
            if rest:
                return f"{dim} is a whole number"
        first, where = self._seen.setdefault(dim, (size, source))
        limits = self._dims.get(dim, {})
        low, high = limits.get("low") or 0, limits.get("high")
        if size != first:
            return f"{dim} is {first}, as in '{where}'"
        if size < low and low > 2:  # torch.export says 2 for a size that may also be 0 or 1
            return f"{dim} is at least {low}"
        return f"{dim} is at most {high}" if high is not None and size > high else None
