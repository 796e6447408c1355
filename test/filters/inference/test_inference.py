"""Model calls go where the operator says, with the operator's key, and are counted."""

import base64
import gzip
import json
import re
import signal
import struct
import subprocess
import threading
import time
import zlib
from email.utils import formatdate
from functools import partial

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from support import backends
from support import postern as command
from support.backends import ARGUMENTS, INPUT_TOKENS, OUTPUT_TOKENS, TEXT, Backend, fail, route
from support.clients import PROXY, curl
from support.model_calls import CHAT, KEY, LOCAL, post, records, start_with_routes, tokens
from support.origin import Origin
from support.policies import allow, endpoint, policy

from lab.namespace import wait_for
from lab.network import ORIGIN, WORKLOAD
from lab.postern import ROOT

PROVIDER = "api.provider.test"
OPENAI_TOOL = {"type": "function", "function": {"name": "web_search"}}
ANTHROPIC_TOOL = {"name": "web_search", "input_schema": {"type": "object"}}
COUNTED = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}


@pytest.fixture
def start(lab, serve):
    lab.name("inference.local")
    return partial(start_with_routes, lab, serve)


def sdk(lab, *calls, base=LOCAL):
    """Each call is a name from model_calls.js, alone or with its parameters."""
    pairs = [(call, {}) if isinstance(call, str) else call for call in calls]
    given = json.dumps([(name, {"model": "small", **keys}) for name, keys in pairs])
    env = {"OPENAI_BASE_URL": f"{base}/v1", "ANTHROPIC_BASE_URL": base}
    return json.loads(lab.workload.must("node", ROOT / "test/node/model_calls.js", given, env=env))


def open_stream(lab, *words, **keys):
    body = json.dumps({"model": "small", "stream": True, **keys})
    return lab.workload.start(
        "curl", "-sN", "-m60", *words, "-d", body, LOCAL + CHAT, stdout=subprocess.PIPE, text=True
    )


def begin_stream(request):
    request.read_body()
    request.begin(200, {"Content-Type": "text/event-stream"})


def test_the_sdks_work_unchanged_and_every_call_is_counted(lab, start):
    backend = Backend(lab)
    postern = start(route(model="big", api_key_env="KEY"))
    usage = {"stream_options": {"include_usage": True}}
    calls = [
        ("chat", {}, TEXT),
        ("chat", {"tools": [OPENAI_TOOL]}, ARGUMENTS),
        ("chat_stream", usage, TEXT),
        ("chat_stream", {**usage, "tools": [OPENAI_TOOL]}, ARGUMENTS),
        ("completion", {}, TEXT),
        ("response", {}, TEXT),
        ("response_stream", {}, TEXT),
        ("response_stream", {"instructions": "Be brief. " * 9000}, TEXT),
        ("message", {}, TEXT),
        ("message", {"tools": [ANTHROPIC_TOOL]}, ARGUMENTS),
        ("message_stream", {}, TEXT),
        ("message_stream", {"tools": [ANTHROPIC_TOOL]}, ARGUMENTS),
        ("embedding", {}, 50_000),
        ("count_tokens", {}, INPUT_TOKENS),
    ]
    assert sdk(lab, *(call[:2] for call in calls)) == [call[2] for call in calls]

    assert backend.models() == ["big"] * len(calls)
    for seen in backend.requests:
        assert seen.headers["Authorization"] == f"Bearer {KEY}"
        assert "callers" not in str(seen.headers) and "gzip" in seen.headers["Accept-Encoding"]
    logged = sorted(records(postern, len(calls)), key=lambda record: record["time"])
    embedded = {"input_tokens": INPUT_TOKENS, "output_tokens": 0}
    assert list(map(tokens, logged)) == [COUNTED] * 12 + [embedded, {}]
    named = {"route": "main", "model": "big", "requested_model": "small", "protocol": "inference"}
    assert all(named.items() <= record.items() for record in logged)
    labels = {"workload": "default", "route": "main", "model": "big"}
    for direction, total in (("input", 13 * INPUT_TOKENS), ("output", 12 * OUTPUT_TOKENS)):
        counted = postern.metric("postern_inference_tokens_total", direction=direction, **labels)
        assert counted == total


def test_the_sdks_show_each_refusal_and_do_not_retry_it(lab, start):
    backend = Backend(lab)
    postern = start(
        route(models=["small"]),
        deny_tools=["web_search*"],
        max_body_bytes="2KiB",
        budget={"tokens": 10, "per": "1h"},
    )
    refusals = [
        ({"model": "other"}, 403, "no route serves the model 'other'"),
        ({"tools": [{"type": "web_search_20250305"}]}, 403, "(inference_not_allowed)"),
        ({"user": "x" * 3000}, 413, "inference.max_body_bytes"),
        ({"model": 5}, 400, "(malformed_request)"),
        ({}, 429, "has spent its budget of 10 tokens"),
    ]
    calls = [(name, keys) for keys, _, _ in refusals for name in ("chat", "message")]
    first, files, *errors = sdk(lab, "chat", "files", *calls)

    assert first == TEXT and len(backend.requests) == 1
    assert files["error"] == "PermissionDeniedError" and "GET /v1/files" in files["message"]
    for index, error in enumerate(errors):
        _, status, text = refusals[index // 2]
        assert error["status"] == status and text in error["message"]
    postern.stop()
    assert len(postern.records(decision="deny")) == len(calls) + 1


def test_the_sdks_do_not_notice_a_failover(lab, start):
    broken, good = Backend(lab, fail(500), port=8001), Backend(lab)
    start(route("down", port=8002), route("broken", port=8001), route(), cooldown="1ms")
    assert sdk(lab, "chat", "chat_stream", "message", "message_stream") == [TEXT] * 4
    assert len(good.requests) == 4 and broken.requests


def test_each_request_is_routed_by_its_model_and_its_protocol(lab, start):
    local, cloud = Backend(lab), Backend(lab, port=8001)
    postern = start(
        route("local", models=["small"], model="qwen", protocols=["openai_chat_completions"]),
        route("cloud", port=8001, models=["small", "llama-*"]),
    )
    assert post(lab).status == post(lab, "--http1.1").status == 200
    by_connect = ["-x", PROXY, "--cacert", postern.ca, "-d", '{"model": "small"}', LOCAL + CHAT]
    assert curl(lab, *by_connect, where=lab.host).status == 200
    assert post(lab, "--http2-prior-knowledge", base="http://inference.local").status == 200
    assert post(lab, model="llama-3").status == post(lab, path="/v1/messages").status == 200
    assert post(lab, model="qwen").reason == "inference_not_allowed"
    assert (local.models(), cloud.models()) == (["qwen"] * 4, ["llama-3", "small"])


def test_only_the_top_level_model_changes(lab, start):
    backend = Backend(lab)
    start(route(model='b"ig'))
    around = (
        ' {"a\\\\": "\\\\", "m": {"model": "x"}, "l": [{"model": 1.50}],\r\n "mod\\u0065l" :\t%s ,'
        ' "n": 1e2, "t": "\\"model\\": \\u00e9 é"}\n'
    )
    asked, sent = around % '"sm\\"all"', around % '"b\\"ig"'
    picture = '{"picture": "%s", "model": "%%s"}' % ("A" * (20 << 20))
    cases = [
        ([], asked, sent),
        (["-H", "Transfer-Encoding: chunked", "--http1.1"], asked, sent),
        (["-H", "Content-Encoding: gzip"], gzip.compress(asked.encode()), sent),
        ([], "{ }", '{"model":"b\\"ig" }'),
        ([], '{"n":1}', '{"model":"b\\"ig","n":1}'),
        ([], picture % "small", picture % 'b\\"ig'),
    ]
    for words, body, expected in cases:
        assert post(lab, *words, body=body).status == 200
        assert backend.requests[-1].body == expected.encode()
        assert "Content-Encoding" not in backend.requests[-1].headers


def test_each_provider_gets_its_key_its_headers_and_its_path(lab, start):
    backend = Origin(lab, backends.answer, names=(PROVIDER,))
    bearer = {"authorization": f"Bearer {KEY}"}
    anthropic = {"x-api-key": KEY, "anthropic-version": "2023-06-01", "anthropic-beta": "mine"}
    providers = {
        "openai": ("/v1", "/v1", {**bearer, "x-model-id": "mine"}),
        "nvidia": ("/", "/v1", {**bearer, "x-model-id": "mine"}),
        "deepinfra": ("/v1/openai", "/v1/openai", {**bearer, "x-model-id": "mine"}),
        "anthropic": ("", "/v1", anthropic),
        "google-vertex-ai": ("/a/v1/", "/a/v1", {**bearer, "anthropic-beta": "mine"}),
        "aws-bedrock": ("/v1beta", "/v1beta", {"anthropic-beta": "mine"}),
        "unheard-of": ("/v1", "/v1", {**bearer, "anthropic-beta": "mine"}),
    }
    start(
        *(
            route(models=name, provider_type=name, api_key=KEY, endpoint=f"https://{PROVIDER}{at}")
            for name, (at, _, _) in providers.items()
        ),
        route(models="pinned", endpoint=f"https://{PROVIDER}/v1?api-version=1"),
    )
    own = "Authorization X-Api-Key Cookie OpenAI-Organization X-Model-Id Anthropic-Beta X-Other"
    words = [word for name in own.split() for word in ("-H", f"{name}: mine")]
    path = "/v1/messages?key=mine&beta=true&api-version=2025-01-01"
    for name, (_, base, expected) in providers.items():
        assert post(lab, *words, path=path, model=name).status == 200
        seen = backend.requests[-1]
        assert seen.target == f"{base}/messages?beta=true&api-version=2025-01-01"
        headers = {key.lower(): value for key, value in seen.headers.items()}
        assert headers.pop("user-agent").startswith("curl/") and headers.pop("content-length")
        usual = {"host": PROVIDER, "accept": "*/*", "content-type": "application/json"}
        assert headers == {**usual, **expected}
    post(lab, path=path, model="pinned")
    assert backend.requests[-1].target == "/v1/messages?api-version=1&beta=true"


def test_bad_input_gets_an_error_in_the_apis_own_shape(lab, start):
    backend = Backend(lab)
    start(route())
    for body, why in [
        ('{"model": "a"', "not valid JSON"),
        ("", "it is empty"),
        ("[]", "not a JSON object"),
        ('{"model": "a", "mod\\u0065l": "b"}', "'model' is repeated"),
        ('{"model": "a", "Model": "b"}', "case variant"),
    ]:
        refused = post(lab, body=body)
        assert (refused.status, refused.json()["error"]["code"]) == (400, "malformed_request")
        assert why in refused.json()["error"]["message"]
    anthropic = post(lab, body="{", path="/v1/messages").json()
    assert (anthropic["type"], anthropic["error"]["type"]) == ("error", "invalid_request_error")
    bedrock = post(lab, body="{", path="/model/a/converse")
    assert bedrock.headers["x-amzn-errortype"] == "ValidationException"
    assert "not valid JSON" in bedrock.json()["message"]
    for path in ("/", CHAT, "/v1/models/../files"):
        assert curl(lab, "--path-as-is", LOCAL + path).reason == "inference_not_allowed"
    upgrade = ["Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13"]
    upgrade.append("Sec-WebSocket-Key: " + base64.b64encode(bytes(16)).decode())
    words = [word for header in upgrade for word in ("-H", header)]
    assert curl(lab, "--http1.1", *words, f"{LOCAL}/v1/responses").status == 426
    assert backend.connections == 0


def test_prompts_count_against_the_shared_budget_for_bodies(lab, start):
    backend = Backend(lab)
    start(route(), config={"limits": {"max_buffered_bytes": "256KiB"}})
    assert post(lab, "--http1.1", user="x" * 300_000).reason == "overloaded"
    assert post(lab, user="x" * 200_000).status == 200 and len(backend.requests) == 1


def test_on_a_providers_name_other_paths_stay_with_the_policy(lab, start):
    backend, provider = Backend(lab), Origin(lab, names=(PROVIDER, "unlisted.test"))
    bound = {"from": {"env": "KEY"}, "endpoints": [{"host": PROVIDER}]}
    bound["inject"] = {"header": "X-Injected"}
    start(
        route(),
        hosts=[PROVIDER, "unlisted.test"],
        rules=policy(endpoint(PROVIDER, rules=[allow("GET", "/v1/files"), allow("POST")])),
        config={"credentials": {"TOKEN": bound}},
    )
    base = f"https://{PROVIDER}"
    spellings = [CHAT, CHAT + "/", CHAT.upper()]
    spellings += ["/v1//chat/./completions;x", "/v1/ch%61t%2fcompletions"]
    for path in spellings:
        words = ["--path-as-is", "-H", "Authorization: Bearer postern-secret-UNKNOWN"]
        assert post(lab, *words, base=base, path=path).json()["usage"]
    assert [seen.target for seen in backend.requests] == [CHAT] * len(spellings)
    assert not any(KEY in str(seen.headers) for seen in backend.requests)
    assert provider.connections == 0

    assert curl(lab, f"{base}/v1/batches").reason == "no_rule_matched"
    assert curl(lab, "https://unlisted.test/v1/files").reason == "host_not_allowed"
    assert post(lab, base="https://unlisted.test").status == 200
    assert post(lab).reason == "host_not_allowed"
    both = lab.workload.must("curl", "-s", f"{base}/v1/models", f"{base}/v1/files")
    assert "llama-3" in both and both.endswith("ok")
    assert [seen.headers["X-Injected"] for seen in provider.requests] == [KEY]


def test_a_providers_name_is_taken_over_even_where_the_policy_would_tunnel_it(lab, start):
    Backend(lab)
    provider = Origin(lab, names=(PROVIDER,))
    start(route(), hosts=[PROVIDER], rules=policy(endpoint(PROVIDER, tls="skip")))
    assert post(lab, base=f"https://{PROVIDER}").json()["usage"] and not provider.requests
    assert curl(lab, f"https://{PROVIDER}/v1/files").body == "ok"


def test_only_the_listed_binaries_make_model_calls(lab, start):
    Backend(lab)
    provider = Origin(lab, names=(PROVIDER,))
    link = lab.folder / "agent"
    link.symlink_to("/usr/bin/node")
    start(route(), hosts=[PROVIDER], binaries=[str(link)], rules=policy(endpoint(PROVIDER)))
    base = f"https://{PROVIDER}"
    assert post(lab, base=base).reason == "binary_not_allowed" and not provider.requests
    assert curl(lab, f"{base}/v1/files").body == "ok"
    assert sdk(lab, "chat", base=base) == [TEXT]


def test_a_workload_sees_and_uses_only_its_own_routes(lab, start):
    Backend(lab)
    routes = [
        route("fixed", models=["small", "tiny-*"], model="qwen"),
        route("open", models=["llama-*"]),
        route("theirs", models=["large", "secret"]),
    ]
    workloads = {
        "mine": {"sources": [WORKLOAD], "routes": ["fixed", "open"]},
        "none": {"sources": ["127.0.0.1"]},
    }
    postern = start(*routes, config={"workloads": workloads})
    large = {"model": "large"}
    *lists, one, missing, refused = sdk(
        lab, "models", "anthropic_models", "model", ("model", large), ("chat", large)
    )
    assert lists == [["llama-3", "small"]] * 2 and one == "small"
    assert (missing["error"], refused["status"]) == ("NotFoundError", 403)
    words = ["--cacert", postern.ca, "-d", "{}", LOCAL + CHAT]
    none = curl(lab, "-x", "127.0.0.1:3128", *words, where=lab.host)
    assert "the workload 'none' has no routes" in none.body
    assert curl(lab, "-x", PROXY, *words, where=lab.host).reason == "workload_unknown"


def frame(payload):
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(data) + 16, 0)
    start = prelude + struct.pack(">I", zlib.crc32(prelude)) + data
    return start + struct.pack(">I", zlib.crc32(start))


def test_bedrocks_four_paths_name_the_model_and_are_counted(lab, start):
    usage = {"usage": {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS}, "metrics": {}}
    counts = {"inputTokenCount": INPUT_TOKENS, "outputTokenCount": OUTPUT_TOKENS}
    chunks = [{"generation": "Hello"}, {"amazon-bedrock-invocationMetrics": counts}]
    wrapped = [{"bytes": base64.b64encode(json.dumps(one).encode()).decode()} for one in chunks]
    stream = {"Content-Type": "application/vnd.amazon.eventstream"}
    plain = {"Content-Type": "application/json"}
    in_head = {
        "X-Amzn-Bedrock-Input-Token-Count": INPUT_TOKENS,
        "X-Amzn-Bedrock-Output-Token-Count": OUTPUT_TOKENS,
    }
    replies = {
        "invoke": (b'{"generation": "Hello"}', {**plain, **in_head}),
        "converse": (json.dumps(usage).encode(), plain),
        "invoke-with-response-stream": (b"".join(map(frame, wrapped)), stream),
        "converse-stream": (frame({"delta": {"text": "Hello"}}) + frame(usage), stream),
    }

    def script(request):
        request.read_body()
        body, headers = replies[request.path.rpartition("/")[2]]
        request.reply(body, 200, headers)

    backend = Backend(lab, script)
    keys = {"endpoint": f"http://{ORIGIN}:8000", "models": ["arn:a/*"], "model": "arn:b/c"}
    postern = start(route(provider_type="aws-bedrock", **keys))
    for action, (body, _) in replies.items():
        post(lab, "-o", lab.folder / "out", body='{"n": 1}', path=f"/model/arn%3Aa%2Fx/{action}")
        assert (lab.folder / "out").read_bytes() == body
        seen = backend.requests[-1]
        assert (seen.target, seen.body) == (f"/model/arn%3Ab%2Fc/{action}", b'{"n": 1}')
    assert list(map(tokens, records(postern, 4))) == [COUNTED] * 4


def test_a_failing_backend_rests_and_is_then_tried_again(lab, start):
    first, second = Backend(lab, fail(503)), Backend(lab, port=8001)
    routes = [route("first", model="a", api_key=KEY), route("second", port=8001, model="b")]
    postern = start(*routes, cooldown="1h")
    assert [post(lab, user="x" * 200_000).status for _ in range(3)] == [200] * 3
    assert (first.models(), second.models()) == (["a"], ["b"] * 3)
    assert "Authorization" not in second.requests[0].headers
    assert [(one["route"], tokens(one)) for one in records(postern, 3)] == [("second", COUNTED)] * 3

    first.script, second.script = backends.answer, fail(500)
    assert post(lab).status == 200, "a resting backend is still the last resort"
    first.script = fail(400)
    assert post(lab).status == 400 and len(second.requests) == 4, "the caller's own error"


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_is_honoured_for_that_model(lab, start, form):
    value = {"seconds": "600", "date": formatdate(time.time() + 600, usegmt=True)}[form]
    backend = Backend(lab, fail(429, {"Retry-After": value}))
    start(route(), cooldown="1ms")
    assert post(lab).json() == {"error": {"message": "the backend is busy"}}
    held_back = post(lab)
    assert (held_back.status, held_back.reason) == (429, "overloaded")
    assert 400 < int(held_back.headers["retry-after"]) <= 600 and len(backend.requests) == 1

    backend.script = fail(429, {"Retry-After": "600", "Retry-After-Ms": "200"})
    assert post(lab, model="other").status == 429 and len(backend.requests) == 2
    backend.script = backends.answer
    wait_for(lambda: post(lab, model="other").status == 200, "the end of the rest")


def test_a_backends_error_arrives_unchanged_but_for_the_key(lab, start):
    Backend(lab, fail(401, {"X-Request-Id": "r1"}, f"{KEY} is wrong"))
    credential = {"from": {"env": "KEY"}}
    postern = start(
        route(models=["small"], api_key_env="KEY"),
        route("named", models=["named"], credential="TOKEN"),
        route("down", port=8001),
        config={"credentials": {"TOKEN": credential}},
    )
    for model in ("small", "named"):
        refused = post(lab, model=model)
        assert (refused.status, refused.reason) == (401, None)
        assert refused.headers["x-request-id"] == "r1"
        assert KEY not in refused.body and refused.json()["error"]["message"].endswith(" is wrong")
    down = post(lab, model="other")
    assert (down.status, down.json()["error"]["code"]) == (502, "upstream_connect")
    assert list(map(tokens, records(postern, 3))) == [{}] * 3
    assert KEY not in postern.audit_log.read_text() + postern.stderr()


def test_each_event_arrives_at_once_and_a_long_generation_has_no_deadline(lab, start):
    was_read = threading.Semaphore(0)

    def script(request):
        begin_stream(request)
        end = time.monotonic() + 5
        while time.monotonic() < end:
            request.chunk(backends.chunk({"content": "word"}))
            assert was_read.acquire(timeout=30)
        request.chunk("data: [DONE]\n\n")
        request.chunk("")

    Backend(lab, script)
    limits = dict.fromkeys(("response_head_timeout", "stream_idle_timeout"), "4s")
    start(route(api_key=KEY), config={"limits": limits})
    client = open_stream(lab)
    while "word" in client.stdout.readline():
        client.stdout.readline()
        was_read.release()
    assert client.wait(30) == 0


@pytest.mark.parametrize("ending", ["dropped", "clean", "unframed"])
def test_a_cut_stream_never_looks_complete_and_is_not_sent_again(lab, start, ending):
    def script(request):
        api = backends.chat if request.path == CHAT else backends.messages
        events = "".join(api(json.loads(request.read_body()))[1][:3])
        request.close_connection = True
        if ending == "unframed":
            head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
            return request.wfile.write((head + events).encode())
        request.begin(200, {"Content-Type": "text/event-stream"})
        request.chunk(events)
        if ending == "clean":
            request.chunk("")

    Backend(lab, script)
    spare = Backend(lab, port=8001)
    postern = start(route(), route("spare", port=8001))
    assert all("error" in result for result in sdk(lab, "chat_chunks", "message_events"))
    assert spare.connections == 0
    for record in records(postern, 2):
        assert record["reason"] == "upstream_reset" and record["tokens_estimated"]


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
@pytest.mark.parametrize("has_begun", [True, False])
def test_a_client_that_leaves_ends_the_call_and_still_pays(lab, start, version, has_begun):
    working, cancelled = threading.Event(), threading.Event()

    def script(request):
        if has_begun:
            begin_stream(request)
            request.chunk(backends.chunk({"content": "word" * 100}))
        else:
            request.read_body()
        working.set()
        try:
            request.rfile.read(1)
        finally:
            cancelled.set()

    Backend(lab, script)
    postern = start(route(), budget={"tokens": 200, "per": "1h"})
    client = open_stream(lab, version, user="x" * 800)
    assert working.wait(30) and (not has_begun or client.stdout.readline())
    meanwhile = post(lab)
    assert (meanwhile.status, meanwhile.headers["retry-after"]) == (429, "2")
    assert "x-should-retry" not in meanwhile.headers

    client.kill()
    assert cancelled.wait(30)
    record = postern.record(reason="client_closed", tokens_estimated=True)
    assert 200 <= record["input_tokens"] < 220 and record["output_tokens"] >= 100 * has_begun
    assert "has spent its budget" in post(lab).body


def test_a_stream_without_usage_is_charged_an_estimate(lab, start):
    Backend(lab)
    postern = start(route())
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 100_000}}
    assert "[DONE]" in post(lab, stream=True, messages=[picture, "word " * 800]).body
    record = postern.record(tokens_estimated=True)
    assert 2000 < record["input_tokens"] < 2100 and record["output_tokens"] == 7


def test_a_budget_survives_a_reload_and_a_restart_and_is_each_workloads_own(lab, serve, start):
    backend = Backend(lab)
    state = lab.folder / "state"
    config = {
        "state_dir": state,
        "workloads": {
            "mine": {"sources": [WORKLOAD], "routes": ["main"]},
            "other": {"sources": ["127.0.0.1"], "routes": ["main"]},
        },
        "inference": {"routes": [route()], "budget": {"tokens": 30, "per": "1h"}},
    }
    trust = ["--cacert", state / "ca.crt"]
    postern = serve("version: 1", config=config)
    assert post(lab, *trust, background=True).reason == "inference_not_allowed"
    assert [post(lab, *trust).status for _ in range(3)] == [200, 200, 429]
    assert post(lab, *trust, path="/v1/messages/count_tokens").status == 200

    config["inference"]["budget"]["tokens"] = 31
    postern.configure(config)
    postern.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "budget of 31 tokens" in post(lab, *trust).body, "the reload")
    assert postern.stop() == 0
    saved = json.loads((state / "budgets.json").read_text())
    assert (saved["version"], saved["workloads"]["mine"]["tokens"]) == (1, 36)

    serve("version: 1", config=config)
    spent = post(lab, *trust)
    assert (spent.reason, spent.headers["x-should-retry"]) == ("budget_exceeded", "false")
    assert 3000 < int(spent.headers["retry-after"]) <= 3600 and len(backend.requests) == 3
    words = ["-x", "127.0.0.1:3128", *trust, "-d", "{}", LOCAL + CHAT]
    assert curl(lab, *words, where=lab.host).status == 200


def test_a_budget_of_calls_renews_and_adds_what_another_process_has_spent(lab, start):
    Backend(lab)
    state = lab.folder / "state"
    state.mkdir()
    file = state / "budgets.json"

    def save(since, calls):
        spent = {"since_ms": int(since * 1000), "tokens": 0, "calls": calls}
        (state / "draft").write_text(json.dumps({"version": 1, "workloads": {"default": spent}}))
        (state / "draft").replace(file)

    def has_saved(**wanted):
        return wanted.items() <= json.loads(file.read_text())["workloads"]["default"].items()

    save(time.time() - 3601, 5)
    start(route(), budget={"calls": 5, "per": "1h"}, config={"state_dir": state})
    trust = ["--cacert", state / "ca.crt"]
    assert post(lab, *trust).status == 200
    wait_for(lambda: has_saved(calls=1, tokens=18), "the new period")
    save(time.time() - 10, 4)
    assert post(lab, *trust).status == 200
    wait_for(lambda: has_saved(calls=5), "the sum")
    assert "budget of 5 calls" in post(lab, *trust).body


@pytest.mark.parametrize("content", ['{"version": 2}', '{"version": 1, "workl'])
def test_a_budget_file_that_cannot_be_read_is_kept_and_stops_the_start(lab, start, content):
    file = lab.folder / "budgets.json"
    file.write_text(content)
    with pytest.raises(RuntimeError, match=f"cannot use {file}"):
        start(route(), config={"state_dir": lab.folder})
    assert file.read_text() == content


def test_openshells_routes_file_works_and_is_reloaded(lab, serve):
    backend = Backend(lab)
    lab.name("inference.local")
    hidden = route("sandbox-system", port=8001, model="theirs", api_key_env="UNSET")
    file = lab.folder / "routes.yaml"
    file.write_text(json.dumps({"routes": [hidden, route(model="big", api_key_env="KEY")]}))
    replaced = {"inference": {"routes": [route(port=8001, api_key_env="UNSET")]}}
    postern = serve("version: 1", "--inference-routes", file, config=replaced, env={"KEY": KEY})
    assert post(lab).status == 200 and backend.models() == ["big"]
    assert [model["id"] for model in curl(lab, f"{LOCAL}/v1/models").json()["data"]] == ["big"]

    file.write_text(json.dumps({"routes": [route(model="canned", endpoint="mock://any")]}))
    postern.process.send_signal(signal.SIGHUP)
    wait_for(lambda: post(lab).json().get("model") == "canned", "the reload")
    *texts, size, count = sdk(
        lab, "chat", "completion", "response", "message", "embedding", "count_tokens"
    )
    assert (texts, size, count) == (["This is postern's mock backend."] * 4, 3, 0)


def test_a_reload_cuts_a_call_only_if_its_route_is_gone(lab, start):
    more = threading.Semaphore(1)

    def script(request):
        begin_stream(request)
        while more.acquire(timeout=30):
            request.chunk("data: {}\n\n")

    def reload(*routes):
        postern.configure({"inference": {"routes": routes}})
        assert command("reload", "--config", postern.config).returncode == 0

    Backend(lab, script)
    postern = start(route())
    client = open_stream(lab)
    assert client.stdout.readline().startswith("data")
    reload(route("other", port=8001), route())
    more.release()
    assert any(line.startswith("data") for line in client.stdout)
    reload(route("other", port=8001))
    assert client.wait(30) != 0
    assert "no longer serves" in postern.record(decision="deny")["message"]


def test_what_the_policy_redacts_does_not_reach_a_route(lab, start):
    backend = Backend(lab)
    stage = {"middleware": "openshell/regex", "endpoints": {"include": ["inference.local"]}}
    start(route(model="big"), rules=policy(endpoint(), network_middlewares={"redact": stage}))
    assert post(lab, body='{"user": "sk-0123456789abcdef0123", "model": "small"}').status == 200
    assert json.loads(backend.requests[0].body) == {"user": "[REDACTED]", "model": "big"}


def test_a_bedrock_call_is_signed_with_an_aws_credential(lab, start):
    backend = Backend(lab)
    keys = {"access_key_id": {"env": "KEY"}, "secret_access_key": {"env": "KEY"}}
    signed = {"credential": "AWS", "region": "eu-west-1", "protocols": ["aws_bedrock_invoke"]}
    start(
        route(endpoint=f"http://{ORIGIN}:8000", model="arn:b/c", **signed),
        other_tools="remove",
        config={"credentials": {"AWS": {"from": {"aws": keys}}}},
    )
    words = ["-H", "X-Amzn-Bedrock-GuardrailVersion: 1"]
    assert post(lab, *words, path="/model/any/invoke", container="c").status == 200
    seen = backend.requests[0]
    assert seen.headers["X-Amzn-Bedrock-GuardrailVersion"] == "1" and b"container" not in seen.body
    names = re.search("SignedHeaders=([^,]*)", seen.headers["Authorization"])[1].split(";")
    headers = {name: seen.headers[name] for name in names}
    request = AWSRequest("POST", f"http://{ORIGIN}:8000{seen.target}", headers, seen.body)
    request.context["timestamp"] = seen.headers["X-Amz-Date"]
    signer = SigV4Auth(Credentials(KEY, KEY), "bedrock", "eu-west-1")
    text = signer.string_to_sign(request, signer.canonical_request(request))
    assert seen.headers["Authorization"].endswith(f"Signature={signer.signature(text, request)}")
