"""Where a credential's value comes from, and how it is kept fresh."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from support import postern as run
from support.clients import curl
from support.credentials import (
    BEARER,
    PLACEHOLDER,
    URL,
    also_in,
    basic,
    credential,
    rest,
    serve_token,
)
from support.oauth2 import TokenServer, oauth2
from support.origin import Origin
from support.policies import policy

from lab.namespace import wait_for

NO_CAPABILITIES = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")


def value_sent(lab, origin):
    """The secret that a request carries now, or else why it is refused."""
    answer = curl(lab, *BEARER, URL)
    return answer.reason or origin.requests[-1].headers["Authorization"].removeprefix("Bearer ")


def wait_for_value(lab, origin, value):
    wait_for(lambda: value_sent(lab, origin) == value, f"the value {value}")


def replace(path, text):
    path.with_suffix(".new").write_bytes(text.encode())
    path.with_suffix(".new").rename(path)


def test_a_source_that_fails_at_the_start_stops_the_server_and_names_the_credential(tmp_path):
    files = {"lines": b"top\nsecret", "two": b"topsecret\n\n", "nul": b"top\0secret", "none": b""}
    files |= {"wide": "topsecret".encode("utf-16"), "huge": b"x" * 100_000}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    os.mkfifo(tmp_path / "fifo")
    failures = [
        ({"env": "UNSET"}, "UNSET is not set"),
        ({"env": "BROKEN"}, "holds a line break"),
        ({"env": "CIRCULAR"}, "is a placeholder"),
        ({"file": "missing"}, "No such file"),
        ({"file": "lines"}, "holds a line break"),
        ({"file": "two"}, "holds a line break"),
        ({"file": "nul"}, "holds a NUL"),
        ({"file": "none"}, "is empty"),
        ({"file": "wide"}, "UTF-16"),
        ({"file": "huge"}, "is over 32768 bytes"),
        ({"file": "fifo"}, "not a regular file"),
        ({"command": ["./missing"]}, "cannot start"),
        ({"command": ["sh", "-c", "echo topsecret; echo topsecret >&2; exit 3"]}, "status 3"),
        ({"command": ["yes", "topsecret"]}, "printed over"),
        ({"command": ["sleep", "600"], "timeout": "100ms"}, "took over its timeout"),
        ({"aws": {"command": ["echo", '{"AccessKeyId": "topsecret"}']}}, "SecretAccessKey in"),
    ]
    credentials = {f"C{number}": credential(source) for number, (source, _) in enumerate(failures)}
    config = tmp_path / "postern.yaml"
    config.write_text(json.dumps({"credentials": credentials, "state_dir": "state"}))
    env = {**os.environ, "BROKEN": "topsecret\n", "CIRCULAR": PLACEHOLDER}
    flags = ("--listen=0", "--admin=off", "--identity=off")
    result = run("serve", "--config", config, *flags, env=env)
    assert result.returncode == 2 and "topsecret" not in result.stderr
    reports = result.stderr.split("the credential ")[1:]
    assert len(reports) == len(failures)
    for number, (report, (_, why)) in enumerate(zip(reports, failures)):
        assert report.startswith(f"C{number} ") and why in report


def test_one_connection_follows_twenty_changes_of_a_file(lab, serve):
    origin = Origin(lab, lambda request: request.reply(request.headers["Api-Key"][::-1]))
    file = lab.folder / "token"
    file.write_text("value-0\n")
    postern = serve_token(serve, source={"file": file})
    session = requests.Session()
    session.trust_env, session.verify = False, str(postern.ca)
    session.headers["Api-Key"] = PLACEHOLDER
    with lab.workload.entered():
        for number in range(1, 21):
            value = f"value-{number}"
            replace(file, ["{}", "{}\n", "\ufeff{}\r\n"][number % 3].format(value))
            wait_for(lambda: session.get(URL).text[::-1] == value, value)
    assert postern.metric("postern_connections_total") == origin.connections == 1


def test_a_file_behind_a_swapped_link_is_read_again_and_a_bad_one_changes_nothing(lab, serve):
    origin = Origin(lab)
    for name in ("first", "second"):
        (lab.folder / name).mkdir()
        (lab.folder / name / "token").write_text(f"{name}-value")
    (lab.folder / "..data").symlink_to("first")
    (lab.folder / "token").symlink_to("..data/token")
    postern = serve_token(serve, source={"file": lab.folder / "token"})
    assert value_sent(lab, origin) == "first-value"
    (lab.folder / "..next").symlink_to("second")
    (lab.folder / "..next").rename(lab.folder / "..data")
    wait_for_value(lab, origin, "second-value")

    replace(lab.folder / "second" / "token", "a\r\nX-Injected: b")
    wait_for(lambda: "holds a line break" in postern.stderr(), "a warning")
    assert value_sent(lab, origin) == "second-value"
    assert postern.metric("postern_credential_refresh_failures_total", credential="TOKEN") > 0


def test_a_failing_command_keeps_its_value_until_that_expires_and_may_recover(lab, serve):
    origin = Origin(lab)
    file = lab.folder / "token"
    file.write_text("first-value\n")
    lasting = {"command": ["cat", file], "refresh": "100ms", "expires": "1h"}
    brief = {**lasting, "expires": "500ms"}
    credentials = {"TOKEN": credential(brief), "LONG": credential(lasting)}
    serve(policy(rest()), config={"credentials": credentials})
    file.unlink()
    wait_for_value(lab, origin, "credential_unavailable")
    assert "TOKEN" in curl(lab, *BEARER, URL).json()["error"]
    assert curl(lab, "-HApi-Key: postern-secret-LONG", URL).status == 200
    assert origin.requests[-1].headers["Api-Key"] == "first-value"
    assert not any("postern-secret" in str(seen.headers) for seen in origin.requests)
    replace(file, "second-value")
    wait_for_value(lab, origin, "second-value")


def test_a_command_gets_no_shell_and_none_of_the_servers_signals_or_descriptors(lab, serve):
    origin = Origin(lab)
    commands = {
        "Words": ["echo", "$HOME;", "*"],
        "Blocked": ["grep", "SigBlk", "/proc/self/status"],
        "Ignored": ["grep", "SigIgn", "/proc/self/status"],
        "Open": ["ls", "-m", "/proc/self/fd"],
    }
    credentials = {
        name: credential({"command": words}, **also_in(headers=[name]))
        for name, words in commands.items()
    }
    serve(policy(rest()), config={"credentials": credentials})
    curl(lab, *(f"-H{name}: postern-secret-{name}" for name in commands), URL)
    seen = origin.requests[0].headers
    assert (seen["Words"], seen["Open"]) == ("$HOME; *", "0, 1, 2, 3")
    standard_signals = (1 << 31) - 1
    masks = [int(seen[name].split()[1], 16) & standard_signals for name in ("Blocked", "Ignored")]
    assert masks == [0, 0]


def test_client_credentials_are_fetched_once_for_all_the_requests_that_wait(lab, serve):
    origin, tokens = Origin(lab), TokenServer(lab, lifetime=2)
    source = oauth2(client_secret={"env": "TOKEN"}, scopes=["a", "b"], parameters={"audience": "x"})
    postern = serve_token(serve, source=source, secret="s&cret")
    tokens.is_open.clear()
    tokens.lifetime = "3600"
    first = tokens.requests[0]
    assert first.form == {"grant_type": "client_credentials", "scope": "a b", "audience": "x"}
    assert first.headers["Authorization"] == basic("app:s%26cret")

    # With no request to prompt it.
    wait_for(lambda: len(tokens.requests) == 2, "a refresh")
    wait_for(lambda: curl(lab, "-m1", *BEARER, URL).exit == 28, "the first token to expire")
    before = postern.metric("postern_connections_total")
    with ThreadPoolExecutor(8) as pool:
        answers = [pool.submit(curl, lab, *BEARER, f"{URL}/waits") for _ in range(8)]
        wait_for(lambda: postern.metric("postern_connections_total") == before + 8, "the clients")
        assert curl(lab, f"{URL}/needs-none").status == 200
        tokens.is_open.set()
    assert [answer.result().status for answer in answers] == [200] * 8
    sent = {seen.headers["Authorization"] for seen in origin.requests if seen.target == "/waits"}
    assert (sent, len(tokens.requests)) == ({"Bearer access-2"}, 2)


def test_a_rotated_refresh_token_is_used_and_saved_and_a_revoked_one_is_reported(lab, serve):
    origin, tokens = Origin(lab), TokenServer(lab, lifetime=1)
    file = lab.folder / "refresh"
    file.write_text("refresh-0\n")
    source = oauth2(refresh_token={"file": file}, save_refresh_token=True)
    postern = serve_token(serve, source=source)
    wait_for(lambda: len(tokens.requests) > 2, "two refreshes")
    tokens.error = {"error": "invalid_grant", "error_description": "refresh-2 is revoked"}
    wait_for_value(lab, origin, "credential_unavailable")
    assert [seen.form for seen in tokens.requests[:3]] == [
        {"grant_type": "refresh_token", "refresh_token": f"refresh-{number}", "client_id": "app"}
        for number in range(3)
    ]
    assert file.read_text() == tokens.requests[-1].form["refresh_token"]
    assert "400 with invalid_grant" in postern.stderr() and "refresh-2" not in postern.stderr()


def test_a_token_endpoint_that_cannot_be_verified_gets_no_secret(lab, serve):
    tokens = TokenServer(lab, lifetime=60)
    lab.name("impostor.example.test")
    source = oauth2(token_url="https://impostor.example.test:8443/", client_secret={"env": "TOKEN"})
    with pytest.raises(RuntimeError, match="the credential TOKEN has no value"):
        serve_token(serve, source=source)
    assert tokens.requests == []


def test_a_reload_fetches_only_what_is_new_and_changes_nothing_if_that_fails(lab, serve):
    origin = Origin(lab)
    counting = credential({"command": ["sh", "-c", "echo >> runs; echo run-$(wc -l < runs)"]})
    postern = serve(policy(rest()), config={"credentials": {"TOKEN": counting}, "watch": False})

    def reload(**credentials):
        postern.configure({"credentials": credentials, "watch": False})
        return run("reload", "--config", postern.config)

    assert reload(TOKEN={**counting, "exclusive": True}).returncode == 0
    assert value_sent(lab, origin) == "run-1"
    other = credential({"command": ["echo", "another"]})
    refused = reload(TOKEN=other, NEW=credential({"env": "UNSET"}))
    assert refused.returncode == 1 and "the credential NEW" in refused.stderr
    assert value_sent(lab, origin) == "run-1"
    assert reload(TOKEN=other).returncode == 0
    assert value_sent(lab, origin) == "another"
    assert reload().returncode == 0
    assert value_sent(lab, origin) == "credential_unavailable"


def test_the_process_is_not_dumpable_so_its_own_user_cannot_read_its_environment(lab, serve):
    postern = serve(policy(rest()), "--identity=off", prefix=NO_CAPABILITIES)
    ordinary = lab.host.start(*NO_CAPABILITIES, "sleep", "600")

    def is_readable(process):
        return lab.host.run(*NO_CAPABILITIES, "cat", f"/proc/{process.pid}/environ").returncode == 0

    wait_for(lambda: is_readable(ordinary), "an ordinary process to be readable")
    assert not is_readable(postern.process)
