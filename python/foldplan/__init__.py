"""Fold a model's constants inside memory budgets, and plan its compile and run.

    plan = foldplan.plan("model.onnx", device_budget="8GiB", dim={"batch": 8})
    foldplan.fold("model.onnx", "folded.onnx", host_budget="1GiB").save("plan.svg")

A model is a path, an onnx.ModelProto, a torch.export.ExportedProgram or a torch.onnx.ONNXProgram.
A program's weights stream from where they lie, and are never copied whole. Options are the command
line's, with underscores for dashes. `progress(phase, done_bytes, total_bytes)` is called from
another thread; an exception from it cancels the work, as Ctrl-C does.
"""

from foldplan import _library
from foldplan._commands import fold, plan, split
from foldplan._errors import Error, OverBudgetError, UsageError
from foldplan._options import Options
from foldplan._plan import Plan

__all__ = ["Error", "Options", "OverBudgetError", "Plan", "UsageError", "fold", "plan", "split"]
__version__: str = _library.library().foldplan_version().decode()
