"""The audit log, for a person."""

import json
import os
import pty
import subprocess

from support import postern
from support.clients import curl
from support.policies import HOST

from lab.postern import BINARY


def line(**keys):
    usual = {"time": "2026-01-31T12:00:00.000Z", "workload": "default", "decision": "deny"}
    request = {"binary": "/usr/bin/curl", "host": HOST, "port": 443, "method": "GET", "path": "/"}
    return json.dumps({**usual, "reason": "no_rule_matched", **request, **keys}) + "\n"


def on_a_terminal(*words, **env):
    ours, theirs = pty.openpty()
    subprocess.run([BINARY, *words], stdout=theirs, env=env, check=True)
    return os.read(ours, 65536).decode()


def test_records_are_aligned_filtered_and_summed_up(tmp_path):
    log = tmp_path / "audit.jsonl"
    allowed = line(decision="allow", reason=None, path="/fine", method="DELETE", status=204)
    damaged = ['{"time": "2026-\n', "\xff\n", line(port="443"), line()[:40]]
    log.write_text(line() + damaged[0] + allowed + line(workload="ci") + "".join(damaged[1:]))

    result = postern("log", log)
    rows = result.stdout.splitlines()
    assert len({row.index(HOST) for row in rows[:3]}) == 1
    assert rows[4] == "3 shown, 2 refused or audited"
    assert rows[5].split() == ["2", "/usr/bin/curl", HOST, "no_rule_matched"]
    assert [note.split(":")[1] for note in result.stderr.splitlines()] == ["2", "5", "6", "7"]
    assert "/fine" not in postern("log", "--denied", log).stdout
    assert "1 shown" in postern("log", "--workload", "ci", "-", input=log.read_text()).stdout
    assert postern("log", tmp_path / "missing").returncode == 2


def test_colour_is_for_terminals_and_never_the_workloads(tmp_path):
    log = tmp_path / "audit.jsonl"
    nasty = "\x1b]0;title\x07\x9b2J\r\u202e"
    log.write_text(line(**dict.fromkeys(["path", "binary", "host", "operation", "time"], nasty)))
    coloured = on_a_terminal("log", log)
    assert "\x1b[31m" in coloured and "\x1b]" not in coloured
    for plain in (on_a_terminal("log", log, NO_COLOR="1"), postern("log", log).stdout):
        assert "\\x1b]0;title" in plain and not set(plain) & set("\x1b\x07\x9b\u202e")


def test_a_followed_file_is_followed_through_rotation(tmp_path):
    log = tmp_path / "audit.jsonl"
    log.write_text(line(path="/first"))
    with subprocess.Popen([BINARY, "log", "--follow", log], stdout=subprocess.PIPE) as follower:
        try:
            assert b"/first" in follower.stdout.readline()
            log.rename(tmp_path / "old.jsonl")
            log.write_text(line(path="/second"))
            assert b"/second" in follower.stdout.readline()
        finally:
            follower.kill()


def test_with_no_file_the_server_is_asked(lab, serve):
    lab.name(HOST)
    server = serve("version: 1\n")
    curl(lab, f"https://{HOST}/first")
    server.record(path="/first")
    assert f"{HOST}/first  host_not_allowed" in postern("log", "--config", server.config).stdout
    assert "path: /first" in postern("suggest", "--config", server.config).stdout
    follower = lab.host.start(BINARY, "log", "-f", "--config", server.config, stdout=-1)
    assert b"/first" in follower.stdout.readline()
    curl(lab, f"https://{HOST}/second")
    assert b"/second" in follower.stdout.readline()
    assert server.stop() == 0 and follower.wait(30) == 0


def test_a_line_ends_with_where_it_came_from():
    origins = {
        "team/job-1": {"pod": "job-1", "namespace": "team", "source": "127.0.0.1"},
        "reviewer\\x1b": {"container_name": "reviewer\x1b", "source": "10.0.0.2"},
        "run 3": {"run": "3", "source": "10.0.0.2"},
    }
    log = "".join(line(**keys) for keys in origins.values()) + line(source="127.0.0.1")
    rows = postern("log", "-", input=log).stdout.splitlines()[:4]
    endings = [row.partition("no_rule_matched")[2].strip() for row in rows]
    assert endings == [*(f"({name})" for name in origins), ""]
    for flags in (["--from", "team"], ["--from", "team/job-1"], ["--run", "3"]):
        assert "\n1 shown" in postern("log", "-", *flags, input=log).stdout
