"""The policy's JSON Schema says what the loader does, and no more."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator
from support import postern

from lab.postern import ROOT

SCHEMA = json.loads((ROOT / "config/policy.schema.json").read_text())
VALIDATOR = Draft7Validator(SCHEMA)
STRANGER = "zzzzzzzzzzzzzzzzzzzz"  # So unlike any word that the loader lists all that it knows.
BOOLEANS = {"true", "false", "yes", "no", "on", "off"}

# What must stand beside a key before the loader reads it.
BESIDE = {
    "mcp": {"protocol": "mcp"},
    "config": {"middleware": "openshell/regex"},
    **dict.fromkeys(("tool", "params", "uri", "prompt"), {"method": "tools/call"}),
}
PROTOCOL_FOR = {
    **dict.fromkeys(("operation_type", "operation_name", "fields", "nested_fields"), "graphql"),
    **dict.fromkeys(("tool", "params", "uri", "prompt"), "mcp"),
}


def forms_of(node):
    if "$ref" in node:
        return forms_of(SCHEMA["definitions"][node["$ref"].split("/")[-1]])
    if "anyOf" in node and "type" not in node:
        return [form for one in node["anyOf"] for form in forms_of(one)]
    return [node]


def places(node, path=()):
    """Every place for a value, with the forms that it may take. 0 stands for a list's item."""
    yield path, forms_of(node)
    for form in forms_of(node):
        below = form.get("properties", {}) | form.get("then", {}).get("properties", {})
        if isinstance(form.get("additionalProperties"), dict):
            below["some"] = form["additionalProperties"]
        if "items" in form:
            below[0] = form["items"]
        for key, child in below.items():
            yield from places(child, (*path, key))


def document_with(value, path):
    if path[-2:] == ("rules", 0) and isinstance(value, dict):
        value = {"allow": {}, **value}
    for key in reversed(path):
        value = [value] if key == 0 else {**BESIDE.get(key, {}), key: value}
        if key in ("rules", "deny_rules", "ask_rules"):
            value["protocol"] = next((PROTOCOL_FOR[k] for k in path if k in PROTOCOL_FOR), "rest")
    return value


def loaders_words(value, pattern):
    """The words that the loader lists at each place, when it finds this value there."""
    paths = [path for path, _ in places(SCHEMA)]
    for number, path in enumerate(paths):
        Path(f"{number}.yaml").write_text(json.dumps(document_with(value, path)))
    result = postern("check", *(f"{number}.yaml" for number in range(len(paths))))
    found = re.findall(rf"^(\d+)\.yaml:.*{pattern} (.*)", result.stderr + result.stdout, re.M)
    return {paths[int(number)]: set(words.split(", ")) for number, words in found}


def test_both_know_the_same_keys_at_every_place():
    assert loaders_words({STRANGER: 1}, "the keys here are") == {
        path: set(form["properties"])
        for path, forms in places(SCHEMA)
        for form in forms
        if form.get("additionalProperties") is False
    }


def test_both_know_the_same_keywords_and_booleans_at_every_place():
    assert loaders_words(STRANGER, "is not one of") == {
        path: set(form.get("enum", BOOLEANS))
        for path, forms in places(SCHEMA)
        for form in forms
        if "enum" in form or form.get("type") == "boolean"
    }


def test_every_policy_that_loads_fits_the_schema():
    Draft7Validator.check_schema(SCHEMA)
    folders = ("config/examples", "test/vectors/policies", "test/vectors/valid")
    files = [file for folder in folders for file in (ROOT / folder).glob("*.yaml")]
    assert len(files) > 30
    for file in files:
        for fault in VALIDATOR.iter_errors(yaml.safe_load(file.read_text())):
            # The loader forgives letter case and quotes, which an editor may as well point out.
            plain = yaml.safe_load(fault.instance.lower()) if type(fault.instance) is str else None
            assert VALIDATOR.evolve(schema=fault.schema).is_valid(plain), (file, fault)


@pytest.mark.parametrize(
    "name",
    "access-unknown advisor-proposed enforcement-unknown persisted-mode-unknown port-missing "
    "port-too-large protocol-sql protocol-unknown query-any-empty rule-without-allow "
    "unknown-endpoint-key unknown-top-level-key".split(),
)
def test_the_schema_refuses_a_shape_that_the_loader_refuses(name):
    text = (ROOT / "test/vectors/invalid" / f"{name}.yaml").read_text()
    assert not VALIDATOR.is_valid(yaml.safe_load(text))
