"""Shared fixtures. GPU tests skip without a GPU, and every run ends with one line of totals."""

import ctypes
import fcntl
from functools import cache

import pytest


@cache
def has_gpu():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return not driver.cuInit(0) and not driver.cuDeviceGetCount(ctypes.byref(count)) and count.value


@pytest.fixture(autouse=True)
def turn_on_the_card(request):
    marked = request.node.get_closest_marker
    if not marked("gpu"):
        yield
        return
    if not has_gpu():
        pytest.skip("needs a CUDA device")
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if marked("whole_card") else fcntl.LOCK_SH)
        yield


@pytest.fixture
def source(tmp_path):
    """A model with a data file, in a folder of its own."""
    return saved(tmp_path / "in", seed=1)


@pytest.fixture
def output(tmp_path):
    """An earlier output, with other weights."""
    return saved(tmp_path / "out", seed=2)


def saved(folder, seed):
    from support.files import linear, save_external  # tests/torch runs without onnx

    folder.mkdir()
    return save_external(linear(seed), folder / "m.onnx")


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)

    skipped = count("skipped", "xfailed")
    totals = f"{count('passed', 'xpassed')} passed, {count('failed', 'error')} failed"
    reporter.write_line(f"{totals}, {skipped} skipped" if skipped else totals)
