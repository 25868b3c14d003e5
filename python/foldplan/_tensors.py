"""PyTorch's tensors, lent to the library where they lie. Imported only once PyTorch is in use."""

import ctypes
from functools import partial

import torch

from foldplan._library import Job


def has_values(tensor: object) -> bool:
    """False also for subclasses and sparse tensors, whose storage does not tell their values."""
    return (
        isinstance(tensor, torch.Tensor)
        and type(tensor.data) is torch.Tensor
        and tensor.layout == torch.strided
        and not (tensor.is_meta or tensor.is_quantized or tensor.is_nested)
        and tensor.numel() > 0
    )


def _bytes_in(
    tensor: torch.Tensor, offset: int, shape: list[int], strides: list[int]
) -> torch.Tensor:
    view = torch.empty(0, dtype=torch.uint8, device=tensor.device)
    return view.set_(tensor.untyped_storage(), offset, shape, strides)


def storage_bytes(tensor: torch.Tensor) -> torch.Tensor:
    """A view of its whole storage, up to the last whole element."""
    size = tensor.untyped_storage().nbytes()
    return _bytes_in(tensor, 0, [size - size % tensor.element_size()], [1])


def element_bytes(tensor: torch.Tensor) -> torch.Tensor:
    """A view of its elements, with a last axis for the bytes of each."""
    size = tensor.element_size()
    strides = [stride * size for stride in tensor.stride()]
    return _bytes_in(tensor, tensor.storage_offset() * size, [*tensor.shape, size], [*strides, 1])


def _copy(source: torch.Tensor, start: int, out: torch.Tensor) -> None:
    """Fills `out` from element `start` of `source`, counted in row-major order."""
    if source.dim() == 1 or source.is_contiguous():
        out.copy_(source.flatten()[start : start + len(out)])
        return
    length = source[0].numel()
    while len(out):
        row, skipped = divmod(start, length)
        rows = 0 if skipped else len(out) // length
        count = rows * length or min(length - skipped, len(out))
        if rows:
            out[:count].view(rows, *source.shape[1:]).copy_(source[row : row + rows])
        else:
            _copy(source[row], skipped, out[:count])
        start, out = start + count, out[count:]


def _read(source: torch.Tensor, offset: int, address: int, size: int) -> None:
    buffer = (ctypes.c_ubyte * size).from_address(address)
    _copy(source, offset, torch.frombuffer(buffer, dtype=torch.uint8))


def lend(job: Job, name: str, data: torch.Tensor) -> None:
    """`data` holds bytes. What the library cannot address is copied out a piece at a time."""
    if data.is_cpu and data.is_contiguous():
        job.lend(name, data.data_ptr(), data.numel(), owner=data)
        return
    if not data.is_cpu:  # the library's threads would not wait for the caller's stream
        torch.accelerator.synchronize(data.device)
    job.lend_reader(name, data.numel(), partial(_read, data))
