"""Real OPA decides on an MCP call's arguments, with the example's Rego."""

import os
from pathlib import Path

from support import skip
from support.origin import Origin
from support.rpc import call, post, tool_call

from lab.namespace import wait_for
from lab.postern import ROOT

EXAMPLES = ROOT / "config" / "examples"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "postern"
OPA = CACHE / "opa/bin/opa"
HOST, SERVER = "mcp.example.test", "http://127.0.0.1:8181"


def test_opa_decides_on_a_tools_arguments(lab, serve):
    if not OPA.exists():
        skip("needs OPA, which ./dev installs where there is micromamba")
    flags = ("--server", "--addr", "127.0.0.1:8181", "--skip-version-check", "--log-level=error")
    opa = lab.host.start(OPA, "run", *flags, "mcp-server.rego", cwd=EXAMPLES)
    wait_for(lambda: lab.host.run("curl", "-sf", f"{SERVER}/health").returncode == 0, "OPA")
    origin = Origin(lab, names=(HOST,))
    rules = (EXAMPLES / "mcp-server.yaml").read_text().replace("/usr/bin/node", "/usr/bin/curl")
    authorizer = {"name": "opa", "url": f"{SERVER}/v1/data/postern/decision", "timeout": "30s"}
    serve(rules, config={"authorizers": [authorizer]})

    def send(message):
        return post(lab, message, url=f"https://{HOST}/mcp")

    def issue(**arguments):
        return tool_call("create_issue", owner="acme", repo="app", title="Bug", **arguments)

    assert send(call("ping")).body == send(issue(body="It fails.", labels=["bug"])).body == "ok"
    refused = send(issue(body="x" * 2001))
    assert refused.reason == "authorizer_denied" and refused.json()["id"] == 1
    assert "at most 2000 characters" in refused.json()["error"]["message"]
    for message in (issue(Body="x"), [issue(), issue(body="-----BEGIN PRIVATE KEY-----")]):
        assert send(message).reason == "authorizer_denied"
    assert send(issue(labels=["Security"])).reason == "approval_required"

    # OPA answers 200 and {} for a rule that is not defined.
    lab.host.must("curl", "-sf", "-XDELETE", f"{SERVER}/v1/policies/mcp-server.rego")
    assert "has no result" in send(call("ping")).body
    opa.kill()
    opa.wait()
    assert send(call("ping")).reason == "authorizer_unavailable"
    assert len(origin.requests) == 2
