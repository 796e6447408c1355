"""Taints and ceilings hold for bodies and messages that are judged off the worker."""

import gzip
import json

from support import websocket, wire
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint
from support.store import Store
from support.taints import CRM, PRIVATE, RECORD, crm, entries, entry

PADDING = "x" * (100 << 10)
JSON = {"content-type": "application/json"}


def calls(*methods, port=443, **keys):
    rules = [{"allow": {"method": method}} for method in methods]
    return entry(endpoint(port=port, protocol="json-rpc", path="/rpc", rules=rules), **keys)


def call(method):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": [PADDING]}).encode()


def reason_for(lab, method, is_compressed=False):
    (lab.folder / "body").write_bytes((gzip.compress if is_compressed else bytes)(call(method)))
    words = ["-H", "Content-Type: application/json", "--data-binary", f"@{lab.folder}/body"]
    words += ["-H", "Content-Encoding: gzip"] * is_compressed
    return curl(lab, *words, f"https://{HOST}/rpc").reason


def test_a_large_call_is_held_to_the_ceiling_and_to_taints(lab, serve):
    crm(lab)
    origin = Origin(lab)
    ceiling = lab.folder / "ceiling.yaml"
    ceiling.write_text(entries(crm=entry(endpoint(CRM)), rpc=calls("kept", "closed")))
    kept = calls("kept", tolerates=["private"])
    policy = entries(crm=PRIVATE, kept=kept, others=calls("closed", "above"))
    serve(policy, config={"ceiling": str(ceiling)})
    assert not reason_for(lab, "closed")
    begun = wire.connect(lab)
    begun.request("POST", "/rpc", JSON, body=None)
    begun.write(call("closed")[:-3])
    assert curl(lab, f"https://{CRM}/").body == RECORD
    begun.write(call("closed")[-3:])
    begun.finish()
    assert begun.read_reply()[1] == "tainted"
    for is_compressed in (False, True):
        reasons = [reason_for(lab, one, is_compressed) for one in ("kept", "closed", "above")]
        assert not reasons[0] and reasons[1:] == ["tainted", "above_ceiling"]
    assert len(origin.requests) == 3


def test_a_call_that_is_closed_while_its_origin_is_dialled_sends_nothing(lab, serve):
    crm(lab)
    listener = wire.Listener(lab)
    serve(entries(crm=PRIVATE, kept=calls("kept", tolerates=["private"]), other=calls("closed")))
    client = wire.connect(lab)
    client.request("POST", "/rpc", JSON, call("closed"))
    dialled, _ = listener.socket.accept()
    dialled.settimeout(wire.PATIENCE)
    assert curl(lab, f"https://{CRM}/").body == RECORD
    with listener.tls.wrap_socket(dialled, server_side=True) as origin:
        assert client.read_reply()[1] == "tainted"
        assert wire.read_to_end(origin) == b""


def test_a_long_message_is_held_to_taints(lab, serve):
    crm(lab)
    origin = Origin(lab, websocket.echo)
    rules = [allow("GET"), allow("WEBSOCKET_TEXT", "/kept")]
    kept = entry(endpoint(protocol="websocket", rules=rules), tolerates=["private"])
    speak = entry(endpoint(protocol="websocket", access="read-write"))
    serve(entries(crm=PRIVATE, kept=kept, speak=speak))
    tolerated, closed = (websocket.Client(lab, path) for path in ("/kept", "/closed"))
    message = websocket.frame(websocket.TEXT, PADDING + RECORD)
    for client in (tolerated, closed):
        client.send(message[:-20])
    assert curl(lab, f"https://{CRM}/").body == RECORD
    for client in (tolerated, closed):
        client.send(message[-20:])
    assert tolerated.receive().payload.endswith(RECORD.encode())
    assert closed.closing()[0] == 1008 and RECORD not in str(origin.requests[1].frames)


def test_the_store_is_asked_before_an_authorizer_hears_of_a_large_call(lab, serve):
    def agree(request):
        request.read_body()
        request.reply('{"result": true}', headers=JSON)

    Origin(lab)
    service = Origin(lab, agree, names=("opa.test",), port=8181, tls=False)
    store = Store(lab)
    authorizer = {"url": "http://opa.test:8181/", "timeout": "30s"}
    config = {"store": store.url, "authorizers": [authorizer]}
    serve(entries(crm=PRIVATE, rpc=calls("closed")), config=config)
    assert not reason_for(lab, "closed")
    client = wire.connect(lab)
    client.request("POST", "/rpc", JSON | {"expect": "100-continue"}, body=None)
    assert client.read_head()[":status"] == "100"
    # Nothing announces this taint.
    store.command("hset", "postern:v1:taints:default", "private", '1 {"name": "private"}')
    client.write(call("closed"))
    client.finish()
    assert client.read_reply()[1] == "tainted" and len(service.requests) == 1
