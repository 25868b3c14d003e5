"""Branches, loops and functions."""

import onnx
import pytest
from support.command import fold, plan, run
from support.graphs import f32, i64, noise
from support.judge import op_types
from support.texts import SIZES, folded, left, parse

LOCAL = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'


def saved(folder, model):
    onnx.save(model, folder / "in.onnx")
    return folder / "in.onnx"


def test_constant_ifs_nest_and_their_names_may_clash(tmp_path):
    inner = """If(no) <then_branch = t() => (float[n] a) { a = Exp(x) },
                       else_branch = e() => (float[n] a) { h = Neg(x) a = Relu(h) }>"""
    text = f"""(float[n] x) => (float[n] y) <bool yes = {{1}}, bool no = {{0}}> {{
        p = If(yes) <then_branch = t() => (float[n] b) {{ b = {inner} }},
                     else_branch = e() => (float[n] b) {{ b = Cos(x) }}>
        q = If(yes) <then_branch = t() => (float[n] b) {{ h = Abs(x) b = Tanh(h) }},
                     else_branch = e() => (float[n] b) {{ b = Cos(x) }}>
        y = Add(p, q) }}"""
    assert left(tmp_path, parse(text)) == "Neg Relu Abs Tanh Add"


def test_only_what_both_branches_agree_on_is_folded(tmp_path):
    text = """(float[n,3] x) => (int64[1] rows, int64[1] columns) <int64 two = {2}> {
        count = Size(x) c = Less(count, two)
        z = If(c) <then_branch = t() => (float[?,?] a) { a = Relu(x) },
                   else_branch = e() => (float[?,?] b) { b = Concat<axis=0>(x, x) }>
        rows = Shape<end=1>(z) columns = Shape<start=1>(z) }"""
    result = folded(tmp_path, parse(text))
    assert op_types(result) == ["Size", "Less", "If", "Shape"]
    assert "columns" in [tensor.name for tensor in result.graph.initializer]


def test_a_carried_shape_is_not_taken_from_the_first_trip(tmp_path):
    """a grows at once, b a trip later, and the columns of both stay 2."""
    text = """(float[n] t, float[1,2] x) => (int64[?,2] shapes, int64[?,1] columns)
        <bool yes = {1}> {
        trips = Size(t)
        p, q, shapes, columns = Loop(trips, yes, x, x) <body =
            g(int64 i, bool go, float[?,?] a, float[?,?] b)
            => (bool again, float[?,?] c, float[?,?] d, int64[2] s, int64[1] w) {
                again = Identity(go) c = Concat<axis=0>(a, a) d = Neg(a)
                s = Shape(b) w = Shape<start=1>(b) }> }"""
    body = folded(tmp_path, parse(text)).graph.node[-1].attribute[0].g
    assert [node.op_type for node in body.node].count("Shape") == 1


def counting_loop(trips, step="Add(sum, i)", condition="Identity(go)"):
    text = f"""(int64[n] x) => (int64[n] y, int64[?] all) <bool yes = {{1}}, int64 five = {{5}}> {{
        total, all = Loop(trips, yes, five) <body = g(int64 i, bool go, int64 sum)
            => (bool again, int64 next, int64 each) {{
                again = {condition} next = {step} each = Neg(sum) }}>
        y = Add(x, total) }}"""
    return parse(text, trips=i64(trips))


@pytest.mark.parametrize(
    ("trips", "condition"), [(1, "Identity(go)"), (1000, "Identity(go)"), (2**60, "Less(i, five)")]
)
def test_constant_loops_are_evaluated(tmp_path, trips, condition):
    assert left(tmp_path, counting_loop(trips, condition=condition)) == "Add"


@pytest.mark.parametrize(
    "model",
    [
        counting_loop(2**60),
        counting_loop(2**60, condition="GreaterOrEqual(sum, five)"),
        counting_loop(3, step="Div(sum, i)"),
        counting_loop(3, step="ReduceSum<keepdims=0>(x)"),
    ],
    ids=["endless", "never breaks", "divides by zero", "reads an input"],
)
def test_other_loops_stay(tmp_path, model):
    fold(saved(tmp_path, model), tmp_path / "out.onnx")
    result = onnx.load(tmp_path / "out.onnx")
    onnx.checker.check_model(result)
    assert op_types(result) == ["Loop", "Add"]


def test_constant_scan_with_axes_and_directions(tmp_path):
    text = """() => (float[3] last, float[3,4] sums) {
        last, sums = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1],
                          scan_output_axes=[-1], body = g(float[3] s, float[3] item)
            => (float[3] next, float[3] out) { next = Add(s, item) out = Neg(next) }>(start, w) }"""
    assert left(tmp_path, parse(text, start=noise(3), w=noise(3, 4))) == ""


def test_constant_sequences_fold(tmp_path):
    text = """() => (float[2,2,2] y, int64 count) <int64 two = {2}, int64 first = {0}> {
        pieces = SplitToSequence(w, two) fewer = SequenceErase(pieces, first)
        squares = SequenceMap<body = g(float[2,2] a) => (float[2,2] b) { b = Mul(a, a) }>(fewer)
        y = ConcatFromSequence<axis=1, new_axis=1>(squares) count = SequenceLength(squares) }"""
    assert left(tmp_path, parse(text, w=noise(6, 2))) == ""


def test_items_of_one_sequence_need_not_have_one_shape(tmp_path):
    text = """(float[n] x, float[m] z, bool c) => (int64[1] a, int64[1] b) <int64 one = {1}> {
        both = SequenceConstruct(x, z) i = Cast<to=7>(c) j = Sub(one, i)
        p = SequenceAt(both, i) q = SequenceAt(both, j) a = Shape(p) b = Shape(q) }"""
    assert left(tmp_path, parse(text)).count("Shape") == 2


def test_loop_outputs_have_sizes_in_the_plan(tmp_path):
    text = """(float[2,3] x) => (float[?,?] y, float[?,?,?] all)
        <int64 trips = {7}, bool yes = {1}> {
        y, all = Loop(trips, yes, x) <body = g(int64 i, bool go, float[?,?] a)
            => (bool again, float[?,?] b, float[?,?] c) {
                again = Identity(go) b = Tanh(a) c = Transpose(a) }> }"""
    values = plan(saved(tmp_path, parse(text)))["graph"]["values"]
    shapes = {value["name"]: value["shape"] for value in values}
    assert (shapes["y"], shapes["all"]) == ([2, 3], [7, 3, 2])


def test_functions_take_attributes_defaults_and_omitted_inputs(tmp_path):
    text = f"""(float[n] x) => (float[n] y) {{
            a = local.Twice<by=0.25>(x, top) y = local.Bend(a) }}
        {LOCAL} Twice <by> (v, most) => (w) {{
            u = local.Bend<slope: float = @by>(v, most) w = local.Bend(u) }}
        {LOCAL} Bend <slope: float = 0.5> (v, most) => (w) {{
            u = LeakyRelu<alpha: float = @slope>(v) w = Clip(u, , most) }}"""
    result = folded(tmp_path, parse(text, top=f32(1)), sizes=SIZES[:2])
    assert op_types(result) == ["LeakyRelu", "Clip"] * 3
    assert not result.functions


def test_a_function_of_another_opset_is_inlined_only_if_it_means_the_same(tmp_path):
    text = """(float[2,3,4] x) => (float[2,3,4] y) { a = local.Same(x) y = local.Old(a) }
        <domain: "local", opset_import: ["" : 17]> Same (v) => (w) { w = Tanh(v) }
        <domain: "local", opset_import: ["" : 11]> Old (v) => (w) { w = Softmax<axis=1>(v) }"""
    fold(saved(tmp_path, parse(text)), tmp_path / "out.onnx")
    result = onnx.load(tmp_path / "out.onnx")
    assert op_types(result) == ["Tanh", "Old"]
    assert "Old" in [function.name for function in result.functions]


def test_recursion_is_refused(tmp_path):
    text = f"""(float[2] x) => (float[2] y) {{ y = local.Ping(x) }}
        {LOCAL} Ping (v) => (w) {{ w = local.Pong(v) }}
        {LOCAL} Pong (v) => (w) {{ w = local.Ping(v) }}"""
    done = run("fold", saved(tmp_path, parse(text)), "-o", tmp_path / "out.onnx", status=1)
    assert "'Ping' calls itself" in done.stderr
    assert not (tmp_path / "out.onnx").exists()


def test_calls_that_multiply_without_end_stay(tmp_path):
    text = "(float[2] x) => (float[2] y) { y = local.F60(x) }"
    text += f" {LOCAL} F0 (v) => (w) {{ w = Sin(v) }}"
    for i in range(60):
        text += f" {LOCAL} F{i + 1} (v) => (w) {{ u = local.F{i}(v) w = local.F{i}(u) }}"
    fold(saved(tmp_path, parse(text)), tmp_path / "out.onnx")
    assert op_types(onnx.load(tmp_path / "out.onnx")) == ["F60"]
