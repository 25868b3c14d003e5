"""Uses every Python name and argument of release 0.1.0. Run it in a copy of tests/stored/0.1.0/."""

from pathlib import Path

import foldplan
import onnx
from foldplan import Error, Options, OverBudgetError, Plan, UsageError, fold, plan, split


def raises(kind, function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except kind:
        return True


options = Options(
    host_budget="8GiB",
    device_budget=80e9,
    fold_host_budget=2**30,
    fold_device_budget=None,
    device="cpu",
    dim={"batch": 2},
    shape={"x": (2, 16)},
    freeze_shapes=True,
    max_growth="unlimited",
    fold_quantized=True,
    keep=["Re?u", "up"],
    exact=True,
    no_rewrite=True,
    no_fold=False,
    reorder=True,
    threads=2,
    tile_size="1MiB",
    no_sync=True,
    runtime="torch",
    conv_algo="im2col",
    attention="math",
    iterations=3,
    retain_outputs="all",
    hints=Path("../1/hints.json"),
    target="../1/target.json",
    compiler="inductor,host=2",
    resident=2**30,
)

phases = []
made = plan(model="model.onnx", progress=lambda name, done, total: phases.append(name), **options)
assert phases and made.fits is True and made["device_budget"] == 80 * 10**9
assert fold(model=Path("model.onnx"), output="frozen.onnx", progress=None, **options).fits
assert split(model="model.onnx", folder="pieces", progress=None, **options)["partitions"]
assert fold(onnx.load("model.onnx"), "out.onnx", keep="Relu")["fold"]["nodes_after"] == 3
assert plan("model.onnx", dim={"batch": 8}, device_budget=1024).fits is False
assert plan("model.onnx", fit="batch", device_budget="1GiB")["fit"]

stored = Plan(text=Path("plan.json").read_text())
assert "run" in stored and len(stored) == len(dict(stored))
assert "model.onnx" in repr(stored) and stored._repr_html_()
stored.save("graph.dot", focus="peak", depth=1)
stored.save("time.svg", "timeline")
stored.save(path=Path("arena.svg"), format="arena")
assert all(Path(name).stat().st_size for name in ("graph.dot", "time.svg", "arena.svg"))

assert raises(Error, plan, "absent.onnx")
assert raises(UsageError, plan, "model.onnx", no_such_option=1)
assert raises(OverBudgetError, fold, "model.onnx", "never.onnx", host_budget="1KiB")
assert issubclass(OverBudgetError, Error)
assert issubclass(UsageError, Error) and issubclass(UsageError, ValueError)
assert foldplan.__version__
