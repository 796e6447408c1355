"""Generated requests of every protocol get the same decision from the server and from `explain`."""

import collections
import json
import random
import re

import pytest
from support import postern as command
from support.backends import Backend, route
from support.origin import Origin
from support.policies import allow, endpoint, policy
from support.websocket import accept
from support.wire import H1, H2, connect

from lab.namespace import wait_for

HOSTS = {name: f"{name}.example.test" for name in "rest audit gql rpc mcp ws open nobody".split()}
HOSTS["model"] = "inference.local"
READS = [allow("GET", "/repos/**"), allow("POST", "/repos/*/issues", query={"draft": "true"})]
PUSHES = {"push": {"refs": ["refs/heads/agent/**"]}}
ENDPOINTS = [
    endpoint(HOSTS["rest"], rules=READS, deny_rules=[{"path": "/repos/secret/**"}]),
    endpoint(HOSTS["rest"], path="/app.git/**", access="read-write", git=PUSHES),
    endpoint(HOSTS["audit"], rules=READS, enforcement="audit"),
    endpoint(
        HOSTS["gql"],
        protocol="graphql",
        rules=[{"allow": {"operation_type": "query"}}],
        deny_rules=[{"operation_type": "*", "fields": ["secret"]}],
    ),
    endpoint(HOSTS["rpc"], protocol="json-rpc", rules=[{"allow": {"method": "read"}}]),
    endpoint(
        HOSTS["mcp"],
        protocol="mcp",
        path="/mcp",
        rules=[{"allow": {"method": "tools/call", "tool": "read"}}, {"allow": {"method": "ping"}}],
    ),
    endpoint(HOSTS["ws"], protocol="websocket", rules=[allow("GET", "/repos/**")]),
    endpoint(HOSTS["open"]),
]
REDACTION = {"middleware": "openshell/regex", "endpoints": {"include": [HOSTS["rpc"]]}}
CONFIG = {
    "identity": "off",
    "credentials": {"KEY": {"from": {"env": "KEY"}, "endpoints": [{"host": HOSTS["rest"]}]}},
    "inference": {"routes": [route(models=["small", "large"])]},
}
PATHS = "/repos/a /repos/a/issues /repos/SECRET/x /repos/a/../../x /repos//a;b /repos/a%2Fb /"
PATHS = PATHS.split()
QUERIES = ["", "", "?draft=true", "?draft=1", "?q=100%", "?_method=DELETE"]
HANDSHAKE = {
    "connection": "Upgrade",
    "upgrade": "websocket",
    "sec-websocket-version": "13",
    "sec-websocket-key": "a2tra2tra2tra2tra2traw==",
}
EXTRAS = [
    {"authorization": "Bearer postern-secret-KEY"},
    {"x-note": "postern-secret-KEY"},
    {"x-http-method-override": "DELETE"},
    {"content-type": "application/x-www-form-urlencoded"},
    {"content-encoding": "gzip"},
]


def rest(pick):
    method = pick(["GET", "GET", "POST", "DELETE"])
    body = pick(["", "a=1", "_method=PUT"]) if method == "POST" else ""
    return method, pick(PATHS) + pick(QUERIES), {}, body


def posted(path, value, headers=None):
    return "POST", path, {"content-type": "application/json", **(headers or {})}, json.dumps(value)


def graphql(pick):
    def one():
        fields = pick(["a", "a", "a", "b: a", "a secret", "a("])
        return {"query": f"{pick(['', 'query ', 'query Q ', 'mutation '])}{{{fields}}}"}

    return posted("/graphql", pick([one(), one(), [one(), one()], {**one(), "documentId": "x"}]))


def call(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def json_rpc(pick):
    def one():
        tool = pick(["read", "read", "wipe", "sk-" + "a" * 20])
        return call(tool, pick([[], ["sk-" + "b" * 20]]))

    return posted("/", pick([one(), one(), [one(), one()], {}]))


def mcp(pick):
    body = call(pick(["tools/call", "tools/call", "ping", "other"]), {"name": pick(["read", "x"])})
    version = {"mcp-protocol-version": pick(["2025-06-18", "2025-06-18", "1999-01-01"])}
    rule_free = (pick(["GET", "DELETE"]), "/mcp", {"accept": "text/event-stream", **version}, "")
    return pick([posted(pick(["/mcp", "/mcp", "/other"]), body, version)] * 3 + [rule_free])


def push(pick):
    line = f"{'0' * 40} {'1' * 40} refs/heads/{pick(['main', 'agent/x'])}\n"
    body = f"{len(line) + 4:04x}{line}0000"
    kind = {"content-type": "application/x-git-receive-pack-request"}
    return "POST", "/app.git/git-receive-pack", kind, pick([body, body, body[:30]])


def upgrade(pick):
    return "GET", pick(PATHS), HANDSHAKE | pick([{}, {}, {"sec-websocket-version": "8"}]), ""


def model_call(pick):
    tools = pick([[], [], [{"type": "web_search"}]])
    body = {"model": pick(["small", "other"]), "messages": [], "tools": tools}
    listing = ("GET", pick(["/v1/models", "/v1/models/small", "/v1/models/other"]), {}, "")
    return pick([posted(pick(["/v1/chat/completions", "/v1/files"]), body), listing])


KINDS = [
    *((host, rest) for host in ("rest", "rest", "audit", "open", "nobody", "gql")),
    *((host, upgrade) for host in ("ws", "rest")),
    ("gql", graphql),
    ("rpc", json_rpc),
    ("mcp", mcp),
    ("rest", push),
    ("model", model_call),
]


def answer(request):
    if "Upgrade" in request.headers:
        return accept(request)
    request.read_body()
    request.reply("ok")


def explained(postern, host, method, target, headers, body):
    words = [word for pair in headers.items() for word in ("-H", ": ".join(pair))]
    words += ["-X", method, *(["-d", body] if body else []), f"https://{host}{target}"]
    shown = command("explain", "--config", postern.config, "--binary", "/x", *words).stdout
    return re.match(r"(\w+)(?: \((\w+)\))?", shown).groups()


@pytest.mark.parametrize("seed", [1, 2])
def test_the_server_and_explain_agree(lab, serve, seed):
    Origin(lab, answer, names=HOSTS.values())
    Backend(lab)
    rules = policy(*ENDPOINTS, network_middlewares={"redact": REDACTION})
    postern = serve(rules, config=CONFIG, env={"KEY": "a-made-up-key-for-this-test"})
    pick = random.Random(seed).choice
    seen = collections.defaultdict(set)
    for count, (name, generate) in enumerate(KINDS * 16):
        method, target, headers, body = generate(pick)
        headers = headers | pick([{}] * 10 + EXTRAS)
        client = connect(lab, H1 if generate is upgrade else pick([H1, H2]), HOSTS[name])
        client.request(method, target, headers, body.encode())
        if client.read_head()[":status"] != "101":
            client.read_body()
        client.socket.close()
        record = wait_for(lambda: postern.records()[count:], "the record")[0]

        reason = None if record["decision"] == "allow" else record["reason"]
        sent = (HOSTS[name], method, target, headers, body)
        assert explained(postern, *sent) == (record["decision"], reason), (sent, record)
        seen[generate.__name__].add(record["decision"])
    assert all({"allow", "deny"} <= decisions for decisions in seen.values()), seen
