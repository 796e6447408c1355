"""`postern env`, for a workload on this machine."""

import ssl
import subprocess
from pathlib import Path

import pytest
from support import postern
from support.origin import Origin
from support.policies import HOST, endpoint, policy

from lab.postern import BINARY


def variables(*words):
    result = postern("env", "--format", "dotenv", *words)
    assert result.returncode == 0, result.stderr
    return dict(line.split("=", 1) for line in result.stdout.splitlines())


def test_its_output_is_all_that_clients_need_to_use_the_explicit_proxy(lab, serve):
    origin = Origin(lab)
    server = serve(policy(endpoint()), redirect=False)
    clients = f"""
        eval "$({BINARY} env --config {server.config})"
        curl -fsS https://{HOST}/curl
        python3 -c 'import requests; requests.get("https://{HOST}/requests")'
        python3 -c 'import urllib.request as r; r.urlopen("https://{HOST}/urllib")'
        /usr/lib/apt/apt-helper -o APT::Sandbox::User=root download-file https://{HOST}/apt ~/file
    """
    lab.host.must("sh", "-ec", clients)
    paths = ["/curl", "/requests", "/urllib", "/apt"]
    assert [seen.target for seen in origin.requests] == paths
    for path in paths:
        server.record(decision="allow", path=path)


def test_the_bundle_keeps_the_systems_roots_and_no_key_is_beside_it(tmp_path):
    given = variables("--state-dir", tmp_path, "--listen", "off")
    ca = (tmp_path / "ca.crt").read_text()
    bundle = Path(given["SSL_CERT_FILE"])
    system = Path(ssl.get_default_verify_paths().cafile).read_text()
    assert Path(given["NODE_EXTRA_CA_CERTS"]).read_text() == ca
    assert bundle.read_text().startswith(ca)
    assert bundle.read_text().count("BEGIN") == system.count("BEGIN") + 1
    assert not any("PRIVATE" in file.read_text() for file in bundle.parent.iterdir())
    assert "HTTPS_PROXY" not in given


def test_a_path_stays_text_in_the_shell(tmp_path):
    state = tmp_path / "it's $(echo no) here"
    script = postern("env", "--state-dir", state).stdout + 'printf %s "$SSL_CERT_FILE"'
    shown = subprocess.run(["sh", "-c", script], capture_output=True, text=True).stdout
    assert shown == str(state / "public/host/bundle.pem")
    refused = postern("env", "--state-dir", state, "--format", "docker")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "plainer name" in refused.stderr


def test_for_a_sidecar_it_makes_no_ca(tmp_path):
    given = variables("--sidecar", "--state-dir", tmp_path / "state")
    assert given["SSL_CERT_FILE"] == "/etc/postern/bundle.pem"
    assert "HTTPS_PROXY" not in given
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    "words, message",
    [
        ("--format yaml", "--format is shell, dotenv or docker"),
        ("--network agents", "first run `sudo postern serve --network agents`"),
        ("--network ../etc", "is not a network's name"),
        ("--workload ci", "there is no workload 'ci'"),
    ],
)
def test_bad_input_is_explained_and_makes_no_ca(tmp_path, words, message):
    result = postern("env", "--state-dir", tmp_path, "--runtime-dir", tmp_path, *words.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert not list(tmp_path.iterdir())
