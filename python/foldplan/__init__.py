"""Predict how much memory a model will take, and write a model that fits.

    plan = foldplan.plan("model.onnx", device_budget="8GiB", dim={"batch": 8})
    foldplan.fold("model.onnx", "folded.onnx", host_budget="1GiB").save("plan.svg")
    assert foldplan.verify("model.onnx", "folded.onnx")
    foldplan.split("model.pt2", "pieces", device_budget="8GiB")
    model = foldplan.load("pieces", device="cuda")

A model is a path, an onnx.ModelProto, a torch.export.ExportedProgram or a torch.onnx.ONNXProgram.
A program's weights stream from where they lie, and are never copied whole. Options are the command
line's, with underscores for dashes. `progress(phase, done_bytes, total_bytes)` is called from
another thread; an exception from it cancels the work, as Ctrl-C does.
"""

from foldplan import _library
from foldplan._commands import fold, plan, split
from foldplan._diff import Diff, diff
from foldplan._errors import Error, OverBudgetError, UsageError
from foldplan._options import Options
from foldplan._plan import Plan
from foldplan._split import Split, load
from foldplan._verify import verify
from foldplan._verify.report import Verification

__all__ = [
    "Diff",
    "Error",
    "Options",
    "OverBudgetError",
    "Plan",
    "Split",
    "UsageError",
    "Verification",
    "diff",
    "fold",
    "load",
    "plan",
    "split",
    "verify",
]
__version__: str


def __getattr__(name: str) -> str:
    """Asks for the version late, since `load` needs no native library."""
    if name != "__version__":
        raise AttributeError(f"module 'foldplan' has no attribute '{name}'")
    return str(_library.library().foldplan_version().decode())
