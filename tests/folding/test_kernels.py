"""The vector code against numpy, where it takes another road than the plain formula."""

import numpy as np
import onnx
import pytest
from support.command import fold
from support.graphs import graph, model, node
from support.recipes import constant_outputs

RNG = np.random.default_rng(0)


def computed(folder, nodes, **weights):
    outputs = [onnx.ValueInfoProto(name=n.output[0]) for n in nodes]
    onnx.save(model(graph(nodes, [], outputs, **weights)), folder / "in.onnx")
    fold(folder / "in.onnx", folder / "out.onnx", "--max-growth", "unlimited")
    return constant_outputs(onnx.load(folder / "out.onnx"))


@pytest.mark.parametrize(
    ("dtype", "wider", "last_places"), [("float32", "float64", 0), ("float64", "longdouble", 4)]
)
def test_elementary_functions_are_as_near_as_stated(tmp_path, dtype, wider, last_places):
    edges = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-42, 3e38, -200, 100]
    x = np.array([*edges, *RNG.normal(0, 2, 1000)], dtype)
    names = "Exp Log Sin Cos Tan Sinh Cosh Tanh Asin Acos Atan Asinh Acosh Atanh".split()
    got = computed(tmp_path, [node(op, "x", op) for op in names], x=x)
    for op in names:
        function = getattr(np, op.lower().replace("a", "arc", op[0] == "A"))
        with np.errstate(all="ignore"):
            want = function(x.astype(wider)).astype(dtype)
        finite = np.isfinite(want)
        np.testing.assert_array_equal(got[op][~finite], want[~finite], op)
        np.testing.assert_array_max_ulp(got[op][finite], want[finite], last_places)


def test_powers_of_either_sign_and_at_the_edges(tmp_path):
    x = np.float32([0, -0.0, 1, -1, 2, -2, 10, -0.3, 7.7, np.inf, -np.inf, np.nan])[:, None]
    y = np.float32([0, 1, -1, 2, 3, -3, 5, 10, 0.5, -0.5, 1.7, 2**30, np.inf, -np.inf, np.nan])
    nodes = [node("Pow", "x y", "z"), node("Pow", "x half", "root")]
    results = computed(tmp_path, nodes, x=x, y=y, half=np.array(0.5, np.float32))
    got = results["z"]
    assert results["root"].tobytes() == got[:, y == 0.5].tobytes()
    with np.errstate(all="ignore"):
        want = np.float32([[np.float64(a) ** np.float64(b) for b in y] for a in x[:, 0]])
    np.testing.assert_array_equal(got, want)
    assert (np.signbit(got) == np.signbit(want))[~np.isnan(want)].all()


def test_remainders_are_exact(tmp_path):
    x, y = np.float32(RNG.normal(size=(2, 20_000)) * 2.0 ** RNG.integers(-20, 20, (2, 20_000)))
    x[:1000] = y[:1000] * np.float32(RNG.integers(-99, 99, 1000))
    got = computed(tmp_path, [node("Mod", "x y", "z", fmod=1)], x=x, y=y)["z"]
    assert got.tobytes() == np.fmod(x, y).tobytes()


@pytest.mark.parametrize("length", [3, 4, 9, 100, 1024, 40_000])
def test_sorted_values_have_the_bits_of_a_stable_sort(tmp_path, length):
    x = RNG.choice(np.float32([0, -0.0, np.inf, -np.inf, *RNG.normal(0, 9, 20)]), (11, length))
    nodes = [node("TopK", "x k", "up i", largest=0), node("TopK", "x k", "down j")]
    got = computed(tmp_path, nodes, x=x, k=np.int64([length]))
    for name, keys in (("up", x), ("down", -x)):
        want = np.take_along_axis(x, keys.argsort(kind="stable"), 1)
        assert got[name].tobytes() == want.tobytes()


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("k", [17, 3000])
def test_integer_products_are_exact_and_wrap(tmp_path, dtype, k):
    limits = np.iinfo(dtype)
    a, b = (RNG.integers(limits.min, limits.max, s, dtype, True) for s in ((20, k), (k, 18)))
    a[0], a[1], b[:, 0], b[:, 1] = limits.min, limits.max, limits.min, limits.max
    got = computed(tmp_path, [node("MatMul", "a b", "c")], a=a, b=b)["c"]
    np.testing.assert_array_equal(got, a @ b)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
@pytest.mark.parametrize("sides", [(3, 3, 3), (2, 5, 8), (9, 300, 23)])
def test_batches_of_small_products_either_way_round(tmp_path, dtype, sides):
    m, k, n = sides
    a, b = (RNG.integers(-99, 99, shape).astype(dtype) for shape in ((5, m, k), (5, k, n)))
    nodes = [node("MatMul", "a b", "c"), node("Einsum", "b a", "d", equation="bkn,bmk->bnm")]
    got = computed(tmp_path, nodes, a=a, b=b)
    np.testing.assert_array_equal(got["c"], a @ b)
    np.testing.assert_array_equal(got["d"], (a @ b).transpose(0, 2, 1))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_integer_quotients_and_limits_are_exact(tmp_path, dtype):
    limits = np.iinfo(dtype)
    x, y = RNG.integers(limits.min, limits.max, (2, 5000), dtype, True)
    y >>= RNG.integers(0, limits.bits, y.shape, dtype)
    y[np.isin(y, [0, -1])] = 7
    x[:4], x[4:8], x[8:99] = limits.min, limits.max, y[8:99] * 3
    nodes = [node("Div", "x y", "q"), node("Mod", "x y", "r"), node("Clip", "x low high", "c")]
    got = computed(tmp_path, nodes, x=x, y=y, low=np.array(3, dtype), high=np.array(99, dtype))
    np.testing.assert_array_equal(got["q"], (x - np.fmod(x, y)) // y)
    np.testing.assert_array_equal(got["r"], x % y)
    np.testing.assert_array_equal(got["c"], x.clip(3, 99))


@pytest.mark.parametrize("narrow", ["int8", "uint8", "int16", "int32", "uint32"])
def test_arithmetic_between_two_casts_wraps_only_at_the_last(tmp_path, narrow):
    x, y = RNG.integers(-128, 128, 999, np.int8), RNG.integers(1, 256, 999, np.uint8)
    p, q = x.astype(np.int64), y.astype(np.int64)
    formulas = {"Mul": p * q, "Max": np.maximum(p, q), "Mod": p % q, "Less": p < q}
    nodes = [node("Cast", "x", "p", to=onnx.TensorProto.INT64)]
    nodes += [node("Cast", "y", "q", to=onnx.TensorProto.INT64)]
    to = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(narrow))
    for op in formulas:
        nodes += [node(op, "p q", f"wide_{op}"), node("Cast", f"wide_{op}", op, to=to)]
    nodes += [node("Min", "wide_Mul q", "least"), node("Cast", "least", "Min", to=to)]
    got = computed(tmp_path, nodes, x=x, y=y)
    for op, want in (formulas | {"Min": np.minimum(p * q, q)}).items():
        np.testing.assert_array_equal(got[op], want.astype(narrow), op)


@pytest.mark.parametrize("length", [5, 200, 5000, 70_001])
def test_sorts_of_few_values_and_of_close_ones(tmp_path, length):
    shape = (9 if length < 1000 else 1, length)
    tensors = {
        "few": RNG.integers(-20, 20, shape, np.int32),
        "short": RNG.integers(-(2**31), 2**31, shape),
        "long": RNG.choice([-(2**62), 0, 2**40], shape) + RNG.integers(0, 999, shape),
        "close": RNG.choice([-1e30, 1, 2], shape) + RNG.integers(0, 999, shape) * 2.0**-50,
    }
    nodes = [node("TopK", f"{name} k", f"{name}_down {name}_places") for name in tensors]
    got = computed(tmp_path, nodes, k=np.int64([length]), **tensors)
    for name, x in tensors.items():
        np.testing.assert_array_equal(got[f"{name}_down"], np.sort(x)[:, ::-1], name)


@pytest.mark.parametrize("shape", [(1003, 1101), (701, 603, 3)])
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_large_transposes_with_ragged_edges(tmp_path, shape, dtype):
    x = RNG.integers(-128, 128, shape, np.int8).astype(dtype)
    order = [1, 0, 2][: x.ndim]
    got = computed(tmp_path, [node("Transpose", "x", "y", perm=order)], x=x)["y"]
    np.testing.assert_array_equal(got, x.transpose(order))


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
@pytest.mark.parametrize("length", [257, 2048, 5001])
def test_extremes_and_sums_of_long_lines(tmp_path, dtype, length):
    x = RNG.integers(-2, 3, (5, length)).astype(dtype)
    x[0], x[1, -1], x[2, 0] = -np.inf if "float" in dtype else -(2**31), 9, -9
    nodes = [node("ArgMax", "x", "first", axis=1), node("ArgMin", "x", "lowest", axis=1)]
    nodes += [node("ArgMax", "x", "last", axis=1, select_last_index=1)]
    nodes += [node("ReduceSum", "rest axes", "sum"), node("ReduceMax", "x axes", "most")]
    got = computed(tmp_path, nodes, x=x, rest=x[1:], axes=np.int64([1]))
    wants = {"first": x.argmax(1), "lowest": x.argmin(1), "last": length - 1 - x[:, ::-1].argmax(1)}
    for name, want in (wants | {"sum": x[1:].sum(1), "most": x.max(1)}).items():
        np.testing.assert_array_equal(got[name][:, 0], want, name)
