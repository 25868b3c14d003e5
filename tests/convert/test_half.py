"""--half on ONNX graphs, judged by onnx.checker and by onnxruntime on the original."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from support.command import fold, peak_of, plan, run
from support.graphs import BOOL, F16, F32, I64, MIB, f32, graph, i64, model, node, noise, value
from support.judge import op_types, results

LOWEST = np.finfo(np.float32).min
X = {"x": noise(4, 8)}
W = noise(8, 8) / 3


def simple(nodes, opset=18, inputs=(), **weights):
    ports = [value("x", F32, 4, 8), *inputs]
    return model(graph(nodes, ports, [value("y", F32, None, None)], **weights), opset)


def halve(folder, source, feed=X, *options, half="float16", tolerance=1e-2):
    """The converted model with its types inferred, and the plan."""
    before, after = folder / "in.onnx", folder / "out.onnx"
    onnx.save(source, before)
    report = fold(before, after, "--half", half, *options)
    onnx.checker.check_model(after, full_check=True)
    ort.InferenceSession(after)  # with its optimisations on
    for got, want in zip(results(after, feed), results(before, feed), strict=True):
        assert got.dtype == want.dtype
        np.testing.assert_allclose(got, want, atol=tolerance * np.abs(want).max(), equal_nan=False)
    return onnx.shape_inference.infer_shapes(onnx.load(after)), report


def dtypes(body):
    """The dtype of each node's last operand, by operator."""
    known = {x.name: x.type.tensor_type.elem_type for x in [*body.input, *body.value_info]}
    known |= {x.name: x.data_type for x in body.initializer}
    return {n.op_type: known.get(n.input[-1]) for n in body.node if n.input}


def weights(converted):
    return {x.name: numpy_helper.to_array(x) for x in converted.graph.initializer}


def test_constants_are_folded_in_full_precision_and_rounded_once(tmp_path):
    a, b = f32(W * 1000 + 1e5), f32(W / 7 - 1e5)
    nodes = [node("Add", "a b", "w"), node("MatMul", "x w", "y")]
    converted, _ = halve(tmp_path, simple(nodes, a=a, b=b))
    assert op_types(converted) == ["Cast", "MatMul", "Cast"]
    (stored,) = weights(converted).values()
    np.testing.assert_array_equal(stored, (a + b).astype(np.float16), strict=True)


@pytest.mark.parametrize("square", [node("Pow", "h two", "s"), node("Mul", "h h", "s")])
def test_a_norm_that_is_written_out_keeps_its_statistics(tmp_path, square):
    nodes = [
        node("MatMul", "x w", "h"),
        square,
        node("ReduceMean", "s", "m", axes=[1]),
        node("Add", "m epsilon", "v"),
        node("Sqrt", "v", "d"),
        node("Div", "h d", "n"),
        node("MatMul", "n w", "y"),
    ]
    source = simple(nodes, 17, w=W, two=f32(2), epsilon=f32(1e-12))
    converted, _ = halve(tmp_path, source, {"x": X["x"] * f32([[900], [1], [0], [1e-3]])})
    found = dtypes(converted.graph)
    assert {found[op] for op in (square.op_type, "ReduceMean", "Add", "Sqrt", "Div")} == {F32}
    assert found["MatMul"] == F16


@pytest.mark.parametrize("given", [I64, F32])
def test_position_angles_keep_their_digits(tmp_path, given):
    nodes = [
        node("Cast", "positions", "p", to=F32),
        node("MatMul", "p frequencies", "angles"),
        node("Resize", "angles _ scales", "longer"),
        node("Sin", "longer", "sines"),
        node("Mul", "x sines", "y"),
    ]
    inputs = [value("positions", given, 4, 1)]
    source = simple(nodes, inputs=inputs, frequencies=W[:1, :4], scales=f32([1, 2]))
    positions = np.array([[1], [2049], [30001], [100003]], helper.tensor_dtype_to_np_dtype(given))
    converted, _ = halve(tmp_path, source, X | {"positions": positions})
    assert dtypes(converted.graph)["Mul"] == F16


def test_scales_of_a_resize_stay_although_a_product_shares_them(tmp_path):
    nodes = [node("Resize", "x _ s", "r"), node("MatMul", "r w", "h"), node("Tanh", "h", "t")]
    nodes.append(node("Mul", "t s", "y"))
    converted, _ = halve(tmp_path, simple(nodes, s=f32([2.2501, 1]), w=W[:, :2]))
    assert (dtypes(converted.graph)["Resize"], dtypes(converted.graph)["Mul"]) == (F32, F16)


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
def test_two_masks_add_up_to_a_finite_one(tmp_path, half):
    nodes = [
        node("MatMul", "x w", "scores"),
        node("Where", "padding lowest zero", "padded"),
        node("Add", "padded causal", "mask"),
        node("Add", "scores mask", "masked"),
        node("Softmax", "masked", "y"),
    ]
    causal = np.triu(np.full((4, 8), LOWEST), 3)
    inputs = [value("padding", BOOL, 4, 8)]
    source = simple(nodes, inputs=inputs, w=W, causal=causal, lowest=f32(LOWEST), zero=f32(0))
    padding = np.tile(np.arange(8) > 4, (4, 1))
    converted, _ = halve(tmp_path, source, X | {"padding": padding}, half=half)
    assert all(np.isfinite(x.astype("f")).all() for x in weights(converted).values())
    assert dtypes(converted.graph)["Softmax"] == (F16 if half == "float16" else F32)
    (y,) = results(tmp_path / "out.onnx", X | {"padding": padding})
    assert not y[padding | (causal < 0)].any()
    (y,) = results(tmp_path / "out.onnx", X | {"padding": np.ones((4, 8), bool)})
    assert np.isfinite(y).all()


def test_a_mask_that_the_caller_gives_stays_finite(tmp_path):
    nodes = [node("MatMul", "x w", "s"), node("Add", "s mask", "m"), node("Softmax", "m", "y")]
    mask = np.triu(np.full((4, 8), LOWEST), 3)
    source = simple(nodes, inputs=[value("mask", F32, 4, 8)], w=W)
    converted, _ = halve(tmp_path, source, X | {"mask": mask})
    # onnxruntime would add in float32 on a CPU, and hide an overflow.
    (y,) = ReferenceEvaluator(converted).run(None, X | {"mask": mask * 0 + LOWEST})
    assert np.isfinite(y).all()


@pytest.mark.parametrize("size", [7e4, -7e4])
def test_a_weight_that_would_overflow_keeps_its_node(tmp_path, size):
    large = W.copy()
    large[3, 5] = size
    nodes = [node("MatMul", "x w", "h"), node("Gemm", "h large", "g", name="outlier")]
    nodes += [node("Relu", "g", "r"), node("Softmax", "r", "s"), node("Mul", "s x", "y")]
    converted, report = halve(tmp_path, simple(nodes, w=W, large=large))
    found = dtypes(converted.graph)
    assert [found[op] for op in ("MatMul", "Gemm", "Relu", "Mul")] == [F16, F32, F32, F16]
    (left,) = report["fold"]["unconverted"]
    assert left["node"] == "outlier"
    assert "'large' reaches 70000" in left["reason"]
    assert "outlier" in report["warnings"][0]


def test_a_large_negative_number_is_no_mask_without_a_softmax(tmp_path):
    nodes = [node("MatMul", "x w", "h"), node("Mul", "h h", "s"), node("Add", "s low", "y")]
    halve(tmp_path, simple(nodes, w=W, low=f32(-1e6)), tolerance=1e-6)


def test_what_keep_names_stays(tmp_path):
    nodes = [node("MatMul", "x w", "h"), node("Gemm", "h v", "y")]
    converted, _ = halve(tmp_path, simple(nodes, w=W, v=W.T), X, "--keep", "Gemm")
    assert weights(converted)["w"].dtype == np.float16
    np.testing.assert_array_equal(weights(converted)["v"], W.T, strict=True)


@pytest.mark.parametrize(
    "middle",
    [
        node("Celu", "h", "m"),
        node("CumSum", "h one", "m"),
        node("Cast", "h", "m", to=F16),
        node("ScatterElements", "h places h", "m", reduction="add"),
        node("LpNormalization", "h", "m"),
    ],
    ids=lambda middle: middle.op_type,
)
def test_operators_that_cannot_convert(tmp_path, middle):
    nodes = [node("MatMul", "x w", "h"), middle, node("Cast", "m", "f", to=F32)]
    source = simple(
        [*nodes, node("MatMul", "f w", "y")], w=W, one=i64(1), places=i64([[0] * 8] * 4)
    )
    assert weights(halve(tmp_path, source)[0])["w"].dtype == np.float16


def test_subgraphs_and_functions_are_converted(tmp_path):
    def branch(weight):
        nodes = [node("Layer", "carried", "a", domain="local"), node("MatMul", "a own", "b")]
        return graph(nodes, [], [value("b", F32, 4, 8)], own=weight)

    body = graph(
        [node("If", "on", "chosen", then_branch=branch(W.T), else_branch=branch(-W))]
        + [node("Add", "chosen h", "next"), node("Identity", "go", "again")],
        [value("i", I64), value("go", BOOL), value("carried", F32, 4, 8)],
        [value("again", BOOL), value("next", F32, 4, 8)],
    )
    nodes = [node("MatMul", "x w", "h"), node("Loop", "n _ h", "y", body=body)]
    source = simple(nodes, inputs=[value("n", I64), value("on", BOOL)], w=W)
    source.opset_import.add(domain="local", version=1)
    layer = [node("Tanh", "p", "q")]
    source.functions.append(
        helper.make_function("local", "Layer", ["p"], ["q"], layer, source.opset_import[:1])
    )
    converted, _ = halve(tmp_path, source, X | {"n": i64(3), "on": np.array(True)})
    (loop,) = (n for n in converted.graph.node if n.op_type == "Loop")
    (choice,) = (n for n in loop.attribute[0].g.node if n.op_type == "If")
    for attribute in choice.attribute:
        assert dtypes(attribute.g)["MatMul"] == dtypes(attribute.g)["Tanh"] == F16


def test_bfloat16_arithmetic_is_for_a_card(tmp_path):
    wide = noise(8, 1024)
    converted, report = halve(
        tmp_path, simple([node("MatMul", "x w", "y")], w=wide), half="bfloat16"
    )
    assert converted.graph.initializer[0].data_type == TensorProto.BFLOAT16
    assert dtypes(converted.graph)["MatMul"] == F32
    assert "--runtime onnxruntime-cuda" in report["warnings"][0]
    options = ["--half", "bfloat16", "--runtime", "onnxruntime-cuda"]
    fold(tmp_path / "in.onnx", tmp_path / "card.onnx", *options)
    onnx.checker.check_model(tmp_path / "card.onnx", full_check=True)
    assert dtypes(onnx.load(tmp_path / "card.onnx").graph)["MatMul"] == TensorProto.BFLOAT16


def test_bfloat16_needs_opset_13(tmp_path):
    onnx.save(simple([node("MatMul", "x w", "y")], 12, w=W), tmp_path / "in.onnx")
    done = run("plan", tmp_path / "in.onnx", "--half", "bfloat16", status=None)
    assert done.returncode != 0
    assert "opset 13" in done.stderr


@pytest.fixture
def wide_model(tmp_path):
    nodes = [node("MatMul", "x up", "h"), node("Erf", "h", "e"), node("Mul", "h e", "g")]
    source = simple([*nodes, node("MatMul", "g down", "y")])
    for name, shape in (("up", (8, 1 << 20)), ("down", (1 << 20, 8))):
        source.graph.initializer.append(numpy_helper.from_array(np.ones(shape, "f"), name))
    onnx.save(source, tmp_path / "in.onnx", save_as_external_data=True, location="in.data")
    return tmp_path / "in.onnx"


def test_a_plan_is_a_what_if_even_without_weights(wide_model):
    written = fold(wide_model, wide_model.with_name("out.onnx"), "--half", "float16")["run"]
    wide_model.with_name("in.data").unlink()
    whole, half = plan(wide_model)["run"], plan(wide_model, "--half", "float16")["run"]
    for key in ("weight_bytes", "activation_peak_bytes"):
        assert half[key] == written[key] == pytest.approx(whole[key] / 2, rel=0.01)


@pytest.mark.parametrize("option", [("--half", "float16"), ("--quantize", "int4,block=16")])
@pytest.mark.measures_memory
def test_it_stays_within_the_budget(wide_model, option):
    output = wide_model.with_name("out.onnx")
    assert (
        peak_of("fold", wide_model, "-o", output, *option, "--fold-host-budget=24MiB") <= 24 * MIB
    )


def voiced(nodes, large=32):
    """A small layer gives `h`, which the nodes turn into `s`. A larger layer follows."""
    nodes = [node("MatMul", "x pitch", "h"), *nodes, node("MatMul", "s voice", "y")]
    numbers = {"axis": i64(0), "k": f32(3000), "zero": i64(0), "one": i64(1)}
    return simple(nodes, pitch=W, voice=noise(8, large) / 3, **numbers)


PHASE = [node("CumSum", "h axis", "c"), node("Mul", "c k", "p"), node("Sin", "p", "s")]
DURATION = [
    node("ReduceMax", "h", "m", keepdims=0),
    node("Mul", "m k", "d"),
    node("Ceil", "d", "r"),
    node("Cast", "r", "n", to=I64),
    node("Range", "zero n one", "t"),
    node("Sign", "t", "rows"),
    node("Gather", "h rows", "s"),
]


@pytest.mark.parametrize(("nodes", "word"), [(PHASE, "phase"), (DURATION, "size")])
def test_the_layers_before_a_phase_or_a_duration_keep_their_digits(tmp_path, nodes, word):
    converted, report = halve(tmp_path, voiced(nodes))
    stored = weights(converted)
    assert (stored["pitch"].dtype, stored["voice"].dtype) == (np.float32, np.float16)
    assert word in report["fold"]["unconverted"][0]["reason"]


def test_but_not_if_they_are_most_of_the_model(tmp_path):
    converted, report = halve(tmp_path, voiced(PHASE, large=2), tolerance=2)
    assert weights(converted)["pitch"].dtype == np.float16
    assert "most of the model" in report["warnings"][0]


@pytest.mark.parametrize("order", [[1, 0, 2], [1, 2, 0]])
def test_a_transposed_batch_does_not_crash_onnxruntime(tmp_path, order):
    nodes = [node("MatMul", "x w", "h"), node("Reshape", "h to", "r")]
    nodes += [node("Transpose", "r", "t", perm=order), node("MatMul", "t v", "p")]
    nodes += [node("Flatten", "p", "y")]
    converted, _ = halve(tmp_path, simple(nodes, w=W, v=noise(4, 4), to=i64([4, 2, 4])))
    assert weights(converted)["v"].dtype == np.float16
