"""The output harms nothing else. tests/faults shows that it appears whole or not at all."""

import os
import resource
import shutil
import subprocess

import pytest
from support.command import FOLDPLAN, fold, run
from support.files import answer, contents, linear, names, refusal, save_external
from support.pieces import layers, room


def test_replacing_a_model_removes_its_data_file_last(source, output):
    for data_name in ("m.onnx.1.data", "m.onnx.data"):
        fold(source, output)
        assert names(output.parent) == ["m.onnx", data_name]
        assert answer(output) == answer(source)


def test_the_output_may_be_the_input(source):
    before = answer(source)
    source.chmod(0o600)
    fold(source, source)
    assert names(source.parent) == ["m.onnx", "m.onnx.1.data"]
    assert answer(source) == before
    assert {path.stat().st_mode & 0o777 for path in source.parent.iterdir()} == {0o600}


def test_files_that_the_old_output_does_not_own_stay(source, output):
    save_external(linear(seed=2), output, "shared.bin")  # which leaves m.onnx.data to nobody
    before = contents(output.parent)
    del before["m.onnx"]
    fold(source, output)
    assert before.items() <= contents(output.parent).items()
    assert answer(output) == answer(source)


@pytest.mark.parametrize("link", [os.link, os.symlink, os.rename, shutil.copy])
def test_data_that_the_input_uses_stays(source, link):
    other = source.with_name("other.onnx")
    link(source, other)
    if link is os.symlink:
        source, other = other, source
    before = answer(other)
    fold(other, source)
    assert answer(other) == answer(source) == before


def test_a_name_that_the_old_graph_refers_to_is_not_reused(source, output):
    output.with_name("m.onnx.data").unlink()
    fold(source, output)
    assert names(output.parent) == ["m.onnx", "m.onnx.1.data"]


def test_places_that_cannot_take_a_model(tmp_path, source):
    assert "holds weights" in refusal(tmp_path, source, source.with_name("m.onnx.data"))
    assert "a folder" in refusal(tmp_path, source, tmp_path)
    assert "No such file" in refusal(tmp_path, source, tmp_path / "absent" / "m.onnx")
    os.mkfifo(tmp_path / "pipe")
    assert "regular file" in refusal(tmp_path, source, tmp_path / "pipe")


def test_a_file_size_limit(tmp_path, source, output):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    assert "file size limit" in refusal(tmp_path, source, output, preexec_fn=limit)


@pytest.mark.parametrize("words", [("fold", "-o", "m.onnx"), ("split", "-o", ".", *room(1))])
def test_a_disk_that_is_too_small(tmp_path, words):
    """A 24 KiB file system, which only this test's processes see. One piece would fit on it."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=24k none '{disk}'"
    if subprocess.run(["unshare", "-rm", "sh", "-c", mount], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    script = f"{mount}; cd '{disk}'; echo old >m.onnx; \"$@\"; echo $?; ls -A; cat *"
    command = ["unshare", "-rm", "sh", "-c", script, "sh", FOLDPLAN, *map(str, words)]
    command.append(layers(tmp_path, 2))
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "1\nm.onnx\nold\n"
    assert "not enough disk space: it needs 32" in done.stderr


def test_reports_go_to_streams_too(tmp_path, source):
    assert '"format_version"' in run("plan", source, "--json", "/dev/stdout").stdout
    assert "No space left" in run("plan", source, "--json", "/dev/full", status=1).stderr
