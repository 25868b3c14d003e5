"""Rewrites that drop or merge nodes, each beside the patterns that it must leave alone."""

import pytest
from support.graphs import noise
from support.judge import fold_and_compare
from support.texts import SIZES, left, parse

CONSTANTS = """
    int64[1] i0 = {0}, int64[1] i1 = {1}, int64[1] i2 = {2}, int64[1] i4 = {4},
    int64[1] back = {-1}, int64[1] end = {9223372036854775807}, int64[1] start = {-99},
    int64 s0 = {0}, int64 s1 = {1}, float zero = {0}, float one = {1},
    float[2,1,1,1] ones = {1,1}, bool yes = {1}, bool no = {0},
    int64[6] no_pads = {0,0,0,0,0,0}, int64[6] shift = {0,0,1,0,0,-1},
    int64[4] upwards = {0,1,2,3}, int64[4] downwards = {3,2,1,0}, int64[3] once = {1,1,1},
    float three = {3}
"""
NOT_EMPTY = SIZES[:2]


def check(folder, body, expected, *options, sizes=SIZES, opset=18):
    """`body` makes z from x, of shape [n, m, 4]; `expected` is what is left of it."""
    text = f"""(float[n,m,4] x) => (float[] y) <{CONSTANTS}> {{ {body}
               y = Sigmoid(z) }}"""
    model = parse(text, opset)
    model.graph.output[0].type.tensor_type.shape.SetInParent()
    assert left(folder, model, *options, sizes=sizes) == f"{expected} Sigmoid".strip()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("z = Identity(x)", ""),
        ("z = Cast<to=1>(x)", ""),
        ("z = CastLike(x, one)", ""),
        ("s = Shape(x) z = Reshape(x, s)", ""),
        ("s = Shape(x) z = Expand(x, s)", ""),
        ("z = Tile(x, once)", ""),
        ("z = Slice(x, i0, end, i1)", ""),
        ("z = Slice(x, back, start, i2, back)", "Slice"),
        ("z = Slice(x, i0, i4, i1)", "Slice"),
        ("z = Pad(x, no_pads)", ""),
        ("z = Pad(x, shift)", "Pad"),
        ("z = Gather<axis=2>(x, upwards)", ""),
        ("z = Gather<axis=2>(x, downwards)", "Gather"),
        ("z = Dropout(x, zero, no)", ""),
        ("z = Dropout(x, zero, yes)", "Dropout"),
        ("a, mask = Dropout(x) z = Where(mask, a, one)", "Dropout Where"),
        ("z = Concat<axis=0>(x)", ""),
        ("e = Slice(x, i0, i0, i2) z = Concat<axis=-1>(e, x)", ""),
        ("z = Split<axis=2>(x, i4)", ""),
        ("z = Transpose<perm=[0,1,2]>(x)", ""),
    ],
)
def test_no_ops(tmp_path, body, expected):
    check(tmp_path, body, expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("z = Mul(one, x)", ""),
        ("z = Mul(x, ones)", "Mul"),
        ("z = Mul(x, zero)", "Mul"),
        ("z = Div(x, one)", ""),
        ("z = Div(one, x)", "Div"),
        ("z = Add(x, zero)", ""),
        ("z = Sub(zero, x)", "Sub"),
        ("a = Mul(x, zero) b = Add(a, zero) z = Reciprocal(b)", "Mul Add Reciprocal"),
        ("a = Neg(x) z = Neg(a)", ""),
        ("a = Relu(x) z = Relu(a)", "Relu"),
        ("z = Where(yes, x, one)", ""),
        ("z = Where(no, x, one)", "Where"),
        ("a = Less(x, one) b = Not(a) c = And(b, yes) z = Where(c, x, one)", "Less Where"),
        ("s = Shape(x) e = Expand(one, s) z = Sub(x, e)", "Sub"),
        ("s = Shape(x) e = Expand(one, s) z = Sub(zero, e)", "Shape Expand Sub"),
        ("a = Cast<to=11>(x) z = Cast<to=1>(a)", ""),
        ("a = Cast<to=6>(x) z = Cast<to=1>(a)", "Cast Cast"),
        ("a = Cast<to=6>(x) b = Cast<to=7>(a) z = Cast<to=1>(b)", "Cast Cast"),
    ],
)
def test_identities(tmp_path, body, expected):
    check(tmp_path, body, expected)


def test_exact_keeps_the_sign_of_zero(tmp_path):
    check(tmp_path, "a = Add(x, zero) z = Mul(a, one)", "Add", "--exact")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a = Transpose<perm=[1,2,0]>(x) z = Transpose<perm=[2,0,1]>(a)", ""),
        ("a = Transpose<perm=[1,2,0]>(x) z = Transpose(a)", "Transpose"),
        ("a = Unsqueeze(x, i1) z = Squeeze(a, i1)", ""),
        ("a = Unsqueeze(x, i1) z = Unsqueeze(a, i0)", "Unsqueeze"),
        ("a = Unsqueeze(x, i1) z = Flatten<axis=3>(a)", "Reshape"),
        ("a = Unsqueeze(x, i1) z = Transpose<perm=[1,0,2,3]>(a)", "Unsqueeze"),
        ("a = Slice(x, i1, end, i0) z = Slice(a, back, start, i2, back)", "Slice"),
        ("a = Slice(x, i1, end, i2) z = Slice(a, i1, end, back)", "Slice"),
        ("a = Slice(x, i1, end, i2) z = Slice(a, back, end, back)", "Slice Slice"),
        ("a = Concat<axis=2>(x, x) z = Concat<axis=-1>(a, x)", "Concat"),
        ("a = Concat<axis=1>(x, x) z = Concat<axis=2>(a, a)", "Concat Concat"),
    ],
)
def test_chains(tmp_path, body, expected):
    check(tmp_path, body, expected)


SIZES_OF_X = """s = Shape(x) a = Gather(s, s0) n = Unsqueeze(a, i0) m = Slice(s, i1, i2)
                nm = Mul(n, m) m4 = Mul(m, i4) """


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("n, m, i2, i2", "Reshape"),
        ("nm, i4", "Reshape"),
        ("n, back", "Reshape"),
        # [0, -1] would fail where n is 0, and the original does not.
        ("n, m4", "Shape Shape Mul Concat Reshape"),
        ("m, n, i4", "Shape Shape Concat Reshape"),
    ],
)
def test_reshape_targets(tmp_path, target, expected):
    body = f"{SIZES_OF_X} t = Concat<axis=0>({target}) z = Reshape<allowzero=1>(x, t)"
    if "back" in target:
        check(tmp_path, body.replace("<allowzero=1>", ""), expected, sizes=NOT_EMPTY)
    else:
        check(tmp_path, body, expected)


def test_transpose_between_merging_and_splitting_axes(tmp_path):
    body = f"""{SIZES_OF_X} t = Concat<axis=0>(nm, i4) flat = Reshape<allowzero=1>(x, t)
               turned = Transpose(flat) u = Concat<axis=0>(i4, %s)
               z = Reshape<allowzero=1>(turned, u)"""
    check(tmp_path, body % "n, m", "Transpose")
    check(tmp_path, body % "m, n", "Shape Shape Reshape Transpose Concat Reshape")


def test_transposed_keys_as_the_dynamo_exporter_writes_them(tmp_path):
    """Without allowzero, the merged shape is another if m is 0. The result is then empty."""
    body = f"""{SIZES_OF_X} wide = Unsqueeze(x, i0) t = Concat<axis=0>(back, m, i4)
               flat = Reshape(wide, t) turned = Transpose<perm=[0,2,1]>(flat)
               u = Concat<axis=0>(i1, n, i4, m) z = Reshape<allowzero=1>(turned, u)"""
    check(tmp_path, body, "Unsqueeze Transpose", sizes=NOT_EMPTY)


def test_equal_shape_values_are_computed_once(tmp_path):
    body = """r = Relu(x) s = Shape(r) is_open = Equal(s, back) t = Where(is_open, i1, s)
              a = Expand(one, t) u = Shape(x) b = Expand(zero, u) z = Concat<axis=0>(a, b)"""
    check(tmp_path, body, "Shape Expand Expand Concat")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a = Add(x, one) b = Add(one, x) z = Mul(a, b)", "Add Mul"),
        ("a = Sub(x, one) b = Sub(one, x) z = Mul(a, b)", "Sub Sub Mul"),
        ("a = Elu<alpha=0.5>(x) b = Elu<alpha=0.5>(x) z = Mul(a, b)", "Elu Mul"),
        ("a = Elu<alpha=0.5>(x) b = Elu<alpha=2.0>(x) z = Mul(a, b)", "Elu Elu Mul"),
        (
            "a = RandomUniformLike(x) b = RandomUniformLike(x) c = Add(a, b) z = Mul(c, zero)",
            "RandomUniformLike RandomUniformLike Add Mul",
        ),
    ],
)
def test_common_subexpressions(tmp_path, body, expected):
    check(tmp_path, body, expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("q = SequenceConstruct(one, x) z = SequenceAt(q, s1)", ""),
        ("e = SequenceEmpty() q = SequenceInsert(e, x) z = ConcatFromSequence<axis=0>(q)", ""),
        (
            "q = SplitToSequence<axis=2>(x, s1) a = SequenceAt(q, s0) b = SequenceAt(q, s1)"
            "z = Sub(a, b)",
            "Split Sub",
        ),
        ("q = SplitToSequence<axis=1, keepdims=0>(x) z = SequenceAt(q, s1)", "Gather"),
        ("q = SplitToSequence<axis=1>(x, s1) z = SequenceAt(q, s1)", "SplitToSequence SequenceAt"),
        ("o = Optional(x) z = OptionalGetElement(o)", ""),
    ],
)
def test_sequences(tmp_path, body, expected):
    check(tmp_path, body, expected, sizes=NOT_EMPTY)


def test_old_opsets_get_attributes_in_the_place_of_inputs(tmp_path):
    check(tmp_path, "a = Unsqueeze<axes=[1]>(x) z = Unsqueeze<axes=[0]>(a)", "Unsqueeze", opset=11)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--keep", "Transpose"], "Transpose Transpose"),
        (["--no-rewrite"], "Transpose Identity Transpose"),
    ],
)
def test_options_hold_rewrites_back(tmp_path, options, expected):
    check(tmp_path, "a = Transpose(x) b = Identity(a) z = Transpose(b)", expected, *options)


def test_outputs_keep_their_names_through_merging(tmp_path):
    model = parse("""(float[n] x) => (float[n] a, float[n] b, float[n] c)
                     { a = Relu(x) b = Relu(x) c = Cast<to=1>(x) }""")
    assert left(tmp_path, model) == "Relu Identity Identity"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("e = Exp(x) r = Reciprocal(e) z = Mul(r, x)", "Exp Div"),
        ("e = Exp(x) r = Div(one, e) z = Mul(x, r)", "Exp Div"),
        ("e = Exp(x) r = Div(ones, e) z = Mul(x, r)", "Exp Div Mul"),
        ("e = Exp(x) r = Div(three, e) z = Mul(x, r)", "Exp Div Mul"),
        ("e = Exp(x) r = Reciprocal(e) p = Mul(x, r) z = Add(p, r)", "Exp Reciprocal Mul Add"),
    ],
)
def test_reciprocals(tmp_path, body, expected):
    check(tmp_path, body, expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a = ReduceSum<keepdims=0>(x, back) z = Unsqueeze(a, i2)", "ReduceSum"),
        ("a = ReduceSum<keepdims=0>(x, back) z = Unsqueeze(a, i1)", "ReduceSum Unsqueeze"),
        ("a = ReduceSum<keepdims=1>(x, i1) z = Unsqueeze(a, i1)", "ReduceSum Unsqueeze"),
        ("a = Gather<axis=2>(x, s1) z = Unsqueeze(a, back)", "Gather"),
        ("a = Gather<axis=2>(x, s1) z = Unsqueeze(a, i0)", "Gather Unsqueeze"),
    ],
)
def test_kept_axes(tmp_path, body, expected):
    check(tmp_path, body, expected, sizes=NOT_EMPTY)


def test_long_twin_chains_merge_whole(tmp_path):
    steps = [f"{side}{i + 1} = Sin({side}{i})" for side in "ab" for i in range(100)]
    body = f"a0 = Cos(x) b0 = Cos(x) {' '.join(steps)} z = Add(a100, b100)"
    check(tmp_path, body, f"Cos {'Sin ' * 100}Add")


@pytest.mark.parametrize(
    "text",
    [
        "(float[n,3] x) => (float[?] y) <float[3] s> { s = Squeeze(x) t = Transpose(s) "
        "flat = Constant<value_ints=[-1]>() y = Reshape(t, flat) }",
        "(float[n,1] x) => (int64[?] y) <float s> { s = Squeeze(x) y = Shape(s) }",
        "(float[n,3] x) => (int64 y) <float[3] s> { s = Squeeze(x) t = Shape(s) y = Size(t) }",
    ],
)
def test_a_rank_recorded_for_one_batch_size_is_not_relied_on(tmp_path, text):
    assert "Squeeze" in left(tmp_path, parse(text), sizes=NOT_EMPTY)


def test_equal_sequences_are_returned_without_an_identity(tmp_path):
    text = """(float[n] x) => (seq(float[n]) y, seq(float[n]) z) {
              y = SequenceConstruct(x, x) z = SequenceConstruct(x, x) }"""
    assert left(tmp_path, parse(text, 13), sizes=()) == "SequenceConstruct SequenceConstruct"


def test_a_loop_that_returns_one_sequence_twice_gets_no_identity(tmp_path):
    text = """(float[n] x) => (seq(float) y, seq(float) z) <int64 trips = {0}> {
              s = SequenceEmpty()
              y, z = Loop(trips, "", s, s) <body = body(int64 i, bool c, seq(float) u, seq(float) v)
                  => (bool d, seq(float) p, seq(float) q) {
                  d = Identity(c) p = SequenceErase(u) q = SequenceErase(v) }> }"""
    assert "Loop" in left(tmp_path, parse(text, 13), sizes=())


def test_a_split_that_runtimes_read_differently_stays(tmp_path):
    body = "s = SplitToSequence<axis=2, keepdims=0>(x, s1) z = SequenceAt(s, s0)"
    check(tmp_path, body, "SplitToSequence SequenceAt", sizes=NOT_EMPTY)


def test_an_output_that_is_listed_twice_is_replaced_in_both_places(tmp_path):
    text = """(float[n] x) => (float[n] y, float[n] z, float[n] y) {
              a = Relu(x) b = Neg(x) y = Identity(a) z = Identity(b) }"""
    assert left(tmp_path, parse(text)) == "Relu Neg"


def test_a_star_does_not_name_a_dimension(tmp_path):
    model = parse("(float[n,m] x) => (int64[2] y) { t = Transpose(x) y = Shape(t) }")
    for dim in model.graph.input[0].type.tensor_type.shape.dim:
        dim.dim_param = "*"
    fold_and_compare(tmp_path, model, feeds=[{"x": noise(2, 3)}])
