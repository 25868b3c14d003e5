"""Runs foldplan with chosen calls to the C library going wrong, through tests/faults/inject.c."""

import os
import re
import shutil
import signal
import subprocess
from dataclasses import dataclass

from support.command import FOLDPLAN

ALLOCATIONS = "malloc,calloc,realloc,mmap,pthread_create"
READS = "open,stat,fstat,fstatat,pread"
WRITES = "openat,mkdir,fallocate,pwrite,copy_file_range,fflush,fsync"
NAMINGS = "linkat,renameat,unlinkat"
HALVE = 0
FOR_EVER = 1 << 60


def fault(calls, effect, first=1, last=FOR_EVER):
    """`effect` is an errno, minus a signal, or HALVE."""
    return f"{calls} {first} {last} {int(effect)}"


@dataclass
class Outcome:
    status: int
    lines: list[str]  # of standard error
    calls: int  # that the first fault's rule met


def start(arguments, *faults, **options):
    environment = os.environ | {
        "FAULTS": " ".join(faults),
        "LD_PRELOAD": str(FOLDPLAN.parent / "tests" / "inject.so"),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    return subprocess.Popen(
        [FOLDPLAN, *arguments, "--quiet"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
        env=environment,
        **options,
    )


def finish(process):
    try:
        text = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    report = re.search(r"injected: (\d+) (-?\d+)\n", text)
    if not report:
        assert process.returncode < 0, text
        return Outcome(process.returncode, text.splitlines(), 0)
    assert report[2] == "0", f"descriptors were left open: {text}"
    return Outcome(process.returncode, text.replace(report[0], "").splitlines(), int(report[1]))


def stopped(arguments, calls, turn=1):
    """A process that waits before that call, until it is sent SIGCONT."""
    process = start(arguments, fault(calls, -signal.SIGSTOP, turn, turn))
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    return process


def resume(process):
    process.send_signal(signal.SIGCONT)
    return finish(process)


def restore(folder, files):
    """The reverse of support.files.contents."""
    for path in folder.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
