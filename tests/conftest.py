"""Skips GPU tests where there is no GPU, and ends every run with one line of totals."""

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


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)

    skipped = count("skipped", "xfailed")
    totals = f"{count('passed', 'xpassed')} passed, {count('failed', 'error')} failed"
    reporter.write_line(f"{totals}, {skipped} skipped" if skipped else totals)
