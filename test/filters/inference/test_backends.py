"""Model calls to backends that speak HTTP/2, or whose key has expired."""

import json

import pytest
from support.backends import INPUT_TOKENS, OUTPUT_TOKENS, Backend, chat, fail, route
from support.clients import curl
from support.policies import HOST
from support.wire import H1, H2, Listener, connect

from lab.namespace import wait_for

LOCAL, CHAT = "inference.local", "/v1/chat/completions"
KEY = "the-operators-own-key-0123456789"
CALL = {"model": "small", "stream": True, "stream_options": {"include_usage": True}}


@pytest.mark.parametrize("version", [H1, H2])
def test_an_http2_backend_gets_only_what_the_route_sends_and_is_metered(lab, serve, version):
    lab.name(LOCAL)
    listener = Listener(lab, H2)
    main = route(endpoint=f"https://{HOST}/v1", model="large", api_key_env="KEY")
    postern = serve("version: 1", config={"inference": {"routes": [main]}}, env={"KEY": KEY})
    client = connect(lab, version, LOCAL)
    events = [one.encode() for one in chat(CALL)[1]]
    backend = None
    for is_cut in False, True:
        client.request("POST", CHAT, {"trailer": "x-api-key"}, None)
        client.write(json.dumps(CALL).encode())
        client.finish({"x-api-key": "a-strangers-key"})
        backend = backend or listener.accept()
        head, body = backend.read_head(), backend.read_body()
        assert (head[":authority"], head["authorization"]) == (HOST, f"Bearer {KEY}")
        assert (json.loads(body), backend.trailers) == (CALL | {"model": "large"}, {})

        backend.respond(headers={"content-type": "text/event-stream", "x-echo": KEY}, body=None)
        assert client.read_head()["x-echo"] == "*" * len(KEY)
        for event in events[:2] if is_cut else events:
            backend.write(event)
            assert client.read_exactly(len(event)) == event
        backend.finish()
        if is_cut:
            with pytest.raises(ConnectionError):
                client.read_body()
        else:
            assert client.read_body() == b""
            assert postern.record(input_tokens=INPUT_TOKENS, output_tokens=OUTPUT_TOKENS)


def test_a_route_whose_key_has_expired_is_passed_over(lab, serve):
    lab.name(LOCAL)
    first, second = Backend(lab), Backend(lab, port=8001)
    file = lab.folder / "key"
    file.write_text(KEY)
    routes = [
        route("first", credential="BRIEF"),
        route("second", 8001, models=["small"]),
        route("third", credential="BRIEF"),
    ]
    credentials = {"BRIEF": {"from": {"file": file, "expires": "300ms"}}}
    serve("version: 1", config={"inference": {"routes": routes}, "credentials": credentials})

    def ask(model):
        return curl(lab, "--json", json.dumps({"model": model}), f"https://{LOCAL}{CHAT}")

    file.unlink()
    wait_for(lambda: ask("large").reason == "credential_unavailable", "the key to expire")
    served = len(first.requests)
    assert ask("small").status == 200 and second.models() == ["small"]
    second.script = fail(503)
    assert ask("small").status == 503
    assert len(first.requests) == served
