"""Sizes and values to try for a model's inputs.

A model does not declare all that it needs, such as the least size of an image. So each function
here yields several guesses, and the first that the original accepts is used.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from foldplan._verify.subject import Shapes

LENGTHS = [16, 64, 224, 1024, 1]
MOST_ELEMENTS = 1 << 26  # in an input whose size is a guess
TOKEN_LIMITS = [100, 2, 1]

# The axis of a decoder's mask that covers the cache and the new tokens.
PAST_AND_PRESENT = re.compile(r"total|past.*\+|\+.*past")


class Port(NamedTuple):
    name: str
    dtype: str
    axes: list[int | str]  # a dynamic axis is its name


def with_fixed_axes(port: Port, fixed: dict[int, int]) -> Port:
    axes = [
        fixed.get(i, axis) if isinstance(axis, str) else axis for i, axis in enumerate(port.axes)
    ]
    return port._replace(axes=axes)


def fitted(ports: list[Port], shapes: Shapes) -> Shapes:
    """With each static axis at its declared size."""
    return {
        port.name: tuple(
            axis if isinstance(axis, int) else size
            for axis, size in zip(port.axes, shapes[port.name], strict=True)
        )
        if len(shapes[port.name]) == len(port.axes)
        else shapes[port.name]  # its rank is not declared
        for port in ports
        if port.name in shapes
    }


def _shapes(ports: list[Port], size_of: Callable[[Port, int, bool], int]) -> Shapes:
    """`size_of` gets each dynamic axis, and whether it is a batch."""
    batches = {port.axes[0] for port in ports if len(port.axes) > 1}
    batches -= {axis for port in ports for axis in port.axes[1:]}
    return {
        port.name: tuple(
            axis if isinstance(axis, int) else size_of(port, i, axis in batches or "batch" in axis)
            for i, axis in enumerate(port.axes)
        )
        for port in ports
    }


def _distinct(guesses: list[Shapes], known: list[Shapes]) -> Iterator[Shapes]:
    for shapes in guesses:
        if shapes not in known:
            known.append(shapes)
            yield shapes


def first_shapes(ports: list[Port]) -> Iterator[Shapes]:
    def at(length: int) -> Shapes:
        def size_of(port: Port, index: int, is_batch: bool) -> int:
            name = str(port.axes[index]).lower()
            if is_batch or "channel" in name:
                return 1 if is_batch else 3
            return 2 * length if PAST_AND_PRESENT.search(name) else length

        return _shapes(ports, size_of)

    guesses = list(map(at, LENGTHS))
    small = [g for g in guesses if all(np.prod(s, dtype=float) < MOST_ELEMENTS for s in g.values())]
    return _distinct(small or guesses[-1:], [])


def second_shapes(ports: list[Port], first: Shapes) -> Iterator[Shapes]:
    """Those that change the most axes come first. Doubling keeps a sum such as past + new true."""

    def other(size: int) -> int:
        return size + 1 if size <= 2 else (size + 1) // 2

    def changed(batch: Callable[[int], int], length: Callable[[int], int]) -> Shapes:
        return _shapes(
            ports, lambda p, i, is_batch: (batch if is_batch else length)(first[p.name][i])
        )

    lengths: list[Callable[[int], int]] = [
        other,
        lambda size: other(size) if size > 4 else size,  # an image's channels stay
        lambda size: 2 * size if size <= 256 else size,
        lambda size: size + 1,
        lambda size: size,
    ]
    guesses = [changed(batch, length) for length in lengths for batch in (other, int)]
    guesses += [changed(batch, int) for batch in lengths]
    return _distinct(guesses, [first])


def resized(tensor: Any, shape: tuple[int, ...]) -> Any:
    """An array or a tensor of PyTorch's, cut short or repeated along each axis."""
    for axis, (old, new) in enumerate(zip(tensor.shape, shape, strict=True)):
        if old != new:
            tensor = tensor[(*[slice(None)] * axis, np.arange(new) % max(old, 1))]
    return tensor


def _seeded(port: Port, shapes: Shapes, token_limit: int, random: Any) -> Any:
    name, shape = port.name.lower(), shapes[port.name]
    if "mask" in name:
        mask = np.ones(shape, np.int64)
        if len(shape) == 2 and shape[0] > 1 and shape[1] > 2 and "float" not in port.dtype:
            mask[-1, -1] = 0  # padding
        return mask
    if "float" in port.dtype or "complex" in port.dtype:
        is_setting = np.prod(shape) <= 4  # such as a speed, which cannot be negative
        return random.uniform(0.5, 1.5, shape) if is_setting else random.standard_normal(shape, "f")
    if "position" in name and shape:
        return np.broadcast_to(np.arange(shape[-1]), shape)
    if "len" in name and len(shape) <= 1 and token_limit > 2:
        return np.full(shape, next((s[1] for s in shapes.values() if len(s) > 1), 1))
    is_flag = port.dtype == "bool" or "type" in name or "segment" in name
    return random.integers(0, min(2, token_limit) if is_flag else token_limit, shape)


def seeded_arrays(ports: list[Port], shapes: Shapes, seed: int) -> Iterator[dict[str, Any]]:
    """With ever smaller integers, since they may be indices into a short table."""
    has_integers = any("int" in port.dtype and "mask" not in port.name for port in ports)
    for limit in TOKEN_LIMITS if has_integers else TOKEN_LIMITS[:1]:
        random = np.random.default_rng(seed)
        yield {p.name: np.asarray(_seeded(p, shapes, limit, random)) for p in ports}
