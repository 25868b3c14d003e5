"""Data files: which may be read, and how they are written."""

import os
import resource

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.command import fold, plan, run
from support.files import (
    field,
    linear,
    linear_feed,
    refusal,
    save_external,
    set_external,
    varint,
)
from support.graphs import F32, GIB, I64, constant, graph, i64, model, node, noise, value
from support.judge import assert_same, results


@pytest.fixture
def source(tmp_path):
    (tmp_path / "model").mkdir()
    return save_external(linear(), tmp_path / "model" / "in.onnx")


def assert_folds(source, output):
    fold(source, output)
    onnx.checker.check_model(output)
    w, b = (numpy_helper.to_array(t) for t in linear().graph.initializer)
    assert_same(results(output, linear_feed()), [w.T + b])


def locations(path):
    tensors = onnx.load(path, load_external_data=False).graph.initializer
    return {t.name: {entry.key: entry.value for entry in t.external_data} for t in tensors}


def lookup_table():
    tables = {"keys": i64(range(2000)), "values": noise(2000), "default": noise(1)}
    tensors = {f"{name}_tensor": numpy_helper.from_array(table) for name, table in tables.items()}
    nodes = [node("LabelEncoder", "x", "p", domain="ai.onnx.ml", **tensors)]
    return nodes, value("x", I64, 1), i64([5]), {}


def many_parts():
    nodes = [node("Split", "x sizes", " ".join(["p", *(f"p{i}" for i in range(599))]))]
    return nodes, value("x", F32, 1199), noise(1199), {"sizes": i64([1] + [2] * 599)}


@pytest.mark.parametrize("case", [lookup_table, many_parts])
def test_what_onnxruntime_cannot_take_from_a_data_file_stays_inline(tmp_path, case):
    nodes, x, feed, weights = case()
    nodes.append(node("Add", "p w", "y"))
    proto = model(graph(nodes, [x], [value("y", F32, 2000)], w=noise(2000), **weights), opset=20)
    proto.opset_import.add(domain="ai.onnx.ml", version=4)
    source, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(proto, source, save_as_external_data=True, size_threshold=5000)
    fold(source, output)
    assert locations(output)["w"]
    assert_same(results(output, {"x": feed}), results(source, {"x": feed}))


def test_large_tensors_are_aligned_and_small_ones_inline(tmp_path):
    nodes = [constant("c", noise(1500)), node("Add", "x a", "p"), node("Mul", "p c", "q")]
    nodes.append(node("Reshape", "q shape", "y"))
    x, y = value("x", F32, 1500), value("y", F32, 30, 50)
    proto = model(graph(nodes, [x], [y], a=noise(1500, seed=1), shape=i64([30, 50])))
    onnx.save(proto, tmp_path / "whole.onnx")
    source, output = tmp_path / "in.onnx", tmp_path / "out" / "out.onnx"
    onnx.save(proto, source, save_as_external_data=True, size_threshold=0, convert_attribute=True)
    output.parent.mkdir()
    fold(source, output)
    where = locations(output)
    assert where.pop("shape") == {}
    assert sorted(where.values(), key=str) == [
        {"location": "out.onnx.data", "offset": offset, "length": "6000"}
        for offset in ("0", "8192")
    ]
    feed = {"x": noise(1500, seed=2)}
    assert_same(results(output, feed), results(tmp_path / "whole.onnx", feed))


def test_the_hugging_face_cache_is_read(tmp_path, source):
    (tmp_path / "blobs").mkdir()
    for index, path in enumerate(sorted(source.parent.iterdir())):
        path.rename(tmp_path / "blobs" / str(index))
        path.symlink_to(f"../blobs/{index}")
    assert_folds(source, tmp_path / "out.onnx")


@pytest.mark.parametrize("location", ["./in.onnx.data", "sub/../in.onnx.data", "sub/w..bin"])
def test_locations_inside_the_folder_are_read(tmp_path, source, location):
    (source.parent / "sub").mkdir()
    (source.parent / "sub" / "w..bin").symlink_to("../in.onnx.data")
    set_external(source, location=location, length=None, checksum="0")
    assert_folds(source, tmp_path / "out.onnx")


@pytest.mark.parametrize("location", ["../model2/w", "{}/model/in.onnx.data", "link", "up/w"])
def test_locations_outside_it_are_refused(tmp_path, source, location):
    (tmp_path / "model2").mkdir()
    (tmp_path / "model2" / "w").write_bytes(bytes(1 << 16))
    (source.parent / "link").symlink_to("../model2/w")
    (source.parent / "up").symlink_to("../model2")
    set_external(source, location=location.format(tmp_path))
    assert "outside the model's folder" in refusal(tmp_path, source)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "gone.bin"}, "gone.bin is missing"),
        ({"location": "pipe"}, "a pipe"),
        ({"location": "pointer"}, "git lfs pull"),
        ({"location": None}, "no location"),
        ({"offset": 20000}, "truncated"),
        ({"offset": -1}, "not a size"),
        ({"offset": 2**64}, "not a size"),
        ({"length": 8}, "calls for 16384"),
    ],
)
def test_bad_references_are_refused(tmp_path, source, entries, cause):
    os.mkfifo(source.parent / "pipe")
    (source.parent / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    set_external(source, **entries)
    message = refusal(tmp_path, source)
    assert cause in message
    assert "'w'" in message


def test_more_data_files_than_descriptors(tmp_path):
    weights = {f"w{i}": noise(1100, seed=i) for i in range(300)}
    body = graph([node("Sum", f"x {' '.join(weights)}", "y")], [], [], **weights)
    body.input.append(value("x", F32, 1100))
    body.output.append(value("y", F32, 1100))
    source, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(model(body), source, save_as_external_data=True, all_tensors_to_one_file=False)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, limits[1]))
    try:
        fold(source, output)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert_same(results(output, {"x": noise(1100)}), [sum(weights.values(), noise(1100))])


def test_weights_that_share_bytes_go_on_sharing_them(tmp_path, source):
    proto = onnx.load(source, load_external_data=False)
    proto.graph.initializer[0].external_data[1].value = "16384"
    proto.graph.node[0].op_type = "Use"
    proto.graph.node[0].domain = "custom"
    proto.opset_import.add(domain="custom", version=1)
    source.write_bytes(proto.SerializeToString())
    fold(source, tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx.data").stat().st_size == 16384


def test_an_inline_tensor_past_4_gib(tmp_path):
    """The file is mostly a hole, so it costs neither disk nor time."""
    count, tail = 5 * GIB // 4, noise(8)
    nodes = [node("Slice", "w start end", "y")]
    bounds = {"start": i64([count - 8]), "end": i64([count])}
    proto = model(graph(nodes, [], [value("y", F32, 8)], **bounds))
    head = field(1, count) + field(2, F32) + field(8, b"w") + b"\x4a" + varint(4 * count)
    head = proto.graph.SerializeToString() + b"\x2a" + varint(len(head) + 4 * count) + head
    proto.ClearField("graph")
    source = tmp_path / "in.onnx"
    with source.open("wb") as file:
        file.write(proto.SerializeToString() + b"\x3a" + varint(len(head) + 4 * count) + head)
        file.seek(4 * count - tail.nbytes, os.SEEK_CUR)
        file.write(tail.tobytes())

    assert plan(source, "--no-fold")["fold"]["output_bytes"] > 5 * GIB
    fold(source, tmp_path / "out.onnx")
    source.unlink()
    assert [path.name for path in tmp_path.iterdir()] == ["out.onnx"]
    np.testing.assert_array_equal(results(tmp_path / "out.onnx")[0], tail)


@pytest.mark.parametrize("left", [None, "version https://git-lfs.github.com/spec/v1\n"])
def test_a_graph_is_planned_before_its_weights_are_downloaded(tmp_path, left):
    nodes = [node("Transpose", "w", "t"), node("MatMul", "x t", "a"), node("Pow", "a s", "y")]
    ends = [value("x", F32, 8, 64)], [value("y", F32, 8, 64)]
    whole = model(graph(nodes, *ends, w=noise(64, 64), twin=noise(64, 64), s=noise(64)))
    path, data = tmp_path / "m.onnx", tmp_path / "m.data"
    onnx.save(whole, path, save_as_external_data=True, location=data.name, size_threshold=0)
    want = plan(path, "--device-budget=1GiB")
    data.unlink()
    if left:
        data.write_text(left)
    got = plan(path, "--device-budget=1GiB")
    assert (got["run"], got["compile"]["weight_bytes"]) == (
        want["run"],
        want["compile"]["weight_bytes"],
    )
    assert "m.data" in got["warnings"][0]
    assert "m.data" in refusal(tmp_path, path)
    assert "m.data" in run("split", path, "-o", tmp_path / "pieces", status=1).stderr
