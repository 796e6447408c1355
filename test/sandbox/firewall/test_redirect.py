"""`postern redirect` and `serve --network`, on the lab's bridge. Engines have their own tests."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest
from support import need_root
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, endpoint, policy

from lab.namespace import wait_for
from lab.network import GATEWAY, ORIGIN, ORIGIN6, WORKLOAD
from lab.postern import BINARY

BRIDGE = "interface:br0"
NO_LISTENERS = {"transparent": "off", "explicit": "off"}


@pytest.fixture
def serve_networks(lab, serve):
    def start(rules, *flags, config=(), **options):
        config = {"listen": NO_LISTENERS, **dict(config)}
        flags = (*flags, "--runtime-dir", lab.folder / "run")
        return serve(rules, *flags, config=config, redirect=False, **options)

    return start


def rules_of(lab):
    return lab.host.must("nft", "list", "ruleset")


def add_network(lab, number, subnet=None):
    """A bridge of that number, with one workload behind it."""
    workload, prefix = lab.namespace(), f"10.77.{subnet or number}"
    workload.env = lab.workload.env
    lab.host.ip(
        f"link add br{number} up type bridge",
        f"link add in{number} master br{number} up type veth peer name eth0 netns {workload.pid}",
        f"address add {prefix}.1/24 dev br{number}",
    )
    workload.ip("link set eth0 up", f"address add {prefix}.2/24 dev eth0")
    workload.ip(f"route add default via {prefix}.1")
    return workload


def test_installing_twice_is_installing_once_and_removing_restores_what_was_there(lab):
    lab.host.must("iptables", "-A", "FORWARD", "-i", "br0", "-j", "ACCEPT")
    before = rules_of(lab)
    for target in (["--interface", "br0"], ["--sidecar", "1337"]):
        words = [*target, "--transparent", "1234", "--dns", "127.0.0.1:5353"]
        script = lab.host.must(BINARY, "redirect", "print", *words)
        assert rules_of(lab) == before
        lab.host.must(BINARY, "redirect", "install", *words)
        installed = rules_of(lab)
        assert "redirect to :1234" in installed and "redirect to :5353" in installed
        lab.host.must(BINARY, "redirect", "install", *words)
        assert rules_of(lab) == installed
        lab.host.must("nft", "-f", "-", input=script)
        assert rules_of(lab) == installed
        for _ in range(2):
            lab.host.must(BINARY, "redirect", "remove", *target)
            assert rules_of(lab) == before


def test_bad_input_gets_one_sentence_and_leaves_no_rule(lab, tmp_path):
    serve = f"serve --state-dir {tmp_path}/state --runtime-dir {tmp_path}/run"
    powerless = ["setpriv", "--bounding-set=-net_admin"]
    without_nft = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /usr/sbin && "$@"', "sh"]
    # No engine is on this PATH, so none of the machine's is asked.
    without_engines = ["env", "PATH=/nowhere"]
    for prefix, words, message in [
        ([], "redirect install", "give --network NAME or --interface IF"),
        ([], "redirect add --interface br0", "expected install, remove or print"),
        ([], "redirect install --sidecar 0", "not root's"),
        ([], "redirect install --sidecar postern", "takes a user id"),
        ([], "redirect install --sidecar 1337 --interface br0", "or else --sidecar"),
        ([], 'redirect install --interface br0";flush', "is not a network's name"),
        ([], "redirect install --interface br0 --interface br9", "no interface 'br9'"),
        ([], "redirect install --interface br0 --dns 0", "needs fixed ports"),
        (without_engines, "redirect install --network agents", "docker network create agents"),
        (without_engines, f"{serve} --network {BRIDGE} --network z", "there is no network 'z'"),
        (powerless, "redirect install --interface br0", "CAP_NET_ADMIN: use sudo"),
        (powerless, f"{serve} --network {BRIDGE}", "CAP_NET_ADMIN: use sudo"),
        (without_nft, "redirect install --sidecar 1337", "install the nftables package"),
        (without_nft, f"{serve} --network {BRIDGE}", "install the nftables package"),
    ]:
        result = lab.host.run(*prefix, BINARY, *words.split())
        assert result.returncode == 2, words
        assert message in result.stderr.splitlines()[-1]
        assert "ready" not in result.stderr
        assert rules_of(lab) == ""


def test_a_client_that_ignores_proxy_variables_is_judged_in_both_families(lab, serve_networks):
    origin, origin6 = Origin(lab), Origin(lab, names=("six.example.test",), address=ORIGIN6)
    postern = serve_networks(policy(endpoint()), "--network", BRIDGE, "--host", f"{HOST}={ORIGIN}")
    Path("/etc/hosts").write_text("")
    Path("/etc/resolv.conf").write_text(f"nameserver {ORIGIN}\n")
    fetch = f"fetch('https://{HOST}/').then(reply => reply.text()).then(console.log)"
    env = {"PATH": os.environ["PATH"], "HTTPS_PROXY": "http://127.0.0.1:1"}
    assert lab.workload.must("node", "-e", fetch, env=env) == "ok\n"
    assert postern.record(decision="allow")["binary"] == os.path.realpath(shutil.which("node"))
    assert curl(lab, "--connect-to", f"::[{ORIGIN6}]", f"https://{HOST}/").status == 200
    assert curl(lab, f"https://[{ORIGIN6}]/").reason == "host_not_allowed"
    assert (len(origin.requests), origin6.connections) == (2, 0)


@pytest.mark.parametrize("address", [ORIGIN, ORIGIN6])
def test_quic_is_rejected_so_that_a_client_falls_back_at_once(lab, serve_networks, address):
    lab.host.must("sysctl", "net.ipv4.ip_forward=1", "net.ipv6.conf.all.forwarding=1")
    serve_networks(policy(endpoint()), "--network", BRIDGE)
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with lab.workload.entered():
        client = socket.socket(family, socket.SOCK_DGRAM)
    with client, pytest.raises(ConnectionRefusedError):
        client.settimeout(30)
        client.connect((address, 443))
        client.send(b"hello")
        client.recv(1)


def test_vanished_rules_come_back_and_readyz_fails_until_they_do(lab, serve_networks, tmp_path):
    Origin(lab)
    nft, broken = tmp_path / "nft", tmp_path / "broken"
    nft.write_text(f'#!/bin/sh\n[ ! -e {broken} ] && exec /usr/sbin/nft "$@"\necho no >&2; exit 1')
    nft.chmod(0o755)
    env = {"PATH": f"{tmp_path}:/usr/bin"}
    postern = serve_networks(policy(endpoint()), "--network", BRIDGE, env=env)
    installed = rules_of(lab)
    for damage in ("flush ruleset", "flush chain inet postern_on_interface/br0 through_host"):
        lab.host.must("nft", damage)
        wait_for(lambda: rules_of(lab) == installed, "the rules")

    broken.touch()
    lab.host.must("nft", "flush ruleset")
    wait_for(lambda: "nft said 'no'" in postern.admin("/readyz"), "/readyz to fail")
    broken.unlink()
    wait_for(lambda: postern.admin("/readyz") == "ok\n", "/readyz to pass")
    assert curl(lab, f"https://{HOST}/").status == 200

    assert postern.stop() == 0
    assert rules_of(lab) == installed


def test_damage_just_after_an_install_is_not_taken_for_the_rules(lab, serve_networks, tmp_path):
    lab.host.must(BINARY, "redirect", "install", "--network", BRIDGE)
    installed = rules_of(lab)
    damage = "flush chain inet postern_on_interface/br0 through_host"
    nft = tmp_path / "nft"
    nft.write_text(
        f'#!/bin/sh\ncase $1 in list*) mkdir {tmp_path}/once && /usr/sbin/nft "{damage}";; esac\n'
        'exec /usr/sbin/nft "$@"'
    )
    nft.chmod(0o755)
    serve_networks(policy(endpoint()), "--network", BRIDGE, env={"PATH": f"{tmp_path}:/usr/bin"})
    assert (tmp_path / "once").exists()
    wait_for(lambda: rules_of(lab) == installed, "the rules")


def test_a_second_server_for_the_same_network_is_refused(lab, serve_networks):
    serve_networks(policy(endpoint()), "--network", BRIDGE)
    with pytest.raises(RuntimeError, match="another postern serves network"):
        serve_networks(policy(endpoint()), "--network", BRIDGE, "--admin", "off")


def test_each_network_has_its_workloads_policy_through_reloads_and_moves(lab, serve_networks):
    Origin(lab)
    lab.host.must("sysctl", "net.ipv4.ip_forward=1")
    workloads = {"red": {"network": BRIDGE}}
    postern = serve_networks(policy(endpoint()), config={"workloads": workloads, "watch": False})

    def reload_with(network):
        blue = {"blue": {"network": network, "policy": []}}
        postern.configure({"listen": NO_LISTENERS, "workloads": workloads | blue, "watch": False})
        return lab.host.run(BINARY, "reload", "--config", postern.config)

    refused = reload_with("interface:br1")
    assert refused.returncode == 1 and "no interface 'br1'" in refused.stdout + refused.stderr
    blue = add_network(lab, 1)
    assert reload_with("interface:br1").returncode == 0
    assert curl(lab, f"https://{HOST}/").status == 200
    assert curl(lab, f"https://{HOST}/", where=blue).reason == "host_not_allowed"
    postern.record(workload="red", decision="allow")
    postern.record(workload="blue", decision="deny")

    lab.host.ip("link delete br1", "link delete in1")
    wait_for(lambda: "no interface 'br1'" in postern.admin("/readyz"), "/readyz to fail")
    moved = add_network(lab, 1, subnet=9)
    wait_for(lambda: postern.admin("/readyz") == "ok\n", "/readyz to pass")
    assert curl(lab, f"https://{HOST}/moved", where=moved).reason == "host_not_allowed"
    assert postern.record(path="/moved")["workload"] == "blue"
    asked = ["env", "--format=docker", "--network=interface:br1", f"--runtime-dir={lab.folder}/run"]
    assert "--dns=10.77.9.1 " in lab.host.must(BINARY, *asked)


def test_a_reload_that_is_refused_leaves_the_networks_as_they_were(lab, serve_networks):
    add_network(lab, 1)
    postern = serve_networks(
        policy(endpoint()), config={"workloads": {"a": {"network": BRIDGE}}, "watch": False}
    )
    before = rules_of(lab)
    unset = {"KEY": {"from": {"env": "UNSET"}, "endpoints": [{"host": HOST}]}}
    moved = {"a": {"network": "interface:br1"}}
    postern.configure(
        {"listen": NO_LISTENERS, "workloads": moved, "credentials": unset, "watch": False}
    )
    refused = lab.host.run(BINARY, "reload", "--config", postern.config)
    assert refused.returncode == 1 and "KEY has no value" in refused.stderr
    assert rules_of(lab) == before
    lab.host.must("nft", "flush", "ruleset")
    wait_for(lambda: rules_of(lab) == before, "the old network to be guarded still")


def test_a_forged_source_does_not_reach_postern(lab, serve_networks):
    blue = add_network(lab, 1)
    postern = serve_networks(policy(endpoint()), "--network", BRIDGE, "--network", "interface:br1")
    blue.ip(f"address add {WORKLOAD}/32 dev eth0")
    question = b"\0\1\1\0\0\1\0\0\0\0\0\0\1a\4test\0\0\1\0\1"
    with blue.entered():
        forged, honest = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    with forged, honest:
        forged.bind((WORKLOAD, 0))
        forged.sendto(question, (GATEWAY, 53))
        honest.settimeout(30)
        honest.sendto(question, (GATEWAY, 53))
        assert honest.recv(512)
    assert postern.metric("postern_dns_queries_total") == 1


def test_a_network_belongs_to_one_workload(lab, tmp_path):
    config = tmp_path / "postern.yaml"
    config.write_text(json.dumps({"workloads": {"a": {"network": "x"}, "b": {"network": "x"}}}))
    result = lab.host.run(BINARY, "check", "--config", config)
    assert result.returncode == 2
    assert "already belongs to the workload 'a'" in result.stdout + result.stderr


def test_readyz_says_what_a_sidecar_lacks_to_name_binaries(lab, serve_networks):
    need_root("capabilities to drop")
    prefix = ("setpriv", "--bounding-set=-sys_ptrace")
    postern = serve_networks(policy(endpoint(), binaries=["/a"]), "--sidecar", prefix=prefix)
    assert "give it SYS_PTRACE" in postern.admin("/readyz")
