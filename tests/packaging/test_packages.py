"""Each way of shipping foldplan works outside the checkout, in a clean environment."""

import shutil
import sys
import zipfile

import onnx
import pytest
from support.command import FOLDPLAN, ROOT
from support.files import linear_feed
from support.judge import assert_same, op_types, results
from support.shipping import building, call, make

HAS_CUDA = (FOLDPLAN.parent / "libfoldplan-cuda.so").exists()


def assert_folded(folder):
    assert "Transpose" not in op_types(onnx.load(folder / "out.onnx"))
    assert_same(*(results(folder / name, linear_feed()) for name in ("out.onnx", "in.onnx")))


def assert_works(folder, program):
    """Without Graphviz, it draws as DOT and as the HTML report. It finds its CUDA back end."""
    fold = [program, "fold", "in.onnx", "-o", "out.onnx"]
    call(*fold, "--graph", "plan.svg", "--graph", "plan.html", cwd=folder, PATH="/nowhere")
    assert_folded(folder)
    assert "digraph" in (folder / "plan.dot").read_text()
    assert "<svg" in (folder / "plan.html").read_text()
    on_card = ["sh", "-c", '"$@" --device cuda:999', "-", *fold]
    assert ("built without CUDA" not in call(*on_card, cwd=folder, status=1)) == HAS_CUDA


def assert_carries_its_libraries(folder, *files):
    found = [line.split() for line in call("ldd", *files).splitlines() if "=>" in line]
    outside = {name.split(".")[0] for name, _, path, _ in found if str(folder) not in path}
    assert outside <= {"libc", "libm", "libmvec", "libdl", "libpthread", "librt"}


def test_the_tarball(folder):
    make("dist", f"DIST={folder}/made/foldplan", f"TARBALL={folder}/foldplan.tar.gz")
    shutil.rmtree(folder / "made")
    call("tar", "xf", "foldplan.tar.gz", cwd=folder)
    program = folder / "foldplan" / "bin" / "foldplan"
    assert_carries_its_libraries(folder, program, *folder.glob("foldplan/lib/libfoldplan*"))
    assert_works(folder, program)


def test_the_wheel_from_the_source_distribution(folder):
    """Objects come from the build folder, so this checks the list of sources without compiling."""
    sdist = "import sys, setuptools.build_meta as b; b.build_sdist(sys.argv[1])"
    building(sys.executable, "-c", sdist, folder)
    call("tar", "xf", *folder.glob("foldplan-*.tar.gz"), cwd=folder)
    source = next(folder.glob("foldplan-*/"))
    (source / "build").symlink_to(FOLDPLAN.parent)
    pip = [sys.executable, "-m", "pip"]
    offline = ["-q", "--no-index", "--no-deps"]
    wheel = ["wheel", *offline, "--no-build-isolation", "-w", folder, source]
    building(*pip, *wheel, BUILD="build")
    shutil.rmtree(source)

    (wheel,) = folder.glob("foldplan-*-py3-none-*.whl")
    assert "foldplan/py.typed" in zipfile.ZipFile(wheel).namelist()
    call(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    call(*pip, "--python", folder / "env/bin/python", "install", *offline, wheel)
    assert_carries_its_libraries(folder, *folder.glob("env/lib/**/native/lib/libfoldplan*"))
    assert_works(folder, folder / "env/bin/foldplan")
    script = "import foldplan; print(foldplan.plan('in.onnx', device_budget='8GiB').fits)"
    assert call(folder / "env/bin/python", "-c", script, cwd=folder) == "True\n"


def test_the_installed_command(folder, prefix):
    assert_works(folder, prefix / "bin" / "foldplan")


def test_staged_install_and_uninstall(tmp_path):
    places = [f"DESTDIR={tmp_path}/a stage", "PREFIX=/opt/fp"]
    make("install", *places)
    staged = tmp_path / "a stage/opt/fp"
    assert "prefix=/opt/fp\n" in (staged / "lib/pkgconfig/foldplan.pc").read_text()
    assert (staged / "lib/libfoldplan.so").resolve().parent == staged / "lib"
    make("uninstall", *places)
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []


def test_the_library_exports_its_header_and_no_more(prefix):
    exported = call("nm", "-D", "--defined-only", "-j", prefix / "lib" / "libfoldplan.so").split()
    header = (prefix / "include" / "foldplan.h").read_text()
    assert [name for name in exported if f"{name}(" not in header] == []
    assert len(exported) == header.count("\nFOLDPLAN_API ")


@pytest.mark.parametrize("compiler", ["cc -std=c11", "c++ -x c++"])
def test_the_c_example_builds_with_pkg_config_alone(folder, prefix, compiler):
    search = {"PKG_CONFIG_PATH": prefix / "lib" / "pkgconfig"}
    flags = call("pkg-config", "--cflags", "--libs", "foldplan", **search).split()
    assert flags[0].startswith("-I/")
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    call(*compiler.split(), *strict, ROOT / "examples" / "fold.c", *flags, cwd=folder)
    assert "out.onnx" in call("./a.out", "in.onnx", "out.onnx", cwd=folder)
    assert_folded(folder)
    assert "absent.onnx" in call("./a.out", "absent.onnx", "out.onnx", cwd=folder, status=1)


def test_the_demo(tmp_path):
    make("demo", f"DEMO={tmp_path}")
    onnx.checker.check_model(tmp_path / "folded.onnx", full_check=True)
    assert op_types(onnx.load(tmp_path / "model.onnx")).count("Transpose") == 4
    assert "Transpose" not in op_types(onnx.load(tmp_path / "folded.onnx"))
    assert "<svg" in (tmp_path / "plan.svg").read_text()


def test_make_names_a_missing_dependency():
    said = make("PACKAGES=zlib absent-library", "check-deps", status=2)
    assert "cannot be built without: absent-library\n" in said


@pytest.mark.skipif(not HAS_CUDA, reason="needs nvcc")
def test_the_cuda_back_end_links_without_cudnn(tmp_path):
    library = tmp_path / "libfoldplan-cuda.so"
    make("HAS_CUDNN=", f"CUDA_BACK_END={library}", library)
    assert b"built without cuDNN" in library.read_bytes()
