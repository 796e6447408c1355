"""What postern does differently as a pod's sidecar, without a cluster."""

import json
import select
import subprocess
from pathlib import Path

from support import postern
from support.clients import curl, outcome
from support.origin import Origin
from support.policies import HOST, endpoint, policy
from support.resolver import Resolver
from support.store import Store

from lab.namespace import wait_for
from lab.network import GATEWAY, ORIGIN, OTHER_ORIGIN
from lab.postern import BINARY, ROOT

POD = {"POSTERN_POD": "agent-0", "POSTERN_NAMESPACE": "team", "POSTERN_LOG_FORMAT": "json"}


def test_the_rules_refuse_a_nodes_network_namespace(lab):
    install = (BINARY, "redirect", "install", "--sidecar", "1337")
    addresses = {"POSTERN_POD_IP": "10.0.0.1", "POSTERN_NODE_IP": "10.0.0.1"}
    lab.host.must("sysctl", "net.ipv4.ip_forward=1")
    for where, env, sign in [(lab.host, {}, "bridge br0"), (lab.workload, addresses, "address")]:
        result = where.run(*install, env=env)
        assert result.returncode == 2 and sign in result.stderr
        assert where.must("nft", "list", "ruleset") == ""
    lab.workload.must(*install, "--sidecar-group", "7", env={**addresses, "POSTERN_POD_IP": "a"})
    assert "meta skuid 1337 meta skgid 7 return" in lab.workload.must("nft", "list", "ruleset")


def test_an_ending_sidecar_waits_for_a_scrape_from_outside_its_pod(lab, serve):
    flags = ("--sidecar", "--runtime-dir", lab.folder / "run", "--await-scrape", "600")
    config = {"listen": {"transparent": "off", "admin": "127.0.0.1:9901"}}
    env = {**POD, "POSTERN_POD_IP": GATEWAY}
    server = serve(policy(endpoint()), *flags, env=env, config=config, redirect=False)
    assert outcome(lab, "http://denied.test/") == (403, "host_not_allowed")
    server.process.terminate()
    wait_for(lambda: "to be scraped" in server.stderr(), "the wait")
    metrics = f"http://{GATEWAY}:9901/metrics"
    for _ in range(30):
        assert curl(lab, metrics, where=lab.host).status == 200
    assert 'workload="team"' in curl(lab, metrics).body
    assert server.process.wait(30) == 0
    assert {json.loads(line)["event"] for line in server.stderr().splitlines()} == {"diagnostic"}


def test_git_gets_its_settings_from_a_file_and_a_missing_secret_holds_up_no_revocation(lab, serve):
    def credentials(**sources):
        place = {"endpoints": [{"host": "git.example.test", "path": "/acme/app/**"}]}
        return {"credentials": {name: {"from": one, **place} for name, one in sources.items()}}

    config = {"listen": {"transparent": "off"}, **credentials(GIT={"env": "TOKEN"})}
    flags = ("--sidecar", "--runtime-dir", lab.folder / "run")
    env = {**POD, "TOKEN": "a-long-secret"}
    server = serve(policy(endpoint()), *flags, config=config, env=env, redirect=False)
    printed = postern("env", "--sidecar", "--config", server.config, "--format", "dotenv").stdout
    variables = dict(line.split("=", 1) for line in printed.splitlines())
    variables["GIT_CONFIG_NOSYSTEM"] = "1"
    settings = lab.host.must("git", "-C", "/", "config", "--list", env=variables)
    from_file = lab.host.must("git", "config", "--list", "-f", lab.folder / "run/sidecar/gitconfig")
    assert from_file == settings and "insteadof" in settings

    server.configure(config | credentials(NEW={"file": "/secrets/not-mounted"}))
    server.policy.write_text("version: 1\n")
    assert postern("reload", "--config", server.config).returncode == 0
    assert outcome(lab, f"https://{HOST}/") == (403, "host_not_allowed")


def test_the_pods_hosts_file_does_not_steer_the_sidecar(lab, serve):
    origin = Origin(lab, port=80, tls=False)
    resolver, store = Resolver(lab, {HOST: [ORIGIN]}), Store(lab)
    aliases = f"{OTHER_ORIGIN} {HOST} localhost"
    Path("/etc/hosts").write_text(f"# Kubernetes-managed hosts file.\n{aliases}\n")
    config = {
        "upstream": {"resolvers": [resolver.address]},
        "store": store.url.replace("127.0.0.1", "localhost"),
        "quotas": [{"requests": 1, "per": "1h"}],
    }
    serve(policy(endpoint(port=80, access="full")), env=POD, config=config)
    assert curl(lab, f"http://{HOST}/").status == 200 and len(origin.requests) == 1


def test_a_failure_to_start_is_json_too(tmp_path):
    (tmp_path / "c.yaml").write_text('workload_name: "a b"\n')
    line = json.loads(postern("serve", "--config", tmp_path / "c.yaml", env=POD).stderr)
    assert line["level"] == "error" and "c.yaml:1" in line["message"]


def test_log_reads_kubectls_output_as_it_comes():
    time = "2026-01-31T23:59:59.123456789Z"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([BINARY, "log", "-"], text=True, bufsize=1, **pipes) as log:
        for prefix in ("", f"{time} ", "[pod/a/postern] ", f"[pod/a/postern] {time} "):
            print('[pod/a/main] {"decision": "allow", "host": "forged.test"}', file=log.stdin)
            print(f"{prefix}2026-01-31T23:59:59Z info: ready", file=log.stdin)
            print(prefix + '{"event": "diagnostic", "message": "ready"}', file=log.stdin)
            print(prefix + '{"decision": "deny", "host": "real.test"}', file=log.stdin)
            assert select.select([log.stdout], [], [], 60)[0]
            assert "real.test" in log.stdout.readline()
        rest, warnings = log.communicate()
    assert "4 shown" in rest and warnings.count("\n") == 1 and "named postern" in warnings


def test_env_reads_a_configuration_whose_paths_are_the_pods():
    config = ROOT / "deploy/kubernetes/component/postern.yaml"
    result = postern("env", "--sidecar", "--config", config, "--format", "dotenv")
    assert "SSL_CERT_FILE=/etc/postern/bundle.pem" in result.stdout, result.stderr
