"""Pieces, chained in onnxruntime by foldplan.load, against the original."""

import json
import resource

import foldplan
import numpy as np
import onnx
import pytest
from support.command import run
from support.graphs import BOOL, F32, graph, i64, node, noise, value
from support.judge import assert_same, results
from support.pieces import WIDTH, layers, plan_alone, room, rows, save, split, squares


def check(path, folder, feeds, *options, pieces):
    made, manifest = split(path, folder, *options)
    assert len(manifest["pieces"]) == pieces
    for piece, partition in zip(manifest["pieces"], made["partitions"], strict=True):
        onnx.checker.check_model(folder / piece["file"], full_check=True)
        assert len(onnx.load(folder / piece["file"]).graph.node) == len(partition["nodes"])
    chain = foldplan.load(folder)
    for feed in feeds:
        assert_same(list(chain(feed).values()), results(path, feed), rtol=1e-4, atol=1e-4)
    return manifest


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_skips_tied_weights_and_early_outputs(tmp_path):
    nodes = [
        node("MatMul", "x w0", "early"),
        node("Transpose", "w1", "t"),
        node("MatMul", "early t", "b"),
        node("MatMul", "b w2", "c"),
        node("Sum", "c early x", "d"),
        node("MatMul", "d w0", "y"),
    ]
    outputs = [value(name, F32, "batch", WIDTH) for name in ("y", "early", "x")]
    path = save(tmp_path, nodes, outputs=outputs, batch="batch", **squares(3))
    options = (*room(1), "--dim", "batch=2")
    manifest = check(path, tmp_path / "out", [rows(2), rows(5)], *options, pieces=4)
    assert manifest["format_version"] == 1
    assert manifest["pieces"][1]["inputs"][0]["shape"] == ["batch", WIDTH]
    for alone in plan_alone(tmp_path / "out", manifest, *room(1)):
        assert alone["run"]["fits"] is True


def test_a_piece_that_is_handed_a_shape_can_be_planned_alone(tmp_path):
    nodes = [
        node("Shape", "x", "shape"),
        node("Reshape", "x flat", "a"),
        node("MatMul", "a w0", "b"),
        node("MatMul", "b w1", "c"),
        node("Reshape", "c shape", "d"),
        node("Add", "d x", "e"),
        node("Reshape", "e flat", "f"),
        node("MatMul", "f w2", "g"),
        node("Reshape", "g shape", "h"),
        node("Add", "h x", "y"),
    ]
    ends = [[value(name, F32, "batch", "seq", WIDTH)] for name in "xy"]
    path = save(tmp_path, nodes, *ends, flat=i64([-1, WIDTH]), **squares(3))
    feeds = [{"x": noise(2, 3, WIDTH)}, {"x": noise(1, 7, WIDTH)}]
    options = (*room(1), "--dim", "batch=2", "--dim", "seq=3")
    manifest = check(path, tmp_path / "out", feeds, *options, pieces=3)
    for alone in plan_alone(tmp_path / "out", manifest, *room(1)):
        assert alone["run"]["fits"] is True


def test_a_branch_takes_its_weights_and_outer_values_along(tmp_path):
    def branch(name, weight, **own):
        nodes = [node("MatMul", f"a {weight}", name)]
        return graph(nodes, [], [value(name, F32, 1, WIDTH)], **own)

    then, otherwise = branch("t", "own", own=noise(WIDTH, WIDTH)), branch("e", "w1")
    nodes = [
        node("MatMul", "x w0", "a"),
        node("If", "flag", "b", then_branch=then, else_branch=otherwise),
        node("MatMul", "b w2", "y"),
    ]
    inputs = [value("x", F32, 1, WIDTH), value("flag", BOOL)]
    feeds = [{**rows(), "flag": np.array(flag)} for flag in (True, False)]
    check(save(tmp_path, nodes, inputs, **squares(3)), tmp_path / "out", feeds, *room(2), pieces=3)


def test_defaults_and_constant_outputs_survive(tmp_path):
    nodes = [node("MatMul", "x w0", "a"), node("MatMul", "a w1", "y")]
    inputs = [value("x", F32, 1, WIDTH), value("w1", F32, WIDTH, WIDTH)]
    outputs = [value("y", F32, 1, WIDTH), value("table", F32, 3)]
    path = save(tmp_path, nodes, inputs, outputs, table=noise(3), **squares(2))
    feeds = [rows(), {**rows(), "w1": noise(WIDTH, WIDTH, seed=7)}]
    check(path, tmp_path / "out", feeds, *room(1), pieces=2)


def test_a_new_split_replaces_all_of_the_last_and_nothing_else(tmp_path):
    path, folder = layers(tmp_path, 4), tmp_path / "out"
    split(path, folder, *room(1))
    mine = {"notes.txt", "piece-009.onnx"}
    for name in mine:
        (folder / name).write_text("mine")
    for mark in (".1", ""):
        check(path, folder, [rows()], *room(2), pieces=2)
        pieces = {f"piece-001{mark}.onnx", f"piece-002{mark}.onnx"}
        assert set(contents(folder)) == {"manifest.json"} | mine | pieces


@pytest.mark.parametrize("listed", [None, "../model.onnx", "notes.txt", "piece-0/../notes.txt"])
def test_files_that_no_split_owns_stay(tmp_path, listed):
    path, folder = layers(tmp_path, 2), tmp_path / "out"
    (folder / "piece-0").mkdir(parents=True)
    mine = [folder / "notes.txt", folder / "piece-002.onnx"]
    for file in mine:
        file.write_text("mine")
    if listed:
        manifest = {"format_version": 1, "pieces": [{"file": listed}]}
        (folder / "manifest.json").write_text(json.dumps(manifest))
    check(path, folder, [rows()], *room(1), pieces=2)
    assert [file.read_text() for file in mine] == ["mine", "mine"]


@pytest.mark.parametrize("has_earlier", [False, True])
def test_a_split_that_fails_half_way_leaves_what_was_there(tmp_path, has_earlier):
    nodes = [node("MatMul", "x thin", "a"), node("MatMul", "a wide", "y")]
    weights = {"thin": noise(WIDTH, 32), "wide": noise(32, 2 * WIDTH)}
    path = save(tmp_path, nodes, outputs=[value("y", F32, 1, 2 * WIDTH)], **weights)
    folder = tmp_path / "out"
    if has_earlier:
        split(path, folder, *room(9))
    before = contents(folder) if has_earlier else None

    def only_the_first_piece_fits():
        resource.setrlimit(resource.RLIMIT_FSIZE, (14_000, 14_000))

    run("split", path, "-o", folder, *room(1), status=1, preexec_fn=only_the_first_piece_fits)
    assert (contents(folder) if folder.exists() else None) == before


def test_nothing_is_written_when_no_pieces_fit(tmp_path):
    run("split", layers(tmp_path, 2), "-o", tmp_path / "out", *room(0), status=3)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["manifest.json", "piece-002.onnx"])
def test_a_report_does_not_replace_what_it_wrote(tmp_path, name):
    path, folder = layers(tmp_path, 4), tmp_path / "out"
    split(path, tmp_path / "plain", *room(2))
    before = contents(tmp_path / "plain")
    done = run("split", path, "-o", folder, *room(2), "--json", folder / name, status=1)
    assert "a report would replace" in done.stderr and contents(folder) == before


def test_it_overwrites_neither_its_input_nor_another_manifest(tmp_path):
    folder = tmp_path / "out"
    split(layers(tmp_path, 4), folder, *room(2))
    before = contents(folder)
    done = run("split", folder / "piece-001.onnx", "-o", folder, *room(1), status=1)
    assert "is the input" in done.stderr and contents(folder) == before

    (tmp_path / "manifest.json").write_text('{"name": "an app"}')
    done = run("split", tmp_path / "model.onnx", "-o", tmp_path, *room(1), status=1)
    assert "not from a split" in done.stderr
