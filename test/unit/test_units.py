"""Runs the C++ unit tests, built with ASan and UBSan, one suite at a time."""

import re
import subprocess

import pytest

from lab.postern import ROOT

PROGRAM = ROOT / "build" / "sanitized" / "test" / "unit" / "unit_tests"


def suites():
    """From the source, since the program is built only once one of these is selected."""
    source = "".join(file.read_text() for file in ROOT.glob("test/**/*_test.cpp"))
    plain = re.findall(r"^TEST(?:_F)?\((\w+),", source, re.MULTILINE)
    instances = re.findall(r"^INSTANTIATE_TEST_SUITE_P\((\w+), (\w+),", source, re.MULTILINE)
    return sorted({*plain, *map("/".join, instances)})


def test_every_suite_is_built_and_run():
    listing = subprocess.run([PROGRAM, "--gtest_list_tests"], capture_output=True, check=True)
    assert sorted(re.findall(r"^(\S+)\.", listing.stdout.decode(), re.MULTILINE)) == suites()


@pytest.mark.parametrize("suite", suites())
def test_suite(suite):
    result = subprocess.run(
        [PROGRAM, f"--gtest_filter={suite}.*", "--gtest_brief=1"],
        env={"RC_PARAMS": "seed=1 max_success=500", "UBSAN_OPTIONS": "print_stacktrace=1"},
        capture_output=True,
        timeout=600,
    )
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
