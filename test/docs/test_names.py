"""The manual's tables name every reason, audit field and metric that the code has, and no other."""

import re

from lab.postern import ROOT
from tools.manual import as_it_should_be, names_in


def found(pattern, *files):
    texts = [file.read_text() for name in files for file in ROOT.glob(name)]
    return {word for text in texts for word in re.findall(pattern, text, re.MULTILINE)}


def test_the_pages_are_what_their_sources_give():
    for page in ROOT.glob("docs/**/*.md"):
        assert page.read_text() == as_it_should_be(page), f"{page}: run ./dev docs"


def test_every_reason_has_its_advice():
    assert names_in("reasons") == found(r"^  (\w+),$", "policy/refusal.hpp")


def test_every_audit_field_is_described():
    member = r'(?:members\.\w+\("|[,{]\\")(\w+)'
    fields = found(member, "proxy/telemetry/record.cpp")
    fields |= found(r'(?:set_field|add_to_list)\(\s*"(\w+)"', "filters/**/*.cpp")
    assert names_in("audit_fields") == fields


def test_every_metric_is_described_and_the_rules_use_no_other():
    metrics = found(r'Metric \w+\{\s*"(postern_\w+)"', "proxy/**/*.cpp", "filters/**/*.cpp")
    assert names_in("metrics") == metrics
    assert found(r"\bpostern_\w+", "deploy/monitoring/rules.yml") <= metrics


def test_each_promise_names_a_test_that_exists():
    named = names_in("promises")
    unit_tests = found(r"^TEST\w*\(\w+, (\w+)\)", "test/**/*_test.cpp")
    assert named and named <= found(r"^def (test_\w+)", "test/**/test_*.py") | unit_tests
