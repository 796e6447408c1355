"""The policy format, against the files in test/vectors."""

import re

import pytest
from support import postern

from lab.postern import ROOT

VECTORS = ROOT / "test" / "vectors"


def files_in(folder):
    return pytest.mark.parametrize(
        "file", sorted((VECTORS / folder).iterdir()), ids=lambda file: file.stem
    )


def test_every_rest_case_passes():
    result = postern("test", VECTORS / "rest.jsonl")
    assert (result.returncode, result.stdout) == (0, "432 passed, 0 failed\n")


@files_in("valid")
def test_a_policy_as_people_write_it_loads(file):
    result = postern("check", file)
    assert result.returncode == 0, result.stderr


@files_in("invalid")
def test_an_invalid_policy_is_refused_with_its_field_named(file):
    fields = file.read_text().splitlines()[0].removeprefix("# field: ")
    result = postern("check", file)
    assert (result.returncode, result.stdout) == (2, "")
    assert re.search(rf"^{re.escape(str(file))}:\d+:\d+: error: .*({fields})", result.stderr, re.M)
