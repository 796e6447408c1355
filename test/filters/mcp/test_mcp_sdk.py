"""The MCP TypeScript SDK against server-everything."""

import json

import pytest
from support.policies import HOST, endpoint, policy
from support.rpc import rule

from lab.namespace import wait_for
from lab.nginx import Nginx, tls_settings
from lab.postern import ROOT

NODE = ROOT / "test" / "node"
SERVER = NODE / "node_modules/@modelcontextprotocol/server-everything/dist/index.js"
TEXT = "demo://resource/dynamic/text"
RULES = [
    *map(rule, ["initialize", "notifications/initialized", "tools/list"]),
    rule("tools/call", tool="echo", arguments={"message": "hello*"}),
    rule("tools/call", tool={"any": ["trigger-long-*", "trigger-sampling-request"]}),
    rule("resources/read", uri=f"{TEXT}/*"),
    rule("prompts/get", prompt="simple-*"),
]


def start_server(lab, transport):
    """It has no TLS of its own."""
    log = lab.folder / "server.log"
    with open(log, "w") as output:
        # Debian's Node.js 18 has no global `crypto` without the flag.
        node = ("node", "--experimental-global-webcrypto")
        lab.outside.start(*node, SERVER, transport, stdout=output, stderr=output)
    lab.name(HOST)
    Nginx(
        lab,
        f"""access_log off; server {{
            listen 443 ssl; {tls_settings(lab, HOST)}
            location / {{
                proxy_pass http://127.0.0.1:3001; proxy_http_version 1.1; proxy_buffering off;
            }}
        }}""",
    )
    wait_for(lambda: "port 3001" in log.read_text(), "server-everything", 120)


def use(name, **arguments):
    return ["callTool", {"name": name, "arguments": arguments}]


@pytest.mark.parametrize("transport, path", [("streamableHttp", "/mcp"), ("sse", "/sse")])
def test_a_session_works_and_outlives_its_refusals(lab, serve, transport, path):
    start_server(lab, transport)
    postern = serve(policy(endpoint(protocol="mcp", rules=RULES), binaries=["/usr/bin/node"]))
    steps = {
        "list": ["listTools", {}],
        "other tool": use("get-env"),
        "other arguments": use("echo", message="goodbye"),
        "other resource": ["readResource", {"uri": "demo://resource/dynamic/blob/1"}],
        "dots": ["readResource", {"uri": f"{TEXT}/../blob/1"}],
        "other prompt": ["getPrompt", {"name": "args-prompt"}],
        "echo": use("echo", message="hello there"),
        "sampling": use("trigger-sampling-request", prompt="say something"),
        "long": use("trigger-long-running-operation", duration=0.6, steps=3),
        "resource": ["readResource", {"uri": f"{TEXT}/1"}],
        "prompt": ["getPrompt", {"name": "simple-prompt"}],
    }
    output = lab.workload.must(
        "node", NODE / "mcp_client.js", f"https://{HOST}{path}", json.dumps([*steps.values()])
    )
    got = dict(zip(steps, json.loads(output)))

    listed = {tool["name"] for tool in got["list"]["result"]["tools"]}
    assert listed == {"echo", "trigger-long-running-operation", "trigger-sampling-request"}
    sentence = f"postern: tools/call get-env on {HOST} is not allowed for /usr/bin/node"
    assert sentence in got["other tool"]["error"]
    assert "tools/call echo with these arguments" in got["other arguments"]["error"]
    assert "resources/read of this resource" in got["other resource"]["error"]
    assert "dot segment" in got["dots"]["error"]
    assert "prompts/get args-prompt" in got["other prompt"]["error"]

    assert "hello there" in str(got["echo"]["result"])
    assert "sampled by the client" in str(got["sampling"]["result"])
    assert "completed" in str(got["long"]["result"]) and got["long"]["progress"][:2] == [1, 2]
    assert got["resource"]["result"]["contents"][0]["uri"] == f"{TEXT}/1"
    assert got["prompt"]["result"]["messages"]

    refused = postern.record(operation="tools/call get-env", decision="deny", protocol="mcp")
    assert refused["id"] in str(got["other tool"])
    for operation in "(stream)", "(response)":
        assert postern.record(operation=operation)["decision"] == "allow"
    # The endpoint has no `path`, so the session is not ended, and the client does not mind.
    if ends := path == "/mcp":
        assert postern.record(operation="(end)", decision="deny")["status"] == 405
    assert postern.metric("postern_requests_total", protocol="mcp", decision="deny") == 5 + ends
