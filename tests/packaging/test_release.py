"""Programs that were written for release 0.1.0 still work. tests/stored tests its files.

In tests/stored/0.1.0/, the header, the schema and the runners are that release's own, and it wrote
plan.json with OPTIONS. The callers and commands.sh passed against it. Never change any of them.
"""

import json
import runpy
import shutil
import sys

import pytest
from support import schema
from support.command import run
from support.judge import assert_same, results
from support.pieces import LAYER, ON_CARD, layers, room, rows, split
from support.shipping import call
from support.stored import RELEASE, STORED, assert_holds

OPTIONS = "--dim batch=8 --device-budget 8GiB --host-budget 8GiB --device cpu --threads 1"
SCHEMA = json.loads((RELEASE / "plan.schema.json").read_text())


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored") / RELEASE.name


def test_its_command_lines(copy, with_package):
    call("sh", "commands.sh", cwd=copy, **with_package)


@pytest.mark.parametrize("header", ["its own", "today's"])
def test_a_c_program(copy, prefix, header):
    """With its own header it stands for a program that was built then, which asks for .so.0."""
    include = copy if header == "its own" else prefix / "include"
    library = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-l:libfoldplan.so.0"]
    call("cc", "-std=c11", "-Wall", "-Werror", f"-I{include}", "caller.c", *library, cwd=copy)
    call("./a.out", cwd=copy)
    assert (copy / "out.onnx").exists() and not (copy / "never.onnx").exists()


def test_a_python_program(copy, with_package):
    call(sys.executable, "caller.py", cwd=copy, **with_package)


def keys(rule, path=""):
    """Each key's path in a schema, with its types and the values that it is limited to."""
    found = {path: (rule.get("type"), rule.get("enum"), rule.get("const"))}
    for name, member in rule.get("properties", {}).items():
        found |= keys(member, f"{path}.{name}")
    return found | (keys(rule["items"], f"{path}[]") if "items" in rule else {})


def test_plans_have_its_keys_and_types():
    """Every test that makes a plan checks it against today's schema."""
    then, now = keys(SCHEMA), keys(schema.SCHEMA)
    assert {path: now.get(path) for path in then} == then


def test_the_keys_keep_their_meaning():
    """Wording, times and estimates may change, so this compares what follows from the model."""
    then = json.loads((RELEASE / "plan.json").read_text())
    done = run("plan", "model.onnx", *OPTIONS.split(), "--json", "-", cwd=RELEASE)
    now = schema.check(json.loads(done.stdout), SCHEMA)
    for key in ("fits_reason", "phases", "advice", "compile"):
        del then[key]
    del then["fold"]["host_peak_bytes"], then["run"]["context_bytes"]
    del then["partitions"][0]["device_peak_bytes"]
    assert_holds(now, then)


@pytest.mark.parametrize(
    ("residency", "options"),
    [
        ("in_turn", room(2)),
        ("in_turn", room(4)),
        ("in_turn", [*room(1), "--chunk", "--reorder"]),
        ("all", [*ON_CARD, "--device-budget=8GiB", f"--host-budget={int(2.5 * LAYER)}"]),
    ],
)
def test_its_runner_on_a_new_split(tmp_path, residency, options):
    path = layers(tmp_path, 6, batch="batch")
    _, manifest = split(path, tmp_path / "pieces", "--dim=batch=2", *options)
    assert len(manifest["pieces"]) > 1 and manifest["residency"] == residency
    model = runpy.run_path(RELEASE / "run_pieces_onnxruntime.py")["Pieces"](tmp_path / "pieces")
    for count in (2, 3):
        assert_same([model(rows(count))["y"]], results(path, rows(count)))


def types(item):
    """The item with a type in the place of each value, and only the first of each list."""
    if isinstance(item, dict):
        return {key: types(member) for key, member in item.items()}
    return list(map(types, item[:1])) if isinstance(item, list) else type(item)


def test_a_manifest_has_its_keys(tmp_path):
    then = json.loads((STORED / "1" / "split" / "manifest.json").read_text())
    path = layers(tmp_path, 2, batch="batch")
    _, now = split(path, tmp_path / "pieces", "--dim=batch=2", *room(1))
    assert_holds(types(now), types(then), "manifest")
