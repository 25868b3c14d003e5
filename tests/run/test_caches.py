"""Key-value caches: finding them, sharing them, and the sizes that go with them."""

import tarfile

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from support import command
from support.command import fold, plan
from support.decoders import decoder, dims, feed_for, grouped, joined, multi_head, standard
from support.graphs import MIB

from bench.onnxruntime_memory import decoding

STEP = dims(n=4, old=255, new=1)
ROOM = ["--runtime=onnxruntime", "--compiler=none", "--fold-host-budget=1GiB"]


def session(path):
    options = ort.SessionOptions()
    options.log_severity_level = 4
    return ort.InferenceSession(path, options)


def parsed(folder, text):
    path = folder / "parsed.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 24]> {text}'), path)
    return path


@pytest.mark.parametrize("attention", [joined, grouped, multi_head, standard])
def test_the_cache_is_what_onnxruntime_returns(tmp_path, attention):
    path = decoder(tmp_path, attention)
    _, *presents = session(path).run(None, feed_for(3, 7, 1))
    made = plan(path, *dims(n=3, old=7, new=1))
    cache = made["run"]["cache"]
    assert cache["bytes"] == sum(present.nbytes for present in presents)
    assert cache["bytes_per_token"] == sum(present[0, :, 0].nbytes for present in presents)
    names = [value["name"] for value in made["graph"]["values"]]
    pairs = [(names[a], names[b]) for a, b in zip(cache["past"], cache["present"], strict=True)]
    assert pairs == [("a0", "c0"), ("b0", "d0"), ("a1", "c1"), ("b1", "d1")]
    assert made["assumed_dims"] == {}


@pytest.mark.parametrize(
    "text",
    [
        "g (float[n, 3, h, 8] x) => (float[n, 6, h, 8] y) { a = Neg(x) y = Concat<axis=1>(x, a) }",
        "g (float[n, 3, h, 8] x) => (float[n, 3, ?, 8] y) { a = Neg(x) y = Concat<axis=2>(x, a) }",
        "g (int64[n, old] x, int64[n, 1] t) => (int64[n, ?] y) { y = Concat<axis=1>(x, t) }",
        "g (float[n, 4, 4] x) => (float[n, 4, 4] y) { y = MatMul(x, x) }",
    ],
    ids=["more channels", "twice itself", "tokens", "attention alone"],
)
def test_other_outputs_are_no_cache(tmp_path, text):
    path = parsed(tmp_path, text)
    assert plan(path)["run"]["cache"] is None
    assert "has no key-value cache" in command.run("plan", path, "--share-cache").stderr


def test_a_cache_inside_a_branch(tmp_path):
    """As in one file that serves both the prompt and the later tokens."""
    text = """g (float[1, 2, old, 8] a, float[1, 2, new, 8] k, bool[1] f) => (float[1, 2, ?, 8] c) {
        c = If(f) <then_branch = p () => (float[1, 2, ?, 8] first) { first = Neg(k) },
                   else_branch = q () => (float[1, 2, ?, 8] later) {
                       later = Concat<axis=2>(a, k) }> }"""
    cache = plan(parsed(tmp_path, text), *dims(old=9, new=1))["run"]["cache"]
    assert (cache["bytes"], cache["bytes_per_token"]) == (10 * 64, 64)


SCATTERED = """g (float[3, 2, 512, 8] a, float[3, 2, 1, 8] k, float[3, 2, 1, 512] p, int64[3] at)
    => (float[3, 2, 512, 8] c, float[3, 2, 1, 8] y) {
    c = TensorScatter(a, k, at) y = MatMul(p, %s) }"""


def test_a_scatter_shares_unless_the_old_contents_are_read(tmp_path):
    cache = plan(parsed(tmp_path, SCATTERED % "c"), "--share-cache")["run"]["cache"]
    assert (cache["sequences"], cache["length"], cache["is_shared"]) == (3, 512, True)
    cache = plan(parsed(tmp_path, SCATTERED % "a"), "--share-cache")["run"]["cache"]
    assert not cache["is_shared"] and "(MatMul)" in cache["obstacle"]


@pytest.mark.parametrize("runtime", ["arena", "onnxruntime", "onnxruntime-cpu", "onnxruntime-cuda"])
def test_sharing_puts_each_pair_in_one_buffer(tmp_path, runtime):
    options = (decoder(tmp_path, grouped), *STEP, f"--runtime={runtime}")
    apart, shared = plan(*options)["run"], plan(*options, "--share-cache")["run"]
    cache = shared["cache"]
    assert cache["is_shared"] and not apart["cache"]["is_shared"]
    saved = apart["activation_peak_bytes"] - shared["activation_peak_bytes"]
    assert saved == pytest.approx(cache["bytes"], rel=0.02)
    buffers = [buffer["values"] for buffer in shared["buffers"]]
    assert all([*pair] in buffers for pair in zip(cache["past"], cache["present"], strict=True))


@pytest.mark.parametrize("options", [[], ["--half=float16"]], ids=["folded", "half"])
def test_onnxruntime_can_share_what_the_plan_shares(tmp_path, options):
    out = tmp_path / "out.onnx"
    made = fold(
        decoder(tmp_path, grouped), out, *dims(n=1, old=7, new=1), "--share-cache", *options
    )
    assert made["run"]["cache"]["is_shared"] and len(made["run"]["cache"]["past"]) == 4
    runner, feed = session(out), feed_for(1, 7, 1)
    expected = runner.run(None, feed)
    binding = runner.io_binding()
    caches = [np.pad(past, [(0, 0), (0, 0), (0, 1), (0, 0)]) for past in list(feed.values())[2:]]
    for name, array in zip(feed, [feed["x0"], feed["seen"], *caches], strict=True):
        binding.bind_cpu_input(name, array)
    binding.bind_output("x2")
    for output, cache in zip(runner.get_outputs()[1:], caches, strict=True):
        binding.bind_ortvalue_output(output.name, ort.OrtValue.ortvalue_from_numpy(cache))
    runner.run_with_iobinding(binding)
    for got, want in zip([binding.get_outputs()[0].numpy(), *caches], expected, strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize(
    ("attention", "op"),
    [(joined, "Concat"), (multi_head, "MultiHeadAttention"), (standard, "Attention")],
)
def test_operators_that_cannot_share_are_named(tmp_path, attention, op):
    path = decoder(tmp_path, attention)
    made = plan(path, *STEP, "--share-cache")
    assert made["run"]["peak_bytes"] == plan(path, *STEP)["run"]["peak_bytes"]
    (warning,) = made["warnings"]
    assert "cannot be shared" in warning and f"({op})" in warning and "'a0'" in warning


def test_the_last_calls_cache_is_this_calls_input(tmp_path):
    path = decoder(tmp_path, joined)
    once, later = (plan(path, *STEP, f"--iterations={n}")["run"] for n in (1, 5))
    assert later["peak_bytes"] - once["peak_bytes"] < once["cache"]["bytes"] / 100


@pytest.mark.parametrize(
    ("given", "fitted"),
    [({"old": 255, "new": 1}, "n"), ({"n": 32, "new": 1}, "old"), ({"n": 1, "old": 0}, "new")],
    ids=["sequences", "decode", "prefill"],
)
def test_fit_answers_for_a_decoder(tmp_path, given, fitted):
    options = (decoder(tmp_path, grouped), *ROOM, "--host-budget=8MiB", "--share-cache")
    largest = plan(*options, *dims(**given), f"--fit={fitted}")["fit"]["largest_one_piece"]
    for size, fits in [(largest, True), (largest + 1, False)]:
        sizes = given | {fitted: size}
        at = dims(**sizes, all=sizes["old"] + sizes["new"])
        assert plan(*options, *at, status=None)["run"]["fits"] is fits


def test_the_total_length_moves_whichever_part_is_open(tmp_path):
    options = (decoder(tmp_path, grouped), *ROOM, "--host-budget=8MiB", "--fit=all")
    for given, moved in [({"new": 1, "n": 32}, "old"), ({"old": 5, "n": 1}, "new")]:
        made = plan(*options, *dims(**given))
        sizes = {dim["name"]: dim["value"] for dim in made["dims"]}
        assert sizes["all"] == sizes["old"] + sizes["new"] and sizes[moved] > 100


def test_a_cache_with_room_to_spare_keeps_its_sizes(tmp_path):
    options = dims(n=1, old=1000, new=1, all=10)
    assert plan(decoder(tmp_path, grouped), *options)["run"]["cache"]["length"] == 1000


def test_fit_stops_where_the_rotary_tables_end(tmp_path):
    path = decoder(tmp_path, grouped, positions=64)
    fit = plan(path, *ROOM, "--host-budget=1GiB", *dims(n=1, new=1), "--fit=old")["fit"]
    assert fit["sizes"] == ["old=63", "all=64"] and "'cosines' has 64 rows" in fit["limit"]
    session(path).run(None, feed_for(1, 63, 1))
    with pytest.raises(Exception, match="cos_cache"):
        session(path).run(None, feed_for(1, 64, 1))


def test_advice_offers_to_share(tmp_path):
    options = (decoder(tmp_path, grouped), *ROOM, *dims(n=64, old=255, new=1))
    budget = plan(*options, "--share-cache")["run"]["peak_bytes"] + MIB
    advice = plan(*options, f"--host-budget={budget}", status=None)["advice"]
    assert [item["then_fits"] for item in advice if item["kind"] == "share_cache"] == [True]


def test_smollm2_is_predicted_within_a_tenth(tmp_path):
    """Its decode loops were measured by bench/onnxruntime_memory/decoding.py."""
    with tarfile.open(decoding.GRAPHS) as packed:
        packed.extractall(tmp_path, filter="data")
    measured = [each for each in decoding.read_measurements() if each.version == "1.24.2"]
    assert [each.loop for each in measured] == sorted(decoding.LOOPS)
    for _, loop, resident_bytes in measured:
        assert decoding.predicted_bytes(tmp_path, loop) == pytest.approx(resident_bytes, rel=0.1)
