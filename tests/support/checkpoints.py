"""safetensors files, written by hand from NumPy arrays or PyTorch tensors."""

import json
import struct

import numpy as np

NAMES = {"float32": "F32", "float16": "F16", "bfloat16": "BF16", "float64": "F64", "bool": "BOOL"}
NAMES |= {"int64": "I64", "int32": "I32", "int8": "I8", "uint8": "U8", "float8_e4m3fn": "F8_E4M3"}


def raw(tensor):
    if isinstance(tensor, np.ndarray):
        return tensor.tobytes()
    import torch

    return tensor.detach().contiguous().flatten().view(torch.uint8).numpy().tobytes()


def header_of(tensors):
    header, end = {}, 0
    for name, tensor in tensors.items():
        header[name] = {"dtype": NAMES[str(tensor.dtype).removeprefix("torch.")]}
        header[name] |= {"shape": list(tensor.shape), "data_offsets": [end, end + tensor.nbytes]}
        end += tensor.nbytes
    return header


def framed(header, data=b"", alignment=1):
    """The format promises no alignment, so by default there is none."""
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    text += b" " * (-len(text) % alignment)
    return struct.pack("<Q", len(text)) + text + data


def save_tensors(path, tensors, metadata=None, alignment=1):
    header = header_of(tensors) | ({"__metadata__": metadata} if metadata else {})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(framed(header, b"".join(map(raw, tensors.values())), alignment))
    return path


def save_shards(folder, tensors, count=2, stem="model"):
    """Returns the index."""
    places = {name: f"{stem}-{i % count + 1:05}.safetensors" for i, name in enumerate(tensors)}
    for shard in set(places.values()):
        save_tensors(folder / shard, {k: v for k, v in tensors.items() if places[k] == shard})
    index = folder / f"{stem}.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {}, "weight_map": places}))
    return index


def save_peft(folder, tensors, **config):
    named = {f"base_model.model.{name}": tensor for name, tensor in tensors.items()}
    save_tensors(folder / "adapter_model.safetensors", named)
    (folder / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA"} | config))
    return folder
