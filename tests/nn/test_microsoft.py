"""The operators of onnxruntime's own domain."""

import numpy as np
import pytest
from nn.judging import Data, case, check_shapes, check_values
from numpy import int8, int32, int64, uint8
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def
from support.command import plan
from support.graphs import f32, noise
from support.judge import results

TOKENS, ROW = Data("n", "h", 32), Data(32)
IDS = Data("n", "h", dtype=int32, high=2)
PAST = Data("n", 2, "w", 16)
SCALE, ZERO = f32(0.0625), np.array(7, uint8)


def microsoft(op, *inputs, **attributes):
    return case(f"com.microsoft:{op}", *inputs, **attributes)


def quantized(*dims):
    return Data(*dims, dtype=uint8), SCALE, ZERO


FOLDED = [
    microsoft("Gelu", TOKENS),
    microsoft("BiasGelu", TOKENS, ROW),
    microsoft("FastGelu", TOKENS, ROW),
    microsoft("QuickGelu", TOKENS),
    microsoft("SkipLayerNormalization", TOKENS, TOKENS, ROW, ROW, ROW),
    microsoft("SkipSimplifiedLayerNormalization", TOKENS, TOKENS, ROW),
    microsoft("FusedMatMul", TOKENS, Data("w", 32), transB=1, alpha=0.25),
    microsoft("FusedMatMul", Data(5, "n", "h"), Data("n", 5, "w"), transA=1, transBatchA=1),
    microsoft("QuantizeLinear", TOKENS, SCALE, np.array(-5, np.int16)),
    microsoft("DequantizeLinear", *quantized("h", 40)),
]

SIZED = [
    microsoft(
        "Attention", TOKENS, Data(32, 40), Data(40), num_heads=2, qkv_hidden_sizes=[8, 8, 24]
    ),
    microsoft(
        "Attention",
        TOKENS,
        Data(32, 48),
        Data(48),
        None,
        Data(2, "n", 2, "w", 8),
        outputs=2,
        num_heads=2,
    ),
    microsoft(
        "QAttention",
        Data("n", "h", 32, dtype=uint8),
        Data(32, 48, dtype=int8),
        Data(48),
        SCALE,
        SCALE,
        num_heads=2,
    ),
    microsoft("MultiHeadAttention", TOKENS, Data("n", "w", 32), Data("n", "w", 12), num_heads=2),
    microsoft("MultiHeadAttention", TOKENS, PAST, PAST, num_heads=2),
    microsoft(
        "MultiHeadAttention", *[TOKENS] * 3, None, None, None, PAST, PAST, outputs=3, num_heads=2
    ),
    *(
        microsoft(
            "GroupQueryAttention",
            *qkv,
            *[Data(1, 2, past, 8)] * 2,
            np.array([5], int32),
            np.array(6, int32),
            outputs=3,
            num_heads=4,
            kv_num_heads=2,
        )
        for qkv, past in [
            ([Data(1, 1, 32), Data(1, 1, 16), Data(1, 1, 16)], 5),
            ([Data(1, 1, 64), None, None], "h"),
        ]
    ),
    microsoft(
        "RotaryEmbedding", TOKENS, Data("n", "h", dtype=int64, high=20), Data(20, 8), Data(20, 8)
    ),
    microsoft(
        "EmbedLayerNormalization",
        IDS,
        IDS,
        Data(9, 32),
        Data(20, 32),
        Data(2, 32),
        ROW,
        ROW,
        IDS,
        outputs=3,
    ),
    microsoft("FusedGemm", Data("h", 32), Data("w", 32), transB=1, activation="Relu"),
    microsoft(
        "FusedConv", Data("n", 3, "h", "w"), Data(4, 3, 3, 3), strides=[2, 2], activation="Relu"
    ),
    microsoft(
        "MatMulNBits",
        TOKENS,
        Data(6, 2, 8, dtype=uint8),
        Data(12),
        K=32,
        N=6,
        bits=4,
        block_size=16,
    ),
    microsoft("GatherBlockQuantized", Data(5, 16, dtype=uint8), IDS, Data(5, 2), block_size=16),
    microsoft("DynamicQuantizeMatMul", TOKENS, *quantized(32, 6)),
    microsoft(
        "MatMulIntegerToFloat",
        Data("n", "h", 32, dtype=uint8),
        Data(32, 6, dtype=int8),
        SCALE,
        SCALE,
    ),
    microsoft("MatMulInteger16", Data("n", "h", 4, dtype=np.int16), Data(4, "w", dtype=np.int16)),
    microsoft("Inverse", Data("n", "h", "h")),
    microsoft(
        "QLinearConv",
        *quantized("n", "h", "w", 3),
        *quantized(4, 3, 3, 2),
        SCALE,
        ZERO,
        strides=[2, 1],
        channels_last=1,
    ),
    microsoft(
        "QLinearAveragePool",
        *quantized("n", "h", "w", 2),
        SCALE,
        ZERO,
        kernel_shape=[2, 3],
        channels_last=1,
    ),
    microsoft(
        "GroupQueryAttention",
        Data(1, 1, 64),
        None,
        None,
        *[Data(1, 2, 5, 8)] * 2,
        np.array([5], int32),
        np.array(6, int32),
        outputs=4,
        num_heads=4,
        kv_num_heads=2,
        qk_output=1,
    ),
    microsoft("QGemm", *quantized("h", 32), *quantized(6, 32), transB=1),
    microsoft("QGemm", *quantized("h", 32), *quantized(32, 6), None, SCALE, ZERO),
    microsoft(
        "DynamicQuantizeLSTM",
        TOKENS,
        Data(1, 32, 16, dtype=uint8),
        Data(1, 4, 16, dtype=uint8),
        *[None] * 5,
        *[SCALE[None], ZERO[None]] * 2,
        outputs=3,
        hidden_size=4,
    ),
    microsoft("QLinearAdd", *quantized("h", 1), *quantized("n", 1, "w"), SCALE, ZERO),
    microsoft(
        "QLinearWhere",
        Data("h", 1, dtype=bool, high=2),
        *quantized("w"),
        *quantized("n", 1, 1),
        SCALE,
        ZERO,
    ),
    microsoft("QLinearConcat", SCALE, ZERO, *quantized("n", "h"), *quantized("n", "w"), axis=-1),
    microsoft("QLinearSigmoid", *quantized("n", "h"), SCALE, ZERO),
    microsoft(
        "QLinearAveragePool",
        *quantized("n", 2, "h", "w"),
        SCALE,
        ZERO,
        kernel_shape=[2, 2],
        strides=[2, 2],
    ),
    microsoft(
        "QLinearGlobalAveragePool", *quantized("n", "h", "w", 3), SCALE, ZERO, channels_last=1
    ),
]


RECENT = [
    microsoft(
        "MRotaryEmbedding",
        TOKENS,
        Data(3, "n", "h", dtype=int64, high=20),
        Data(20, 8),
        Data(20, 8),
        mrope_section=[4, 2, 2],
        num_heads=2,
    ),
    microsoft(
        "LinearAttention",
        TOKENS,
        Data("n", "h", 16),
        Data("n", "h", 6),
        outputs=2,
        q_num_heads=4,
        kv_num_heads=2,
        update_rule="linear",
    ),
    microsoft("LinearAttentionGate", TOKENS, ROW, ROW, TOKENS, outputs=2),
    microsoft("CausalConvWithState", Data("n", 4, "w"), Data(4, 1, 3), outputs=2, dilation=2),
    microsoft("GatedRMSNorm", TOKENS, Data(8), TOKENS),
    microsoft("GatedAdd", TOKENS, TOKENS, Data("n", "h", 1)),
]


@pytest.mark.parametrize("node", FOLDED, ids=str)
def test_values(node, tmp_path):
    check_values(node, tmp_path)


@pytest.mark.parametrize("node", FOLDED + SIZED, ids=str)
def test_shapes(node, tmp_path):
    check_shapes(node, tmp_path)


@pytest.mark.parametrize("node", RECENT, ids=str)
def test_shapes_of_recent_operators(node, tmp_path):
    if node.op not in {f"{k.domain}:{k.op_name}" for k in get_all_opkernel_def()}:
        pytest.skip("this onnxruntime does not have the operator yet")
    check_shapes(node, tmp_path)


def test_convolution_with_channels_last(tmp_path):
    """onnxruntime runs it on a GPU only, so Conv stands in as the judge."""
    geometry = {"strides": [2, 3], "pads": [1, 0, 0, 2], "group": 2}
    x, w = noise(2, 4, 9, 11), noise(6, 2, 3, 2)
    [y] = results(case("Conv", x, w, **geometry).save(tmp_path / "a.onnx", [], {"x0": x, "x1": w}))
    last = {"x0": np.moveaxis(x, 1, -1), "x1": np.moveaxis(w, 1, -1)}
    source = microsoft("NhwcConv", x, w, **geometry).save(tmp_path / "b.onnx", [], last)
    shapes = {v["name"]: v["shape"] for v in plan(source)["graph"]["values"]}
    assert shapes["y0"] == list(np.moveaxis(y, 1, -1).shape)
