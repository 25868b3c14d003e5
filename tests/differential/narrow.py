"""Steps in half and 8-bit types. They work on small whole numbers, which all of them hold."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto, helper

from differential.builder import F32, ONE, Builder, Tensor, fixed, is_fixed, step
from differential.layout import spell_shape

F16, BF16 = TensorProto.FLOAT16, TensorProto.BFLOAT16
# With the first opset that casts to each.
NARROW = {
    F16: 0,
    TensorProto.INT8: 0,
    TensorProto.UINT8: 0,
    BF16: 13,
    TensorProto.FLOAT8E4M3FN: 19,
    TensorProto.FLOAT8E5M2: 19,
}


def narrowed(b: Builder, x: Tensor, dtype: int) -> str:
    return b.op("Cast", b.op("Abs", b.op("Floor", b.clip(x.name, 4))), to=dtype)


@step(4)
def carry(b: Builder, x: Tensor) -> None:
    """Casts and reshapes, which rewrites may turn into operators that lack the type."""
    types = [dtype for dtype, since in NARROW.items() if since <= b.opset]
    dtype, shape = b.rng.choice(types[-4:] if b.chance(0.5) else types), x.shape
    name = narrowed(b, x, dtype)
    for _ in range(b.rng.randrange(3)):
        at = b.rng.randint(0, len(shape))
        dims = b.rng.choice([(*shape[:at], ONE, *shape[at:]), tuple(d for d in shape if d != ONE)])
        if target := spell_shape(b, dims):
            attrs = {"allowzero": 1} if b.opset >= 14 else {}
            name, shape = b.op("Reshape", name, target, **attrs), dims
        if b.chance(0.3):
            name = b.op("Cast", name, to=b.rng.choice([F16, *types[3:]]))
    b.keep(b.op("Cast", name, to=F32), shape)


def matrix(b: Builder) -> Tensor | None:
    return b.pick(lambda t: t.rank == 2 and is_fixed(t.shape[1]) and 0 < t.shape[1][0] <= 8)


@step(3)
def half_layer(b: Builder, _: Tensor) -> None:
    """The input is scaled down as far as the result is up, or the reverse, so the results are
    ordinary where the product of weights and factors would overflow or vanish."""
    if not (x := matrix(b)):
        return
    size = 2.0 ** b.rng.choice([0, 1, 5, 9, -9, -12])

    def half(array: object) -> str:
        return b.store(np.array(array, np.float16))

    name = b.op("Mul", narrowed(b, x, F16), half(1 / size))
    name = b.op("Gemm", name, half(b.noise([x.shape[1][0], 3]) * size), half(np.zeros(3)))
    if b.chance(0.5):
        name = b.op("Mul", name, half(b.rng.choice([size, [size] * 3])))
    else:
        gain, zero, variance = (half([number] * 3) for number in (size, 0, 0.75))
        name = b.op("BatchNormalization", name, gain, zero, zero, variance, epsilon=0.25)
    name = b.op("Div", b.op("Cast", name, to=F32), b.weight(fill=size).name)
    b.keep(name, (x.shape[0], fixed(3)))


@step(2)
def quantized_layer(b: Builder, _: Tensor) -> None:
    if not (x := matrix(b)):
        return
    rows, columns = x.shape[1][0], b.rng.choice([3, 400])
    kind = b.rng.choice(
        [TensorProto.INT8, TensorProto.UINT8, *[TensorProto.INT4] * (b.opset >= 21)]
    )
    is_turned = b.chance(0.5)
    codes = np.abs(b.noise([columns, rows] if is_turned else [rows, columns]) * 2)
    w = b.op("Cast", b.store(codes.astype(helper.tensor_dtype_to_np_dtype(kind))), to=F32)
    if b.chance(0.5):
        w = b.op("Sub", w, b.op("Cast", b.store(np.uint8(2)), to=F32))
    w = b.op("Transpose", w) if is_turned else w
    name = b.op("MatMul", x.name, b.op("Mul", w, b.weight(columns).name))
    b.keep(name, (x.shape[0], fixed(columns)))
