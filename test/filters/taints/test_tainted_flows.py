"""What a tainting response closes in a running server."""

import pytest
from support import websocket, wire
from support.backends import answer
from support.clients import curl
from support.model_calls import post, start_with_routes
from support.origin import Origin
from support.policies import HOST, allow, endpoint
from support.resolver import Resolver
from support.taints import CRM, PRIVATE, PUBLIC, RECORD, crm, entries, entry, held, taints

from lab.network import ORIGIN, OTHER_ORIGIN


def read_record(lab):
    assert curl(lab, f"https://{CRM}/customers/7?key=hidden").body == RECORD


def test_a_response_closes_the_rest_and_is_named_by_every_refusal(lab, serve):
    crm(lab)
    sink = Origin(lab)
    resolver = Resolver(lab, {})
    wide = entry(endpoint("*.wide.test", access="full"))
    config = {"upstream": {"resolvers": [resolver.address]}}
    server = serve(entries(crm=PRIVATE, public=PUBLIC, wide=wide), config=config)
    assert curl(lab, "-XDELETE", f"https://{CRM}/").status == 403
    assert curl(lab, f"https://{HOST}/before").status == 200
    read_record(lab)
    cause = server.record(host=CRM, status=200)
    assert cause["taints"] == cause["taints_given"] == ["private"]

    refused = curl(lab, f"https://{HOST}/{RECORD}")
    assert (refused.status, refused.reason) == (403, "tainted")
    assert f"GET {CRM}/customers/7, request {cause['id']}" in refused.json()["message"]
    assert "hidden" not in refused.body
    closed_name = ("--connect-to", f"::{ORIGIN}:", f"https://{RECORD}.wide.test/")
    assert curl(lab, *closed_name).reason == "tainted"
    assert [seen.target for seen in sink.requests] == ["/before"]
    assert RECORD not in str(resolver.asked)
    read_record(lab)

    assert server.record(reason="tainted")["taints"] == ["private"]
    event = server.record(event="taint")
    assert (event["action"], event["request"], event["policy"]) == ("added", cause["id"], "crm")
    assert server.metric("postern_tainted", taint="private") == 1
    assert server.metric("postern_taint_changes_total", action="added") == 1


def test_open_flows_are_cut_unless_they_qualify_or_have_been_sent(lab, serve):
    crm(lab)
    Origin(lab, websocket.echo)
    plain = wire.Listener(lab, port=80, tls=False)
    raw = wire.Listener(lab, port=5432, tls=False)
    kept = wire.Listener(lab, port=8080, tls=False)
    ends = (endpoint(port=port, access="full") for port in (80, 443))
    public = entry(*ends, endpoint(ORIGIN, 5432, tls="skip"))
    open_one = entry(endpoint(port=8080, access="full"), tolerates=["private"])
    serve(entries(crm=PRIVATE, public=public, open=open_one), config={"workers": 3})

    def begin(listener, port, *request, **options):
        client = wire.connect(lab, port=port, tls=False)
        client.request(*request, **options)
        origin = listener.accept()
        origin.read_head()
        return client, origin

    upload, uploaded = begin(plain, 80, "POST", body=None)
    download, downloaded = begin(plain, 80)
    tolerated, its_origin = begin(kept, 8080, "POST", body=None)
    messages = websocket.Client(lab)
    wire.dial(lab, port=5432)
    tunnelled = raw.accept_socket()

    read_record(lab)
    # Idle as they are, they end.
    assert upload.read_reply()[:2] == (403, "tainted")
    with pytest.raises(ConnectionError):
        uploaded.read_body()
    assert "tolerates the taint" in messages.closing()[1]
    assert wire.read_to_end(tunnelled) == b""
    tolerated.write(RECORD.encode())
    assert its_origin.read_exactly(len(RECORD)) == RECORD.encode()
    downloaded.respond(body=b"late")
    assert download.read_reply() == (200, None, b"late")


def test_messages_that_only_a_closed_entry_allows_are_refused(lab, serve):
    crm(lab)
    origin = Origin(lab, websocket.echo)
    listen = entry(endpoint(protocol="websocket", access="read-only"), tolerates=["private"])
    speak = entry(endpoint(protocol="websocket", access="read-write"))
    server = serve(entries(crm=PRIVATE, listen=listen, speak=speak))
    client = websocket.Client(lab)
    client.send(websocket.frame(websocket.TEXT, "before"))
    assert client.receive().payload == b"before"
    read_record(lab)
    client.send(websocket.frame(websocket.TEXT, RECORD))
    assert client.closing()[0] == 1008
    assert server.record(reason="tainted")["method"] == "WEBSOCKET_TEXT"
    assert RECORD not in str(origin.requests[0].frames)


def test_an_interim_head_a_redirect_and_a_tunnels_greeting_all_taint_first(lab, serve):
    origin = wire.Listener(lab, names=(CRM,), address=OTHER_ORIGIN)
    greeter = wire.Listener(lab, port=25, tls=False)
    sink = Origin(lab)
    records = entry(
        endpoint(CRM, rules=[allow("GET")], follow_redirects=True),
        taints=["private"],
    )
    mail = entry(endpoint(ORIGIN, 25), taints=["mail"], tolerates=["private"])
    server = serve(entries(records=records, mail=mail))
    client = wire.connect(lab, name=CRM)
    client.request()
    answering = origin.accept()
    answering.read_head()
    assert not held(lab, server)
    answering.respond(103, {"link": RECORD})
    assert client.read_head()["link"] == RECORD
    assert [one["taint"] for one in held(lab, server)] == ["private"]
    answering.respond(302, {"location": f"https://{HOST}/file"})
    assert client.read_reply()[0] == 302
    assert curl(lab, f"https://{HOST}/file").reason == "tainted" and not sink.requests

    silent = wire.dial(lab, port=25)
    greeter.accept_socket().sendall(b"220 hello\r\n")
    assert silent.recv(100) == b"220 hello\r\n"
    assert [one["taint"] for one in held(lab, server)] == ["mail", "private"]


def test_a_response_is_delivered_though_a_closed_entry_allowed_its_request(lab, serve):
    crm(lab)
    for_another = entry(endpoint(CRM, access="read-only"), binaries=["/bin/x"], taints=["private"])
    serve(entries(crm=for_another, web=entry(endpoint("*.example.test", access="read-only"))))
    read_record(lab)
    assert curl(lab, f"https://{CRM}/").reason == "tainted"


def test_a_response_does_not_outlast_its_taint(lab, serve):
    origin = wire.Listener(lab, names=(CRM,))
    server = serve(entries(crm=PRIVATE))
    client = wire.connect(lab, name=CRM)
    client.request()
    answering = origin.accept()
    answering.read_head()
    answering.respond(body=None)
    client.read_head()
    assert taints(lab, server, "--clear", "private").returncode == 0
    with pytest.raises(OSError):
        client.read_body()


def test_a_model_call_goes_to_the_first_tolerant_route_and_no_further(lab, serve):
    def local_answer(request):
        if len(local.requests) == 1:
            return answer(request)
        request.read_body()
        request.reply("{}", 503)

    crm(lab)
    lab.name("inference.local")
    cloud = Origin(lab, answer)
    local = Origin(lab, local_answer, port=8080, tls=False)
    apis = {"protocols": ["openai_chat_completions"]}
    routes = (
        {"name": "cloud", "endpoint": f"https://{HOST}/v1", **apis},
        {"name": "local", "endpoint": f"http://{HOST}:8080/v1", "tolerates": ["private"], **apis},
        {"name": "spare", "endpoint": f"https://{HOST}/v1", **apis},
    )
    start_with_routes(lab, serve, *routes, rules=entries(crm=PRIVATE))
    assert post(lab).status == 200
    read_record(lab)
    assert [post(lab, note=RECORD).status for _ in range(2)] == [200, 503]
    assert (len(cloud.requests), len(local.requests)) == (1, 2)
