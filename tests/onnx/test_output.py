"""The output appears whole or not at all, and harms nothing else. strace supplies the faults."""

import os
import resource
import shutil
import signal
import subprocess
import time

import pytest
from support.command import FOLDPLAN, fold, run
from support.files import contents, linear, linear_feed, refusal, save_external
from support.judge import results


def answer(path):
    return results(path, linear_feed())[0].tobytes()


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").mkdir()
    return save_external(linear(seed=1), tmp_path / "in" / "m.onnx")


@pytest.fixture
def output(tmp_path):
    """An earlier output, with other weights."""
    (tmp_path / "out").mkdir()
    return save_external(linear(seed=2), tmp_path / "out" / "m.onnx")


def traced(source, output, *faults, only=()):
    """Starts a fold whose system calls strace tampers with, as `-e inject=` describes."""
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    calls = ",".join(fault.split(":")[0] for fault in faults)
    options = ["-f", "-qq", "-o", os.devnull, "-e", f"trace={calls}"]
    options += [f"-einject={fault}" for fault in faults] + [f"-P{path}" for path in only]
    command = ["strace", *options, FOLDPLAN, "fold", source, "-o", output, "--quiet"]
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # which cannot run under ptrace
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=environment
    )


def finish(process):
    message = process.communicate(timeout=60)[1]
    return process.returncode, message


def restore(folder, files):
    for path in folder.iterdir():
        path.unlink()
    for name, data in files.items():
        (folder / name).write_bytes(data)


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


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("call", ["pwrite64", "fsync", "linkat", "renameat", "unlinkat"])
def test_a_kill_at_each_step_leaves_one_whole_model(source, output, call, in_place):
    output = source if in_place else output
    files, allowed = contents(output.parent), {answer(source), answer(output)}
    for turn in range(1, 20):
        restore(output.parent, files)
        status, _ = finish(traced(source, output, f"{call}:signal=KILL:when={turn}"))
        assert answer(output) in allowed
        if status == 0:
            break
    assert status == 0
    assert turn > 1


@pytest.mark.parametrize(
    "fault",
    [
        "fallocate:error=ENOSPC:when=1",
        "fallocate:error=ENOSPC:when=2",
        "pwrite64:error=ENOSPC",
        "fsync:error=ENOSPC:when=1",
        "fsync:error=ENOSPC:when=2",
        "fsync:error=ENOSPC:when=3",
        "renameat:error=ENOSPC",
    ],
)
def test_a_full_disk_at_each_step(tmp_path, source, output, fault):
    before = contents(tmp_path)
    status, message = finish(traced(source, output, fault))
    assert (status, len(message.splitlines())) == (1, 1)
    assert "No space left" in message
    assert contents(tmp_path) == before


def test_a_disk_that_is_too_small(tmp_path, source):
    """A 24 KiB file system of its own, which only this test's processes see."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=24k none '{disk}'"
    if subprocess.run(["unshare", "-rm", "sh", "-c", mount], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    script = f'{mount}; cd "$1"; echo old >m.onnx; "$2" fold "$3" -o m.onnx; echo $?; ls -A; cat *'
    command = ["unshare", "-rm", "sh", "-c", script, "sh", disk, FOLDPLAN, source]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "1\nm.onnx\nold\n"
    assert "not enough disk space: it needs 32" in done.stderr


def test_a_failed_read_at_each_step(source, output):
    """Some reads only serve an optimisation, and the fold can do without them."""
    before, inputs = contents(output.parent), list(source.parent.iterdir())
    statuses = []
    for turn in range(1, 30):
        process = traced(source, output, f"pread64:error=EIO:when={turn}", only=inputs)
        status, message = finish(process)
        statuses.append(status)
        if status == 0:
            assert answer(output) == answer(source)
            restore(output.parent, before)
        else:
            assert (status, len(message.splitlines())) == (1, 1)
            assert "Input/output error" in message
            assert contents(output.parent) == before
    assert statuses.count(1) > 3
    assert statuses[-1] == 0


def test_ctrl_c_leaves_everything_as_it_was(tmp_path, source, output):
    before = contents(tmp_path)
    assert finish(traced(source, output, "fallocate:signal=INT:when=1"))[0] == -signal.SIGINT
    assert contents(tmp_path) == before


def test_a_file_system_without_links_or_reservations(source, output):
    faults = ["linkat:error=EPERM", "fallocate:error=EOPNOTSUPP"]
    before = contents(output.parent)
    assert finish(traced(source, output, *faults, "pwrite64:error=EIO"))[0] == 1
    assert contents(output.parent) == before
    assert finish(traced(source, output, *faults)) == (0, "")
    assert names(output.parent) == ["m.onnx", "m.onnx.1.data"]
    assert answer(output) == answer(source)


def test_two_runs_at_once_do_not_mix(tmp_path, source, output):
    (tmp_path / "both").mkdir()
    target = tmp_path / "both" / "m.onnx"
    runs = [traced(model, target, "fsync:delay_enter=300ms:when=1") for model in (source, output)]
    assert [finish(process) for process in runs] == [(0, "")] * 2
    assert answer(target) in {answer(source), answer(output)}
    assert len(names(target.parent)) == 2


def test_an_input_that_changes_is_an_error(tmp_path, source, output):
    before = contents(output.parent)
    process = traced(source, output, "fallocate:delay_enter=300ms")
    while process.poll() is None:
        os.utime(source.with_name("m.onnx.data"))
        time.sleep(0.02)
    status, message = finish(process)
    assert status == 1
    assert "changed while it was being read" in message
    assert contents(output.parent) == before


def test_reports_go_to_streams_too(tmp_path, source):
    assert '"format_version"' in run("plan", source, "--json", "/dev/stdout").stdout
    assert "No space left" in run("plan", source, "--json", "/dev/full", status=1).stderr
