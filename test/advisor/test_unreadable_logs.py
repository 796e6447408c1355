"""`log` and `suggest` fail on a file that has no record, and pass over records of events."""

import gzip
import json
from pathlib import Path

import pytest
from support import postern

REFUSAL = {"decision": "deny", "reason": "host_not_allowed", "host": "a.example.test", "port": 443}
LINE = json.dumps({**REFUSAL, "binary": "/usr/bin/curl", "method": "GET", "path": "/"}) + "\n"
EVENTS = '{"event": "open", "host": "b.example.test", "port": 443}\n{"event": "reload"}\n'
pytestmark = pytest.mark.parametrize("command", ["log", "suggest"])


def read(command, content):
    Path("audit.jsonl").write_bytes(content)
    return postern(command, "audit.jsonl")


def test_a_file_without_a_record_is_an_error(command):
    for content, cause in (
        (b"version: 1\n", "none of its lines"),
        (json.dumps([REFUSAL], indent=1).encode(), "none of its lines"),
        (gzip.compress(LINE.encode()), "zcat"),
        (LINE.encode("utf-16"), "UTF-16"),
    ):
        result = read(command, content)
        assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr


def test_an_empty_log_and_one_with_a_damaged_line_are_read(command):
    assert read(command, b"\n").returncode == 0
    result = read(command, (LINE[:30] + "\n" + LINE).encode())
    assert result.returncode == 0 and "a.example.test" in result.stdout


def test_events_are_neither_requests_nor_damage(command):
    for requests in (LINE, ""):
        plain, mixed = read(command, requests.encode()), read(command, (EVENTS + requests).encode())
        assert (mixed.returncode, mixed.stdout, mixed.stderr) == (0, plain.stdout, plain.stderr)
