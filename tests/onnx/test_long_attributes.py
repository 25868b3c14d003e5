"""Long attributes stay in their file, as weights do, and count as weights."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.command import fold, peak_of, plan, run
from support.graphs import BOOL, F32, I64, MIB, graph, i64, model, node, noise, value
from support.judge import fold_and_compare, op_types

COUNT = 300_000
X = {"x": i64([3, 5])}


def listed(count=COUNT):
    return node("Constant", "", "table", value_floats=np.resize(noise(1009), count).tolist())


def taking(nodes, kind=F32, **more):
    return model(graph(nodes, [value("x", I64, 2)], [value("y", kind, 2)]), **more)


def floats():
    return taking([listed(), node("Neg", "table", "t"), node("Gather", "t x", "y")])


def integers():
    table = node("Constant", "", "table", value_ints=range(-5, 7 * COUNT, 7))
    return taking([table, node("Neg", "table", "t"), node("Gather", "t x", "y")], I64)


def in_a_branch():
    body = graph([listed(), node("Gather", "table x", "a")], [], [value("a", F32, 2)])
    other = graph([node("Cast", "x", "b", to=F32)], [], [value("b", F32, 2)])
    test = [node("ReduceMax", "x", "most"), node("Cast", "most", "c", to=BOOL)]
    return taking([*test, node("If", "c", "y", then_branch=body, else_branch=other)])


def in_a_function():
    nodes = [listed(), node("Gather", "table x", "y")]
    function = helper.make_function("own", "F", ["x"], ["y"], nodes, [helper.make_opsetid("", 18)])
    return taking([node("F", "x", "y", domain="own")], domains=["own"], functions=[function])


def label_table():
    words = [f"word {i}" for i in range(COUNT // 4)]
    table = {"cats_int64s": range(len(words)), "cats_strings": words, "domain": "ai.onnx.ml"}
    nodes = [node("CategoryMapper", "x", "w", **table), node("CategoryMapper", "w", "y", **table)]
    return taking(nodes, I64, domains=["ai.onnx.ml"])


def vocabulary(count=COUNT, tokens="x"):
    lists = {"pool_int64s": range(count), "ngram_indexes": range(count), "ngram_counts": [0]}
    lengths = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0}
    weights = np.resize(noise(1009), count).tolist()
    counter = node("TfIdfVectorizer", tokens, "t", mode="TFIDF", weights=weights, **lists | lengths)
    fixed = node("Constant", "", "fixed", value_ints=[3, 5, 3, count - 1])
    return taking([fixed, counter, node("Gather", "t x", "y")])


def notes():
    cast = node("Cast", "x", "y", to=F32, doc_string="word " * 2 * MIB)
    cast.metadata_props.add(key="stack_trace", value="line " * 2 * MIB)
    return taking([cast])


LEAST_WEIGHT_BYTES = {floats: 4, integers: 8, in_a_branch: 4, in_a_function: 4}
LEAST_WEIGHT_BYTES |= {label_table: 8, vocabulary: 20, notes: 0}


@pytest.mark.measures_memory
@pytest.mark.parametrize("make", LEAST_WEIGHT_BYTES)
def test_they_fold_in_the_memory_of_a_small_model(tmp_path, make):
    _, planned = fold_and_compare(tmp_path, make(), "--host-budget", "10MiB", feeds=[X])
    for part in ("model", "run"):
        assert (
            1 <= (planned[part]["weight_bytes"] + 1) / (LEAST_WEIGHT_BYTES[make] * COUNT + 1) < 1.2
        )
    assert (
        peak_of("fold", "in.onnx", "-o", "o.onnx", "--host-budget", "10MiB", cwd=tmp_path)
        < 10 * MIB
    )


def test_a_table_must_fit_the_host(tmp_path):
    onnx.save(vocabulary(), tmp_path / "in.onnx")
    options = "--compiler", "none", "--runtime", "onnxruntime", "--fold-host-budget", "1GiB"
    refused = plan(tmp_path / "in.onnx", *options, "--host-budget", "6MiB", status=3)
    assert "TfIdfVectorizer" in refused["fits_reason"]


def test_a_long_vocabulary_still_folds(tmp_path):
    folded, _ = fold_and_compare(tmp_path, vocabulary(3000, "fixed"), feeds=[X])
    assert op_types(folded) == ["Gather"]


def test_an_older_split_keeps_its_many_lengths(tmp_path):
    names = [f"part{i}" for i in range(900)]
    nodes = [node("Split", "w", " ".join(names), split=[1, 3] * 450), node("Neg", names[-1], "y")]
    source = model(graph(nodes, [], [value("y", F32, 3)], w=noise(1800)), opset=11)
    assert op_types(fold_and_compare(tmp_path, source)[0]) == []


@pytest.mark.parametrize("is_attribute", [False, True])
@pytest.mark.parametrize("reader", ["Transpose", "Neg", "Identity"])
def test_a_sparse_tensor_too_large_for_a_tile_keeps_its_reader(tmp_path, reader, is_attribute):
    values = numpy_helper.from_array(np.resize(noise(1009), 2**18), "w")
    sparse = helper.make_sparse_tensor(
        values, numpy_helper.from_array(np.arange(2**18) * 2), [512, 1024]
    )
    body = graph([node(reader, "w", "t"), node("Abs", "t", "y")], [], [value("y", F32, None, None)])
    if is_attribute:
        body.node.insert(0, node("Constant", "", "w", sparse_value=sparse))
    else:
        body.sparse_initializer.append(sparse)
    onnx.save(model(body), tmp_path / "in.onnx")
    options = "--max-growth", "unlimited", "--host-budget"
    kept = fold(tmp_path / "in.onnx", tmp_path / "out.onnx", *options, "10MiB")["fold"]["kept"]
    assert "Abs" in op_types(onnx.load(tmp_path / "out.onnx"))
    needed = kept[0]["reason"].split()[-1]
    run("fold", "in.onnx", "-o", "out.onnx", *options, needed, cwd=tmp_path)
    assert op_types(onnx.load(tmp_path / "out.onnx")) == []
