"""libfoldplan through ctypes: one job, with errors as exceptions and Ctrl-C as cancellation."""

import ctypes
import os
import threading
import warnings
from collections.abc import Callable, Mapping
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int64, c_void_p
from functools import cache
from pathlib import Path

Pathlike = str | os.PathLike[str]
Progress = Callable[[str, int, int], None]

FAILED, USAGE, OVER_BUDGET = 1, 2, 3
NATIVE = Path(__file__).parent / "native"

_PROGRESS = CFUNCTYPE(c_int, c_void_p, c_char_p, c_int64, c_int64)
_WARNING = CFUNCTYPE(None, c_void_p, c_char_p)


class Error(Exception):
    """Bad input, or a failed operation."""


class UsageError(Error, ValueError):
    """A wrong option."""


class OverBudgetError(Error):
    """The work cannot be done inside the budgets. The message says what would do."""


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(NATIVE / "lib" / "libfoldplan.so"))
    loaded.foldplan_job_new.restype = c_void_p
    loaded.foldplan_version.restype = loaded.foldplan_message.restype = c_char_p
    return loaded


def _spellings(name: str, value: object) -> list[str]:
    """The command-line arguments that a keyword argument stands for."""
    if value is None:
        return []
    if isinstance(value, bool):
        return [str(value).lower()]
    if isinstance(value, Mapping):
        return [f"{key}={text}" for key, item in value.items() for text in _spellings(name, item)]
    if isinstance(value, list | tuple):
        return ["x".join(map(str, value))] if name == "shape" else [str(item) for item in value]
    return [str(int(value) if isinstance(value, float) and value.is_integer() else value)]


class Job:
    def __init__(self, progress: Progress | None = None) -> None:
        self._handle = c_void_p(library().foldplan_job_new())
        if not self._handle:
            raise MemoryError
        self._progress = progress
        self._stop: BaseException | None = None
        self._warnings: list[str] = []
        # The library keeps only their addresses.
        self._callbacks = _PROGRESS(self._on_progress), _WARNING(self._on_warning)
        library().foldplan_on_progress(self._handle, self._callbacks[0], None)
        library().foldplan_on_warning(self._handle, self._callbacks[1], None)

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        library().foldplan_job_free(self._handle)

    def _on_progress(self, _: object, phase: bytes, done_bytes: int, total_bytes: int) -> bool:
        try:
            if self._progress and not self._stop:
                self._progress(phase.decode(), done_bytes, total_bytes)
        except BaseException as error:
            self._stop = error
        return self._stop is not None

    def _on_warning(self, _: object, text: bytes) -> None:
        self._warnings.append(text.decode(errors="replace"))

    def set(self, options: Mapping[str, object]) -> None:
        for name, value in options.items():
            for text in _spellings(name, value):
                self.call("set", name.replace("_", "-"), text)

    def call(self, name: str, *arguments: Pathlike | None, may_exceed: bool = False) -> None:
        """Calls foldplan_NAME. It runs on a thread, as only a waiting interpreter sees Ctrl-C."""
        encoded = [None if text is None else os.fsencode(text) for text in arguments]
        if any(text and b"\0" in text for text in encoded):
            raise UsageError("a path or option holds a NUL character")
        status, finished = FAILED, threading.Event()

        def work() -> None:
            nonlocal status
            try:
                status = getattr(library(), f"foldplan_{name}")(self._handle, *encoded)
            finally:
                finished.set()

        threading.Thread(target=work).start()
        while not finished.is_set():
            try:
                finished.wait()
            except BaseException as error:  # the job must not be freed while it runs
                self._stop = error
        while self._warnings:
            warnings.warn(self._warnings.pop(0), stacklevel=4)
        if self._stop:
            raise self._stop
        kind = {FAILED: Error, USAGE: UsageError, OVER_BUDGET: OverBudgetError}.get(status)
        if kind and not (kind is OverBudgetError and may_exceed):
            raise kind(library().foldplan_message(self._handle).decode(errors="replace"))
