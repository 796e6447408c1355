"""One postern serves several teams, told apart by their source addresses."""

import json

import pytest
from support import postern as run
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, endpoint, policy

from lab.network import WORKLOAD

OTHER_HOST = "other.example.test"


def test_each_source_gets_its_workloads_policy_and_a_stranger_none(lab, serve):
    origin = Origin(lab)
    lab.name(OTHER_HOST)
    lab.workload.ip(*(f"address add 10.77.0.{last}/24 dev eth0" for last in (3, 200)))
    (lab.folder / "ci.yaml").write_text(policy(endpoint(OTHER_HOST)))
    workloads = {
        "team": {"sources": "10.77.0.0/25"},
        "ci": {"sources": ["10.77.0.3"], "policy": lab.folder / "ci.yaml"},
    }
    postern = serve(policy(endpoint()), config={"workloads": workloads})

    def fetch(source):
        return curl(lab, "--interface", source, f"https://{HOST}/")

    assert fetch("10.77.0.3").reason == "host_not_allowed"
    assert postern.record(reason="host_not_allowed")["workload"] == "ci"
    stranger = fetch("10.77.0.200")
    assert (stranger.status, stranger.reason) == (403, "workload_unknown")
    assert "10.77.0.200" in stranger.json()["error"]
    assert postern.record(reason="workload_unknown")["workload"] == "unknown"
    assert origin.connections == 0
    assert fetch(WORKLOAD).status == 200
    assert postern.record(decision="allow")["workload"] == "team"


def test_explain_and_test_decide_for_the_workload_that_is_named(tmp_path):
    (tmp_path / "shared.yaml").write_text(policy(endpoint()))
    config = tmp_path / "postern.yaml"
    config.write_text(
        "policy: shared.yaml\n"
        "workloads:\n"
        "  team: {sources: 10.0.1.0/24}\n"
        "  shut: {sources: 10.0.2.0/24, policy: []}\n"
    )
    cases = tmp_path / "cases.jsonl"
    cases.write_text(json.dumps({"binary": "/x", "url": f"https://{HOST}/", "expect": "allow"}))
    for command in (["explain", "--binary", "/x", f"https://{HOST}/"], ["test", cases]):
        assert run(*command, "--config", config, "--workload", "team").returncode == 0
        assert run(*command, "--config", config, "--workload", "shut").returncode == 1
        unnamed = run(*command, "--config", config)
        assert unnamed.returncode == 2 and "team, shut" in unnamed.stderr
        mistyped = run(*command, "--config", config, "--workload", "taem")
        assert mistyped.returncode == 2 and "did you mean 'team'" in mistyped.stderr


@pytest.mark.parametrize(
    "workloads, message",
    [
        ("{}", "at least one workload"),
        ("{a: {policy: []}}", "needs `sources`"),
        ("{a: {sources: 10.0.0.0/33}}", "expected an address or a range"),
        ("{a: {sources: 10.0.0.0/8}, b: {sources: 10.1.0.0/8}}", "belongs to the workload 'a'"),
        ("{'a b': {sources: 10.0.0.1}}", "a workload's name"),
        ("{unknown: {sources: 10.0.0.1}}", "choose another"),
        ("{a: {source: 10.0.0.1}}", "did you mean 'sources'"),
        ("{a: {sources: 10.0.0.1, policy: missing.yaml}}", "missing.yaml"),
    ],
)
def test_a_faulty_workload_is_reported(tmp_path, workloads, message):
    (tmp_path / "postern.yaml").write_text(f"workloads: {workloads}\n")
    checked = run("check", "--config", tmp_path / "postern.yaml")
    assert checked.returncode == 2
    assert message in checked.stderr
