"""A .pt2 piece whose graph PyTorch has loaded, and whose weights are only mapped."""

import io
import json
import mmap
import struct
import warnings
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import torch
from torch.export.passes import move_to_device_pass

ALIGNMENT = 512  # as PyTorch's CUDA allocator has it
CONFIGS = ("_weights_config.json", "_constants_config.json")


def aligned(size_bytes: int) -> int:
    return -(-size_bytes // ALIGNMENT) * ALIGNMENT


@dataclass
class Storage:
    """The bytes of a weight, and of those that are tied to it or are views of it."""

    data: torch.Tensor  # on the host; mapped until a piece writes to it
    offset: int  # in the block of device memory that holds all the piece's storages
    names: list[str] = field(default_factory=list)
    pinned: list[torch.Tensor] = field(default_factory=list)  # a copy of how `data` begins
    is_mapped: bool = True

    def within(self, block: torch.Tensor | None) -> torch.Tensor:
        return self.data if block is None else block[self.offset : self.offset + len(self.data)]

    def keep(self, contents: torch.Tensor) -> None:
        if self.is_mapped:
            self.data, self.pinned, self.is_mapped = torch.empty_like(self.data), [], False
        self.data.copy_(contents)


class Archive:
    def __init__(self, path: Path) -> None:
        self.storages: dict[str, Storage] = {}
        self.unmapped: dict[str, Any] = {}  # weights that are pickled, such as tensor subclasses
        self.size_bytes = 0  # of its block
        self._path = path
        self._layouts: dict[str, tuple[int, list[int], list[int]]] = {}
        self._dtypes: dict[str, torch.dtype] = {}
        with path.open("rb") as file:  # copy on write, so that the file never changes
            self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)

    def _map(self, entry: ZipInfo) -> Storage:
        if entry.filename not in self.storages:
            lengths = struct.unpack_from("<HH", self._mapping, entry.header_offset + 26)
            start = entry.header_offset + 30 + sum(lengths)
            data = torch.frombuffer(
                self._mapping, dtype=torch.uint8, count=entry.file_size, offset=start
            )
            self.storages[entry.filename] = Storage(data, self.size_bytes)
            self.size_bytes += aligned(entry.file_size)
        return self.storages[entry.filename]

    def _take_weights(self, archive: ZipFile, config_name: str) -> str:
        """Maps those that a config lists, and returns it with an empty tensor in place of each."""
        config = json.loads(archive.read(config_name))
        for name, weight in config["config"].items():
            if weight["use_pickle"]:
                continue
            entry = archive.getinfo(str(PurePosixPath(config_name).with_name(weight["path_name"])))
            if entry.file_size == 0 or entry.compress_type != ZIP_STORED:
                continue
            meta = weight["tensor_meta"]
            sizes, strides = ([n["as_int"] for n in meta[key]] for key in ("sizes", "strides"))
            self._map(entry).names.append(name)
            self._layouts[name] = meta["storage_offset"]["as_int"], sizes, strides
            zero, one, host = {"as_int": 0}, {"as_int": 1}, {"type": "cpu", "index": None}
            meta |= {"sizes": [zero], "strides": [one], "storage_offset": zero, "device": host}
        return json.dumps(config)

    def load_program(self, device: torch.device) -> torch.export.ExportedProgram:
        bare = io.BytesIO()
        with ZipFile(self._path) as archive, ZipFile(bare, "w") as copy:
            names = archive.namelist()
            configs = {n: self._take_weights(archive, n) for n in names if n.endswith(CONFIGS)}
            for name in names:
                stand_in = bytes(16) if name in self.storages else configs.get(name)
                copy.writestr(name, stand_in or archive.read(name))
        self.drop_pages()
        bare.seek(0)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given buffer is not writable")
            program = torch.export.load(bare)
        for weights in (program.state_dict, program.constants):
            for name, weight in weights.items():
                if name in self._layouts:
                    self._dtypes[name] = weight.dtype
                    continue
                self.unmapped[name] = weight
                if isinstance(weight, torch.Tensor):
                    weights[name] = torch.nn.Parameter(torch.empty(0))
        return move_to_device_pass(program, device)

    def unmapped_on(self, device: torch.device, names: Container[str]) -> dict[str, Any]:
        tensors = {n: x for n, x in self.unmapped.items() if isinstance(x, torch.Tensor)}
        return {name: x.detach().to(device) for name, x in tensors.items() if name in names}

    def weights(self, block: torch.Tensor | None) -> dict[str, Any]:
        """The weights as views of a block that holds them, or with None, of the host's memory."""
        weights = dict(self.unmapped)
        for storage in self.storages.values():
            data = storage.within(block)
            start = data.storage_offset()
            # A storage of its own, as a graph may count offsets from the start of one.
            memory = data.untyped_storage()[start : start + len(data)]
            for name in storage.names:
                view = torch.empty(0, dtype=self._dtypes[name], device=data.device)
                weights[name] = view.set_(memory, *self._layouts[name])
        return weights

    def drop_pages(self) -> None:
        """Takes the file's pages out of the process. The system may keep them in its cache."""
        self._mapping.madvise(mmap.MADV_DONTNEED)
