"""Questions and ask rules in each protocol."""

import os

from support import postern as command
from support.approvals import Person, meanwhile
from support.backends import Backend, route
from support.clients import curl
from support.git import GitOrigin, Repository, clone
from support.model_calls import MESSAGES
from support.model_calls import post as call_model
from support.model_calls import start_with_routes
from support.origin import Origin
from support.policies import HOST, endpoint, policy
from support.rpc import call, post, rule, tool_call
from support.websocket import TEXT, Client, Frame, echo, frame
from support.wire import Listener, dial, read_to_end

from lab.network import ORIGIN

MCP = {"MCP-Protocol-Version": "2025-06-18"}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {}}


def test_an_ask_rule_has_each_request_asked_about_whatever_allows_it(lab, serve):
    origin = Origin(lab)
    asks = [{"method": "DELETE", "path": "/mail/**"}]
    postern = serve(policy(endpoint(access="full", ask_rules=asks)))
    person = Person(lab, postern)
    person.must("allow", HOST, "-X", "DELETE")
    url = f"https://{HOST}/mail/1"
    ways = (["-HX-HTTP-Method-Override: DELETE"], ["-d_method=DELETE"], ["-XDELETE"])
    answers = [curl(lab, *words, url) for words in ways]
    answers.append(curl(lab, "-XDELETE", url.replace("mail", "MAIL")))
    assert {answer.reason for answer in answers} == {"approval_required"} and not origin.requests
    name = answers[2].json()["approval"]
    assert person.run("allow", name, "--always").returncode == 2
    assert "allowed once" in person.must("allow", name)
    assert [curl(lab, "-XDELETE", url).status for _ in range(2)] == [200, 403]

    flags = ("--policy", postern.policy, "--binary", "/usr/bin/curl", "-X", "DELETE")
    explained = command("explain", *flags, url)
    assert explained.returncode == 1 and "deny (approval_required)" in explained.stdout
    assert "DELETE /mail/**" in explained.stdout


def test_an_mcp_call_is_known_again_by_its_arguments(lab, serve):
    origin = Origin(lab)
    keys = {
        "rules": [rule("tools/call", tool={"any": ["read", "send"]})],
        "ask_rules": [{"method": "tools/call", "tool": "send"}],
        "deny_rules": [{"method": "tools/call", "tool": "drop"}],
    }
    postern = serve(policy(endpoint(protocol="mcp", path="/mcp", **keys)))
    person = Person(lab, postern)

    def use(name, id=1, **arguments):
        return post(lab, tool_call(name, id, **arguments), headers=MCP)

    name = use("send", to="a", text="b").json()["error"]["data"]["approval"]
    assert '"to":"a"' in person.question(id=name, operation="tools/call send")["arguments"]
    person.must("allow", name, "--once")
    assert use("send", 2, to="c", text="b").reason == "approval_required"
    assert use("send", 3, text="b", to="a").body == "ok"
    assert use("send", 4, text="b", to="a").reason == "approval_required"

    person.must("allow", use("write").json()["error"]["data"]["approval"])
    assert use("write", file="x").body == "ok"
    assert use("other").reason == "no_rule_matched"
    assert post(lab, [tool_call("write"), tool_call("drop", 2)]).reason == "deny_rule_matched"
    assert post(lab, [tool_call("write"), tool_call("send", 2)]).reason == "approval_required"
    person.must("allow", person.question(operation="tools/call other")["id"], "--always")
    assert use("other").body == "ok" and len(origin.requests) == 3


def test_one_answer_opens_a_session_with_a_new_mcp_server(lab, serve):
    Origin(lab)
    postern = serve("version: 1")
    person = Person(lab, postern)
    for life in (["--for", "1h"], ["--always"]):
        name = post(lab, call("initialize", HELLO)).json()["approval"]
        assert "an MCP session, with any tool" in person.question(id=name)["opens"][0]
        person.must("allow", name, *life)
        for message in (call("initialize", HELLO), call("tools/list"), tool_call("read")):
            assert post(lab, message, headers=MCP).body == "ok"
        assert post(lab, {"not": "rpc"}).status in (400, 403)
        person.run("deny", name)


def test_graphql_asks_about_a_field_and_grants_only_that(lab, serve):
    Origin(lab)
    keys = {
        "rules": [{"allow": {"operation_type": "mutation", "fields": ["merge", "star"]}}],
        "ask_rules": [{"operation_type": "mutation", "fields": ["merge"]}],
    }
    person = Person(lab, serve(policy(endpoint(protocol="graphql", **keys))))

    def mutate(*selections):
        return post(lab, [{"query": f"mutation {{{one}}}"} for one in selections])

    assert mutate("star", "merge").reason == "approval_required"
    assert mutate("close(id: 1)").reason == "no_rule_matched"
    person.must("allow", person.question(operation="mutation close")["id"])
    assert mutate("close(id: 2)").body == "ok"
    assert mutate("close delete").reason == "no_rule_matched"
    assert mutate("close", "merge").reason == "approval_required"


def test_a_websocket_message_waits_for_its_answer(lab, serve):
    Origin(lab, echo)
    keys = {"access": "full", "ask_rules": [{"method": "WEBSOCKET_TEXT"}]}
    person = Person(lab, serve(policy(endpoint(protocol="websocket", **keys))))
    person.watch()
    client = Client(lab, "/chat")
    client.send(frame(TEXT, "one"), frame(TEXT, "two"))
    person.must("allow", person.held(arguments="one")["id"])
    assert client.receive() == Frame(TEXT, b"one")
    person.must("deny", person.held(arguments="two")["id"])
    assert "approval_denied" in str(client.closing())


def test_a_push_takes_one_answer_which_is_bound_to_its_refs_and_ids(lab, serve):
    bare = GitOrigin(lab).create()
    keys = {
        "access": "full",
        "git": {"push": {"refs": ["refs/heads/agent/*", "refs/heads/main"]}},
        "ask_rules": [{"refs": ["refs/heads/main"]}],
    }
    postern = serve(policy(endpoint(**keys)))
    person = Person(lab, postern)
    work = clone(lab, bare.url, "-c", "core.compression=0")
    new = work.commit(content=os.urandom(2 << 20))
    refused = work.run("push", "origin", "main")
    question = person.question(reason="approval_required", operation="push refs/heads/main")
    assert f"postern allow {question['id']}" in refused.stderr and new in question["arguments"]
    person.must("allow", question["id"])
    work.commit()
    assert work.run("push", "origin", "main").returncode == 1
    work.must("push", "origin", f"{new}:main")
    assert bare.refs()["refs/heads/main"] == new

    assert work.run("push", "origin", "HEAD:release").returncode == 1
    person.must("allow", person.question(operation="push refs/heads/release")["id"], "--always")
    work.must("push", "origin", "HEAD:release")
    assert work.run("push", "origin", "HEAD:other").returncode == 1


def test_git_takes_one_answer_at_a_new_host(lab, serve):
    bare = GitOrigin(lab).create()
    person = Person(lab, serve("version: 1"))
    work = Repository(lab)
    assert "postern allow" in work.run("clone", bare.url, ".").stderr
    assert "git fetch from" in person.must("allow", person.question()["id"])
    work.must("clone", bare.url, ".")
    work.commit()
    assert work.run("push").returncode != 0
    assert "one push" in person.must("allow", person.question()["id"], "--once")
    work.must("push")
    work.commit()
    assert work.run("push").returncode != 0
    person.must("allow", person.question()["id"], "--always")
    work.must("push")


def test_a_tunnel_is_asked_about_whichever_side_speaks_first(lab, serve):
    listener = Listener(lab, port=5432, tls=False)
    person = Person(lab, serve("version: 1"))
    client = dial(lab, port=5432)
    client.sendall(b"\0hello")
    assert b"postern allow" in read_to_end(client) and not listener.has_caller()
    name = person.question(method="CONNECT", host=ORIGIN, port=5432)["id"]
    person.must("allow", name)
    client = dial(lab, port=5432)
    listener.accept_socket().sendall(b"hi")
    assert client.recv(2) == b"hi"

    person.must("deny", name)
    person.watch()
    silent = dial(lab, port=5432)
    person.must("allow", person.held(port=5432)["id"], "--once")
    listener.accept_socket().sendall(b"hi")
    assert silent.recv(2) == b"hi"


def test_an_opaque_endpoint_is_granted_to_a_client_that_trusts_only_the_origin(lab, serve):
    Origin(lab)
    person = Person(lab, serve(policy(endpoint(tls="skip"), binaries=["/usr/bin/wget"])))
    words = ("--cacert", lab.origin_ca.certificate, f"https://{HOST}/")
    assert curl(lab, *words).exit == 60
    person.must("allow", person.question(method="CONNECT")["id"], "--once")
    assert curl(lab, *words).body == "ok"
    person.watch()
    held = meanwhile(curl, lab, *words)
    person.must("allow", person.held(method="CONNECT")["id"], "--always")
    assert held.result().body == "ok"


def test_a_model_call_is_asked_about_for_its_caller_and_the_providers_tools(lab, serve):
    backend = Backend(lab)
    lab.name("inference.local")
    postern = start_with_routes(lab, serve, route(), binaries=["/bin/a"], deny_tools=["code*"])
    person = Person(lab, postern)

    def ask(*types):
        return call_model(lab, path=MESSAGES, tools=[{"type": one, "name": "t"} for one in types])

    assert ask().reason == "binary_not_allowed"
    person.must("allow", person.question()["id"])
    assert ask().status == 200
    assert ask("web_search_20250305", "code_execution").reason == "inference_not_allowed"
    assert not person.listed("pending")
    assert "postern allow" in ask("web_search_20250305").body
    question = person.question()
    assert "web_search_20250305" in question["summary"] and len(backend.requests) == 1
    person.must("allow", question["id"], "--always")
    assert ask("web_search_20250305").status == 200
    assert ask("web_fetch_20250910").status == 403
    assert "web_search_20250305" in postern.config.read_text()
