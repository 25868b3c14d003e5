"""Things that happen while a fold runs. The fold is stopped at a chosen call, so none is timed."""

import errno
import json
import os
import signal
from itertools import product

import onnx
import pytest
from support.calls import call, model_of
from support.command import run
from support.faults import fault, finish, resume, start, stopped
from support.files import answer, contents, linear, names, save_external
from support.graphs import F32


def overwrite(path):
    time = path.stat().st_mtime_ns + 10**9  # the file system's clock may not have ticked yet
    with path.open("r+b") as file:
        file.write(bytes(64))
    os.utime(path, ns=(time, time))


def shrink(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize("change", [overwrite, shrink])
@pytest.mark.parametrize("name", ["m.onnx", "m.onnx.data"])
@pytest.mark.parametrize(("before", "turn"), [("pread", 2), ("fallocate", 1), ("pwrite", 1)])
def test_an_input_that_changes_is_an_error(source, output, change, name, before, turn):
    files = contents(output.parent)
    process = stopped(["fold", source, "-o", output], before, turn)
    change(source.with_name(name))
    outcome = resume(process)
    if (before, name, change) == ("pread", "m.onnx.data", overwrite):
        assert outcome.status == 0  # it had yet to be opened
        return
    assert outcome.status == 1
    [line] = outcome.lines
    assert name in line
    assert "changed while" in line or before == "pread"  # then it may just be seen as damaged
    assert contents(output.parent) == files


def test_an_input_that_is_replaced_is_read_as_it_was(source, output):
    before = answer(source)
    process = stopped(["fold", source, "-o", output], "fallocate")
    for path in list(source.parent.iterdir()):
        path.unlink()
    save_external(linear(seed=3), source)
    assert resume(process).status == 0
    assert answer(output) == before


@pytest.mark.parametrize(
    ("before", "turn"),
    [("fallocate", 1), ("fsync", 1), ("fsync", 3), ("renameat", 1), ("fsync", 4)],
)
def test_two_runs_to_one_output_do_not_mix(tmp_path, source, output, before, turn):
    other = save_external(linear(seed=3), tmp_path / "other.onnx")
    first = stopped(["fold", source, "-o", output], before, turn)
    run("fold", other, "-o", output)
    assert answer(output) == answer(other)
    assert resume(first).status == 0
    assert answer(output) == answer(other if (before, turn) == ("fsync", 4) else source)


def test_runs_that_take_turns_leave_one_data_file(tmp_path, source, output):
    first = stopped(["fold", source, "-o", output], "fallocate")
    run("fold", source, "-o", output)
    assert resume(first).status == 0
    assert len(names(output.parent)) == 2


def test_a_file_system_without_links_or_reservations(source, output):
    command = ["fold", source, "-o", output]
    splitting = ["split", source, "-o", output.parent]
    lacks = [fault("linkat", errno.EPERM), fault("fallocate", errno.EOPNOTSUPP)]
    before = contents(output.parent)
    for words, trouble in product((command, splitting), (errno.EIO, -signal.SIGTERM)):
        assert finish(start(words, *lacks, fault("pwrite", trouble, 1, 1))).status != 0
        assert contents(output.parent) == before and names(output.parent) == sorted(before)
    assert finish(start(command, *lacks)).status == 0
    assert names(output.parent) == ["m.onnx", "m.onnx.1.data"]
    assert answer(output) == answer(source)


@pytest.mark.parametrize(("before", "turn"), [("fallocate", 1), ("renameat", 1), ("renameat", 3)])
def test_two_splits_to_one_folder_do_not_mix(tmp_path, source, before, turn):
    folder = tmp_path / "pieces"
    other = save_external(linear(seed=3), tmp_path / "other.onnx")

    def only_piece():
        [piece] = json.loads((folder / "manifest.json").read_text())["pieces"]
        return folder / piece["file"]

    first = stopped(["split", source, "-o", folder], before, turn)
    run("split", other, "-o", folder)
    assert answer(only_piece()) == answer(other)
    assert resume(first).status == 0
    assert answer(only_piece()) == answer(source)
    if before == "fallocate":  # they took turns
        assert names(folder) == ["manifest.json", "piece-001.onnx", "piece-001.onnx.data"]


def test_a_split_does_not_replace_a_file_that_appears(tmp_path, source):
    process = stopped(["split", source, "-o", tmp_path / "pieces"], "fallocate")
    (tmp_path / "pieces" / "piece-001.onnx.data").write_text("mine")
    [line] = resume(process).lines
    assert "appeared" in line
    assert contents(tmp_path / "pieces") == {"piece-001.onnx.data": b"mine"}


def waves(count):
    return call("Sin", call("Cast", call("Range", 0, count, 1), to=F32))


@pytest.mark.parametrize(
    "work",
    [
        call("ReduceSum", waves(1 << 30)),
        call("ReduceSum", call("TopK", waves(1 << 23), [1 << 23], results=2)),
    ],
    ids=["sum", "sort"],
)
@pytest.mark.parametrize("verb", ["fold", "split"])
def test_a_signal_ends_a_long_tile_early(tmp_path, work, verb):
    """One tile, of some seconds' work. Processor time is compared, which load does not change."""
    onnx.save(model_of([work]), tmp_path / "m.onnx")
    command = [verb, "m.onnx", "-o", "out", "--device", "cpu"]
    before = os.times().children_user
    outcome = finish(start(command, fault("pthread_create", -signal.SIGTERM, 1, 1), cwd=tmp_path))
    assert outcome.status == -signal.SIGTERM
    assert os.times().children_user - before < 1
    assert names(tmp_path) == ["m.onnx"]
