"""The manual names every reason, audit field and metric that the code has, and no others."""

import re

from lab.postern import ROOT


def found(pattern, *files):
    texts = [file.read_text() for name in files for file in ROOT.glob(name)]
    return {word for text in texts for word in re.findall(pattern, text, re.MULTILINE)}


def first_column(page, heading):
    section = (ROOT / "docs/reference" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return set(re.findall(r"`(\w+)`", " ".join(cells)))


def test_every_reason_has_its_advice():
    reasons = found(r"^  (\w+),$", "policy/refusal.hpp")
    page = "troubleshooting.md"
    assert first_column(page, "Denials") | first_column(page, "Failures") == reasons


def test_every_audit_field_is_described():
    member = r'(?:members\.\w+\("|[,{]\\")(\w+)'
    fields = found(member, "proxy/telemetry/record.cpp")
    fields |= found(r'(?:set_field|add_to_list)\(\s*"(\w+)"', "filters/**/*.cpp")
    assert first_column("monitoring.md", "The audit log") == fields


def test_every_metric_is_described_and_the_rules_use_no_other():
    metrics = found(r'Metric \w+\{\s*"(postern_\w+)"', "proxy/**/*.cpp", "filters/**/*.cpp")
    assert first_column("monitoring.md", "Metrics") == metrics
    assert found(r"\bpostern_\w+", "deploy/monitoring/rules.yml") <= metrics
