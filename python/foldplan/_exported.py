"""An ExportedProgram as an archive that holds its graph, with each storage lent by name."""

import copy
import io
import json
import warnings
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch

from foldplan._library import Job
from foldplan._tensors import has_values, lend, storage_bytes


def _stand_in(tensor: torch.Tensor) -> torch.Tensor:
    empty = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
    if isinstance(tensor, torch.nn.Parameter):
        return torch.nn.Parameter(empty, tensor.requires_grad)
    return empty.requires_grad_(tensor.requires_grad)


def _without_values(tensors: dict[str, Any]) -> dict[str, Any]:
    return {name: _stand_in(x) if has_values(x) else x for name, x in tensors.items()}


def _lend_storages(job: Job, config: dict[str, Any], tensors: dict[str, Any], stem: str) -> None:
    """Turns the stand-ins' entries into those of the tensors. PyTorch loads a file in one dtype."""
    files: dict[object, str] = {}
    for name, tensor in tensors.items():
        if not has_values(tensor):
            continue
        data = storage_bytes(tensor)
        key = tensor.device, tensor.dtype, data.data_ptr(), len(data)
        if key not in files:
            files[key] = f"{stem}_lent_{len(files)}"
            lend(job, files[key], data)
        config[name]["path_name"] = files[key]
        config[name]["tensor_meta"] |= {
            "device": {"type": tensor.device.type, "index": tensor.device.index},
            "storage_offset": {"as_int": tensor.storage_offset()},
        }


def save_graph(job: Job, program: Any, path: Path) -> None:
    bare = copy.copy(program)
    bare._state_dict = _without_values(program.state_dict)
    bare._constants = _without_values(program.constants)
    saved = io.BytesIO()
    with warnings.catch_warnings():  # PyTorch takes all meta tensors for views of one storage
        warnings.filterwarnings("ignore", "No complete tensor")
        torch.export.save(bare, saved)

    configs = {
        "model_weights_config.json": (program.state_dict, "weight"),
        "model_constants_config.json": (program.constants, "tensor"),
    }
    with ZipFile(saved) as source, ZipFile(path, "w") as archive:
        for name in source.namelist():
            content = source.read(name)
            if listed := configs.get(Path(name).name):
                config = json.loads(content)
                _lend_storages(job, config["config"], *listed)
                content = json.dumps(config).encode()
            archive.writestr(f"model/{name.partition('/')[2]}", content)
