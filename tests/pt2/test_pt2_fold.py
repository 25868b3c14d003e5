"""What a folded archive holds. tests/torch has PyTorch load and run such archives."""

import json
import struct
import zipfile

import numpy as np
import pytest
from support.archives import CONFIG, PROGRAM, Archive, Written, meta, tensor, write_zip
from support.command import SANITIZED, fold, peak_of, plan, run
from support.graphs import noise

W = noise(40, 60)


def using(archive, name, shape):
    """Adds the constant to an input, and returns the sum."""
    archive.input("x", shape)
    archive.call("y", "add.Tensor", meta(shape), self="x", other=name)
    archive.output("y")
    return archive


def doubled():
    archive = Archive()
    archive.weight("w", W)
    archive.call("twice", "mul.Tensor", meta(W.shape), self="w", other=2)
    return archive


def folded(folder, archive, *options, **saving):
    report = fold(archive.save(folder / "in.pt2", **saving), folder / "out.pt2", *options)
    assert report["fold"]["output_bytes"] == (folder / "out.pt2").stat().st_size
    return Written(folder / "out.pt2")


def storages(written):
    return [content for name, content in written.files.items() if "/weight_" in name]


def test_a_result_replaces_its_source(tmp_path):
    out = folded(tmp_path, using(doubled(), "twice", W.shape))
    assert out.targets == ["add"]
    assert storages(out) == [(W * 2).tobytes()]
    assert out.graph["inputs"] == [tensor("twice"), tensor("x")]
    assert set(out.graph["tensor_values"]) == {"twice", "x", "y"}
    spec = out.program["graph_module"]["signature"]["input_specs"][0]["buffer"]
    np.testing.assert_array_equal(out.array(spec["buffer_name"]), W * 2)


def test_a_folded_view_is_stored_as_a_view(tmp_path):
    archive = Archive()
    archive.weight("w", W)
    archive.call("rows", "slice.Tensor", meta((30, 60), offset=600), self="w", dim=0, start=10)
    turned = meta((60, 30), strides=[1, 60], offset=600)
    archive.call("turned", "permute.default", turned, self="rows", dims=[1, 0])
    out = folded(tmp_path, using(archive, "turned", (60, 30)))
    assert out.targets == ["add"] and storages(out) == [W.tobytes()]
    assert out.config["folded_turned"]["tensor_meta"] == turned


@pytest.mark.parametrize(
    ("target", "arguments", "shape", "strides", "view", "stored"),
    [
        ("t.default", {}, (60, 40), [1, 60], lambda a: a.T, 2400),
        ("expand.default", {"size": [9, 40, 60]}, (9, 40, 60), [0, 60, 1], lambda a: [a] * 9, 2400),
        ("slice.Tensor", {"dim": 1, "step": 3}, (40, 20), [60, 3], lambda a: a[:, ::3], 800),
    ],
)
def test_strides_keep_their_order_without_gaps_or_repeats(
    tmp_path, target, arguments, shape, strides, view, stored
):
    archive = doubled()
    archive.call("view", target, meta(shape, strides=strides), self="twice", **arguments)
    out = folded(tmp_path, using(archive, "view", shape), "--no-rewrite")
    array = out.array("folded_view")
    np.testing.assert_array_equal(array, view(W * 2))
    assert list(np.argsort(array.strides)) == list(np.argsort(strides))
    assert [len(storage) for storage in storages(out)] == [stored * 4]


@pytest.mark.parametrize(
    ("strides", "offset"), [([1, 60], 0), ([120, 2], 61), ([0, 1], 5), ([7, 3], 2), ([60, 1], 1244)]
)
def test_a_stored_view_is_read_by_its_strides(tmp_path, strides, offset):
    archive = Archive()
    archive.weight("w", W, shape=(20, 16), strides=strides, offset=offset)
    archive.call("minus", "neg.default", meta((20, 16)), self="w")
    out = folded(tmp_path, using(archive, "minus", (20, 16)))
    view = np.ndarray((20, 16), np.float32, W, offset * 4, [stride * 4 for stride in strides])
    np.testing.assert_array_equal(out.array("folded_minus"), -view)


def test_tied_weights_count_and_are_written_once(tmp_path):
    archive = Archive()
    archive.weight("w", W, "weight_0")
    archive.weight("tied", W, "weight_0")
    using(archive, "w", W.shape).output("tied")
    out = folded(tmp_path, archive)
    assert storages(out) == [W.tobytes()] and set(out.config) == {"w", "tied"}
    assert plan(tmp_path / "in.pt2")["model"]["weight_bytes"] == W.nbytes


@pytest.mark.parametrize(
    "writer", ["add_.Tensor", "unheard_of_.default", "torch.ops.mine.op.default"]
)
def test_what_may_be_written_through_a_view_stays(tmp_path, writer):
    archive = using(doubled(), "twice", W.shape)
    archive.call("flat", "view.default", meta([W.size]), self="twice", size=[-1])
    archive.call("changed", writer, meta([W.size]), self="flat", other=1)
    assert folded(tmp_path, archive).targets[0] == "mul"


def test_a_buffer_that_an_output_updates_is_no_constant(tmp_path):
    archive = using(doubled(), "twice", W.shape)
    archive.graph["outputs"].insert(0, tensor("y"))
    update = {"parameter_mutation": {"arg": {"name": "y"}, "parameter_name": "w"}}
    archive.signature["output_specs"].insert(0, update)
    out = folded(tmp_path, archive)
    assert out.targets == ["mul", "add"]
    assert out.program["graph_module"]["signature"] == archive.signature


def test_a_parameter_that_gets_a_gradient_is_no_constant_and_is_not_written(tmp_path):
    archive = using(doubled(), "twice", W.shape)
    archive.call("slope", "neg.default", meta(W.shape), self="x")
    archive.graph["outputs"].append(tensor("slope"))
    gradient = {"gradient_to_parameter": {"arg": {"name": "slope"}, "parameter_name": "w"}}
    archive.signature["output_specs"].append(gradient)
    out = folded(tmp_path, archive)
    assert out.targets == ["mul", "add", "neg"]
    assert out.program["graph_module"]["signature"] == archive.signature

    run("split", tmp_path / "in.pt2", "-o", tmp_path / "pieces")
    manifest = json.loads((tmp_path / "pieces" / "manifest.json").read_text())
    assert [output["name"] for output in manifest["outputs"]] == ["y", "slope"]


def test_a_subgraph_with_no_inputs_or_outputs_is_carried_over(tmp_path):
    archive = using(doubled(), "twice", W.shape)
    empty = {"as_graph": {"name": "body", "graph": Archive().graph}}
    archive.call("z", "torch.ops.higher_order.cond", meta([1]), pred="x", true_fn=empty)
    archive.output("z")
    body = folded(tmp_path, archive).graph["nodes"][-1]["inputs"][1]["arg"]["as_graph"]
    assert body["name"] == "body" and Archive().graph.items() <= body["graph"].items()


def test_a_pickled_weight_is_carried_over_unopened(tmp_path):
    archive = using(doubled(), "twice", W.shape)
    archive.files["data/weights/weight_0"] = b"\x80\x02 not a pickle that would load"
    archive.config["w"]["use_pickle"] = True
    out = folded(tmp_path, archive)
    assert out.targets == ["mul", "add"] and out.config == archive.config
    assert storages(out) == [archive.files["data/weights/weight_0"]]


def test_an_empty_weight_of_an_unknown_dtype_is_carried_over(tmp_path):
    archive = Archive()
    archive.weight("none", noise(0))
    archive.config["none"]["tensor_meta"]["dtype"] = 99
    out = folded(tmp_path, using(archive, "none", [0]))
    assert out.config["none"]["tensor_meta"] == archive.config["none"]["tensor_meta"]
    assert storages(out) == [b""]


def test_what_we_do_not_know_is_carried_over(tmp_path):
    archive = using(doubled(), "twice", W.shape)
    archive.program["later"] = {"huge": 10**30, "half a character": "\ud800", "real": 1.0}
    archive.graph["nodes"][-1]["later"] = [float("inf")]
    archive.files["extra/note"] = b"kept " * 100
    out = folded(tmp_path, archive, deflate=lambda name: name in (PROGRAM, "extra/note"))
    assert out.program["later"] == archive.program["later"]
    assert out.graph["nodes"] == archive.graph["nodes"][-1:]
    assert out.files["extra/note"] == archive.files["extra/note"]


def objects_in(tree, path=()):
    """Each object that a later release could add a member to, with the keys that lead to it."""
    tables = ("tensor_values", "sym_int_values", "sym_bool_values", "range_constraints", "config")
    if isinstance(tree, list):
        for index, item in enumerate(tree):
            yield from objects_in(item, (*path, index))
    elif isinstance(tree, dict):
        is_choice = any(key.startswith(("as_", "user_")) or key == "parameter" for key in tree)
        if not is_choice and not (path and path[-1] in tables):
            yield path, tree
        for key, member in tree.items():
            yield from objects_in(member, (*path, key))


def test_unknown_members_survive_at_every_level(tmp_path):
    archive = Archive()
    archive.weight("w", W)
    archive.input("x", W.shape)
    body = Archive()
    body.input("x", W.shape)  # the writer has to rename this one
    body.call("y", "neg.default", meta(W.shape), self="x")
    body.output("y")
    branch, operands = {"name": "body", "graph": body.graph}, [{"name": "x"}, {"name": "w"}]
    arguments = {"branch": {"as_graph": branch}, "operands": {"as_tensors": operands}}
    arguments["device"] = {"as_device": {"type": "cpu", "index": None}}
    arguments["novel"] = {"as_novelty": [{"as_tensor": {"name": "x"}}, 1.5]}
    archive.call("y", "torch.ops.library.novel.default", meta(W.shape), **arguments)
    archive.output("y")
    program, config = json.loads(json.dumps([archive.program, {"config": archive.config}]))
    for tree in (program, config):
        for number, (_, found) in enumerate(list(objects_in(tree))):
            found["later"] = number
    entries = archive.entries() | {PROGRAM: json.dumps(program), CONFIG: json.dumps(config)}
    fold(write_zip(tmp_path / "in.pt2", entries, "model/"), tmp_path / "out.pt2")

    def marks(tree):
        return sorted(found["later"] for _, found in objects_in(tree) if "later" in found)

    out = Written(tmp_path / "out.pt2")
    assert marks(out.program) == marks(program) and len(marks(program)) > 30
    assert json.loads(out.files[CONFIG]) == config


@pytest.mark.parametrize("is_deflated", [False, True])
def test_long_metadata_stays_in_the_file(tmp_path, is_deflated):
    archive = using(doubled(), "twice", W.shape)
    for i in range(300):
        archive.call(f"z{i}", "neg.default", meta(W.shape), self="y")
        archive.output(f"z{i}")
    for i, node in enumerate(archive.graph["nodes"]):
        node["metadata"] = {"stack_trace": f'File "é\\{i}.py"\n' * 3000, "torch_fn": f"f{i}"}
    archive.graph["nodes"][1]["metadata"]["custom"] = "0123456789" * 2**20
    source = archive.save(tmp_path / "in.pt2", deflate=lambda name: is_deflated and name == PROGRAM)
    peak = peak_of("fold", source, "-o", tmp_path / "out.pt2", "--no-sync", "-q")
    assert Written(tmp_path / "out.pt2").graph["nodes"] == archive.graph["nodes"][1:]
    assert SANITIZED or peak < 10 * 2**20 < len(archive.entries()[PROGRAM]) / 2


def test_entries_are_aligned_and_output_is_reproducible(tmp_path):
    folded(tmp_path, using(doubled(), "twice", W.shape))
    content = (tmp_path / "out.pt2").read_bytes()
    with zipfile.ZipFile(tmp_path / "out.pt2") as archive:
        for entry in archive.infolist():
            crc, _, _, name, extra = struct.unpack_from("<3I2H", content, entry.header_offset + 14)
            assert crc == entry.CRC and (entry.header_offset + 30 + name + extra) % 64 == 0
    fold(tmp_path / "in.pt2", tmp_path / "again.pt2", "--threads", "1")
    assert (tmp_path / "again.pt2").read_bytes() == content


def test_checksums_are_right_for_tiles_in_any_order(tmp_path):
    large = noise(700, 900)
    archive = Archive()
    archive.weight("w", large, shape=(900, 700), strides=[1, 900])
    archive.call("dense", "clone.default", meta((900, 700)), self="w")
    out = folded(tmp_path, using(archive, "dense", (900, 700)), "--tile-size", "64KiB")
    assert storages(out) == [large.T.tobytes()]


def test_zip64_fields_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    out = folded(tmp_path, using(doubled(), "twice", W.shape))
    assert b"PK\6\6" in (tmp_path / "in.pt2").read_bytes()
    assert storages(out) == [(W * 2).tobytes()]


def test_onnx_is_not_made_from_an_archive(tmp_path):
    source = using(doubled(), "twice", W.shape).save(tmp_path / "in.pt2")
    done = run("fold", source, "-o", tmp_path / "out.onnx", status=None)
    assert done.returncode in (1, 2) and "torch.onnx.export" in done.stderr
