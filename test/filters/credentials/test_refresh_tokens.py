"""A refresh token that the server has rotated outlasts the process that received it."""

import json
import stat
import subprocess

import pytest
from support.credentials import credential
from support.oauth2 import TokenServer, oauth2

from lab.namespace import wait_for
from lab.postern import Postern


@pytest.fixture
def start(lab):
    """Starts one more postern on the same state folder."""

    def start(token="configured", **keys):
        source = oauth2(**{"refresh_token": {"env": "TOKEN"}, **keys})
        config = {
            "state_dir": lab.folder / "state",
            "credentials": {"TOKEN": credential(source)},
            "listen": {"explicit": "127.0.0.1:0", "transparent": [], "admin": "127.0.0.1:0"},
        }
        return Postern(lab, "version: 1", config=config, env={"TOKEN": token})

    return start


def sent(tokens):
    return [seen.form["refresh_token"] for seen in tokens.requests if hasattr(seen, "form")]


def kill(postern):
    postern.process.kill()
    postern.process.wait()


def test_it_is_kept_privately_until_another_is_configured(lab, start):
    tokens = TokenServer(lab, lifetime=3600)
    for token in ("configured", "configured", "another", "another"):
        kill(start(token))
    assert sent(tokens) == ["configured", "refresh-1", "another", "refresh-3"]
    folder = lab.folder / "state" / "oauth2"
    assert {stat.S_IMODE(one.stat().st_mode) & 0o77 for one in (folder, *folder.iterdir())} == {0}
    assert [json.loads(one.read_text())["version"] for one in folder.glob("*.json")] == [1, 1]


@pytest.mark.parametrize("saves", [False, True])
def test_two_processes_never_send_the_same_one(lab, start, saves):
    tokens = TokenServer(lab, lifetime=1)
    file = lab.folder / "token"
    file.write_text("refresh-0\n")
    for _ in range(2):
        start(refresh_token={"file": file}, save_refresh_token=saves)
    wait_for(lambda: len(sent(tokens)) >= 6, "several refreshes")
    assert sent(tokens)[:6] == [f"refresh-{number}" for number in range(6)]
    assert (file.read_text() != "refresh-0\n") == saves


def test_a_stop_waits_for_the_answer_that_is_on_its_way(lab, start):
    tokens = TokenServer(lab, lifetime=2)
    first = start()
    tokens.is_open.clear()
    wait_for(lambda: len(sent(tokens)) == 2, "a refresh")
    first.process.terminate()
    with pytest.raises(subprocess.TimeoutExpired):
        first.process.wait(1)
    tokens.lifetime = 3600
    tokens.is_open.set()
    assert first.process.wait(60) == 0
    start()
    assert sent(tokens) == ["configured", "refresh-1", "refresh-2"]


@pytest.mark.parametrize("text", ["{", '{"version": 2, "refresh_token": "from-the-future"}'])
def test_a_file_that_cannot_be_read_is_named_and_left_alone(lab, start, text):
    tokens = TokenServer(lab, lifetime=3600)
    kill(start())
    (file,) = (lab.folder / "state" / "oauth2").glob("*.json")
    file.write_text(text)
    with pytest.raises(RuntimeError, match=f"{file.name} is damaged, or from a newer postern"):
        start()
    assert (file.read_text(), sent(tokens)) == (text, ["configured"])
