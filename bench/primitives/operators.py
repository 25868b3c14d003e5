"""Rows for operators that are made of several primitives, and for awkward shapes and types."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from bench.primitives.row import Row, Tensor, onnx_type
from bench.primitives.rows import (
    COUNT,
    CUBE,
    LINE,
    NARROW,
    WIDE,
    node,
    noise,
    places,
    positive,
    rounded,
)

IMAGES, KERNELS = (4, 64, 256, 256), (1024, 2048, 3, 3)
PAIRS, TRIPLES = (COUNT // 2, 2), (COUNT // 4, 3)


def f32(*shape: int) -> Tensor:
    return noise("float32", shape)


def layouts() -> Iterator[Row]:
    shape: tuple[int, ...]
    for name, shape in {"images": IMAGES, "kernels": (512, 1024, 3, 3)}.items():
        for mode in ("constant", "edge", "reflect", "wrap"):
            yield Row(
                f"pad {mode} {name}",
                [f32(*shape)],
                node("Pad", [0, 0, 1, 1] * 2, mode=mode),
                lambda x, mode=mode: np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], mode),
                None,
            )
    tilings = {
        "wide": ((1024, 1024), (4, 4)),
        "odd": ((1000, 999), (3, 5)),
        "triples": ((COUNT // 16, 3), (1, 5)),
        "small": ((3, 5), (1000, 1000)),
    }
    for name, (shape, times) in tilings.items():
        tile = partial(np.tile, reps=times), partial(torch.tile, dims=times)
        yield Row(f"tile {name}", [f32(*shape)], node("Tile", times), *tile)
    for name, shape in {"small": (COUNT // 16, 4, 4), "cube": CUBE}.items():
        yield Row(f"triangle {name}", [f32(*shape)], node("Trilu"), np.triu, torch.triu)
    yield Row(
        "depth to space",
        [f32(*IMAGES)],
        node("DepthToSpace", blocksize=2, mode="CRD"),
        None,
        partial(functional.pixel_shuffle, upscale_factor=2),
    )
    orders = {
        "to channels last": ((64, 3, 256, 256), (0, 2, 3, 1)),
        "to channels first": ((64, 256, 256, 3), (0, 3, 1, 2)),
        "pairs": ((2048, 4096, 2), (1, 0, 2)),
        "triples": ((2048, 2048, 3), (1, 0, 2)),
        "taps": (KERNELS, (0, 1, 3, 2)),
        "channels": (KERNELS, (1, 0, 2, 3)),
        "rank 8": ((8,) * 8, (7, 2, 5, 0, 3, 6, 1, 4)),
    }
    for name, (shape, order) in orders.items():
        for dtype in ("float32", "int8"):
            turn = partial(np.transpose, axes=order), partial(torch.permute, dims=order)
            tensors = [noise(dtype, shape)]
            yield Row(f"transpose {dtype} {name}", tensors, node("Transpose", perm=order), *turn)
    yield Row(
        "interleave float16",
        [noise("float16", (COUNT // 2, 1))] * 2,
        node("Concat", axis=1),
        lambda *xs: np.concatenate(xs, 1),
        lambda *xs: torch.cat(xs, 1),
    )
    yield Row(
        "slice triples",
        [f32(*TRIPLES)],
        node("Slice", [0], [2], [1]),
        lambda x: x[:, :2],
        lambda x: x[:, :2],
    )
    yield Row(
        "repeat each",
        [f32(COUNT // 4, 1)],
        node("Expand", TRIPLES),
        lambda x: x.repeat(3, 1),
        lambda x: x.expand(TRIPLES),
    )
    yield Row("eye", [f32(*WIDE)], node("EyeLike"), lambda x: np.eye(4096, dtype=x.dtype), None)


def indexing() -> Iterator[Row]:
    def at(x: Any, i: Any) -> Any:
        return x[i[:, 0], i[:, 1]]

    def added(x: Any, i: Any, updates: Any) -> Any:
        return x.index_put_((i[:, 0], i[:, 1]), updates, accumulate=True)

    for name, shape, count in (("elements", WIDE, COUNT // 4), ("rows", CUBE, 65536)):
        tensors = [f32(*shape), places((count, 2), shape[0])]
        yield Row(f"GatherND {name}", tensors, node("GatherND"), at, at)
        tensors = [*tensors, f32(count, *shape[2:])]
        yield Row(f"ScatterND add {name}", tensors, node("ScatterND", reduction="add"), None, added)
    yield Row(
        "GatherND batched",
        [f32(*CUBE), places((256, 256, 1), 256)],
        node("GatherND", batch_dims=1),
        partial(np.take_along_axis, axis=1),
        lambda x, i: x.gather(1, i.expand(CUBE)),
    )
    for dtype in ("int8", "int64"):
        yield Row(
            f"gather elements {dtype} pairs",
            [noise(dtype, PAIRS), places(PAIRS, 2)],
            node("GatherElements", axis=1),
            None,
            lambda x, i: x.gather(1, i),
        )
        yield Row(
            f"scatter elements max {dtype}",
            [noise(dtype), places(WIDE, 4096), noise(dtype)],
            node("ScatterElements", axis=1, reduction="max"),
            None,
            lambda x, i, updates: x.scatter_reduce_(1, i, updates, "amax"),
        )
    yield Row(
        "histogram",
        [f32(256), places(LINE, 256), f32(*LINE)],
        node("ScatterElements", reduction="add"),
        None,
        lambda x, i, updates: x.scatter_add_(0, i, updates),
    )
    yield Row(
        "palette float16",
        [noise("float16", (256,)), Tensor("uint8", WIDE, 0, 256)],
        lambda g, table, codes: g("Gather", table, g("Cast", codes, to=onnx_type("int64"))),
        np.take,
        None,
    )
    yield Row(
        "gather of three columns",
        [f32(*NARROW)],
        node("Gather", [5, 0, 2], axis=1),
        lambda x: x.take([5, 0, 2], 1),
        lambda x: x.index_select(1, torch.tensor([5, 0, 2])),
    )
    for depth in (4, 4096):
        yield Row(
            f"OneHot of {depth}",
            [places((COUNT // depth,), depth)],
            node("OneHot", depth, np.array([0, 1], np.float32)),
            None,
            lambda i, depth=depth: torch.zeros(len(i), depth).scatter_(1, i[:, None], 1),
        )
    yield Row(
        "compress rows",
        [f32(*WIDE), Tensor("bool", (4096,), 0, 2)],
        node("Compress", axis=0),
        lambda x, mask: x[mask],
        lambda x, mask: x[mask],
    )
    masks: dict[str, Any] = {"rows": (4096, 1), "columns": (4096,)}
    for name, shape in masks.items():
        tensors = [Tensor("bool", shape, 0, 2), f32(*WIDE), f32(1)]
        yield Row(f"select {name}", tensors, node("Where"), np.where, torch.where)


def other_types() -> Iterator[Row]:
    for dtype in ("int8", "int32", "int64"):
        pair = [noise(dtype), positive(dtype)]
        yield Row(f"map floored Mod {dtype}", pair, node("Mod"), np.mod, torch.remainder)
        seven = np.array(7, dtype)
        by_seven = (lambda x: x // 7,) * 2
        yield Row(f"map Div by 7 {dtype}", [positive(dtype)], node("Div", seven), *by_seven)
    for dtype in ("uint8", "uint64"):
        pair = [Tensor(dtype, WIDE, 0, 256), Tensor(dtype, WIDE, 0, 8)]
        yield Row(
            f"map shifts {dtype}", pair, node("BitShift", direction="LEFT"), np.left_shift, None
        )
    truths = [Tensor("bool", WIDE, 0, 2)] * 2
    yield Row("map Xor bool", truths, node("Xor"), np.logical_xor, torch.logical_xor)
    yield Row("map IsNaN", [f32(*WIDE)], node("IsNaN"), np.isnan, torch.isnan)
    yield Row("map Pow int64", [positive("int64")] * 2, node("Pow"), np.power, torch.pow)
    yield Row(
        "map Clip int8",
        [noise("int8")],
        node("Clip", np.int8(-7), np.int8(7)),
        lambda x: x.clip(-7, 7),
        lambda x: x.clamp(-7, 7),
    )
    sorts = {
        "int64 wide": noise("int64", (1024, 4096)),
        "int64 one line": noise("int64", (COUNT // 4,)),
        "float64 wide": noise("float64", (1024, 4096)),
        "float64 one line": noise("float64", (COUNT // 4,)),
    }
    for name, x in sorts.items():
        top = node("TopK", x.shape[-1:], largest=0, results=2)
        yield Row(f"sort {name}", [x], lambda g, x, top=top: top(g, x)[0], np.sort, None)
    for dtype in ("int64", "float64"):
        yield Row(
            f"argmax {dtype} triples",
            [noise(dtype, TRIPLES)],
            node("ArgMax", axis=1),
            lambda x: x.argmax(1),
            lambda x: x.argmax(1),
        )
    yield Row(
        "product int64",
        [noise("int64", (512, 512))] * 2,
        node("MatMul"),
        None,
        torch.matmul,
    )
    yield Row(
        "product int8",
        [noise("int8", (1024, 1024))] * 2,
        node("MatMulInteger"),
        None,
        lambda a, b: a.int() @ b.int(),
    )


def quantized() -> Iterator[Row]:
    def dequantized(codes: Any, scales: Any) -> Any:
        return codes.reshape(4096, -1, 32) * scales[..., None]

    def by_columns(codes: Any, scales: Any) -> Any:
        return codes.reshape(-1, 32, 4096) * scales[:, None]

    for axis, formula in enumerate((by_columns, dequantized)):
        yield Row(
            f"dequantize blocks along {axis}",
            [noise("int8"), positive("float32", (4096, 128) if axis else (128, 4096))],
            node("DequantizeLinear", axis=axis, block_size=32),
            formula,
            formula,
        )
    yield Row(
        "quantize int8",
        [f32(*WIDE), positive("float32", (4096,))],
        node("QuantizeLinear", axis=0, output_dtype=onnx_type("int8")),
        None,
        lambda x, scales: x.div_(scales[:, None]).round_().clamp_(-128, 127).to(torch.int8),
    )


def networks() -> Iterator[Row]:
    for name, shape in {"wide": WIDE, "triples": TRIPLES}.items():
        yield Row(
            f"LayerNormalization {name}",
            [f32(*shape), f32(shape[1]), f32(shape[1])],
            node("LayerNormalization"),
            None,
            lambda x, scale, bias: functional.layer_norm(x, scale.shape, scale, bias),
        )
        yield Row(
            f"LogSoftmax {name}",
            [f32(*shape)],
            node("LogSoftmax"),
            None,
            lambda x: x.log_softmax(1),
        )
    yield Row(
        "GroupNormalization",
        [f32(*IMAGES), f32(64), f32(64)],
        node("GroupNormalization", num_groups=8),
        None,
        lambda x, scale, bias: functional.group_norm(x, 8, scale, bias),
    )
    yield Row(
        "weight norm",
        [f32(*KERNELS), f32(1024, 1, 1, 1)],
        lambda g, v, gain: g("Mul", g("Div", v, g("ReduceL2", v, [1, 2, 3])), gain),
        None,
        lambda v, gain: v * (gain / v.flatten(1).norm(dim=1)[:, None, None, None]),
    )
    yield Row(
        "mean of taps", [f32(*KERNELS)], node("ReduceMean", [2, 3]), None, lambda x: x.mean((2, 3))
    )
    yield Row(
        "mean of channels",
        [f32(*KERNELS)],
        node("ReduceMean", [0, 2, 3]),
        None,
        lambda x: x.mean((0, 2, 3)),
    )
    yield Row(
        "LogSumExp", [f32(*WIDE)], node("ReduceLogSumExp", [0]), None, lambda x: x.logsumexp(0)
    )
    for mode, theirs in (
        ("nearest", "nearest-exact"),
        ("linear", "bilinear"),
        ("cubic", "bicubic"),
    ):
        for scale, side in ((2, 128), (0.4, 250)):
            yield Row(
                f"Resize {mode} by {scale}",
                [f32(4, 64, side, side)],
                node("Resize", "", np.array([1, 1, scale, scale], np.float32), mode=mode),
                None,
                partial(functional.interpolate, scale_factor=scale, mode=theirs),
            )
    for channels, side in ((64, 128), (3, 512)):
        yield Row(
            f"GridSample of {channels} channels",
            [f32(4, channels, side, side), Tensor("float32", (4, side, side, 2), -1, 1)],
            node("GridSample"),
            None,
            partial(functional.grid_sample, align_corners=False),
        )
    yield Row(
        "ConvTranspose",
        [f32(4, 64, 64, 64), f32(64, 64, 4, 4)],
        node("ConvTranspose", strides=[2, 2]),
        None,
        partial(functional.conv_transpose2d, stride=2),
    )
    yield Row(
        "padded MaxPool",
        [f32(*IMAGES)],
        node("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
        None,
        partial(functional.max_pool2d, kernel_size=3, stride=2, padding=1),
    )
    equations: dict[str, list[tuple[int, ...]]] = {
        "i,j->ij": [(4096,), (4096,)],
        "ij,ij->i": [WIDE, WIDE],
        "ab,cd->acbd": [(64, 64), (64, 64)],
        "or,rikl->oikl": [(1024, 16), (16, 2048, 3, 3)],
        "bhqd,bkhd->bhqk": [(4, 16, 512, 64), (4, 512, 16, 64)],
        "ijkl,jr,ip->prkl": [(64, 64, 3, 3), (64, 1024), (64, 1024)],
        "bij,bjk->bik": [(COUNT // 16, 3, 3)] * 2,
    }
    for equation, shapes in equations.items():
        graph, peer = node("Einsum", equation=equation), partial(torch.einsum, equation)
        yield Row(f"Einsum {equation}", [f32(*shape) for shape in shapes], graph, None, peer)
    yield Row(
        "product float64",
        [noise("float64", (1024, 1024))] * 2,
        node("MatMul"),
        np.matmul,
        torch.matmul,
    )
    for op in ("Sin", "Log", "Erf"):
        yield Row(
            f"map {op} float64", [positive("float64")], node(op), None, getattr(torch, op.lower())
        )
    for op, peer in (
        ("Mish", functional.mish),
        ("Elu", functional.elu),
        ("HardSwish", functional.hardswish),
    ):
        yield Row(f"map {op} float32", [f32(*WIDE)], node(op), None, peer)


def operator_rows() -> Iterator[Row]:
    yield from layouts()
    yield from indexing()
    yield from other_types()
    yield from quantized()
    yield from rounded(networks())
