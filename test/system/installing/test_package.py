"""The Debian package, in a bare root and under its own systemd."""

import json
import shutil

import pytest
from support import need_root, skip
from support.clients import curl
from support.policies import HOST, allow, endpoint, everything, policy
from support.streams import StreamingOrigin

from lab.debian import BARE_ROOT, Debian
from lab.namespace import wait_for
from lab.postern import ROOT

PACKAGE = ROOT / "build" / "postern.deb"
TABLE = "postern_on_interface/br0"
POLICY = policy(endpoint(rules=[allow("GET", "/open")]), binaries=["/usr/bin/curl"])
APT = "DEBIAN_FRONTEND=noninteractive apt-get -qq --no-install-recommends"

# In Docker's place: like it, this starts before postern can. It notes the firewall that it finds.
ENGINE = """[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sh -c 'nft list tables >/run/seen-by-the-engine'
[Install]
WantedBy=multi-user.target
"""


@pytest.fixture
def origin(lab):
    return StreamingOrigin(lab)


@pytest.fixture
def debian(lab, origin):
    need_root("a root of its own")
    if not (BARE_ROOT.exists() and PACKAGE.exists()):
        skip("needs the package and a bare root, which ./dev test --system makes")
    made = Debian(lab)
    shutil.copy(PACKAGE, made.root / "root")
    shutil.copy(lab.origin_ca.certificate, made.root / "root/origin.crt")
    yield made
    print(made.run("journalctl --boot --output=cat --unit 'postern*' --unit docker").stdout)


def configure(debian):
    (debian.root / "etc/postern/policy.yaml").write_text(POLICY)
    with open(debian.root / "etc/postern/postern.yaml", "a") as config:
        config.write("network: ['interface:br0']\nupstream: {ca: /root/origin.crt}\n")


def wait_until_ready(lab):
    url = "http://127.0.0.1:9901/readyz"
    wait_for(lambda: curl(lab, url, where=lab.host).status == 200, "postern", 60)


def check_main_job(lab, debian):
    wait_until_ready(lab)
    client = ("curl", "-sS", "--cacert", debian.root / "var/lib/postern/ca.crt")
    assert debian.in_workload(*client, f"https://{HOST}/open") == "ok"
    assert "no_rule_matched" in debian.in_workload(*client, f"https://{HOST}/closed")
    log = debian.root / "var/log/postern/audit.jsonl"
    wait_for(lambda: "/closed" in log.read_text(), "the audit record")
    assert json.loads(log.read_text().splitlines()[-1])["binary"] == "/usr/bin/curl"
    log.write_text("")


def reboot(lab, debian):
    """Without a shutdown, so nothing gets a last chance to save."""
    debian.power_off()
    lab.host.must("nft", "flush", "ruleset")
    return debian.boot()


def test_the_package_installs_serves_survives_a_reboot_and_goes(lab, debian):
    assert debian.run("command -v nft || command -v systemctl || command -v python3").returncode
    debian.must(f"{APT} install /root/postern.deb")
    assert debian.must("dpkg --verify postern") == ""
    debian.must("postern check --config /etc/postern/postern.yaml")
    debian.must("cd /usr/share; ls man/man1/postern.1.gz zsh/vendor-completions/_postern")

    debian.must(f"{APT} install systemd; rm -rf /etc/systemd/system/timers.target.wants")
    (debian.root / "etc/systemd/system/docker.service").write_text(ENGINE)
    debian.must("systemctl enable docker")
    configure(debian)
    assert reboot(lab, debian) == "running", debian.run("journalctl -p warning").stdout
    check_main_job(lab, debian)
    debian.must("systemctl reload postern")
    debian.must("systemd-analyze security --threshold=35 postern.service")
    wait_for(lambda: list(debian.root.glob("var/lib/postern-rules/*.nft")), "the saved rules")

    # With a policy that cannot load, postern never comes up, and the network is shut all the same.
    (debian.root / "etc/postern/policy.yaml").write_text("network_policies: [")
    lab.outside.ip("route add default via 192.88.99.1")
    lab.host.must("sysctl", "net.ipv4.ip_forward=1")
    direct = ("--cacert", lab.origin_ca.certificate, f"https://{HOST}/closed")
    debian.power_off()
    lab.host.must("nft", "flush", "ruleset")
    assert curl(lab, *direct).body == "ok"
    debian.boot()
    assert TABLE in debian.must("cat /run/seen-by-the-engine")
    assert curl(lab, *direct).exit == 7

    # An upgrade keeps the configuration, and starts postern but not the engine.
    (debian.root / "etc/postern/policy.yaml").write_text(POLICY)
    debian.must("echo POSTERN_FLAGS=--identity proc >/etc/postern/environment")
    debian.must("rm /run/seen-by-the-engine; dpkg --install /root/postern.deb")
    check_main_job(lab, debian)
    assert "identity=proc" in debian.must("journalctl --sync; journalctl --unit postern")
    debian.must("test ! -e /run/seen-by-the-engine")

    # Rules that cannot be loaded keep the engine from starting.
    (debian.root / "var/lib/postern-rules/postern_on_damaged.nft").write_text("table {")
    assert reboot(lab, debian) == "degraded"
    assert debian.run("systemctl is-active docker").stdout == "inactive\n"
    debian.must("rm /var/lib/postern-rules/postern_on_damaged.nft; systemctl start docker postern")
    debian.must("systemctl start postern-save-rules")

    # Rules that were removed are forgotten at a shutdown, which stops this unit.
    debian.must("systemctl stop postern; postern redirect remove --interface br0")
    debian.must("systemctl stop postern-save-rules")
    assert not list(debian.root.glob("var/lib/postern-rules/*.nft"))

    debian.must("dpkg --remove postern; systemctl is-active docker; systemctl restart docker")
    debian.must("rm /etc/postern/environment; dpkg --purge postern")
    assert debian.must("find /etc /var/log /var/lib -name '*postern*' -not -path '*/dpkg/*'") == ""


def test_an_upgrade_takes_over_under_systemd(lab, debian, origin):
    debian.must(f"{APT} install systemd /root/postern.deb")
    debian.must("rm -rf /etc/systemd/system/timers.target.wants")
    configure(debian)
    rules = debian.root / "etc/postern/policy.yaml"
    rules.write_text(everything())
    assert debian.boot() == "running"
    wait_until_ready(lab)
    lab.workload.env["SSL_CERT_FILE"] = str(debian.root / "var/lib/postern/ca.crt")

    def main_pid():
        debian.must("systemctl is-active postern")
        return debian.must("systemctl show --property=MainPID --value postern").strip()

    upgrade = "dpkg --install /root/postern.deb 2>&1"
    first, stream = main_pid(), origin.download("one")
    debian.must("systemctl reload postern")
    rules.write_text("network_policies: [")
    assert "goes on serving" in debian.must(upgrade) and main_pid() == first
    rules.write_text(everything())
    debian.must(upgrade)
    second = main_pid()
    debian.must("touch /var/lib/postern/take-over; systemctl reload postern")
    third = main_pid()
    assert len({first, second, third}) == 3 and curl(lab, f"https://{HOST}/").body == "ok"
    origin.release(stream)
    wait_for(lambda: debian.run(f"test -e /proc/{first}").returncode, "the first server to end")
    assert main_pid() == third
    debian.must(f"kill -KILL {third}")
    wait_for(lambda: debian.run(f"test -e /proc/{third}").returncode, "the kill")
    wait_until_ready(lab)

    # In place of a release that knows no --take-over.
    debian.must("cp /usr/bin/sleep /usr/bin/old; mkdir /run/systemd/system/postern.service.d")
    override = "/run/systemd/system/postern.service.d/old.conf"
    debian.must(f"printf '[Service]\\nExecStart=\\nExecStart=old infinity\\n' >{override}")
    debian.must(f"systemctl daemon-reload; systemctl restart postern; rm {override}; {upgrade}")
    wait_until_ready(lab)
