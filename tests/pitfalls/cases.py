"""Small models, each built around one way in which constant folders are known to go wrong."""

import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from support.graphs import (
    BOOL,
    F16,
    F32,
    I32,
    I64,
    KIB,
    MIB,
    constant,
    f32,
    graph,
    i64,
    model,
    node,
    noise,
    value,
)  # fmt: skip

from pitfalls.kit import Case, case, externalize, shield

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1

# Size


@case
def expansion_blowup() -> Case:
    """ConstantOfShape, Expand and Tile with 4 MiB results stay; the small Concat folds."""
    nodes = [
        node("Concat", "side side", "square", axis=0),
        node("ConstantOfShape", "square", "a", value=numpy_helper.from_array(f32([0.5]))),
        node("Expand", "row square", "b"),
        node("Tile", "patch repeats", "c"),
        node("Sum", "x a b c", "y"),
    ]
    g = graph(
        nodes,
        [value("x", F32, 1024)],
        [value("y", F32, 1024, 1024)],
        side=i64([1024]),
        row=noise(1, 1024),
        patch=noise(4, 4),
        repeats=i64([256, 256]),
    )
    return Case(model(g), [{"x": noise(1024)}], absent="Concat", max_bytes=MIB)


@case
def tied_weights() -> Case:
    """A 2 MiB table read both directly and through Transpose is stored only once."""
    nodes = [
        node("Gather", "table ids", "hidden"),
        node("Transpose", "table", "head", perm=[1, 0]),
        node("MatMul", "hidden head", "logits"),
    ]
    g = graph(nodes, [value("ids", I64, 3)], [value("logits", F32, 3, 8192)], table=noise(8192, 64))
    return Case(model(g), [{"ids": i64([0, 8191, 17])}], max_bytes=3 * MIB)


@case
def large_weight_single_use() -> Case:
    """Rearranging a 2 MiB weight used only once costs no space: it folds and the source goes."""
    nodes = [
        node("Transpose", "w", "turned", perm=[2, 0, 1]),
        node("Flatten", "turned", "matrix", axis=1),
        node("MatMul", "x matrix", "y"),
    ]
    g = graph(nodes, [value("x", F32, 2, 64)], [value("y", F32, 2, 8192)], w=noise(128, 64, 64))
    feeds = [{"x": noise(2, 64)}]
    return Case(model(g), feeds, absent="Transpose Flatten", max_bytes=2 * MIB + 128 * KIB)


@case
def sparse_initializer() -> Case:
    """A sparse initializer survives and is not expanded to its dense 4 MiB."""
    nodes = [node("MatMul", "x w", "h"), node("Neg", "b", "bias"), node("Add", "h bias", "y")]
    g = graph(nodes, [value("x", F32, 1, 1024)], [value("y", F32, 1, 1024)], b=noise(1024))
    entries = numpy_helper.from_array(f32([1.5, -2, 3]), "w")
    places = numpy_helper.from_array(i64([0, 5000, 1024 * 1024 - 1]), "places")
    g.sparse_initializer.append(helper.make_sparse_tensor(entries, places, [1024, 1024]))
    return Case(model(g), [{"x": noise(1, 1024)}], absent="Neg", max_bytes=MIB)


@case
def long_chain() -> Case:
    """A chain of 30,000 constant nodes folds completely, within the time limit."""
    steps = 15_000
    nodes = [constant("sum0", i64(0))]
    for i in range(steps):
        nodes += [constant(f"term{i}", i64(i)), node("Add", f"sum{i} term{i}", f"sum{i + 1}")]
    nodes.append(node("Sub", f"x sum{steps}", "y"))
    g = graph(nodes, [value("x", I64, 2)], [value("y", I64, 2)])
    return Case(model(g), [{"x": i64([1, 2])}], absent="Add", max_bytes=64 * KIB)


@case
def fused_weight_sliced_three_ways() -> Case:
    """Three slices of a 6 MiB weight each outgrow the limit alone, but together they replace it."""
    nodes, bounds = [], {}
    for index, part in enumerate("qkv"):
        bounds |= {f"{part}0": i64([512 * index]), f"{part}1": i64([512 * index + 512])}
        nodes += [
            node("Slice", f"fused {part}0 {part}1", f"w{part}"),
            node("Transpose", f"w{part}", f"t{part}", perm=[1, 0]),
            node("MatMul", f"x t{part}", part),
        ]
    outputs = [value(part, F32, 2, 512) for part in "qkv"]
    g = graph(nodes, [value("x", F32, 2, 1024)], outputs, fused=noise(1536, 1024), **bounds)
    feeds = [{"x": noise(2, 1024)}]
    return Case(model(g), feeds, absent="Slice Transpose", max_bytes=6 * MIB + 128 * KIB)


# What is and is not a constant


@case
def qdq_weight() -> Case:
    """The quantize and dequantize pair on a weight stays; the arithmetic for its scale folds."""
    nodes = [
        node("Div", "peak levels", "scale"),
        node("QuantizeLinear", "w scale zero", "q", axis=1),
        node("DequantizeLinear", "q scale zero", "dq", axis=1),
        node("MatMul", "x dq", "y"),
    ]
    g = graph(
        nodes,
        [value("x", F32, 2, 8)],
        [value("y", F32, 2, 4)],
        w=noise(8, 4),
        peak=f32([2, 4, 8, 16]),
        levels=f32(64),
        zero=np.zeros(4, np.int8),
    )
    feeds = [{"x": noise(2, 8)}]
    return Case(model(g), feeds, absent="Div", present="QuantizeLinear DequantizeLinear")


@case
def random_ops() -> Case:
    """Random generators stay, even when seeded or fed only constants, and so do their users."""
    nodes = [
        node("RandomNormal", "", "a", shape=[2, 3], seed=1.0),
        node("Neg", "w", "template"),
        node("RandomUniformLike", "template", "b"),
        node("Mul", "a b", "jitter"),
        node("Add", "x jitter", "y"),
    ]
    g = graph(nodes, [value("x", F32, 2, 3)], [value("y", F32, 2, 3)], w=noise(2, 3))
    return Case(
        model(g),
        [{"x": noise(2, 3)}],
        absent="Neg",
        present="RandomNormal RandomUniformLike Mul",
        compare=False,
    )


@case
def overridable_initializer() -> Case:
    """From IR version 4 on, an initializer listed as an input is only a default value."""
    nodes = [
        node("Neg", "gain", "factor"),
        node("Abs", "b", "bias"),
        node("Mul", "x factor", "h"),
        node("Add", "h bias", "y"),
    ]
    g = graph(
        nodes,
        [value("x", F32, 3), value("gain", F32, 3)],
        [value("y", F32, 3)],
        gain=f32([1, 2, 3]),
        b=f32([-1, 0, 1]),
    )
    feeds = [{"x": noise(3)}, {"x": noise(3), "gain": f32([7, 8, 9])}]
    return Case(model(g), feeds, absent="Abs", present="Neg")


@case
def ir3_initializers() -> Case:
    """In IR version 3 initializers are constants although listed as inputs, and they fold."""
    nodes = [
        node("Transpose", "w", "wt", perm=[1, 0]),
        node("Unsqueeze", "b", "bias", axes=[0]),
        node("MatMul", "x wt", "h"),
        node("Add", "h bias", "y"),
    ]
    inputs = [value("w", F32, 4, 3), value("x", F32, 2, 3), value("b", F32, 4)]
    g = graph(nodes, inputs, [value("y", F32, 2, 4)], w=noise(4, 3), b=noise(4))
    return Case(model(g, opset=8, ir=3), [{"x": noise(2, 3)}], absent="Transpose Unsqueeze")


@case
def custom_domain() -> Case:
    """An op of another domain stays, even one named like a standard op; folding goes on nearby."""
    nodes = [
        node("Neg", "a", "b"),
        node("Add", "a b", "c", domain="org.example", flavour="saturating"),
        node("Abs", "a", "d"),
        node("Mul", "x c", "h"),
        node("Sub", "h d", "y"),
    ]
    g = graph(nodes, [value("x", F32, 3)], [value("y", F32, 3)], a=f32([1, -2, 3]))
    return Case(model(g, domains=["org.example"]), absent="Neg Abs", present="Add", compare=False)


# Subgraphs and functions


@case
def if_constant_condition() -> Case:
    """The taken branch is inlined along with its own initializers, and the other branch goes."""
    taken = graph(
        [node("Squeeze", "x axes", "flat"), node("Mul", "flat w", "scaled")],
        [],
        [value("scaled", F32, 4)],
        axes=i64([0]),
    )
    other = graph([node("Tanh", "w", "bent")], [], [value("bent", F32, 4)])
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape zero", "rows"),
        node("Equal", "rows one", "single"),
        node("If", "single", "y", then_branch=taken, else_branch=other),
    ]
    g = graph(
        nodes, [value("x", F32, 1, 4)], [value("y", F32, 4)], w=noise(4), zero=i64(0), one=i64(1)
    )
    return Case(model(g), [{"x": noise(1, 4)}], absent="If Shape Gather Equal Tanh")


@case
def loop_outer_scope() -> Case:
    """Constants read only by a loop body stay alive and fold there; carried values do not fold."""
    body = graph(
        [
            node("Abs", "step", "stride"),
            node("Mul", "state decay", "kept"),
            node("Add", "kept stride", "next"),
            node("Identity", "go", "again"),
        ],
        [value("i", I64), value("go", BOOL), value("state", F32, 2)],
        [value("again", BOOL), value("next", F32, 2)],
    )
    nodes = [node("Neg", "rate", "decay"), node("Loop", "trips yes start", "y", body=body)]
    g = graph(
        nodes,
        [value("trips", I64)],
        [value("y", F32, 2)],
        rate=f32([0.5, 2]),
        step=f32([-1, 3]),
        start=f32([4, 5]),
        yes=np.array(True),
    )
    return Case(model(g), [{"trips": i64(n)} for n in (0, 1, 5)], absent="Neg Abs", present="Loop")


@case
def local_function() -> Case:
    """A local function keeps working, with each call's own attribute value, inlined or not."""
    gain = node("Constant", "", "gain")
    gain.attribute.add(name="value_float", ref_attr_name="by", type=AttributeProto.FLOAT)
    body = [gain, node("Abs", "gain", "size"), node("Mul", "v size", "out")]
    scale = helper.make_function(
        "local", "Scale", ["v"], ["out"], body, [helper.make_opsetid("", 18)], ["by"]
    )
    nodes = [
        node("Neg", "w", "gain"),
        node("Scale", "gain", "bias", domain="local", by=-2.0),
        node("Scale", "x", "h", domain="local", by=0.25),
        node("Add", "h bias", "y"),
    ]
    g = graph(nodes, [value("x", F32, 3)], [value("y", F32, 3)], w=f32([1, 2, 3]))
    return Case(model(g, domains=["local"], functions=[scale]), [{"x": noise(3)}], absent="Neg")


# Arithmetic


@case
def half_precision() -> Case:
    """Float16 and bfloat16 fold with ties to even, overflow to infinity and subnormals kept."""
    nodes = [
        node("Cast", "edges", "half", to=F16),
        node("Mul", "big big", "square"),
        node("Cast", "ties", "brain", to=TensorProto.BFLOAT16),
        node("Cast", "brain", "widened", to=F32),
    ]
    outputs = [value("half", F16, 7), value("square", F16, 3), value("widened", F32, 4)]
    g = graph(
        nodes,
        [],
        outputs,
        edges=f32([65519, 65520, -1e9, 2**-24, 2**-26, 2049, 2051]),
        big=np.array([300, -0.5, 2**-10], np.float16),
        ties=f32([257, 259, -1e30, 3.4e38]),
    )
    feeds = [shield(g)]
    return Case(model(g), feeds, absent="Cast Mul")


@case
def slice_extremes() -> Case:
    """Slice clamps 64-bit starts, ends and steps without overflow, forwards and backwards."""
    slices = {  # name: (start, end, step, length of the result)
        "tail": (2, INT64_MAX, 1, 5),
        "reversed": (-1, INT64_MIN, -1, 7),
        "strided": (INT64_MAX, -INT64_MAX, -3, 3),
        "whole": (INT64_MIN, 2**32 + 1, 1, 7),
        "leap": (1, INT64_MAX, 2**40, 1),
        "nothing": (5, 2, 1, 0),
    }
    nodes, outputs, bounds = [], [], {}
    for name, (*numbers, length) in slices.items():
        bounds |= {f"{name}{i}": i64([number]) for i, number in enumerate(numbers)}
        nodes.append(node("Slice", f"data {name}0 {name}1 axis {name}2", name))
        outputs.append(value(name, F32, 2, length))
    g = graph(nodes, [], outputs, data=noise(2, 7), axis=i64([-1]), **bounds)
    feeds = [shield(g)]
    return Case(model(g), feeds, absent="Slice")


@case
def integer_div_mod() -> Case:
    """Integer Div truncates; Mod takes the divisor's sign, or the dividend's with fmod=1."""
    nodes = [node("Div", "a b", "q"), node("Mod", "a b", "m"), node("Mod", "a b", "f", fmod=1)]
    g = graph(
        nodes,
        [],
        [value(name, I64, 6) for name in "qmf"],
        a=i64([11, -11, 11, -11, -12, -1]),
        b=i64([4, 4, -4, -4, 4, 9]),
    )
    feeds = [shield(g)]
    return Case(model(g), feeds, absent="Div Mod")


@case
def constant_encodings() -> Case:
    """Constant's attribute forms and the typed tensor fields decode to the right type and rank."""
    nodes = [
        node("Constant", "", "a", value_float=0.1),
        node("Constant", "", "b", value_floats=[1.5, -2.5]),
        node("Constant", "", "c", value_int=-3),
        node("Constant", "", "d", value_ints=[2**40, -5]),
        node("Mul", "a b", "floats"),
        node("Mul", "c d", "longs"),
        node("Cast", "bytes", "ints", to=I32),
        node("Cast", "halves", "singles", to=F32),
        node("Not", "flags", "bools"),
    ]
    types = {"floats": F32, "longs": I64, "ints": I32, "singles": F32, "bools": BOOL}
    g = graph(nodes, [], [value(name, elem_type, 2) for name, elem_type in types.items()])
    g.initializer.extend(
        [
            helper.make_tensor("bytes", TensorProto.INT8, [2], [-128, 127]),
            helper.make_tensor("halves", F16, [2], [-1.5, 1024.0]),
            helper.make_tensor("flags", BOOL, [2], [True, False]),
        ]
    )
    feeds = [shield(g)]
    return Case(model(g), feeds, absent="Mul Cast Not")


@case
def empty_and_scalar() -> Case:
    """Tensors without elements and tensors without dimensions fold and keep their exact shapes."""
    nodes = [
        node("Transpose", "empty", "turned", perm=[1, 0]),
        node("Concat", "turned block", "joined", axis=1),
        node("ReduceSum", "empty first", "zeros", keepdims=0),
        node("Gather", "row last", "picked"),
        node("Shape", "picked", "no_dims"),
        node("ConstantOfShape", "no_dims", "filled"),
    ]
    outputs = [
        value("turned", F32, 3, 0),
        value("joined", F32, 3, 2),
        value("zeros", F32, 3),
        value("picked", F32),
        value("no_dims", I64, 0),
        value("filled", F32),
    ]
    g = graph(
        nodes,
        [],
        outputs,
        empty=noise(0, 3),
        block=noise(3, 2),
        row=noise(4),
        first=i64([0]),
        last=i64(-1),
    )
    feeds = [shield(g, rank=0)]
    return Case(model(g), feeds, absent="Transpose Concat ReduceSum Gather Shape ConstantOfShape")


@case
def two_batch_norms_on_one_input() -> Case:
    """Two Conv and BatchNormalization pairs on one input each get their own weights and bias."""
    nodes, weights = [], {}
    for seed, k in enumerate("ab"):
        nodes += [
            node("Conv", f"x w{k}", f"c{k}"),
            node("BatchNormalization", f"c{k} g{k} b{k} m{k} v{k}", k, epsilon=0.25),
        ]
        weights |= {f"{s}{k}": noise(16, seed=3 * seed + i) for i, s in enumerate("gbm")}
        weights |= {f"w{k}": noise(16, 8, 3, 3, seed=seed), f"v{k}": f32([0.75, 3.75] * 8)}
    outputs = [value(k, F32, "batch", 16, 3, 3) for k in "ab"]
    g = graph(nodes, [value("x", F32, "batch", 8, 5, 5)], outputs, **weights)
    feeds = [{"x": noise(n, 8, 5, 5)} for n in (1, 2)]
    return Case(model(g), feeds, absent="BatchNormalization", present="Conv")


# Shapes


@case
def dynamic_dims() -> Case:
    """Shape arithmetic on batch and sequence length stays dynamic; the constant part folds."""
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape leading", "outer"),
        node("Div", "width heads", "head_size"),
        node("Concat", "outer heads head_size", "target", axis=0),
        node("Reshape", "x target", "y"),
    ]
    g = graph(
        nodes,
        [value("x", F32, "batch", "seq", 8)],
        [value("y", F32, "batch", "seq", 2, 4)],
        leading=i64([0, 1]),
        width=i64([8]),
        heads=i64([2]),
    )
    feeds = [{"x": noise(*dims, 8)} for dims in ((1, 1), (3, 5), (2, 7))]
    return Case(model(g), feeds, absent="Div")


@case
def shape_start_end() -> Case:
    """Shape honours start and end, and folds when the dimensions it selects are all static."""
    nodes = [
        node("Relu", "x", "y"),
        node("Shape", "y", "plane", start=-2),
        node("Shape", "y", "depth", start=1, end=2),
        node("Mul", "plane depth", "sizes"),
    ]
    dims = ("batch", 3, 4, 5)
    g = graph(nodes, [value("x", F32, *dims)], [value("y", F32, *dims), value("sizes", I64, 2)])
    ones = shield(g)
    return Case(model(g), [{"x": noise(n, 3, 4, 5), **ones} for n in (1, 2)], absent="Shape Mul")


@case
def stale_value_info() -> Case:
    """A recorded shape left from before the batch was made dynamic is not taken as a constant."""
    nodes = [node("Relu", "x", "h"), node("Shape", "h", "shape"), node("Expand", "row shape", "y")]
    g = graph(nodes, [value("x", F32, "batch", 6)], [value("y", F32, "batch", 6)], row=noise(6))
    g.value_info.append(value("h", F32, 1, 6))
    return Case(model(g), [{"x": noise(n, 6)} for n in (1, 4)])


# Interface and file format


@case
def constant_and_alias_outputs() -> Case:
    """Outputs that become constants or mere aliases, and unused inputs, keep name and place."""
    nodes = [
        node("Neg", "w", "anchors"),
        node("Identity", "anchors", "anchors_again"),
        node("Identity", "x", "echo"),
        node("Add", "x anchors", "y"),
        node("Identity", "y", "y_again"),
    ]
    outputs = [value(n, F32, 3) for n in ("y_again", "anchors", "echo", "w", "y", "anchors_again")]
    g = graph(nodes, [value("unused", I64, 1), value("x", F32, 3)], outputs, w=f32([1, 2, 3]))
    return Case(model(g), [{"unused": i64([0]), "x": noise(3)}], absent="Neg")


@case
def names_and_metadata() -> Case:
    """Unusual names, doc strings and metadata come through unchanged."""
    x, y, w, minus, size = "entrée:0", 'out <&> "%s%n"\n', "../权重", "n" * 5000, "n" * 5001
    nodes = [
        helper.make_node("Neg", [w], [minus]),
        helper.make_node("Abs", [w], [size]),
        helper.make_node("Mul", [x, minus], ["0"]),
        helper.make_node("Add", ["0", size], [y]),
    ]
    dims = ("2*(n + 1)", 3)
    g = graph(nodes, [value(x, F32, *dims)], [value(y, F32, *dims)], **{w: f32([1, -2, 3])})
    g.doc_string, g.input[0].doc_string, g.output[0].doc_string = "graph", "pixels", "scores"
    m = model(g)
    m.doc_string, m.domain, m.model_version = "two\nlines", "org.example", 2**40 + 7
    helper.set_model_props(m, {"labels": '{"0": "猫"}', "blank": ""})
    return Case(m, [{x: noise(4, 3)}], absent="Neg Abs")


@case
def unsorted_nodes() -> Case:
    """Nodes stored out of order are sorted and then folded."""
    nodes = [
        node("Add", "h bias", "y"),
        node("Neg", "size", "bias"),
        node("Relu", "scaled", "h"),
        node("Mul", "x size", "scaled"),
        node("Abs", "w", "size"),
    ]
    g = graph(nodes, [value("x", F32, 3)], [value("y", F32, 3)], w=f32([1, -2, 3]))
    return Case(model(g), [{"x": noise(3)}], absent="Neg Abs")


@case
def external_data() -> Case:
    """Tensors at unaligned offsets of a file in a subfolder are read; the output stands alone."""
    nodes = [
        node("Transpose", "a", "at", perm=[1, 0]),
        node("MatMul", "x at", "h"),
        node("MatMul", "h b", "y"),
    ]
    g = graph(
        nodes, [value("x", F32, 2, 32)], [value("y", F32, 2, 16)], a=noise(64, 32), b=noise(64, 16)
    )
    blob = b""
    for tensor in reversed(g.initializer):
        blob += b"\xff" * 3
        blob += externalize(tensor, "data/all.bin", offset=len(blob), length=len(tensor.raw_data))
    return Case(model(g), [{"x": noise(2, 32)}], absent="Transpose", files={"data/all.bin": blob})


@case
def external_path_escape() -> Case:
    """External data outside the model's folder is refused, although the file exists."""
    nodes = [node("Neg", "w", "bias"), node("Add", "x bias", "y")]
    g = graph(nodes, [value("x", F32, 3)], [value("y", F32, 3)], w=f32([1, 2, 3]))
    location = "../external_path_escape.bin"
    data = externalize(g.initializer[0], location)
    return Case(model(g), refuse=True, files={location: data})
