"""What an origin could read otherwise than the rules did, and what clients make of a reply."""

import json

from support.clients import curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.rpc import call, post, rule

URL = f"https://{HOST}"


def test_the_method_that_a_header_names_must_be_allowed_too(lab, serve):
    origin = Origin(lab)
    rules = [allow("GET"), allow("POST"), allow("PUT", "/open/**")]
    serve(policy(endpoint(rules=rules, deny_rules=[{"method": "PUT", "path": "/open/locked"}])))

    def reason(path, *headers, method="POST"):
        return curl(lab, f"-X{method}", *(f"-H{one}" for one in headers), URL + path).reason

    for name in "X-HTTP-Method-Override", "x-http-method", "X_Method_Override":
        assert reason("/a", f"{name}: DELETE") == "no_rule_matched"
    assert reason("/a", "X-HTTP-Method: GET", "X-HTTP-Method: delete") == "no_rule_matched"
    assert reason("/a", "X-HTTP-Method: GET, DELETE") == "malformed_request"
    assert reason("/a", "X-HTTP-Method: GET", method="DELETE") == "no_rule_matched"
    assert reason("/open/locked", "X-HTTP-Method: PUT") == "deny_rule_matched"
    assert origin.requests == []
    assert reason("/open/a", "X-HTTP-Method-Override: PUT") is None
    assert origin.requests[0].headers["X-HTTP-Method-Override"] == "PUT"


def test_hiding_a_tool_does_not_finish_an_event_that_the_server_did_not(lab, serve):
    def listing(*names):
        result = {"tools": [{"name": name} for name in names]}
        return "data: " + json.dumps({"jsonrpc": "2.0", "id": 1, "result": result})

    def answer(request):
        request.read_body()
        both = listing("shown", "hidden")
        request.reply(f"{both}\n\n{both}", headers={"Content-Type": "text/event-stream"})

    Origin(lab, answer)
    rules = [rule("tools/list"), rule("tools/call", tool="shown")]
    serve(policy(endpoint(protocol="mcp", rules=rules)))
    assert post(lab, call("tools/list")).body == f"{listing('shown')}\n\n{listing('shown')}\n"
