"""--quantize. Multiplying the identity has onnxruntime show the weights that it really uses."""

import numpy as np
import onnx
import pytest
from support.command import fold, plan, run
from support.graphs import BOOL, F16, F32, graph, model, node, value
from support.judge import op_types, results


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def save(folder, nodes, rows, outputs="y", dtype=F32, inputs=(), **weights):
    ports = [value(name, dtype, None, None) for name in outputs.split()]
    body = graph(nodes, [value("x", dtype, rows, rows), *inputs], ports, **weights)
    onnx.save(model(body), folder / "in.onnx")
    return folder / "in.onnx"


def quantize(source, *options):
    output = source.with_name("out.onnx")
    report = fold(source, output, "--quantize", *options)
    onnx.checker.check_model(output, full_check=True)
    return output, report["fold"]


def relative_error(got, want):
    return np.linalg.norm(got.astype("d") - want) / np.linalg.norm(want.astype("d"))


def steps(weight, bits, block):
    """The distance between two codes, for each element."""
    padded = np.pad(weight, [(0, -len(weight) % block), (0, 0)]).reshape(-1, block, weight.shape[1])
    spans = padded.max(1, initial=0) - padded.min(1, initial=0)
    return np.repeat(spans / (2**bits - 1), block, 0)[: len(weight)]


@pytest.mark.parametrize(
    ("option", "bits", "block", "shape"),
    [
        ("int4", 4, 32, (128, 48)),
        ("int4,block=16", 4, 16, (70, 7)),
        ("int4,block=256", 4, 256, (300, 301)),
        ("int8", 8, 32, (90, 33)),
    ],
)
@pytest.mark.parametrize("tile", [[], ["--tile-size", "8KiB"]])
def test_each_weight_is_rounded_to_the_nearest_code(tmp_path, option, bits, block, shape, tile):
    w = normal(*shape) + np.linspace(-4, 4, shape[1], dtype="f")
    w[:block, 0] = 0
    source = save(tmp_path, [node("MatMul", "x w", "y")], shape[0], w=w)
    output, report = quantize(source, option, *tile)
    assert op_types(onnx.load(output)) == ["MatMulNBits"]
    (used,) = results(output, {"x": np.eye(shape[0], dtype="f")})
    assert (np.abs(used - w) <= 0.501 * steps(w, bits, block)).all()
    assert report["quantized"] == [
        {"weight": "w", "relative_error": pytest.approx(relative_error(used, w), rel=0.01)}
    ]


def test_the_error_of_a_large_matrix_is_sampled_all_over(tmp_path):
    w = np.tile(normal(1024, 64), (1, 65))
    w[512:] **= 3
    output, report = quantize(save(tmp_path, [node("MatMul", "x w", "y")], 1024, w=w), "int4")
    (used,) = results(output, {"x": np.eye(1024, dtype="f")})
    assert report["quantized"][0]["relative_error"] == pytest.approx(relative_error(used, w), 0.05)


def test_gemm_shared_weights_and_the_order_of_errors(tmp_path):
    even, spiky = np.sign(normal(40, 64)), normal(64, 64) ** 5
    nodes = [node("Gemm", "x even bias", "y", transB=1), node("MatMul", "x spiky", "z")]
    nodes += [node("Neg", "x", "n"), node("MatMul", "n spiky", "v")]
    source = save(tmp_path, nodes, 64, "y z v", even=even, spiky=spiky, bias=normal(40))
    output, report = quantize(source, "int8")
    feed = {"x": np.eye(64, dtype="f")}
    for got, want in zip(results(output, feed), results(source, feed), strict=True):
        assert relative_error(got, want) < 0.01
    assert len(onnx.load(output).graph.initializer) == 7
    errors = [entry["relative_error"] for entry in report["quantized"]]
    assert len(errors) == 2
    assert errors[0] > errors[1]
    assert report["quantized"][0]["weight"] in run("plan", source, "--quantize", "int8").stdout


@pytest.mark.parametrize(("dtype", "options"), [(F32, ["--half", "float16"]), (F16, [])])
def test_scales_are_in_half_precision_where_the_model_is(tmp_path, dtype, options):
    w = normal(64, 16).astype(onnx.helper.tensor_dtype_to_np_dtype(dtype))
    output, report = quantize(
        save(tmp_path, [node("MatMul", "x w", "y")], 64, dtype=dtype, w=w), "int4", *options
    )
    assert F16 in {x.data_type for x in onnx.load(output).graph.initializer}
    (used,) = results(output, {"x": np.eye(64, dtype=w.dtype)})
    assert relative_error(used, w) == pytest.approx(report["quantized"][0]["relative_error"], 0.01)


def test_products_in_a_branch(tmp_path):
    def branch(weight):
        return graph([node("MatMul", f"x {weight}", "b")], [], [value("b", F32, 32, 8)])

    choice = node("If", "on", "y", then_branch=branch("v"), else_branch=branch("w"))
    v, w = normal(32, 8), normal(32, 8, seed=1)
    output, _ = quantize(save(tmp_path, [choice], 32, inputs=[value("on", BOOL)], v=v, w=w), "int8")
    (used,) = results(output, {"x": np.eye(32, dtype="f"), "on": np.array(False)})
    assert 0 < relative_error(used, w) < 0.01


def test_what_cannot_be_quantized_stays_and_is_listed(tmp_path):
    broken = normal(32, 8)
    broken[3, 3] = np.inf
    nodes = [node("MatMul", "x broken", "y"), node("Gemm", "x w", "z", transA=1)]
    nodes.append(node("MatMul", "x w", "v", name="head"))
    source = save(tmp_path, nodes, 32, "y z v", broken=broken, w=normal(32, 8))
    output, report = quantize(source, "int4", "--keep", "head")
    assert op_types(onnx.load(output)) == ["MatMul", "Gemm", "MatMul"]
    assert [entry["node"] for entry in report["unconverted"]] == ["y", "z"]


def test_a_plan_needs_no_weights(tmp_path):
    source = save(tmp_path, [node("MatMul", "x w", "y")], 256, w=normal(256, 64))
    onnx.save(onnx.load(source), source, save_as_external_data=True, location="in.data")
    (tmp_path / "in.data").unlink()
    blocks = 256 * 64 // 32
    assert plan(source, "--quantize", "int4")["run"]["weight_bytes"] == blocks * (16 + 4 + 0.5)


@pytest.mark.parametrize("text", ["int3", "int4,block=24", "int4,block=8", "int4,", "int48"])
def test_bad_values(text):
    assert text in run("plan", "model.onnx", "--quantize", text, status=2).stderr
