"""Sizes, archives that can be planned but not folded, and files that are refused."""

import json

import pytest
from support.archives import CONFIG, PROGRAM, ROOT, Archive, meta, symbol, tensor, write_zip
from support.command import plan, run
from support.graphs import noise

S = symbol("s7")


def small():
    archive = Archive()
    archive.weight("w", noise(40, 60))
    archive.weight("v", noise(40, 60, seed=1))
    archive.input("x", (40, 60))
    archive.call("both", "mul.Tensor", meta((40, 60)), self="w", other="v")
    archive.call("y", "add.Tensor", meta((40, 60)), self="x", other="both")
    archive.output("y")
    return archive


def sized(expression, example=(S, 6), ranges=()):
    archive = Archive()
    archive.input("x", [example])
    archive.call("y", "torch.ops.mine.op.default", meta([expression], "uint8"), x="x")
    archive.output("y")
    archive.program["range_constraints"] = {"s7": {"min_val": 2, "max_val": None}, **dict(ranges)}
    return archive


def shape_of(report, name):
    return next(value["shape"] for value in report["graph"]["values"] if value["name"] == name)


@pytest.mark.parametrize(
    ("expression", "at_11"),
    [
        (f"Add(Mul(Integer(2), {S}), Integer(-1))", 2 * 11 - 1),
        (f"Add(Pow({S}, Integer(2)), {S}, Integer(3))", 11**2 + 11 + 3),
        (f"FloorDiv(Add({S}, Integer(-1)), Integer(4))", 10 // 4),
        (f"CeilDiv({S}, Integer(4))", 3),
        (f"Max(Integer(1), Min({S}, Integer(8)))", 8),
        (f"PythonMod(Mul(Integer(-1), {S}), Integer(7))", -11 % 7),
        (f"floor(Mul(Rational(2, 3), {S}))", 22 // 3),
        (f"CeilToInt(IntTrueDiv({S}, Integer(2)))", 6),
        (f"TruncToInt(Mul(Float('1.5', precision=53), ToFloat({S})))", 16),
    ],
)
def test_expressions_follow_the_input(tmp_path, expression, at_11):
    source = sized(expression).save(tmp_path / "m.pt2")
    assert shape_of(plan(source, "--shape", "x=11"), "y") == [at_11]


@pytest.mark.parametrize(
    "expression",
    [f"Zeta({S})", f"FloorDiv({S}, Integer(0))", f"Add({S}", "Identity(" * 5000, symbol("u0")],
    ids=["function", "zero", "unclosed", "deep", "unbounded"],
)
def test_what_cannot_be_followed_is_unknown(tmp_path, expression):
    report = plan(sized(expression).save(tmp_path / "m.pt2"), "--shape", "0=11")
    assert shape_of(report, "y") == [None] and report["run"]["unknown"]


def test_a_custom_call_without_tensors_is_in_doubt(tmp_path):
    archive = small()
    barrier = {"target": "torch.ops.mine.barrier.default", "inputs": [], "outputs": []}
    archive.graph["nodes"].append(barrier | {"metadata": {}})
    report = plan(archive.save(tmp_path / "m.pt2"))
    assert [doubt["value"] for doubt in report["run"]["unknown"]] == [None]
    (tmp_path / "plan.json").write_text(json.dumps(report))
    run("render", tmp_path / "plan.json", "-o", tmp_path / "plan.txt")
    assert "barrier" in (tmp_path / "plan.txt").read_text()


def test_an_argument_given_twice_is_refused(tmp_path):
    archive = small()
    archive.graph["nodes"][1]["inputs"].append({"name": "other", "arg": {"as_int": 1}})
    message = run("plan", archive.save(tmp_path / "m.pt2"), status=1).stderr
    assert "node 'y'" in message and "'other' twice" in message


def test_a_data_dependent_size_is_planned_at_its_bound(tmp_path):
    archive = sized(symbol("u0"), ranges={"u0": {"min_val": 0, "max_val": 1 << 20}})
    report = plan(archive.save(tmp_path / "m.pt2"), "--shape", "x=11")
    assert max(buffer["size_bytes"] for buffer in report["run"]["buffers"]) == 1 << 20


@pytest.mark.parametrize("example", [(S, 6), (f"Add(Mul(Integer(2), {S}), Integer(1))", 13)])
def test_an_unbound_symbol_takes_its_example(tmp_path, example):
    assert plan(sized(S, example).save(tmp_path / "m.pt2"))["assumed_dims"] == {"s7": 6}


def test_the_report_gives_a_symbols_range(tmp_path):
    source = sized(S, ranges={"s7": {"min_val": 4, "max_val": 50}}).save(tmp_path / "m.pt2")
    assert "x:0=6 (assumed, 4 to 50)" in run("plan", source).stdout
    assert "at most 50" in run("plan", source, "--shape", "x=51", status=2).stderr


@pytest.mark.parametrize("path", ["layers.3", "L['self'].layers.3"])
def test_a_node_is_named_with_its_module(tmp_path, path):
    archive = small()
    archive.graph["nodes"][1]["metadata"]["nn_module_stack"] = f"root,,Model;inner,{path},Layer"
    assert plan(archive.save(tmp_path / "m.pt2"))["graph"]["nodes"][-1]["module"] == "layers.3"


def on_meta(path):
    archive = small()
    archive.files["data/weights/weight_0"] = b""
    archive.config["v"]["path_name"] = "weight_0"
    return archive.save(path)


def from_2_7(path):
    program = json.dumps(small().program | {"schema_version": {"major": 8, "minor": 7}})
    entries = {"serialized_exported_program.json": program, "serialized_state_dict.pt": b"?"}
    return write_zip(path, entries | {"version": "8.7"})


def from_2_8(path):
    return write_zip(
        path, {PROGRAM: small().entries()[PROGRAM], "data/weights/model.pt": b"?"}, ROOT
    )


def with_file(name, content):
    return lambda path: write_zip(path, small().entries() | {name: content}, ROOT)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (on_meta, "meta device"),
        (from_2_7, "2.9 or later"),
        (from_2_8, "2.9 or later"),
        (lambda path: small().save(path, deflate=lambda name: True), "compressed"),
        (with_file("models/other.json", "{}"), "several programs"),
        (with_file("byteorder", "big"), "big-endian"),
    ],
)
def test_planned_in_full_but_not_folded(tmp_path, make, reason):
    source, whole = make(tmp_path / "m.pt2"), plan(small().save(tmp_path / "whole.pt2"))
    report = plan(source)
    assert report["model"]["weight_bytes"] == 2 * 40 * 60 * 4 and report["run"] == whole["run"]
    assert report["fold"]["nodes_after"] == 1
    assert reason in run("fold", source, "-o", tmp_path / "out.pt2", status=1).stderr
    assert not (tmp_path / "out.pt2").exists()


def refusal(source):
    message = run("plan", source, status=1).stderr
    assert message.count("\n") == 1 and str(source) in message
    return message.replace(str(source), "")


@pytest.mark.parametrize(
    ("entries", "kind"),
    [
        ({"m/data.pkl": "", "m/data/0": ""}, "checkpoint"),
        ({"m/data.pkl": "", "m/constants.pkl": ""}, "TorchScript"),
        ({"m/data/aotinductor/model/a.so": ""}, "AOTInductor"),
        ({"serialized_exported_program.json": '{"schema_version": {"major": 7}}'}, "2.6 or older"),
        ({"readme.txt": ""}, "no exported program"),
        ({}, "no exported program"),
    ],
)
def test_other_zips_are_named_with_the_way_to_export(tmp_path, entries, kind):
    message = refusal(write_zip(tmp_path / "m.pt2", entries))
    assert kind in message and "torch.export.save" in message


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda a: a.files.pop("data/weights/weight_0"), "weight 'w': the archive lacks"),
        (lambda a: a.files.update({"data/weights/weight_0": b"1234"}), "needs 9600 bytes"),
        (lambda a: a.config.pop("w"), "does not list it"),
        (lambda a: a.config["w"].update(tensor_meta=meta((60, 40))), "stored as float32[60, 40]"),
        (lambda a: a.config["w"].update(tensor_meta=meta((40, 60), offset=1)), "needs 9604 bytes"),
        (
            lambda a: a.config["w"]["tensor_meta"].update(meta((40, 60), strides=[2**62, 1])),
            "overflow",
        ),
        (lambda a: a.graph["tensor_values"].update(x=meta([-1])), "value 'x'"),
        (lambda a: a.graph["nodes"].reverse(), "'both' is read before"),
        (lambda a: a.graph["nodes"][1].update(outputs=[tensor("x")]), "'x' is made twice"),
        (lambda a: a.graph["nodes"][1].pop("target"), "node 1 lacks"),
        (lambda a: a.signature["input_specs"].pop(), "signature lists 2 inputs"),
        (lambda a: a.signature.pop("input_specs"), "signature lacks its list"),
        (lambda a: a.signature.update(output_specs={}), "signature lacks its list"),
        (lambda a: a.graph.update(inputs=dict(enumerate(a.graph["inputs"]))), "lacks its list"),
        (lambda a: a.program.update(schema_version={"major": 9, "minor": 1}), "update foldplan"),
        (lambda a: a.files.update({PROGRAM: '{"graph_module": '}), "malformed"),
        (lambda a: a.files.update({CONFIG: "[" * 100000}), "nested too deeply"),
    ],
)
def test_a_damaged_program_is_refused_with_the_cause(tmp_path, damage, cause):
    archive = small()
    damage(archive)
    assert cause in refusal(archive.save(tmp_path / "m.pt2"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-100], "cut short"),
        (lambda content: content[:5000] + content[6000:], "cut short"),
        (lambda content: content.replace(b"mul.Tensor", b"div.Tensor"), "checksum"),
        (lambda content: content.replace(b"weights/weight_1", b"weights/weight_0"), "twice"),
    ],
)
def test_a_damaged_zip_is_refused(tmp_path, damage, cause):
    source = small().save(tmp_path / "m.pt2")
    source.write_bytes(damage(source.read_bytes()))
    assert cause in refusal(source)
