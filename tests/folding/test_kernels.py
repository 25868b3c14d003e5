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


def test_elementary_functions_round_as_those_of_float64_do(tmp_path):
    edges = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-42, 3e38, -200, 100]
    x = np.float32([*edges, *RNG.normal(0, 2, 1000)])
    names = "Exp Log Sin Cos Tan Sinh Cosh Tanh Asin Acos Atan Asinh Acosh Atanh".split()
    got = computed(tmp_path, [node(op, "x", op) for op in names], x=x)
    for op in names:
        function = getattr(np, op.lower().replace("a", "arc", op[0] == "A"))
        with np.errstate(all="ignore"):
            want = function(x.astype(np.float64)).astype(np.float32)
        np.testing.assert_array_equal(got[op], want, op)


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
