"""Prints what ./dev must prepare for the tests that pytest's arguments select.

python3 -m lab.needs [PYTEST ARGUMENT...]
"""

import ast
import contextlib
import functools
import io
import re
import sys
from pathlib import Path

import pytest

# ./dev has a function need_NAME for each, and calls them in this order. A test has the need if the
# pattern is found in its id, which comes first, or in its file's text less the other tests there.
NEEDS = {
    "system": r"\Atest/system/",
    "node_packages": r"\b(node|npm|NODE)\b",
    "agents": r"\Atest/system/(agents|backends)/",
    "current_gh": r"\bcurrent_gh\b",
    "opa": r"\bopa/bin/opa\b",
    "uv": r"\Atest/system/registries/",
    "wasmer": r"\bwasmer/bin/wasmer\b",
    "kernel": r"\Atest/system/backends/",
    "engines": r"\Atest/system/backends/|\b(lab\.machine|support\.containers)\b",
    "kubectl": r"bin/kubectl\b",
    "kubernetes": r"\Atest/system/kubernetes/",
    "binary": r"\A(?!test/(unit|fuzz)/)",
    "bare_root": r"\blab\.debian\b",
    "first_release": r"\bFIRST_RELEASE\b",
    "unit_tests": r"\Atest/unit/",
    "fuzzer": r"\Atest/fuzz/",
}


@functools.cache
def parts_of(file: Path) -> tuple[str, dict[str, str]]:
    """What the file's tests share, and the text of each."""
    text = file.read_text()
    lines = text.splitlines()
    tests = {}
    for node in reversed(ast.parse(text).body):
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            first = min(one.lineno for one in [node, *node.decorator_list])
            place = slice(first - 1, node.end_lineno)
            tests[node.name] = "\n".join(lines[place])
            del lines[place]
    return "\n".join(lines), tests


class Selection:
    """A pytest plugin."""

    def __init__(self) -> None:
        self.texts: set[str] = set()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        # A file may fail to load for lack of the very thing that it needs.
        if report.failed and (file := Path(report.fspath)).is_file():
            self.texts.add(f"{report.nodeid}\n{file.read_text()}")

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            shared, tests = parts_of(item.path)
            name = item.nodeid.partition("[")[0]
            self.texts.add("\n".join([name, shared, tests.get(name.rpartition("::")[2], "")]))


def main(arguments: list[str]) -> None:
    """pytest itself reports what is wrong with the arguments, when the tests are run."""
    selection = Selection()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        pytest.main([*arguments, "--collect-only", "--numprocesses=0"], plugins=[selection])
    for name, pattern in NEEDS.items():
        if any(re.search(pattern, text) for text in selection.texts):
            print(name)


if __name__ == "__main__":
    main(sys.argv[1:])
