"""Each way of shipping foldplan works outside the checkout, in a clean environment."""

import os
import shutil
import subprocess
import sys

import onnx
import pytest
from support.command import FOLDPLAN, ROOT
from support.files import linear
from support.judge import op_types

CALLER = r"""
#include <foldplan.h>
int main(int argc, char **argv)
{
    foldplan_job *job = foldplan_job_new();
    int status = argc == 3 ? foldplan_fold(job, argv[1], argv[2]) : FOLDPLAN_USAGE;
    foldplan_job_free(job);
    return status;
}
"""


def call(*command, cwd=None, **environment):
    environment = {"PATH": os.defpath, **environment}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make(*arguments):
    build = os.path.relpath(FOLDPLAN.parent, ROOT)
    call("make", "-s", f"BUILD={build}", *arguments, cwd=ROOT, **os.environ)


@pytest.fixture
def folder(tmp_path):
    onnx.save(linear(), tmp_path / "in.onnx")
    return tmp_path


def assert_folded(folder):
    assert "Transpose" not in op_types(onnx.load(folder / "out.onnx"))
    (folder / "out.onnx").unlink()


def assert_works_without_graphviz(folder, *command, **environment):
    arguments = ["fold", "in.onnx", "-o", "out.onnx", "--graph", "plan.svg", "--json", "plan.json"]
    call(*command, *arguments, cwd=folder, PATH="/nowhere", **environment)
    assert_folded(folder)
    assert "digraph" in (folder / "plan.dot").read_text()
    call(
        *command, "render", "plan.json", "-o", "p.html", cwd=folder, PATH="/nowhere", **environment
    )
    assert "<svg" in (folder / "p.html").read_text()


def test_the_tarball_carries_its_libraries(folder):
    make("dist", f"DIST={folder}/made/foldplan", f"TARBALL={folder}/foldplan.tar.gz")
    shutil.rmtree(folder / "made")
    call("tar", "xf", "foldplan.tar.gz", cwd=folder)
    program = folder / "foldplan" / "bin" / "foldplan"
    found = [line.split() for line in call("ldd", program).splitlines() if "=>" in line]
    outside = {name.split(".")[0] for name, _, path, _ in found if str(folder) not in path}
    assert outside <= {"libc", "libm", "libdl", "libpthread", "librt"}
    assert_works_without_graphviz(folder, program)


def test_install_and_uninstall(folder):
    prefix = folder / "prefix"
    make("install", f"PREFIX={prefix}")
    assert_works_without_graphviz(folder, prefix / "bin" / "foldplan")

    exported = call("nm", "-D", "--defined-only", "-j", prefix / "lib" / "libfoldplan.so").split()
    header = (prefix / "include" / "foldplan.h").read_text()
    assert [name for name in exported if f"{name}(" not in header] == []

    search = {"PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}
    flags = call("pkg-config", "--cflags", "--libs", "foldplan", **search).split()
    for compiler, source in ((["cc", "-std=c11"], "caller.c"), (["c++"], "caller.cc")):
        (folder / source).write_text(CALLER)
        call(*compiler, "-Wall", "-Wpedantic", "-Werror", source, *flags, cwd=folder)
        call("./a.out", "in.onnx", "out.onnx", cwd=folder)
        assert_folded(folder)

    manual = (prefix / "share" / "man" / "man1" / "foldplan.1").read_text()
    assert r"\-\-max\-growth" in manual
    script = f"""source {prefix}/share/bash-completion/completions/foldplan
        COMP_WORDS=({prefix}/bin/foldplan fold --max) COMP_CWORD=2; _foldplan; echo $COMPREPLY"""
    assert call("bash", "-c", script) == "--max-growth\n"

    make("uninstall", f"PREFIX={prefix}")
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []


PYTHON_CALLER = """
import os, signal, time, foldplan, onnx, pytest

model = onnx.load("in.onnx")
plan = foldplan.plan(model, device_budget="8GiB", keep=["Add"], exact=True)
assert plan.fits is True and plan["model"]["node_count"] == 3
assert foldplan.plan("in.onnx", device_budget=1024).fits is False
assert "<iframe" in plan._repr_html_() and "in" in str(plan)
plan.save("saved.dot")

with pytest.raises(foldplan.UsageError, match="host-budget"):
    foldplan.plan(model, host_budgets="1GiB")
with pytest.raises(foldplan.Error, match="absent.onnx"):
    foldplan.plan("absent.onnx")
with pytest.raises(foldplan.OverBudgetError):
    foldplan.fold(model, "out.onnx", host_budget="1KiB")
with pytest.raises(TypeError):
    foldplan.plan(3)

def interrupt(*_):
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.2)

with pytest.raises(KeyboardInterrupt):
    foldplan.fold(model, "out.onnx", progress=interrupt)
assert not os.path.exists("out.onnx")
assert foldplan.fold(model, "out.onnx")["fold"]["nodes_after"] < 3
"""


def test_the_python_package(folder):
    package = folder / "site" / "foldplan"
    shutil.copytree(ROOT / "python" / "foldplan", package)
    make("native", f"NATIVE={package}/native")
    search = {"PYTHONPATH": str(package.parent)}
    assert_works_without_graphviz(folder, sys.executable, "-m", "foldplan", **search)
    call(sys.executable, "-c", PYTHON_CALLER, cwd=folder, **search)
    assert_folded(folder)


def test_the_demo(tmp_path):
    make("demo", f"DEMO={tmp_path}")
    onnx.checker.check_model(tmp_path / "folded.onnx", full_check=True)
    assert op_types(onnx.load(tmp_path / "model.onnx")).count("Transpose") == 4
    assert "Transpose" not in op_types(onnx.load(tmp_path / "folded.onnx"))
    assert "<svg" in (tmp_path / "plan.svg").read_text()


def test_make_names_a_missing_dependency():
    command = ["make", "-s", "PACKAGES=zlib absent-library", "check-deps"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode != 0
    assert "cannot be built without: absent-library\n" in done.stderr
