"""What release 0.1.0 has stored opens whole."""

import json
import shutil

import pytest
from support import need_root, skip
from support.backends import Backend, route
from support.clients import curl
from support.first_release import FIRST_RELEASE, of_the_first_release
from support.origin import Origin
from support.policies import HOST
from support.projects import CALL_MODEL, anthropic, fake_tools, written_by
from support.sandbox import Box

from lab.debian import BARE_ROOT, Debian
from lab.namespace import wait_for
from lab.postern import ROOT

APT = "DEBIAN_FRONTEND=noninteractive apt-get -qq --no-install-recommends"


@pytest.fixture(autouse=True)
def as_root():
    need_root("other users, and a root of its own")


def test_a_projects_files_home_logs_and_spending_open_whole(lab):
    box = Box(lab)
    old = shutil.copy(of_the_first_release("postern"), box.shared / "postern-0.1.0")
    assert box.must(old, "--version") == "postern 0.1.0\n"
    model, _ = anthropic(box), Origin(lab)
    fake_tools(box, "claude")
    box.env["ANTHROPIC_API_KEY"] = "made-up-key"
    box.must("git", "init", "-q")
    policy, config = written_by(box.must(old, "init", "--agent", "claude"))
    budget = "inference:\n  budget: {calls: 3, per: 24h}  # My own.\n"
    config.write_text(config.read_text().replace("inference:\n", budget, 1))

    def run(program, script):
        words = ("run", "--upstream-ca", box.origin_ca, "--", "claude", "-c", script + "; true")
        return box.must(program, *words).split()

    assert run(old, f"echo kept > ~/note; {CALL_MODEL}; {CALL_MODEL}").count("200") == 2
    run(old, f"curl -s https://{HOST}/refused")
    logs = sorted((box.state / "logs").glob("*.jsonl"))
    stored = {one: one.read_bytes() for one in [policy, config, *logs, *box.state.glob("ca.*")]}
    assert len(logs) == 2 and box.state / "ca.key" in stored

    assert box.must("postern", "check").startswith("ok")
    for log in logs:
        shown = box.must("postern", "log", "--json", log).splitlines()
        assert list(map(json.loads, shown)) == list(map(json.loads, log.read_text().splitlines()))
    assert "/refused" in box.must("postern", "suggest", *logs[1:])
    said = run("postern", f"cat ~/note; {CALL_MODEL}; {CALL_MODEL}")
    assert (said[0], said.count("200"), said[-1]) == ("kept", 1, "429")
    assert [seen.headers["x-api-key"] for seen in model.requests] == ["made-up-key"] * 3
    assert {one: one.read_bytes() for one in stored} == stored

    box.must("postern", "init", "--agent", "claude")
    assert "# My own." in config.read_text() and run("postern", CALL_MODEL)[-1] == "429"


def test_the_package_upgrades_with_its_ca_its_spending_and_its_log(lab):
    if not BARE_ROOT.exists():
        skip("needs a bare root, which ./dev test --system makes")
    Backend(lab)
    debian = Debian(lab)
    shutil.copy(FIRST_RELEASE / "postern.deb", debian.root / "root/old.deb")
    shutil.copy(ROOT / "build/postern.deb", debian.root / "root/new.deb")
    debian.must(f"{APT} install systemd /root/old.deb")
    debian.must("rm -rf /etc/systemd/system/timers.target.wants")
    inference = {"routes": [route()], "budget": {"calls": 3, "per": "24h"}}
    with open(debian.root / "etc/postern/postern.yaml", "a") as config:
        config.write(f"inference: {json.dumps(inference)}\nlisten: {{dns: 5353}}\n")
    assert debian.boot() == "running"
    state, log = debian.root / "var/lib/postern", debian.root / "var/log/postern/audit.jsonl"

    def call():
        ready = "http://127.0.0.1:9901/readyz"
        wait_for(lambda: curl(lab, ready, where=lab.host).status == 200, "postern", 60)
        flags = ("-x", "127.0.0.1:3128", "--cacert", lab.folder / "old.crt", "-d", '{"model": "m"}')
        url = "https://inference.local/v1/chat/completions"
        return curl(lab, *flags, url, where=lab.host).status

    def address_of(name):
        return lab.host.must("dig", "+short", "-p", "5353", "@127.0.0.1", name)

    wait_for((state / "ca.crt").exists, "the CA")
    shutil.copy(state / "ca.crt", lab.folder / "old.crt")
    assert [call(), call()] == [200, 200] and address_of("one.example.test")
    assert (state / "dns.counter").exists()
    key = (state / "ca.key").read_bytes()

    debian.must(f"{APT} install /root/new.deb </dev/null")
    running = "/proc/$(systemctl show --property=MainPID --value postern)/exe --version"
    assert debian.must(running) == "postern 0.2.0\n"
    assert [call(), call()] == [200, 429] and address_of("two.example.test")
    assert (state / "ca.key").read_bytes() == key
    wait_for(lambda: log.read_text().count("chat/completions") >= 4, "the records")
    shown = debian.must(f"postern log --json /{log.relative_to(debian.root)}").splitlines()
    statuses = [one["status"] for one in map(json.loads, shown) if "decision" in one]
    assert statuses == [200, 200, 200, 429]
