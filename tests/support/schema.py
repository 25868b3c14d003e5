"""Checks plans against docs/plan.schema.json, fast enough to do so in every test.

This knows only the keywords that the schema uses. tests/viz/test_json.py has jsonschema itself
judge a few plans.
"""

import json
from pathlib import Path

SCHEMA = json.loads((Path(__file__).resolve().parents[2] / "docs/plan.schema.json").read_text())
TYPES = {
    dict: {"object"},
    list: {"array"},
    str: {"string"},
    int: {"integer", "number"},
    float: {"number"},
    bool: {"boolean"},
    type(None): {"null"},
}
SAMPLE = 200  # about this many items of a longer list are checked


def check(item, schema=SCHEMA, where="plan"):
    """Returns `item`, having asserted that it conforms."""
    if wanted := schema.get("type"):
        allowed = [wanted] if isinstance(wanted, str) else wanted
        assert TYPES[type(item)].intersection(allowed), f"{where} is {item!r}, not {wanted}"
    assert item == schema.get("const", item), f"{where} is {item!r}"
    assert item in schema.get("enum", [item]), f"{where} is {item!r}"
    if isinstance(item, dict):
        missing = set(schema.get("required", ())) - set(item)
        assert not missing, f"{where} lacks {missing}"
        for key, member in item.items():
            rule = schema.get("properties", {}).get(key, schema.get("additionalProperties", {}))
            check(member, rule, f"{where}.{key}")
    elif isinstance(item, list):
        for member in item[:: len(item) // SAMPLE + 1]:
            check(member, schema.get("items", {}), f"{where}[]")
    elif isinstance(item, int):
        assert item >= schema.get("minimum", item), f"{where} is {item}"
    return item
