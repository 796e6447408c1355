"""What the server does about other spellings of a request, and about rules that match nothing."""

import json

import pytest
from support import postern as run
from support.clients import curl
from support.credentials import URL, rest
from support.origin import Origin
from support.policies import allow, endpoint, policy
from support.rpc import rule
from support.wire import H1, H2, Listener, connect

FORM = {"content-type": "application/x-www-form-urlencoded"}
NO_DELETE = policy(rest(deny_rules=[{"method": "DELETE"}]))
STREAM = ("-H", "Accept: text/event-stream")


@pytest.mark.parametrize("version", [H1, H2])
def test_a_query_that_no_rule_reads_arrives_as_it_was_sent(lab, serve, version):
    origin = Origin(lab)
    serve(policy(rest(deny_rules=[{"query": {"action": "wipe"}}])))
    targets = ["/?q=100%", "/?q=%zz&%=1", "/?q=%E9", "/?q=größe", "/?q=%00", '/?q={"a"|^`}']
    flag = "--http2" if version == H2 else "--http1.1"
    for target in targets:
        assert curl(lab, "-g", flag, URL + target).body == "ok"
    assert [seen.target.encode("latin-1").decode() for seen in origin.requests] == targets
    assert curl(lab, f"{URL}/?action=wipe%00").reason == "malformed_request"


def test_a_form_cannot_name_a_denied_method(lab, serve):
    origin = Origin(lab)
    postern = serve(NO_DELETE)
    for words in ("-d", "a=1&_method=delete"), ("-F", "_method=DELETE"), ("-d", "%5Fmethod=DELETE"):
        assert curl(lab, *words, URL).reason == "deny_rule_matched"
    assert origin.requests == []
    assert postern.record(decision="deny")["operation"] == "(as DELETE)"
    for words in ("-d", "a=1&_method=put"), ("-F", "payment_method=DELETE"):
        assert curl(lab, *words, URL).status == 200


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_long_form_streams_and_is_cut_before_a_denied_method(lab, serve, is_chunked):
    listener = Listener(lab)
    serve(NO_DELETE)
    start, end = b"a=" + b"x" * 70000 + b"&_meth", b"od=DELETE"
    client = connect(lab)
    length = {} if is_chunked else {"content-length": len(start + end)}
    client.request("POST", "/", FORM | length, None)
    client.write(start)
    origin = listener.accept()
    origin.read_head()
    assert origin.read_exactly(len(start)) == start
    client.write(end)
    client.finish()
    assert client.read_reply()[:2] == (403, "deny_rule_matched")
    with pytest.raises(ConnectionError):
        origin.read_body()


def test_suggest_grants_the_method_that_a_query_names(lab, serve):
    Origin(lab)
    postern = serve(policy(endpoint(rules=[allow("POST")])))
    url = f"{URL}/a?_method=PUT"
    assert curl(lab, "-XPOST", url).reason == "no_rule_matched"
    postern.record(decision="deny")
    postern.policy.write_text(run("suggest", "--policy", postern.policy, postern.audit_log).stdout)
    words = ("--policy", postern.policy, "--binary", "/usr/bin/curl", "-XPOST", url)
    assert run("explain", *words).returncode == 0


def test_a_dead_rule_closes_only_its_endpoint_at_the_start_and_after_a_reload(lab, serve):
    Origin(lab)

    def denying(method):
        return policy(rest(path="/a/**", deny_rules=[{"method": method}]), rest(path="/b/**"))

    postern = serve(denying("DELETE."))
    assert "this deny rule never matches" in postern.stderr()
    for method, status in ("DELETE.", 403), ("DELETE", 200), ("DELET", 403):
        postern.policy.write_text(denying(method))
        assert run("reload", "--config", postern.config).returncode == 0
        answer = curl(lab, f"{URL}/a/x")
        assert (answer.status, curl(lab, f"{URL}/b/x").status) == (status, 200)
        assert status == 200 or f"'{method}' at {postern.policy}:" in answer.body


def mcp(**keys):
    return policy(endpoint(protocol="mcp", rules=[rule("tools/list")], **keys))


def answer_by_path(request):
    status, kind, more = {
        "/events": (200, "text/event-stream; charset=utf-8", {}),
        "/data": (200, "application/json", {}),
        "/file": (302, "text/plain", {"Location": "/signed?private"}),
        "/slash": (307, "text/plain", {"Location": f"{URL}/slash/"}),
        "/none": (405, "text/plain", {"X-Note": "private"}),
        "/login": (401, "text/plain", {"WWW-Authenticate": "Bearer"}),
    }[request.path]
    request.reply("data: private\n\n", status, {"Content-Type": kind, **more})


@pytest.mark.parametrize("keys", [{}, {"path": "/**"}])
def test_an_mcp_endpoint_for_a_whole_tree_yields_only_event_streams(lab, serve, keys):
    Origin(lab, answer_by_path)
    serve(mcp(**keys))
    assert curl(lab, *STREAM, f"{URL}/events").body == "data: private\n\n"
    statuses = {"/data": 403, "/file": 403, "/slash": 307, "/none": 405, "/login": 401}
    for path, status in statuses.items():
        answer = curl(lab, *STREAM, URL + path)
        assert (answer.exit, answer.status) == (0, status)
        assert "private" not in answer.body + json.dumps(answer.headers)
    assert answer.headers["www-authenticate"] == "Bearer"


def test_ending_a_session_needs_a_path_and_suggest_adds_one(lab, serve):
    origin = Origin(lab)
    postern = serve(mcp())
    answer = curl(lab, "-XDELETE", f"{URL}/mcp")
    assert (answer.reason, origin.requests) == ("no_rule_matched", [])
    assert "'path'" in answer.body
    postern.record(decision="deny")
    postern.policy.write_text(run("suggest", "--policy", postern.policy, postern.audit_log).stdout)
    assert run("reload", "--config", postern.config).returncode == 0
    assert curl(lab, "-XDELETE", f"{URL}/mcp").status == 200
    assert curl(lab, "-XDELETE", f"{URL}/api/projects/42").status == 403
