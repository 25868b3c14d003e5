"""Paths, sizes and names as people really give them."""

import json
import os
import shutil
import subprocess

import onnx
import pytest
from support.archives import Archive, meta
from support.command import FOLDPLAN, fold, plan, run
from support.faults import finish, start
from support.files import answer, contents, linear, save_external
from support.graphs import F32, GIB, f32, graph, model, node, value


@pytest.fixture
def source(tmp_path):
    return save_external(linear(), tmp_path / "m.onnx")


@pytest.mark.parametrize(
    "name", ["my mödel (1).ONNX", "模型", "-o.onnx", "a'b\"c$d%s.bin", "x.onnx.txt"]
)
def test_any_name_will_do(tmp_path, name):
    folder = tmp_path / f"{name} folder"
    folder.mkdir()
    source = save_external(linear(), tmp_path / "m.onnx", f"{name}.weights")
    source.rename(tmp_path / name)
    done = run("fold", "-o", folder / name, "--json", "-", "--", name, cwd=tmp_path)
    assert json.loads(done.stdout)["model"]["path"] == name
    assert answer(folder / name) == answer(tmp_path / name)


def test_a_name_that_is_not_utf8(tmp_path):
    source = tmp_path / os.fsdecode(b"mod\xe8le.onnx")
    source.write_bytes(linear().SerializeToString())
    assert fold(source, source)["fold"]["nodes_after"] < 3


def test_read_only_folders(tmp_path, source):
    """Root may write anywhere, unless it gives up the capability."""
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    if subprocess.run(["env", *as_user, "true"], capture_output=True).returncode:
        pytest.skip("root cannot give up its rights here")

    def fold_to(output):
        command = [*as_user, FOLDPLAN, "fold", source, "-o", output, "--quiet"]
        return subprocess.run(command, capture_output=True, text=True)

    (tmp_path / "out").mkdir()
    tmp_path.chmod(0o555)
    elsewhere, beside = fold_to(tmp_path / "out" / "m.onnx"), fold_to(source)
    tmp_path.chmod(0o755)
    assert elsewhere.returncode == 0 and answer(tmp_path / "out" / "m.onnx") == answer(source)
    assert beside.returncode == 1
    assert "cannot write in its folder: Permission denied" in beside.stderr


@pytest.mark.parametrize("report", ["m.onnx.data", "out.onnx.data", "hints.json", "link.json"])
def test_a_report_never_replaces_a_file_of_either_model(tmp_path, source, report):
    (tmp_path / "hints.json").write_text('{"operators": {}}')
    (tmp_path / "link.json").symlink_to("m.onnx.data")
    before = contents(tmp_path)
    options = ["--hints", "hints.json", "--json", report]
    done = run("fold", source, "-o", "out.onnx", *options, status=1, cwd=tmp_path)
    assert "would replace" in done.stderr
    assert before.items() <= contents(tmp_path).items()
    assert answer(tmp_path / "out.onnx") == answer(source)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-o hints.json --hints hints.json", "would replace its own --hints"),
        ("-o out.onnx --json .", "this is a folder"),
        ("-o out.onnx --json hints.json/plan.json", "cannot write in its folder"),
        ("-o out.onnx --json absent/plan.json", "its folder does not exist"),
        ("-o v1..onnx", "onnx.load refuses"),
    ],
)
def test_a_name_that_will_not_do_is_refused_before_the_fold(tmp_path, source, words, cause):
    (tmp_path / "hints.json").write_text('{"operators": {}}')
    before = contents(tmp_path)
    assert cause in run("fold", source, *words.split(), status=1, cwd=tmp_path).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("8gb", 8 * 10**9),
        ("8 GiB", 8 * GIB),
        ("8g", 8 * GIB),
        ("8Gi", 8 * GIB),
        (" 1.5 gib ", 3 * GIB // 2),
    ],
)
def test_sizes(source, text, size):
    assert plan(source, "--device-budget", text)["device_budget"] == size


@pytest.mark.parametrize(
    ("content", "cause"),
    [("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"), ("<html>", "a web page")],
)
@pytest.mark.parametrize(
    "words", ["render bad -o out.svg", "pack bad -o out.csv", "plan m.onnx --hints bad"]
)
def test_a_failed_download_is_named_for_any_input(tmp_path, source, words, content, cause):
    (tmp_path / "bad").write_text(content)
    assert cause in run(*words.split(), status=1, cwd=tmp_path).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(tmp_path, source, encoding):
    text = '{\r\n"name": "Größe",\r\n"context_bytes": 12345\r\n}\r\n'
    (tmp_path / "card.json").write_bytes(text.encode(encoding))
    made = plan(source, "--target", tmp_path / "card.json", "--runtime", "torch")
    assert made["run"]["context_bytes"] == 12345


def test_a_host_program_with_a_decimal_comma(tmp_path, source, monkeypatch):
    """The command sets no locale, but the preloaded library takes the user's, as programs do."""
    made = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", "--no-archive", tmp_path / "comma"]
    if not shutil.which(made[0]) or subprocess.run(made, capture_output=True).returncode:
        pytest.skip("needs the locales package")
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    archive = Archive()
    archive.weight("w", f32([2, 4]))
    archive.input("x", (2,))
    archive.call("less", "mul.Tensor", meta((2,)), self="w", other=0.25)
    archive.call("y", "add.Tensor", meta((2,)), self="x", other="less", alpha=1.5)
    archive.output("y")
    archive.save(tmp_path / "m.pt2")
    seen = {}
    for locale in ("C", "comma"):
        monkeypatch.setenv("LC_ALL", locale)
        command = "fold m.pt2 -o out.pt2 --host-budget 1.5GiB --json p.json --timeline t.svg"
        assert finish(start(command.split(), cwd=tmp_path)).status == 0
        assert json.loads((tmp_path / "p.json").read_text())["host_budget"] == 3 * GIB // 2
        seen[locale] = [(tmp_path / name).read_bytes() for name in ("out.pt2", "t.svg")]
    assert seen["comma"] == seen["C"]
    assert subprocess.check_output(["locale", "decimal_point"]) == b",\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--device-budget", "1,5GiB"], "1.5GiB"),
        (["--device-budget", "8", "GiB"], "one word, 8GiB"),
        (["--device-budget", "8 gigs"], "not a size"),
        (["--device-budget", "-1"], "not a size"),
        (["--device-budget", "99999999999999999999GiB"], "not a size"),
        (["--devcie-budget", "8G"], "--device-budget?"),
        (["--device_budget", "8G"], "--device-budget?"),
        (["--jsno", "-"], "--json?"),
        (["--dim", "bacth=2"], "'batch'"),
        (["--dim", "Batch=2"], "'batch'"),
        (["--shape", "imgae=2x3"], "'image'"),
    ],
)
def test_mistakes_are_named_with_the_remedy(tmp_path, words, message):
    x, y = value("image", F32, "batch", 3), value("y", F32, "batch", 3)
    onnx.save(model(graph([node("Relu", "image", "y")], [x], [y])), tmp_path / "m.onnx")
    [line] = run("plan", tmp_path / "m.onnx", *words, status=2).stderr.splitlines()
    assert message in line
