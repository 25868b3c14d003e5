"""foldplan_lend and foldplan_lend_reader. tests/torch has the Python package's use of them."""

import ctypes
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int64, c_void_p

import numpy as np
import pytest
from support.command import FOLDPLAN, SANITIZED
from support.files import linear, linear_feed, save_external
from support.judge import assert_same, results

pytestmark = pytest.mark.skipif(SANITIZED, reason="Python cannot load a sanitized library")
READER = CFUNCTYPE(c_int, c_void_p, c_int64, c_void_p, c_int64)


class Borrower:
    """A job, and a model whose data file is only in memory."""

    def __init__(self, folder):
        self.library = ctypes.CDLL(str(next(FOLDPLAN.parent.glob("libfoldplan.so*"))))
        self.library.foldplan_job_new.restype = c_void_p
        self.library.foldplan_message.restype = c_char_p
        self.job = c_void_p(self.library.foldplan_job_new())
        self.paths = save_external(linear(), folder / "m.onnx", "data"), folder / "out.onnx"
        self.want = results(self.paths[0], linear_feed())
        self.data = np.fromfile(folder / "data", np.uint8)
        (folder / "data").unlink()

    def call(self, name, *arguments):
        return getattr(self.library, f"foldplan_{name}")(self.job, *arguments)

    def lend(self, size):
        return self.call("lend", b"data", c_void_p(self.data.ctypes.data), c_int64(size))

    def fold(self):
        return self.call("fold", *map(bytes, self.paths))


@pytest.fixture
def borrower(tmp_path):
    made = Borrower(tmp_path)
    yield made
    made.call("job_free")


def test_a_loan_serves_one_call(borrower):
    assert borrower.lend(len(borrower.data)) == borrower.fold() == 0
    assert_same(results(borrower.paths[1], linear_feed()), borrower.want)
    assert borrower.fold() == 1 and b"missing" in borrower.call("message")


def test_nothing_is_read_past_a_loan(borrower):
    assert borrower.lend(-1) == 2
    assert borrower.lend(len(borrower.data) - 1) == 0
    assert borrower.fold() == 1 and b"too short" in borrower.call("message")


@pytest.mark.parametrize("status", [0, 1])
def test_a_reader(borrower, status):
    @READER
    def read(user, offset, buffer, size):
        ctypes.memmove(buffer, borrower.data.ctypes.data + offset, size)
        return status

    assert borrower.call("lend_reader", b"data", c_int64(len(borrower.data)), read, None) == 0
    assert borrower.fold() == status
    assert borrower.paths[1].exists() == (status == 0)
    if status == 0:
        assert_same(results(borrower.paths[1], linear_feed()), borrower.want)
