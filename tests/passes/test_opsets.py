"""What rewrites emit is in the model's opset, as onnx.defs and onnx.checker judge it."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from support.command import ROOT, fold
from support.graphs import f32, i64
from support.judge import assert_same, op_types, results
from support.texts import parse

COLUMNS = [
    "float16 float double",
    "int32 int64",
    "uint32 uint64",
    "int8 int16",
    "uint8 uint16",
    "bool",
    "string",
    "complex64 complex128",
    "bfloat16",
    "float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz",
    "int4 uint4",
    "float4e2m1",
    "float8e8m0",
    "int2 uint2",
]
NO_KERNEL_FROM = {"Squeeze": 9, "Unsqueeze": 9, "Identity": 10, "Shape": 10}  # in onnxruntime
SOURCE = (ROOT / "ops/onnx/opsets.c").read_text()
TABLE = {
    op: list(map(int, row.split(","))) for op, row in re.findall(r'{"(\w+)", +{(.*?)}', SOURCE)
}


def allows(op, opset, dtype):
    if not onnx.defs.has(op, opset):
        return False
    schema = onnx.defs.get_schema(op, opset)
    allowed = schema.inputs[op == "Where"].types
    return f"tensor({dtype})" in allowed or f"seq(tensor({dtype}))" in allowed


@pytest.mark.parametrize("op", TABLE)
def test_the_table_is_what_onnx_defines(op):
    for since, column in zip(TABLE[op], COLUMNS, strict=True):
        if column in COLUMNS[NO_KERNEL_FROM.get(op, len(COLUMNS)) :]:
            assert since == 0
            continue
        for opset in range(1, onnx.defs.onnx_opset_version() + 1):
            assert {allows(op, opset, dtype) for dtype in column.split()} == {0 < since <= opset}


def test_the_table_has_every_operator_that_a_pass_emits():
    passes = "".join(path.read_text() for path in (ROOT / "passes").rglob("*.c"))
    calls = r'(?:fp_emit|fp_replace_node|fp_node_new|add_node|combine)\([^;"]*(?:"", )?"([A-Z]\w+)"'
    assert {"Gemm", "Where"} <= set(re.findall(calls, passes)) - {"Constant"} <= set(TABLE)


def checked(folder, model):
    model.ir_version = 10
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, folder / "in.onnx")
    fold(folder / "in.onnx", folder / "out.onnx")
    onnx.checker.check_model(folder / "out.onnx", full_check=True)
    return op_types(onnx.load(folder / "out.onnx"))


@pytest.mark.parametrize(("dtype", "has_it"), [("FLOAT8E5M2", False), ("BFLOAT16", True)])
def test_a_reshape_becomes_an_unsqueeze_only_where_there_is_one(tmp_path, dtype, has_it):
    text = f"""(float[n,m] x) => (float[1,n,m] y) {{
        q = Cast<to={getattr(TensorProto, dtype)}>(x) s = Shape(x) t = Concat<axis=0>(one, s)
        r = Reshape<allowzero=1>(q, t) y = Cast<to=1>(r) }}"""
    assert ("Unsqueeze" in checked(tmp_path, parse(text, 19, one=i64([1])))) == has_it


def test_a_loop_stays_if_its_results_cannot_be_stacked(tmp_path):
    text = """() => (float[3,2] y) {
        s = Loop(three, "") <body = step (int64 i, bool go) => (bool on, float8e4m3fn[2] q) {
            on = Identity(go) q = Cast<to=17>(w) }>
        y = Cast<to=1>(s) }"""
    assert "Loop" in checked(tmp_path, parse(text, 19, three=i64(3), w=f32([1, 2])))


@pytest.mark.parametrize(
    ("op", "opset"), [("LayerNormalization", 14), ("SimplifiedLayerNormalization", 18)]
)
def test_onnxruntimes_norms_give_the_type_of_their_scale(tmp_path, op, opset):
    text = f"""(float16[2,4] x) => (float16[2,4] y) {{
        t = {op}(x, k) h = Cast<to=10>(t) y = Add(h, x) }}"""
    onnx.save(parse(text, opset, k=f32([1, 2, 3, 4])), tmp_path / "in.onnx")
    fold(tmp_path / "in.onnx", tmp_path / "out.onnx")
    feed = {"x": np.arange(8, dtype=np.float16).reshape(2, 4)}
    assert_same(results(tmp_path / "out.onnx", feed), results(tmp_path / "in.onnx", feed))
