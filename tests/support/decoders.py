"""Small decoders with a key-value cache, whose values have names that give nothing away."""

import numpy as np
import onnx

from support.graphs import F32, I32, I64, graph, i64, model, node, noise, value

HEADS, SIZE = 2, 16
WIDTH = HEADS * SIZE
LAYERS = 2


def joined(i):
    """Attention that is spelled out, over keys and values that a Concat joins."""
    return [
        node("Reshape", f"x{i} by_head", f"r{i}"),
        node("Transpose", f"r{i}", f"h{i}", perm=[0, 2, 1, 3]),
        node("Concat", f"a{i} h{i}", f"c{i}", axis=2),
        node("Concat", f"b{i} h{i}", f"d{i}", axis=2),
        node("Transpose", f"c{i}", f"t{i}", perm=[0, 1, 3, 2]),
        node("MatMul", f"h{i} t{i}", f"s{i}"),
        node("Softmax", f"s{i}", f"p{i}"),
        node("MatMul", f"p{i} d{i}", f"o{i}"),
        node("Transpose", f"o{i}", f"u{i}", perm=[0, 2, 1, 3]),
        node("Reshape", f"u{i} flat", f"y{i}"),
    ]


def grouped(i):
    operands = f"x{i} x{i} x{i} a{i} b{i} last total cosines sines"
    attributes = {"num_heads": HEADS, "kv_num_heads": HEADS, "do_rotary": 1}
    results = f"y{i} c{i} d{i}"
    return [node("GroupQueryAttention", operands, results, domain="com.microsoft", **attributes)]


def multi_head(i):
    operands, results = f"x{i} x{i} x{i} _ _ _ a{i} b{i}", f"y{i} c{i} d{i}"
    return [node("MultiHeadAttention", operands, results, domain="com.microsoft", num_heads=HEADS)]


def standard(i):
    operands, results = f"x{i} x{i} x{i} _ a{i} b{i}", f"y{i} c{i} d{i}"
    return [node("Attention", operands, results, q_num_heads=HEADS, kv_num_heads=HEADS)]


def decoder(folder, attention, positions=4096):
    """Its dimensions are `n` sequences, `new` and `old` tokens, and `all` for the mask."""
    nodes = [
        node("ReduceSum", "seen one", "count", keepdims=0),
        node("Sub", "count one", "wide_last"),
        node("Cast", "wide_last", "last", to=I32),
        node("Shape", "seen", "wide_total", start=1),
        node("Cast", "wide_total", "total", to=I32),
    ]
    for i in range(LAYERS):
        nodes += [*attention(i), node("MatMul", f"y{i} w", f"x{i + 1}")]
    pasts = [f"{kind}{i}" for i in range(LAYERS) for kind in "ab"]
    presents = [f"{kind}{i}" for i in range(LAYERS) for kind in "cd"]
    inputs = [value("x0", F32, "n", "new", WIDTH), value("seen", I64, "n", "all")]
    inputs += [value(name, F32, "n", HEADS, "old", SIZE) for name in pasts]
    outputs = [value(f"x{LAYERS}", F32, "n", "new", WIDTH)]
    outputs += [value(name, F32, "n", HEADS, None, SIZE) for name in presents]
    angles = noise(positions, SIZE // 2)
    weights = {"w": noise(WIDTH, WIDTH) / 8, "cosines": np.cos(angles), "sines": np.sin(angles)}
    weights |= {"one": i64([1]), "by_head": i64([0, 0, HEADS, SIZE]), "flat": i64([0, 0, WIDTH])}
    path = folder / f"{attention.__name__}.onnx"
    onnx.save(model(graph(nodes, inputs, outputs, **weights), 23, 10, ["com.microsoft"]), path)
    return path


def feed_for(n, old, new):
    feed = {"x0": noise(n, new, WIDTH), "seen": np.ones((n, old + new), np.int64)}
    names = [f"{kind}{i}" for i in range(LAYERS) for kind in "ab"]
    return feed | {name: noise(n, HEADS, old, SIZE, seed=i) for i, name in enumerate(names)}


def dims(**sizes):
    return [f"--dim={name}={size}" for name, size in sizes.items()]
