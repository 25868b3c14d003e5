"""Bad input gets one line that names the cause, and every file stays as it was."""

import gzip
import os
import pickle
import random

import onnx
import pytest
from support.command import run
from support.files import linear, refusal
from support.graphs import BOOL, F32, f32, graph, model, node, value

GOOD = linear().SerializeToString()


@pytest.fixture
def source(tmp_path):
    (tmp_path / "out.onnx").write_bytes(b"an earlier output")
    return tmp_path / "my mödel.onnx"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (GOOD[:1], "neither an ONNX model"),
        (GOOD[:2], "truncated"),
        (GOOD[:4], "truncated"),
        (GOOD[:9000], "truncated"),
        (GOOD[:-6], "truncated"),
        (GOOD[:-1], "truncated"),
        (GOOD + GOOD, "two main graphs"),
        (GOOD + bytes(100), "damaged"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"\xef\xbb\xbf\r\n<!DOCTYPE html><html></html>", "web page"),
        (b'{"error": "not found"}', "JSON"),
        (b"\x10\0\0\0\0\0\0\0" + b'{"w":{"dtype":1}}', "safetensors"),
        (pickle.dumps({"w": 1}), "pickle"),
        (b"GGUF\3\0\0\0", "GGUF"),
        (gzip.compress(GOOD, mtime=0), "unpack it"),
        (b"Entry not found\r\n", 'text, not a model; it begins "Entry not found"'),
        (GOOD[:9000].ljust(len(GOOD), b"\0"), "unfinished download"),
        (b"PK\3\4" + bytes(1000), "unfinished download"),
    ],
    ids=lambda argument: argument if isinstance(argument, str) else len(argument),
)
def test_files_that_are_no_model(tmp_path, source, data, cause):
    source.write_bytes(data)
    message = refusal(tmp_path, source)
    assert cause in message.replace(str(source), "")
    assert message.count(str(source)) == 1


def test_paths_that_are_no_file(tmp_path, source):
    assert "No such file" in refusal(tmp_path, source)
    assert "a folder" in refusal(tmp_path, tmp_path)
    os.mkfifo(source)
    assert "a pipe" in refusal(tmp_path, source)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("Add", "x ghost", "y")], "'ghost', which nothing defines"),
        ([node("Neg", "x", "z")], "nothing defines the output 'y'"),
        ([node("Neg", "x", "y"), node("Abs", "x", "y")], "'y' is defined twice"),
        ([node("Neg", "x", "y"), node("Abs", "y", "x")], "'x' is defined twice"),
        ([node("Neg", "z", "y"), node("Abs", "y", "z")], "depends on its own output"),
    ],
)
def test_graphs_that_do_not_connect(tmp_path, source, nodes, cause):
    onnx.save(model(graph(nodes, [value("x", F32, 2)], [value("y", F32, 2)])), source)
    assert cause in refusal(tmp_path, source)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "8 bytes of data, but its shape calls for 12"),
        ({"dims": [3], "float_data": [1, 2]}, "2 entries of float32 data"),
        ({"dims": [3], "int64_data": [1, 2, 3]}, "0 entries of float32 data"),
        ({"dims": [-1]}, "a dimension of -1"),
        ({"dims": [2**40, 2**40]}, "too many elements"),
    ],
)
def test_tensors_that_do_not_match_their_shape(tmp_path, source, fields, cause):
    proto = model(graph([node("Neg", "w", "y")], [], [value("y", F32, 3)]))
    proto.graph.initializer.add(name="w", data_type=F32, **fields)
    onnx.save(proto, source)
    message = refusal(tmp_path, source)
    assert cause in message
    assert "'w'" in message


def test_an_impossible_budget(tmp_path, source):
    source.write_bytes(GOOD)
    message = refusal(tmp_path, source, None, "--host-budget", "64KiB", status=3)
    assert "needs --host-budget" in message


def test_flipped_bytes_never_crash(tmp_path, source):
    branch = graph([node("Transpose", "w", "t", perm=[1, 0])], [], [value("t", F32, 2, 1)])
    nodes = [node("If", "flag", "y", then_branch=branch, else_branch=branch)]
    body = graph(nodes, [value("flag", BOOL)], [value("y", F32, "n", 1)], w=f32([[1, 2]]))
    good, chance = model(body).SerializeToString(), random.Random(0)
    statuses = set()
    for _ in range(100):
        data = bytearray(good)
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        source.write_bytes(data)
        done = run("fold", source, "-o", tmp_path / "out.onnx", "--no-sync", status=None)
        statuses.add(done.returncode)
    assert statuses == {0, 1}
