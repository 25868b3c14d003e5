"""libfoldplan through ctypes: one job, with errors as exceptions and Ctrl-C as cancellation."""

import ctypes
import inspect
import os
import traceback
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from foldplan._errors import Error, OverBudgetError, UsageError
from foldplan._native import NATIVE, name_nvidia_packages
from foldplan._options import Pathlike, spellings

Progress = Callable[[str, int, int], object]
Reader = Callable[[int, int, int], object]  # takes an offset, an address to fill, and a size

FAILED, USAGE, OVER_BUDGET = 1, 2, 3

_PROGRESS = CFUNCTYPE(c_int, c_void_p, c_char_p, c_int64, c_int64)
_WARNING = CFUNCTYPE(None, c_void_p, c_char_p)
_READER = CFUNCTYPE(c_int, c_void_p, c_int64, c_void_p, c_int64)


@cache
def library() -> ctypes.CDLL:
    name_nvidia_packages()
    loaded = ctypes.CDLL(str(NATIVE / "lib" / "libfoldplan.so"))
    loaded.foldplan_job_new.restype = c_void_p
    loaded.foldplan_version.restype = loaded.foldplan_message.restype = c_char_p
    return loaded


class Job:
    """Its calls run in order on a thread of its own, as only a waiting interpreter sees Ctrl-C."""

    def __init__(self, progress: Progress | None = None) -> None:
        self._progress = progress
        self._stop: BaseException | None = None
        self._warnings: list[str] = []
        # The library keeps only their addresses.
        self._callbacks = _PROGRESS(self._on_progress), _WARNING(self._on_warning)
        self._on_read = _READER(self._read)
        self._lent: list[Any] = []  # readers, and the owners of memory
        self._thread = ThreadPoolExecutor(1, "foldplan")
        self._handle = c_void_p(self._thread.submit(library().foldplan_job_new).result())
        if not self._handle:
            raise MemoryError
        library().foldplan_on_progress(self._handle, self._callbacks[0], None)
        library().foldplan_on_warning(self._handle, self._callbacks[1], None)

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        """Cancels a call that is still running. A second Ctrl-C leaves it to end by itself."""
        self._stop = error
        self._thread.submit(self._free)
        self._thread.shutdown()

    def _free(self) -> None:
        library().foldplan_job_free(self._handle)
        self._lent.clear()

    def _on_progress(self, _: object, phase: bytes, done_bytes: int, total_bytes: int) -> bool:
        try:
            if self._progress and not self._stop:
                self._progress(phase.decode(), done_bytes, total_bytes)
        except BaseException as error:
            self._stop = error
        return self._stop is not None

    def _on_warning(self, _: object, text: bytes) -> None:
        self._warnings.append(text.decode(errors="replace"))

    def _read(self, index: int | None, offset: int, address: int, size: int) -> bool:
        try:
            self._lent[index or 0](offset, address, size)
        except BaseException as error:
            self._stop = error
            return True
        return False

    def lend(self, name: str, address: int, size: int, owner: object) -> None:
        self._lent.append(owner)
        self._call("lend", name.encode(), c_void_p(address), c_int64(size))

    def lend_reader(self, name: str, size: int, reader: Reader) -> None:
        index = c_void_p(len(self._lent))
        self._lent.append(reader)
        self._call("lend_reader", name.encode(), c_int64(size), self._on_read, index)

    def set(self, options: Mapping[str, object]) -> None:
        for name, value in options.items():
            for text in spellings(name, value):
                self.call("set", name.replace("_", "-"), text)

    def call(self, name: str, *arguments: Pathlike | None, may_exceed: bool = False) -> None:
        """Calls foldplan_NAME."""
        encoded = [None if text is None else os.fsencode(text) for text in arguments]
        if any(text and b"\0" in text for text in encoded):
            raise UsageError("a path or option holds a NUL character")
        self._call(name, *encoded, may_exceed=may_exceed)

    def _call(self, name: str, *arguments: object, may_exceed: bool = False) -> None:
        function = getattr(library(), f"foldplan_{name}")
        status = self._thread.submit(function, self._handle, *arguments).result()
        while self._warnings:
            warnings.warn(self._warnings.pop(0), stacklevel=_levels_to_caller())
        if self._stop:
            raise self._stop
        kind = {FAILED: Error, USAGE: UsageError, OVER_BUDGET: OverBudgetError}.get(status)
        if kind and not (kind is OverBudgetError and may_exceed):
            raise kind(library().foldplan_message(self._handle).decode(errors="replace"))


def _levels_to_caller() -> int:
    """The stack level, from our caller, of the first frame outside this package."""
    frames = enumerate(traceback.walk_stack(inspect.currentframe()))
    here = Path(__file__).parent
    return next((n for n, (f, _) in frames if Path(f.f_code.co_filename).parent != here), 1)
