"""The Python package, in this process."""

import os
import signal
import sys
import time

import numpy as np
import onnx
import pytest
from support.command import plan as plan_by_command
from support.command import run
from support.files import contents, linear, linear_feed, save_external
from support.graphs import F32, graph, model, node, value
from support.judge import assert_same, op_types, results
from support.manual import options_of
from support.pieces import LAYER, layers
from support.shipping import call


def test_a_model_in_memory_folds_and_leaves_only_its_output(foldplan, folder):
    model = linear()
    plan = foldplan.fold(model, folder / "out.onnx", host_budget=2**30)
    assert model == linear()
    assert set(contents(folder)) == {"in.onnx", "out.onnx"}
    assert len(op_types(onnx.load("out.onnx"))) == plan["fold"]["nodes_after"] < 3
    assert_same(results("out.onnx", linear_feed()), results("in.onnx", linear_feed()))


def test_a_plan_is_the_commands(foldplan, folder):
    path = layers(folder, 3, batch="batch")
    plan = foldplan.plan(path, device_budget="8GiB", dim={"batch": np.int64(7)}, keep={"m*"})
    want = plan_by_command(path, "--device-budget=8GiB", "--dim=batch=7", "--keep=m*")
    assert plan.fits is True
    assert plan["run"] == want["run"]
    assert foldplan.plan(path, device_budget="8GiB", shape={"x": (7, 64)})["run"] == want["run"]
    assert foldplan.plan(path, device_budget=0.8 * 12345).fits is False
    assert foldplan.plan(path, device_budget=None).fits is None


def test_split(foldplan, folder):
    room = {"device_budget": 2.5 * LAYER, "runtime": "onnxruntime", "compiler": "none"}
    plan = foldplan.split(layers(folder, 4), "pieces", **room)
    assert len(plan["partitions"]) == len(list(folder.glob("pieces/*.onnx"))) == 2


def test_a_plan_shows_and_saves_itself(foldplan, folder):
    plan = foldplan.plan("in.onnx")
    assert "in.onnx" in str(plan)
    assert plan._repr_html_().startswith("<iframe") and "&lt;svg" in plan._repr_html_()
    plan.save("plan.dot", focus="peak")
    plan.save("timeline.svg", "timeline")
    plan.save("plan.json")
    assert "digraph" in (folder / "plan.dot").read_text()
    assert "<svg" in (folder / "timeline.svg").read_text()
    assert foldplan.Plan((folder / "plan.json").read_text()) == plan


def test_errors_are_exceptions(foldplan):
    with pytest.raises(foldplan.UsageError, match="did you mean host_budget"):
        foldplan.plan("in.onnx", host_budgets="1GiB")
    with pytest.raises(foldplan.UsageError, match="NUL"):
        foldplan.plan("in.onnx\0")
    with pytest.raises(foldplan.Error, match="absent.onnx"):
        foldplan.plan("absent.onnx")
    with pytest.raises(foldplan.OverBudgetError, match="needs"):
        foldplan.fold("in.onnx", "out.onnx", host_budget="1KiB")
    with pytest.raises(TypeError, match="not int"):
        foldplan.plan(3)


def test_only_a_model_in_a_file_is_advised_a_command(foldplan, folder):
    path = layers(folder, 4)
    options = {"runtime": "onnxruntime", "compiler": "none", "device_budget": "40KiB"}
    by_path, in_memory = (foldplan.plan(model, **options) for model in (path, onnx.load(path)))
    assert by_path["advice"][0]["command"][:3] == ["foldplan", "split", str(path)]
    assert in_memory["advice"] == [advice | {"command": None} for advice in by_path["advice"]]
    assert "foldplan split" not in str(in_memory)


def test_errors_name_a_model_in_memory_and_not_its_temporary_file(foldplan, folder):
    with pytest.raises(foldplan.Error, match="^the ModelProto: "):
        foldplan.plan(onnx.ModelProto(ir_version=9))
    unloaded = onnx.load(save_external(linear(), folder / "ext.onnx"), load_external_data=False)
    with pytest.raises(foldplan.Error, match="pass the model's path"):
        foldplan.plan(unloaded)


@pytest.mark.parametrize(
    "options", [{"capacity": 1}, {"focus": "peak"}, {"fit": ["a", "b"]}, {"keep": [["a"]]}]
)
def test_an_option_that_would_be_dropped_or_garbled_is_refused(foldplan, options):
    with pytest.raises(foldplan.UsageError, match="see foldplan.Options"):
        foldplan.plan("in.onnx", **options)


def test_hints_and_a_target_may_be_dictionaries(foldplan, folder):
    ports = [value("x", F32, 4)], [value("y", F32, None)]
    custom = model(graph([node("Blur", "x", "y", domain="mine")], *ports), domains=["mine"])
    blur = {"outputs": [{"shape": (np.int64(250),), "dtype": "float32"}], "workspace_bytes": "1MiB"}
    card = {"memory_bytes": "2 GiB", "context_bytes": 12345}
    plan = foldplan.plan(custom, hints={"operators": {"Blur": blur}}, target=card)
    assert plan["run"]["steps"][0]["workspace_bytes"] == 2**20
    assert plan["graph"]["values"][-1]["size_bytes"] == 1000
    assert (plan["device_budget"], plan["run"]["context_bytes"]) == (2**31, 12345)
    with pytest.raises(foldplan.Error, match="^[^/]*hints: .*operatorz"):
        foldplan.plan(custom, hints={"operatorz": {}})


def test_diff_is_the_commands(foldplan, folder):
    path = layers(folder, 2, batch="batch")
    old, new = (foldplan.plan(path, dim={"batch": size}) for size in (100, 200))
    old.save("old.json")
    new.save("new.json")
    assert str(foldplan.diff(old, "new.json")) == run("diff", "old.json", "new.json").stdout
    assert foldplan.diff(old, new).passes and foldplan.diff(new, old, fail_above="5%").passes
    assert not foldplan.diff("old.json", new, fail_above="5%").passes
    assert foldplan.diff(old, new, fail_above=2**30).passes
    foldplan.diff(old, new).save("diff.txt")
    assert (folder / "diff.txt").read_text() == str(foldplan.diff(old, new))
    foldplan.diff(old, new).save("ours.svg", "timeline")
    run("diff", "old.json", "new.json", "--timeline", "theirs.svg")
    assert (folder / "ours.svg").read_text() == (folder / "theirs.svg").read_text()


def test_one_set_of_options_serves_plan_and_fold(foldplan, folder):
    path = layers(folder, 2, batch="batch")
    options = {"device_budget": "1GiB", "fit": "batch", "no_sync": True}
    assert foldplan.plan(path, **options)["fit"]["largest"] > 1
    assert foldplan.fold(path, "out.onnx", **options)["fit"] is None


def test_the_package_has_only_its_public_names(foldplan):
    assert [name for name in dir(foldplan) if name[0] != "_"] == foldplan.__all__


def test_saved_text_is_checked(foldplan):
    with pytest.raises(foldplan.Error, match="^format_version is 2, which needs a newer foldplan"):
        foldplan.Plan('{"format_version": 2}')
    with pytest.raises(foldplan.Error, match="^not a plan"):
        foldplan.Plan("plan.json")


def test_a_warning_points_at_the_caller(foldplan):
    with pytest.warns(UserWarning, match="--chunk") as caught:
        foldplan.plan("in.onnx", chunk=True)
    assert caught[0].filename == __file__


def test_an_exception_from_progress_cancels(foldplan, folder):
    with pytest.raises(ZeroDivisionError):
        foldplan.fold("in.onnx", "out.onnx", progress=lambda phase, *_: 1 / (phase != "fold"))
    assert set(contents(folder)) == {"in.onnx"}


def test_ctrl_c_cancels(foldplan, folder):
    def interrupt(phase, *_):
        if phase == "fold":
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.5)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            foldplan.fold(linear(), "out.onnx", progress=interrupt)
    finally:
        signal.signal(signal.SIGINT, before)
    assert set(contents(folder)) == {"in.onnx"}


def test_the_typed_options_are_the_commands(foldplan):
    reports = {
        "json",
        "graph",
        "timeline",
        "arena",
        "sweep-chart",
        "buffers",
        "quiet",
        "focus",
        "depth",
        "verbose",
    }
    wanted = (options_of("fold").keys() | options_of("plan").keys()) - reports
    assert {name.replace("_", "-") for name in foldplan.Options.__annotations__} == wanted


def test_the_folders_of_nvidias_packages_reach_the_library(with_package, tmp_path):
    (tmp_path / "nvidia/cudnn/lib").mkdir(parents=True)
    search = {"PYTHONPATH": f"{with_package['PYTHONPATH']}:{tmp_path}", "FOLDPLAN_CUDA_PATH": "/a"}
    script = "import foldplan, os; foldplan.__version__; os.system('echo $FOLDPLAN_CUDA_PATH')"
    folders = call(sys.executable, "-c", script, **search).strip().split(":")
    assert folders[:2] == ["/a", f"{tmp_path}/nvidia/cudnn/lib"]
