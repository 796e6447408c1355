"""The manual's limits, the code's and the tests here are the same ones."""

import json
import re
from pathlib import Path

from support.limits import UNITS, capped, figure, row_named, rows

from lab.postern import ROOT


def test_every_limit_in_the_manual_has_a_test():
    tests = "".join(file.read_text() for file in Path(__file__).parent.glob("test_*.py"))
    assert set(map(row_named, re.findall(r'\blimit\("(.+?)"\)', tests))) == set(rows())


def test_the_manual_has_every_key_of_limits_with_its_default():
    header = (ROOT / "config/limits.hpp").read_text()
    defaults = {}
    for key, value in re.findall(r"^  \S+ (\w+) = (.+?);", header, re.MULTILINE):
        number, *shift = map(int, re.findall(r"\d+", value.replace("'", "")))
        unit = "".join(re.findall(r"chrono::(\w)", value))
        defaults[key] = number * UNITS[unit] << sum(shift)
    stated = {name: row.figure for name, row in rows().items() if row.table == "settable"}
    assert stated == defaults


def test_a_key_takes_the_range_that_the_manual_gives(tmp_path):
    def refused(limits):
        (tmp_path / "postern.yaml").write_text(json.dumps({"limits": limits}))
        errors = capped("check", "--config", tmp_path / "postern.yaml").stderr
        return set(re.findall(r"error: limits\.(\w+)", errors))

    for pattern, step in (r"(?:from|at least) (\d\w*)", -1), (r"(?:\d to|at most) (\d\w*)", 1):
        edges = {
            name: figure(found[1])
            for name, row in rows().items()
            if row.table == "settable" and (found := re.search(pattern, row.bounds))
        }
        assert len(edges) >= 5 and refused(edges) == set()
        assert refused({key: edge + step for key, edge in edges.items()}) == set(edges)
