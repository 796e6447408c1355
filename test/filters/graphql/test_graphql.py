"""GraphQL through the proxy, with curl, gh and graphql-ws."""

import json
import subprocess

from support import postern, websocket
from support.clients import curl
from support.git import Repository
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.websocket import BINARY, CONTINUATION, TEXT, Frame, frame

from lab.network import ORIGIN
from lab.postern import ROOT

URL = f"https://{HOST}/graphql"
EXAMPLES = ROOT / "config" / "examples"


def graphql_policy(**keys):
    return policy(endpoint(protocol="graphql", access="read-only", **keys))


def websocket_policy():
    reads = [{"allow": {"operation_type": kind}} for kind in ("query", "subscription")]
    return policy(endpoint(protocol="websocket", rules=[allow("GET"), *reads]))


def post(lab, body, *words):
    path = lab.folder / "body"
    path.write_bytes(body if isinstance(body, bytes) else json.dumps(body).encode())
    content = ("-H", "Content-Type: application/json", "--data-binary", f"@{path}")
    return curl(lab, *content, *words, URL)


def message_in(answer):
    return answer.json()["errors"][0]["message"]


def decide(folder, rules, body):
    """What `postern test` prints for a case that expects the body to pass."""
    case = {"binary": "/bin/x", "method": "POST", "url": URL, "body": body, "expect": "allow"}
    (folder / "policy.yaml").write_text(rules)
    (folder / "case.jsonl").write_text(json.dumps(case))
    return postern("test", "--policy", folder / "policy.yaml", folder / "case.jsonl").stdout


def test_a_write_does_not_pass_for_a_read(lab, serve):
    origin = Origin(lab)
    proxy = serve(graphql_policy())
    two = "query R { a } mutation W { wipe }"
    for body, operation in [
        ({"query": "# query { a }\nmutation { a: wipe }"}, "mutation {wipe}"),
        ({"query": two, "operationName": "W"}, "mutation W {wipe}"),
        ({"query": "fragment F on M { a b a } mutation { ...F }"}, "mutation {a b}"),
        ([{"query": "{ a }"}, {"query": "mutation { b }"}] * 2, "query {a}; mutation {b}"),
        ([{"id": "saved-1"}, {"id": "a; b"}], "persisted saved-1; persisted ?"),
    ]:
        refused = post(lab, body)
        assert (refused.status, refused.reason) == (403, "no_rule_matched")
        record = proxy.record(id=refused.json()["errors"][0]["extensions"]["id"])
        assert (record["protocol"], record["operation"]) == ("graphql", operation)
    assert origin.connections == 0
    assert proxy.metric("postern_requests_total", protocol="graphql", decision="deny") == 5

    body = ' {"operationName" : "\\u0052",\n"query": "%s"} ' % two
    assert post(lab, body.encode(), "--http1.1").status == 200
    assert curl(lab, "-G", "--data-urlencode", "query={ b }", URL).status == 200
    assert origin.requests[0].body == body.encode()
    assert proxy.record(decision="allow", method="POST")["operation"] == "query R {a}"

    post(lab, {"query": "{ %s }" % " ".join(f"field{number}" for number in range(900))})
    long = proxy.record(decision="allow", method="POST", bytes_sent=len(origin.requests[-1].body))
    assert len(long["operation"]) == 2003 and long["operation"].endswith("...")


def test_bad_syntax_is_refused_with_its_place_even_in_audit_mode(lab, serve):
    origin = Origin(lab)
    serve(graphql_policy(enforcement="audit"))
    broken = post(lab, {"query": "{\n  a(password: 'x') }"})
    assert broken.status == 400
    assert message_in(broken).endswith("line 2, column 15: a character is out of place")
    assert origin.connections == 0


def test_fragments_and_variables_that_multiply_are_read_once(tmp_path):
    doubling = "".join(f"fragment F{n} on Q {{ ...F{n + 1} ...F{n + 1} }}" for n in range(1500))
    body = {"query": "mutation { ...F0 } %s fragment F1500 on Q { last ...F0 }" % doubling}
    assert "mutation {last} on" in decide(tmp_path, graphql_policy(), body)

    rule = {"operation_type": "query", "arguments": {"ids": "ok"}}
    body = {"query": "query($v: [ID]) { a(ids: [%s]) }" % ("$v" * 9000)}
    body["variables"] = {"v": ["ok"] * 100_000}
    rules = policy(endpoint(protocol="graphql", rules=[{"allow": rule}]))
    assert "1 passed" in decide(tmp_path, rules, body)


def test_explain_names_the_nearest_rule_and_what_differs():
    rules = EXAMPLES / "github-one-repository.yaml"
    asking = ("explain", "--policy", rules, "--binary", "/usr/bin/gh")
    for query, rule, why in [
        ('mutation { createIssue(input: {repositoryId: "x"}) }', "createIssue", "arguments differ"),
        ("query Q { viewer viewers }", "viewer", "does not list viewers"),
        ("subscription { repository }", "repository", "type differs"),
    ]:
        body = json.dumps({"query": query})
        nearest = postern(*asking, "-d", body, "https://api.github.com/graphql").stdout
        nearest = nearest.splitlines()[-1]
        assert f"fields={rule}" in nearest and nearest.endswith(why)


def github(request):
    """Answers what gh asks."""
    asked = json.loads(request.read_body())
    none = {"nodes": [], "totalCount": 0}
    data = {
        "repository": {
            "id": request.server.repository_id,
            "name": "app",
            "owner": {"login": "acme"},
            "viewerPermission": "WRITE",
            "defaultBranchRef": {"name": "main"},
            "hasIssuesEnabled": True,
            "pullRequests": none,
            "issues": {"nodes": [{"number": 7, "title": "It breaks"}], "totalCount": 1},
            "pullRequest": {"id": "PR_1", "number": 8, "mergeStateStatus": "CLEAN"},
        }
    }
    if "createPullRequest" in asked["query"]:
        data = {"createPullRequest": {"pullRequest": {"id": "PR_1", "url": "the new address"}}}
    if "__type(" in asked["query"]:
        data = {}
    request.reply(json.dumps({"data": data}), headers={"Content-Type": "application/json"})


def start_github(lab, serve, example):
    """The origin, and a function that runs gh on a pushed branch of acme/app."""
    origin = Origin(lab, github, names=("api.github.com",))
    origin.repository_id = "R_kgDOExample"
    serve((EXAMPLES / example).read_text())
    # gh caches some answers for a day, under TMPDIR.
    env = {"GH_TOKEN": "made-up", **dict.fromkeys(("HOME", "TMPDIR"), str(lab.folder))}
    clone = Repository(lab)
    clone.must("init", "-b", "agent/fix")
    clone.must("remote", "add", "origin", "https://github.com/acme/app")
    clone.must("update-ref", "refs/remotes/origin/agent/fix", clone.commit())
    return origin, lambda *words: lab.workload.run("/usr/bin/gh", *words, env=env, cwd=clone.folder)


def mutations_at(origin):
    return [seen for seen in origin.requests if b"mutation" in seen.body]


def test_gh_reads_under_the_read_only_example_and_shows_why_it_cannot_write(lab, serve):
    origin, gh = start_github(lab, serve, "github-read-only.yaml")
    listed = gh("issue", "list")
    assert "It breaks" in listed.stdout, listed.stderr
    refused = gh("issue", "create", "--title", "t", "--body", "b")
    assert refused.returncode == 1
    why = "mutation IssueCreate {createIssue} on api.github.com is not allowed for /usr/bin/gh"
    assert why in refused.stderr
    assert not mutations_at(origin)


def test_gh_opens_a_pull_request_under_the_one_repository_example_and_cannot_merge(lab, serve):
    origin, gh = start_github(lab, serve, "github-one-repository.yaml")
    create = ("pr", "create", "--title", "t", "--body", "b")
    created = gh(*create)
    assert (created.returncode, created.stdout) == (0, "the new address\n"), created.stderr

    assert "{createPullRequest} with these arguments" in gh(*create, "--head", "release").stderr
    assert "{mergePullRequest} on api.github.com" in gh("pr", "merge", "8", "--merge").stderr
    assert "postern: POST" in gh("api", "repos/acme/app/git/refs", "-f", "ref=main").stderr
    origin.repository_id = "R_other"
    assert "{createPullRequest} with these arguments" in gh(*create).stderr
    assert len(mutations_at(origin)) == 1


def test_graphql_ws_shows_the_reason_and_its_connection_survives(lab, serve):
    script = ROOT / "test" / "node" / "graphql_ws.js"
    lab.name(HOST, address=ORIGIN)
    keys = lab.origin_ca.issue(HOST)
    server = lab.outside.start("node", script, "serve", *keys, stdout=subprocess.PIPE)
    assert server.stdout.readline() == b"ready\n"
    proxy = serve(websocket_policy())

    queries = ["subscription { count(to: 2) }", "mutation { wipe }", "{", "{ wipes }"]
    result = json.loads(lab.workload.must("node", script, "ask", f"wss://{HOST}/", *queries))
    counted, [refused], [broken], unharmed = result["outcomes"]
    assert counted == [{"count": 1}, {"count": 2}]
    assert refused.startswith(f"postern: mutation {{wipe}} on {HOST} is not allowed")
    assert broken.endswith("expected a name")
    assert (unharmed, result["connections"]) == ([{"wipes": 0}], 1)
    assert proxy.record(reason="no_rule_matched")["operation"] == "mutation {wipe}"


def test_the_older_subprotocol_gets_its_own_error_between_the_origins_messages(lab, serve):
    def interrupt_a_message(request):
        websocket.accept(request)
        request.wfile.write(frame(TEXT, "half", False, mask=None))
        request.seen.frames.append(websocket.read_frame(request.rfile))
        request.wfile.write(frame(CONTINUATION, "rest", mask=None))
        websocket.read_frame(request.rfile)

    origin = Origin(lab, interrupt_a_message)
    serve(websocket_policy())
    client = websocket.Client(lab, headers={"Sec-WebSocket-Protocol": "graphql-ws"})
    assert client.receive() == Frame(TEXT, b"half", False)
    start = {"type": "start", "id": '"\n\u202e', "payload": {"query": "mutation { wipe }"}}
    client.send(frame(TEXT, json.dumps(start)), frame(TEXT, '{"type":"stop"}'))
    assert client.receive() == Frame(CONTINUATION, b"rest")
    error = json.loads(client.receive().payload)
    assert (error["type"], error["id"]) == ("error", start["id"])
    assert error["payload"]["extensions"]["reason"] == "no_rule_matched"
    assert origin.requests[0].frames == [Frame(TEXT, b'{"type":"stop"}')]

    client.send(frame(BINARY, json.dumps(start)))
    assert client.closing() == (1008, "postern: a GraphQL message must be text, not binary")


def test_every_operation_of_a_burst_of_refused_ones_gets_its_error(lab, serve):
    Origin(lab, websocket.echo)
    serve(websocket_policy())
    client = websocket.Client(lab)
    ids = [str(number) for number in range(600)]
    payload = {"query": "mutation { %s }" % ("a" * 100)}
    messages = [{"type": "subscribe", "id": one, "payload": payload} for one in ids]
    client.send(*(frame(TEXT, json.dumps(message)) for message in messages))
    assert [json.loads(client.receive().payload)["id"] for _ in ids] == ids
