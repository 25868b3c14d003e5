"""The command line's options as keyword arguments. The library checks their values."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypedDict

Pathlike = str | os.PathLike[str]
Size = int | float | str | None


class Options(TypedDict, total=False):
    """What `fold`, `plan` and `split` take. None leaves an option at its default."""

    host_budget: Size
    device_budget: Size
    fold_host_budget: Size
    fold_device_budget: Size
    device: str | None
    dim: Mapping[str, int]
    shape: Mapping[str, Sequence[int]]
    freeze_shapes: bool
    max_growth: Size
    fold_quantized: bool
    keep: str | Iterable[str]
    exact: bool
    no_rewrite: bool
    no_fold: bool
    reorder: bool
    threads: int | None
    tile_size: Size
    no_sync: bool
    runtime: Literal["arena", "onnxruntime", "torch"] | None
    conv_algo: Literal["cudnn", "im2col"] | None
    attention: Literal["fused", "math"] | None
    iterations: int | None
    retain_outputs: Literal["last", "all"] | None
    hints: Pathlike | None
    target: Pathlike | None
    compiler: str | None
    resident: Size
    fit: str | None


def spellings(name: str, value: object) -> list[str]:
    """The command-line arguments that a keyword argument stands for."""
    if value is None:
        return []
    if isinstance(value, bool):
        return [str(value).lower()]
    if isinstance(value, float):
        return [f"{value:.0f}" if value.is_integer() or value > 1024 else str(value)]
    if isinstance(value, str | os.PathLike):
        return [os.fspath(value)]
    if isinstance(value, Mapping):
        return [f"{key}={text}" for key, item in value.items() for text in spellings(name, item)]
    if isinstance(value, Iterable):
        return ["x".join(map(str, value))] if name == "shape" else [str(item) for item in value]
    return [str(value)]
