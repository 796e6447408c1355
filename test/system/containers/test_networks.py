"""A network of a real engine behind `serve --network`, with the commands of the manual."""

import json
import os
import re
from pathlib import Path

import pytest
from support.containers import DUAL_STACK, GATEWAY, Site
from support.manual import commands
from support.policies import HOST

from lab.machine import child_of
from lab.namespace import wait_for
from lab.network import ORIGIN, ORIGIN6

ENGINES = {"docker": "docker", "podman": "sudo podman"}
ALL_WAYS = (
    "ip-literal ipv6 udp udp6 ping gateway-tcp gateway-udp own-frame own-resolver other-resolver "
    "resolver6 dns-over-tcp setuid setuid-file"
).split()
CONFIG = """
workloads:
  red: {network: agents, policy: policy.yaml}
  blue: {network: others, policy: []}
"""


def kill(process):
    """Kills the postern below nsenter and sudo."""
    pid = process.pid
    while Path(f"/proc/{pid}/comm").read_text() != "postern\n":
        pid = child_of(pid)
    os.kill(pid, 9)
    process.wait()


def shell(site, network="agents", flags=""):
    env = f"$(postern env --format docker --network {network})"
    return f"{site.engine} run --rm -i --network {network} {env} {flags} my-agent sh"


def admin(site, path):
    return site.must(f"curl -sS http://127.0.0.1:9901{path}")


@pytest.mark.parametrize("engine", ENGINES)
def test_the_manuals_lines_work_and_a_recreated_network_is_followed(lab, engine):
    site = Site(lab, ENGINES[engine])
    create, serve, run = commands(f"reference/{engine}.md", "A network")[0].splitlines()
    unknown = site.run(serve)
    assert unknown.returncode == 2 and "there is no network 'agents'" in unknown.stderr
    site.must(create)
    postern, log = site.machine.start(serve, ready="ready:")
    assert site.must(run) == "ok"
    record = site.check_policy(shell(site), log.read_text)
    assert re.fullmatch("[0-9a-f]{12}", record["container"])
    site.must(run.replace(" run ", " run --name short-lived "))
    wait_for(lambda: '"container_name":"short-lived"' in log.read_text(), "the container's name")
    assert not list(site.path(".").glob("**/ca.key")), "the second user made a CA"
    assert "PRIVATE" not in site.must(shell(site), input="cat /etc/postern/*")

    site.must(f"{site.engine} network rm agents")
    wait_for(lambda: "there is no network" in admin(site, "/readyz"), "/readyz to fail")
    site.must(f"{site.engine} network create --subnet 10.82.0.0/24 agents")
    wait_for(lambda: admin(site, "/readyz") == "ok\n", "/readyz to pass")
    assert site.must(run) == "ok"

    kill(postern)
    site.must(commands(f"reference/{engine}.md", "Opening the network again")[0])
    assert "postern" not in lab.host.must("nft", "list", "tables")


@pytest.mark.parametrize("engine", ENGINES)
def test_nothing_goes_around_postern(lab, engine):
    site = Site(lab, ENGINES[engine])
    site.must(f"{site.engine} network create {DUAL_STACK} agents")
    site.must(f"{site.engine} network create --subnet 10.82.0.0/24 others")
    # With NET_RAW, and without the flags of `postern env`.
    careless = f"{site.engine} run --rm -i --network agents --cap-add NET_RAW my-agent sh"
    server = "import socket, time; kept = socket.create_server(('', 80)); time.sleep(600)"
    for network, address in (("agents", "10.81.0.9"), ("others", "10.82.0.9")):
        place = f"--network {network} --ip {address}"
        site.must(f'{site.engine} run -d {place} my-agent python3 -c "{server}"')
    site.try_to_escape(careless, GATEWAY)
    site.traps.expect(*ALL_WAYS)

    site.path("postern.yaml").write_text(CONFIG)
    postern, log = site.machine.start("sudo postern serve --config postern.yaml", ready="ready:")
    site.check_no_escape(careless, GATEWAY)
    site.check_no_escape(shell(site), GATEWAY)

    reason = "curl -sS -o /dev/null -w '%header{x-postern-reason}'"
    reach = f"""
        python3 -c "import socket; print(socket.create_connection(('10.81.0.9', 80)) and 'open')"
        {reason} http://10.82.0.9/; echo
        curl -sS https://{HOST}/open/1
    """
    assert site.must(shell(site), input=reach).split() == ["open", "host_not_allowed", "ok"]
    assert site.must(shell(site, "others"), input=f"{reason} https://{HOST}/open/1") == (
        "host_not_allowed"
    )

    def questions():
        counts = re.findall(r"^postern_dns_queries_total\S+ (\d+)", admin(site, "/metrics"), re.M)
        return sum(map(int, counts))

    before = questions()
    forge = f"""cd /; python3 -c 'if True:
        import escapes, socket
        raw = socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_RAW)
        for source in ("10.82.0.9", "10.81.0.9"):
            packet = escapes.udp_packet(source, "{GATEWAY}", 53, escapes.question("forged"))
            raw.sendto(packet, ("{GATEWAY}", 0))'"""
    site.must(careless, input=forge)
    assert wait_for(lambda: questions() - before, "the question from its own network") == 1

    kill(postern)
    site.check_no_escape(careless, GATEWAY)


def test_dockers_resolver_is_no_way_out(lab):
    site = Site(lab, "docker")
    site.traps.listen(lab.host, "127.0.0.53", 53)
    site.path("/etc/resolv.conf").write_text("nameserver 127.0.0.53\n")
    site.must(f"docker network create {DUAL_STACK} agents")
    serve = f"sudo postern serve --policy policy.yaml --network agents --host {HOST}={ORIGIN}"

    for command in (serve, "sudo postern redirect install --network agents"):
        refused = site.run(command)
        assert refused.returncode == 2
        assert "/etc/docker/daemon.json" in refused.stderr and f"--dns {GATEWAY}" in refused.stderr
    assert "postern" not in lab.host.must("nft", "list", "tables")

    site.machine.start(f"{serve} --containers-set-dns", ready="ready:")
    assert site.must(shell(site), input=f"curl -sS https://{HOST}/open/1") == "ok"
    site.check_no_escape(shell(site), GATEWAY)
    # The hole is real, for a container without the flag.
    site.run("docker run --rm --network agents my-agent curl -m1 http://marker.leak.test/")
    site.traps.expect("marker")


def test_newer_dockers_need_resolvers_that_the_running_daemon_has_read(lab):
    site = Site(lab, "docker")
    site.must("docker network create agents")
    real, wrapper = site.must("command -v docker").strip(), site.path("/usr/local/bin/docker")
    settings = site.path("/etc/docker/daemon.json")

    def complaint(version):
        wrapper.write_text(f'#!/bin/sh\n[ $1 = version ] && exec echo {version}\nexec {real} "$@"')
        wrapper.chmod(0o755)
        results = [
            site.run(f"{user} postern redirect print --network agents") for user in ("sudo", "")
        ]
        assert {one.returncode for one in results} == {2 if results[0].stderr else 0}
        return results[0].stderr

    def restart(flags=""):
        site.must("sudo kill $(cat /run/docker.pid)")
        wait_for(lambda: not site.path("/run/docker.pid").exists(), "Docker to stop", 60)
        site.machine.start(f"sudo dockerd {flags}", ready="API listen on")

    assert complaint("25.0.5") == ""
    for version in ("26.0.0", "26.1.5+dfsg1", "27.5.1", "28.0.0", "dev"):
        assert 'put "dns"' in complaint(version)
    settings.write_text(json.dumps({"dns": [ORIGIN, ORIGIN6]}))
    os.utime(settings, (0, 0))
    assert "has not read /etc/docker/daemon.json" in complaint("28.0.0")
    site.path("/etc/resolv.conf").write_text("nameserver 127.0.0.53\n")
    assert "has not read" in complaint("20.10.24")
    restart()
    assert complaint("28.0.0") == "" and "only IPv4" in complaint("27.5.1")

    site.path("/etc/docker/other.json").write_text("{}")
    restart("--config-file /etc/docker/other.json")
    assert "in /etc/docker/other.json" in complaint("28.0.0")
    restart(f"--config-file /etc/docker/other.json --dns={ORIGIN}")
    assert complaint("27.5.1") == ""


def test_a_gateway_that_docker_chose_from_an_ip_range_is_found(lab):
    site = Site(lab, "docker")
    site.must("docker network create --subnet 10.81.0.0/24 --ip-range 10.81.0.128/25 agents")
    _, log = site.machine.start(
        "sudo postern serve --policy policy.yaml --network agents", ready="ready:"
    )
    assert "behind 10.81.0.128" in log.read_text()
    assert site.must(shell(site), input=f"curl -sS https://{HOST}/open/1") == "ok"


def test_resolvers_that_docker_was_given_are_asked_through_postern(lab):
    site = Site(lab, "docker", daemon={"dns": [ORIGIN]})
    site.path("/etc/resolv.conf").write_text("nameserver 127.0.0.53\n")
    site.must(f"docker network create {DUAL_STACK} agents")
    site.machine.start("sudo postern serve --network agents", ready="ready:")
    careless = "docker run --rm -i --network agents my-agent sh"
    answer = site.must(careless, input="curl -sS http://marker.leak.test/")
    assert "host_not_allowed" in answer
    site.traps.expect_nothing()

    site.must("docker network create --internal closed; sudo podman network create agents")
    for network, message in [
        ("closed", "without --internal"),
        ("host", "with the bridge driver"),
        ("agents", "say docker:agents or podman:agents"),
    ]:
        assert message in site.run(f"sudo postern redirect install --network {network}").stderr
    assert '"podman1"' in site.must("sudo postern redirect print --network podman:agents")
