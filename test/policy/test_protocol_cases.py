"""The cases on protocols, and those of every example policy, through `postern test`."""

import pytest
from support import postern

from lab.postern import ROOT

VECTORS = ROOT / "test" / "vectors"
EXAMPLES = ROOT / "config" / "examples"
FILES = [
    VECTORS / "protocols.jsonl",
    *sorted(VECTORS.glob("*additions.jsonl")),
    *sorted(EXAMPLES.glob("*.jsonl")),
]


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_every_case_passes(file):
    result = postern("test", file)
    assert result.stdout == f"{len(file.read_text().splitlines())} passed, 0 failed\n"


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.cases.jsonl")), ids=lambda file: file.stem)
def test_an_example_loads_without_a_warning(file):
    result = postern("check", str(file).replace(".cases.jsonl", ".yaml"))
    assert (result.returncode, result.stderr) == (0, "")
