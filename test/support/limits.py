"""The manual's limits, from which the tests in test/limits take their figures."""

import contextlib
import functools
import re
import subprocess
import time
from collections import namedtuple

import pytest

from lab.postern import BINARY, is_sanitized
from tools.manual import tables

UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "s": 1, "m": 60, "h": 3600}

Row = namedtuple("Row", "table figure bounds")

# Marks a test as holding the row with this key, or whose text starts so. The `most` fixture gives
# the row's figure.
limit = pytest.mark.limit


def figure(text):
    """In bytes, in seconds, or as a count."""
    digits, unit = re.fullmatch(r"([\d,]+)(\w*)", text).groups()
    return int(digits.replace(",", "")) * UNITS[unit]


@functools.cache
def rows():
    """By their key. A fixed limit has none, and stands under its text."""
    found = {}
    for name, table in tables("limits").items():
        for row in table["rows"]:
            bounds = re.sub(r"\[(.*?)\]\(.*?\)|`", lambda link: link[1] or "", row["bounds"])
            found[row.get("names", [bounds])[0]] = Row(name, figure(row["figure"]), bounds)
    return found


def row_named(start):
    (name,) = [start] if start in rows() else [one for one in rows() if one.startswith(start)]
    return name


def memory_cap(size):
    """A prefix for a command. A sanitizer reserves terabytes, and cannot start under one."""
    return () if is_sanitized() else ("prlimit", f"--data={figure(size)}")


def capped(*words):
    """Runs a command of postern's that needs no network."""
    command = [*memory_cap("512MiB"), BINARY, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@contextlib.contextmanager
def lasts(seconds):
    """The block must not end sooner. A slow machine can only make that easier."""
    began = time.monotonic()
    yield
    assert time.monotonic() - began >= seconds
