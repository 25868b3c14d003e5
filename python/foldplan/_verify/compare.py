"""How far one call's outputs are from the original's."""

import math
from typing import Any, NamedTuple

import numpy as np

from foldplan._verify.report import Output

BLOCK = 1 << 20  # elements that are widened at once


class Result(NamedTuple):
    dtype: str  # the runtime's, as NumPy holds the narrow floats widened
    array: Any


Results = dict[str, Result]


def _float_error(got: Any, want: Any) -> tuple[float, str | None]:
    difference = largest = 0.0
    for start in range(0, want.size, BLOCK):
        wide = np.result_type(want, np.float64)
        ours, theirs = (x[start : start + BLOCK].astype(wide) for x in (got, want))
        finite = np.isfinite(theirs)
        if not np.isfinite(ours[finite]).all():
            return math.inf, "has NaN or infinity where the original has a number"
        if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
            return math.inf, "does not have the original's NaN or infinity"
        # A mask at the end of the range would hide every other difference.
        counted = finite & ((np.abs(theirs) < np.finfo(want.dtype).max / 4) | (ours != theirs))
        difference = max(difference, np.abs(ours[counted] - theirs[counted]).max(initial=0))
        largest = max(largest, np.abs(theirs[counted]).max(initial=0))
    return float(difference / (largest or 1)), None


def _error(got: Result | None, want: Result | None) -> tuple[float, str | None]:
    if not got or not want:
        return math.inf, "is missing" if want else "is not an output of the original"
    if (got.dtype, got.array.shape) != (want.dtype, want.array.shape):
        ours, theirs = (f"{x.dtype}{list(x.array.shape)}" for x in (got, want))
        return math.inf, f"is {ours}, not {theirs}"
    if want.array.dtype.kind in "fc":
        return _float_error(got.array.ravel(), want.array.ravel())
    if count := np.count_nonzero(got.array != want.array):
        return math.inf, f"differs in {count} of {want.array.size} elements"
    return 0.0, None


def compare(got: Results, want: Results, call: int, tolerance: float) -> list[Output]:
    """Floats may differ by the tolerance. All else must be equal."""
    errors = {name: _error(got.get(name), want.get(name)) for name in want | got}
    return [
        Output(name, call, error, not fault and error <= tolerance, fault)
        for name, (error, fault) in errors.items()
    ]
