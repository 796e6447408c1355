"""A taint lasts until a person clears it."""

import shutil

import pytest
from support.clients import curl
from support.origin import Origin
from support.policies import HOST
from support.taints import CRM, PRIVATE, PUBLIC, RECORD, crm, entries, held, taints

from lab.network import WORKLOAD

POLICY = entries(crm=PRIVATE, public=PUBLIC)


def reason(lab):
    return curl(lab, f"https://{HOST}/").reason


def restart(lab, serve, server, policy):
    server.process.kill()
    server.process.wait()
    state = server.config.with_name("state")
    again = serve(policy, config={"state_dir": state}, redirect=False)
    lab.workload.env["SSL_CERT_FILE"] = str(state / "ca.crt")
    return again


def test_only_clearing_ends_a_taint(lab, serve):
    crm(lab)
    Origin(lab)
    first = serve(POLICY)
    assert taints(lab, first).stdout == "no taints\n"
    assert curl(lab, f"https://{CRM}/customers/7").body == RECORD
    server = restart(lab, serve, first, entries(public=PUBLIC))
    assert reason(lab) == "tainted"
    [taint] = held(lab, server)
    assert (taint["workload"], taint["host"], taint["binary"]) == ("default", CRM, "/usr/bin/curl")
    assert f"from GET {CRM}/customers/7, request {taint['request']}" in taints(lab, server).stdout

    misspelt = taints(lab, server, "--clear", "privte")
    assert misspelt.returncode == 1 and "did you mean 'private'?" in misspelt.stderr
    assert "files may still hold the data" in taints(lab, server, "--clear", "Private").stdout
    assert reason(lab) is None
    assert server.record(event="taint", action="cleared")["user"]
    assert server.metric("postern_tainted") == 0


def test_a_taint_from_the_start_outlasts_its_key(lab, serve):
    Origin(lab)
    server = serve(entries({"taints": ["private"]}, public=PUBLIC))
    assert "from the start" in taints(lab, server, "--clear", "private").stderr
    server.policy.write_text(entries(public=PUBLIC))
    server.record(event="reload", result="success")
    assert reason(lab) == "tainted"
    assert taints(lab, server, "--clear", "private").returncode == 0
    assert reason(lab) is None


def test_each_workload_has_its_own(lab, serve):
    crm(lab)
    workloads = {"agent": {"sources": [WORKLOAD]}, "other": {"sources": ["10.77.0.3"]}}
    server = serve(POLICY, config={"workloads": workloads})
    Origin(lab)
    lab.workload.ip("address add 10.77.0.3/24 dev eth0")
    curl(lab, f"https://{CRM}/")
    assert curl(lab, "--interface", "10.77.0.3", f"https://{HOST}/").status == 200
    assert [one["workload"] for one in held(lab, server)] == ["agent"]
    assert taints(lab, server, "--workload", "other", "--clear", "private").returncode == 1
    assert "did you mean 'agent'?" in taints(lab, server, "--workload", "agnet").stderr


def test_a_response_whose_taint_cannot_be_saved_is_withheld(lab, serve):
    crm(lab)
    server = serve(POLICY)
    counter = server.config.with_name("state") / "taints/changes.v1"
    counter.unlink()
    counter.mkdir()
    withheld = curl(lab, f"https://{CRM}/")
    assert (withheld.status, withheld.reason) == (503, "store_unavailable")
    assert RECORD not in withheld.body
    assert server.metric("postern_taint_save_failures_total") == 1
    shutil.rmtree(counter)
    assert curl(lab, f"https://{CRM}/").body == RECORD


def test_a_damaged_file_stops_the_start(lab, serve):
    crm(lab)
    server = serve(POLICY)
    curl(lab, f"https://{CRM}/")
    [file] = server.config.with_name("state").glob("taints/*.json")
    whole = file.read_text()
    for text, cause in (
        ("", "it is damaged"),
        (whole[:-9], "it is damaged"),
        (whole.replace('"epoch":1', '"epoch":2'), "it is damaged"),
        (whole.replace('"version":1', '"version":2'), "a newer postern"),
    ):
        file.write_text(text)
        with pytest.raises(RuntimeError, match=f"{file}: {cause}"):
            restart(lab, serve, server, entries(public=PUBLIC))
    assert taints(lab, server).returncode == 2
