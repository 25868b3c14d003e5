"""The files of a checkpoint: what is found, what is refused, and what is never opened."""

import json
import resource
import struct

import ml_dtypes
import numpy as np
import pytest
from support.checkpoints import framed, header_of, save_shards, save_tensors
from support.command import run
from support.graphs import noise
from support.weightless import TWO_LAYERS, attempt, showing, two_layers, weights_after

ONE = {"a.weight": noise(2, 2)}
ENTRY = header_of(ONE)["a.weight"]
DATA = bytes(16)


def in_cache(folder):
    """As huggingface_hub lays a repository out."""
    save_shards(folder / "blobs", TWO_LAYERS)
    snapshot = folder / "snapshots" / "0123" / "unet"
    snapshot.mkdir(parents=True)
    for i, path in enumerate(sorted((folder / "blobs").iterdir())):
        (snapshot / path.name).symlink_to(f"../../../blobs/{i}")
        path.rename(path.with_name(str(i)))
    return snapshot


def beside_a_variant(folder):
    save_tensors(folder / "model.fp16.safetensors", {k: -v for k, v in TWO_LAYERS.items()})
    return save_tensors(folder / "model.safetensors", TWO_LAYERS).parent


def without_an_index(folder):
    save_shards(folder / "a[1]*", TWO_LAYERS).unlink()
    return folder / "a[1]*"


@pytest.mark.parametrize(
    "save",
    [
        lambda folder: save_tensors(folder / "any name", TWO_LAYERS),
        lambda folder: save_shards(folder, TWO_LAYERS),
        lambda folder: save_shards(folder, TWO_LAYERS, stem="consolidated").parent,
        in_cache,
        lambda folder: in_cache(folder) / "model.safetensors.index.json",
        beside_a_variant,
        without_an_index,
    ],
)
def test_each_layout_is_found(tmp_path, save):
    bound = weights_after(tmp_path, two_layers(), "--weights", save(tmp_path / "saved"))
    np.testing.assert_equal(bound, TWO_LAYERS)


def test_there_may_be_more_shards_than_descriptors(tmp_path):
    tensors = {f"layers.{i}.weight": noise(3, seed=i) for i in range(150)}
    index = save_shards(tmp_path / "saved", tensors, count=150)
    np.testing.assert_equal(weights_after(tmp_path, showing(tensors), "--weights", index), tensors)

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

    run("fold", "in.onnx", "-o", "out.onnx", "--weights", index, cwd=tmp_path, preexec_fn=limit)


def test_scalars_empty_tensors_and_every_width(tmp_path):
    tensors = {"scalar": np.array(3, np.float64), "empty": noise(0, 3), "mask": noise(5) > 0}
    tensors |= {"ids": np.arange(3), "half": noise(3).astype(ml_dtypes.bfloat16)}
    path = save_tensors(tmp_path / "w.safetensors", tensors)
    bound = weights_after(tmp_path, showing(tensors), "--weights", path)
    assert {k: (v.shape, v.tobytes()) for k, v in bound.items()} == {
        k: (v.shape, v.tobytes()) for k, v in tensors.items()
    }


def test_a_dtype_of_the_future_matters_only_if_it_is_needed(tmp_path):
    new = {"dtype": "F3", "shape": [8], "data_offsets": [16, 19]}
    path = tmp_path / "w.safetensors"
    path.write_bytes(framed({"a.weight": ENTRY, "b.weight": new}, bytes(19)))
    message = attempt(tmp_path, showing({"b.weight": noise(8)}), "--weights", path, status=1)
    assert "'b.weight'" in message and "cannot read" in message
    attempt(tmp_path, showing(ONE), "--weights", path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "truncated"),
        (framed({"a.weight": ENTRY}, DATA)[:20], "truncated"),
        (framed({"a.weight": ENTRY}, DATA[1:]), "truncated"),
        (framed({"a.weight": ENTRY}, DATA + b"x"), "belong to no tensor"),
        (struct.pack("<Q", 2**63) + b"{}", "the limit is 100000000"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\3\4" + bytes(30), "not a safetensors file"),
        (framed(b'{"a": 1, "a": 1}'), "duplicate key"),
        (framed(b'{"a\xff": 1}'), "UTF-8"),
        (framed(b'{"a": ' + b"[" * 9999), "damaged"),
        (framed({"a.weight": ENTRY, "b": ENTRY}, DATA), "overlap"),
        (framed({"a.weight": ENTRY | {"data_offsets": [4, 20]}}, bytes(20)), "gap"),
        (framed({"a.weight": ENTRY | {"data_offsets": [16, 0]}}, DATA), "data_offsets"),
        (framed({"a.weight": ENTRY | {"data_offsets": [-16, 0]}}, DATA), "data_offsets"),
        (framed({"a.weight": ENTRY | {"shape": [-2, -2]}}, DATA), "not a size"),
        (framed({"a.weight": ENTRY | {"shape": [2**40] * 3}}, DATA), "shape calls for"),
        (framed({"a.weight": {"shape": []}}), "lacks a dtype"),
        (framed({"a" * 1025: ENTRY}, DATA), "longer than 1024"),
        (framed({"__metadata__": {"a": 1}}), "__metadata__"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_a_damaged_file_is_refused(tmp_path, content, cause):
    (tmp_path / "w.safetensors").write_bytes(content)
    message = attempt(tmp_path, showing(ONE), "--weights", tmp_path / "w.safetensors", status=1)
    assert "w.safetensors: " in message and cause in message


@pytest.mark.parametrize(
    ("shard", "cause"),
    [
        ("../other.safetensors", "outside"),
        ("{folder}/other.safetensors", "outside"),
        ("link", "outside"),
        ("gone", "No such file"),
        ("wrong", "not in its shard"),
        (7, "no file"),
    ],
)
def test_an_index_reaches_only_its_own_shards(tmp_path, shard, cause):
    index = save_tensors(tmp_path / "saved" / "wrong", {}).with_name("index.json")
    index.with_name("link").symlink_to(save_tensors(tmp_path / "other.safetensors", ONE))
    shard = shard.format(folder=tmp_path) if isinstance(shard, str) else shard
    index.write_text(json.dumps({"weight_map": {"a.weight": shard}}))
    assert cause in attempt(tmp_path, showing(ONE), "--weights", index, status=1)


def test_a_folder_must_hold_one_checkpoint_of_its_own(tmp_path):
    folder = tmp_path / "saved"

    def refusal():
        return attempt(tmp_path, showing(ONE), "--weights", folder, status=1)

    folder.mkdir()
    assert "no safetensors file" in refusal()
    for name in ("ema", "plain"):
        save_tensors(folder / f"{name}.safetensors", ONE)
    assert "ema.safetensors too" in refusal()
    (folder / "model.safetensors").symlink_to(save_tensors(tmp_path / "other.safetensors", ONE))
    assert "outside" in refusal()


def test_no_output_replaces_a_checkpoint(tmp_path):
    index = save_shards(tmp_path, TWO_LAYERS)
    attempt(tmp_path, two_layers(), "--weights", index)
    for path in (index, tmp_path / "model-00002.safetensors"):
        before = path.read_bytes()
        run("fold", tmp_path / "in.onnx", "--weights", index, "-o", path, status=1)
        run("plan", tmp_path / "in.onnx", "--weights", index, "--json", path, status=1)
        assert path.read_bytes() == before


def test_a_checkpoint_given_as_the_model_gets_the_lines_that_export_it(tmp_path):
    for path in (save_tensors(tmp_path / "model.safetensors", ONE), tmp_path):
        message = run("plan", path, status=1).stderr
        assert "torch.export.export(" in message and "--weights" in message
