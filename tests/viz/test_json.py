"""The plan JSON: its schema, reading it back, and refusing what is not a plan."""

import copy
import json
import random

import jsonschema
import onnx
import pytest
from support import graphs, pictures, schema
from support.command import fold, run
from support.graphs import F32, node, value


def doubtful_model():
    nodes = [node("Mystery", "x", "a", domain="custom"), node("NonZero", "x", "b")]
    outputs = [onnx.helper.make_empty_tensor_value_info("a"), value("b", graphs.I64, 2, None)]
    body = graphs.graph(nodes, [value("x", F32, "batch", 4)], outputs)
    return graphs.model(body, domains=["custom"])


def test_jsonschema_accepts_each_kind_of_plan(tmp_path, cut):
    validator = jsonschema.Draft202012Validator(schema.SCHEMA)
    validator.check_schema(schema.SCHEMA)
    validator.validate(cut[1])
    validator.validate(pictures.saved_plan(tmp_path, doubtful_model(), "--device-budget", "1")[1])
    validator.validate(fold(tmp_path / "model.onnx", tmp_path / "out.onnx"))


def test_the_quick_check_refuses_a_wrong_plan(whole):
    for wrong in ({"fits": 0}, {"format_version": 2}, {"device_budget": -1}, {"run": {}}):
        with pytest.raises(AssertionError):
            schema.check(whole[1] | wrong)


def test_what_is_unknown_is_null(tmp_path):
    _, plan = pictures.saved_plan(tmp_path, doubtful_model())
    mystery = next(v for v in plan["graph"]["values"] if v["name"] == "a")
    assert [mystery[key] for key in ("dtype", "shape", "size_bytes")] == [None] * 3
    assert plan["assumed_dims"] == {"batch": 1}
    assert plan["fits"] is plan["device_budget"] is plan["fold"]["measured"] is None


def test_a_plan_reads_back_unchanged(tmp_path, cut):
    doubtful, _ = pictures.saved_plan(tmp_path, doubtful_model())
    run("fold", tmp_path / "model.onnx", "-o", tmp_path / "o.onnx", "--json", tmp_path / "f.json")
    for path in (cut[0], doubtful, tmp_path / "f.json"):
        run("render", path, "-o", tmp_path / "again.json")
        assert (tmp_path / "again.json").read_bytes() == path.read_bytes()


def test_a_bom_crlf_and_new_keys_are_accepted(tmp_path, whole):
    text = json.dumps(whole[1] | {"from_the_future": [1]}, indent=1, sort_keys=True)
    (tmp_path / "plan.json").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    run("render", tmp_path / "plan.json", "-o", tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == whole[1]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_a_plan_that_went_through_powershell_reads_whole(tmp_path, whole, encoding):
    plan = changed(whole[1], ["graph", "nodes", 0, "name"], "é层😀" * 300)
    as_doubles = json.loads(json.dumps(plan), parse_int=float)
    mark = "\ufeff" if encoding.endswith("be") else ""
    text = mark + json.dumps(as_doubles, ensure_ascii=False)
    (tmp_path / "plan.json").write_bytes(text.encode(encoding))
    run("render", tmp_path / "plan.json", "-o", tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == plan


def core_of(item, rule=schema.SCHEMA):
    """Only the keys that the schema requires."""
    if isinstance(item, list):
        return [core_of(member, rule.get("items", {})) for member in item]
    if isinstance(item, dict) and "required" in rule:
        return {key: core_of(item[key], rule["properties"][key]) for key in rule["required"]}
    return item


def test_the_core_keys_are_enough_to_draw(tmp_path, cut):
    _, doubtful = pictures.saved_plan(tmp_path, doubtful_model())
    for plan in (doubtful, cut[1]):
        (path := tmp_path / "core.json").write_text(json.dumps(core_of(plan)))
        run("render", path, "-o", tmp_path / "again.json", "--graph", tmp_path / "a.dot")
        again = json.loads((tmp_path / "again.json").read_text())
        assert again["assumed_dims"] == plan["assumed_dims"]
        assert again["run"]["peak_step"] == plan["run"]["peak_step"]
        assert pictures.step_bytes(again) == pictures.step_bytes(plan)
        assert [(v["size_bytes"], v["role"]) for v in again["graph"]["values"]] == [
            (v["size_bytes"], v["role"].replace("folded", "weight"))
            for v in plan["graph"]["values"]
        ]
    summary = pictures.render(path, ".txt").read_text()
    assert summary.startswith("Fits in") and "offload" in summary


def changed(plan, keys, new):
    plan = parent = copy.deepcopy(plan)
    for key in keys[:-1]:
        parent = parent[key]
    parent[keys[-1]] = new
    return plan


@pytest.mark.parametrize(
    ("keys", "new", "message"),
    [
        (["format_version"], 2, "format_version is 2"),
        (["format_version"], None, "not a plan"),
        (["run"], {}, "run: 'fits' is missing"),
        (["run", "order", 0], 10**6, "run: order: item 0: there is no node 1000000"),
        (["run", "order"], [0] * 1000, "steps for an order of 1000"),
        (["run", "peak_step"], 10**6, "there is no step"),
        (["run", "peak_bytes"], -5, "peak_bytes: expected a whole number"),
        (["run", "buffers", 5, "last"], 0, "ends before it begins"),
        (["run", "buffers", 0, "values"], [2**32], "there is no value"),
        (["graph", "nodes", 3, "parent"], 3, "before its parent"),
        (["graph", "nodes", 3, "id"], 4, "its position"),
        (["graph", "nodes", 3, "name"], None, "expected a string"),
        (["graph", "values", 0, "shape"], [1] * 17, "list of dimensions"),
        (["graph", "values", 0, "role"], "ghost", "'ghost' is not a known word"),
        (["graph", "values", 0, "dtype"], "float23", "expected a dtype"),
        (["run", "peak_node"], 0, "not the node that runs at peak_step"),
        (["run", "peak_bytes"], 0.5, "expected a whole number"),
        (["assumed_dims"], {"n": "1"}, "assumed_dims: 'n': expected a whole number"),
        (["partitions", 0, "nodes"], [0], "they hold 1 nodes"),
        (["partitions", 0, "nodes", 0], None, "partitions: item 0: nodes: item 0"),
    ],
)
def test_a_damaged_plan_gets_one_line(tmp_path, whole, keys, new, message):
    (tmp_path / "bad.json").write_text(json.dumps(changed(whole[1], keys, new)))
    errors = run("render", tmp_path / "bad.json", "-o", tmp_path / "out.dot", status=1).stderr
    assert message in errors and "bad.json" in errors and errors.count("\n") == 1
    assert not (tmp_path / "out.dot").exists()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b'{"format_version": 1, "format_version": 1}',
        b"\x08\x09\x12\x07pytorch",
        b'{"format_version": 1, "r',
    ],
)
def test_other_files_are_not_plans(tmp_path, content):
    (tmp_path / "x.json").write_bytes(content)
    errors = run("render", tmp_path / "x.json", "-o", tmp_path / "x.dot", status=1).stderr
    assert "not a plan" in errors


def places(item, keys=()):
    yield keys
    if isinstance(item, dict | list):
        for key in item if isinstance(item, dict) else range(min(len(item), 3)):
            yield from places(item[key], (*keys, key))


def test_any_plan_that_is_accepted_can_be_drawn(tmp_path):
    path, plan = pictures.saved_plan(tmp_path, pictures.tower(2), "--device-budget", "8GiB")
    chance, drawn = random.Random(1), 0
    for keys in chance.sample(list(places(plan))[1:], 160):
        if drawn > 50:
            break
        new = chance.choice([None, 0, 1, 2**63 - 1, "", []])
        path.write_text(json.dumps(changed(plan, keys, new)))
        for output in ("out.txt", "out.html"):
            done = run("render", path, "-o", tmp_path / output, status=None, env={"PATH": ""})
            assert done.returncode in (0, 1), (keys, new, done.stderr)
            drawn += done.returncode == 0
    assert drawn > 50


@pytest.mark.parametrize(
    ("content", "place", "cause"),
    [
        ('{"a": 1,\n "é": [1, 2,]}', "line 2, column 13", "comma must not follow"),
        ('{"a": 1\r\n  "b": 2}', "line 2, column 3", "expected ',' or '}'"),
        ("{'a': 1}", "line 1, column 2", "a key in double quotes"),
        ('{"a": "b,\n"c": 1}', "line 1, column 7", "closing quote"),
        ('{"a": True}', "line 1, column 7", "near 'True}'"),
        ('{"a": [1e999]}', "line 1, column 8", "expected a number"),
        ('{"a": "C:\\models"}', "line 1, column 7", "bad escape"),
        ('{"a": {"b": 1, "\\u0062": 2}}', "line 1, column 16", "duplicate key"),
        ('{"a": "caf\udce9"}', "line 1, column 11", "not UTF-8"),
        ('{"a": 1} {', "line 1, column 10", "the end of the file"),
        ('{"a": [', "line 1, column 8", "ends too early"),
        ("[" * 1000, "line 1, column 202", "nested too deeply"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_malformed_json_is_located(tmp_path, content, place, cause):
    (tmp_path / "x.json").write_bytes(content.encode(errors="surrogateescape"))
    errors = run("render", tmp_path / "x.json", "-o", tmp_path / "x.dot", status=1).stderr
    assert f"{place}:" in errors and cause in errors


def test_keys_and_words_may_be_escaped(tmp_path, whole):
    text = json.dumps(whole[1]).replace('"role": "input"', r'"r\u006fle": "inpu\u0074"')
    assert r"\u006f" in text
    (tmp_path / "plan.json").write_text(text)
    assert json.loads(pictures.render(tmp_path / "plan.json", ".copy.json").read_text()) == whole[1]
