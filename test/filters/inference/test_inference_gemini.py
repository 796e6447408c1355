"""Gemini's API: its routes, tokens, budgets, errors and tools."""

import json
from functools import partial

import pytest
from support import gemini
from support import postern as command
from support.backends import INPUT_TOKENS, OUTPUT_TOKENS, Backend, fail, route
from support.clients import curl
from support.model_calls import KEY, LOCAL, post, records, start_with_routes, tokens

from lab.network import ORIGIN

MODEL = "/v1beta/models/gemini-pro"
GENERATE, STREAM = MODEL + ":generateContent", MODEL + ":streamGenerateContent"
COUNTED = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
URL = "https://files.example.test/a?data=1"
FUNCTIONS = {"functionDeclarations": [{"name": "googleSearch", "parameters": {"fileUri": URL}}]}


def said(*parts):
    return {"contents": [{"role": "user", "parts": list(parts)}]}


def google(base="", port=8000, **keys):
    usual = {"protocols": ["gemini_generate"], "provider_type": "gemini", "api_key_env": "KEY"}
    return route(port=port, endpoint=f"http://{ORIGIN}:{port}{base}", **{**usual, **keys})


def call(lab, path=GENERATE, *words, base=LOCAL, **keys):
    body = json.dumps({**said({"text": "Hello"}), **keys})
    return post(lab, *words, path=path, base=base, body=body)


@pytest.fixture
def start(lab, serve):
    lab.name("inference.local")
    return partial(start_with_routes, lab, serve)


def test_the_backend_gets_the_routes_key_and_nothing_that_hides_the_counts(lab, start):
    backend = Backend(lab, gemini.answer)
    lab.name(gemini.HOST)
    postern = start(google(models=["gemini-*"]), hosts=[gemini.HOST])
    ask = partial(call, lab, base=f"https://{gemini.HOST}")
    headers = ["x-goog-api-key: stranger", "x-goog-user-project: stranger"]
    headers += ["x-goog-fieldmask: candidates", "x-goog-api-client: sdk/1"]
    query = "?key=stranger&alt=sse&fields=candidates&%24alt=proto&access_token=stranger"
    assert ask(STREAM + query, *(f"-H{header}" for header in headers)).status == 200
    (seen,) = backend.requests
    assert seen.target == STREAM + "?alt=sse" and "Authorization" not in seen.headers
    own = sorted(item for item in seen.headers.items() if item[0].lower().startswith("x-goog"))
    assert own == [("x-goog-api-client", "sdk/1"), ("x-goog-api-key", KEY)]
    record = postern.record(status=200)
    assert (record["model"], record["operation"]) == ("gemini-pro", "gemini_generate")
    assert "stranger" not in json.dumps(record)

    assert ask("/v1/models/gemini-pro%3AgenerateContent?alt=proto").status == 200
    assert backend.requests[-1].target == "/v1/models/gemini-pro:generateContent"
    others = (MODEL + ":batchGenerateContent", "/v1beta/cachedContents", "/upload/v1beta/files")
    for path in ("/v1beta/models/other:generateContent", *others):
        assert ask(path).status == 403
    assert len(backend.requests) == 2


def test_every_form_of_reply_is_counted_and_passes_whole(lab, start):
    image = {"inlineData": {"mimeType": "image/png", "data": "A" * 200_000}}
    parts = [{"text": 'Hi ]} "usageMetadata": ['}, {"text": "there"}]

    def script(request):
        request.read_body()
        gemini.reply(request, parts)

    Backend(lab, script)
    postern = start(google())
    for _ in ("small events", "a last event of any size"):
        assert json.loads(call(lab).body)["usageMetadata"] == gemini.USAGE
        assert json.loads(call(lab, STREAM).body) == gemini.chunks(parts)
        events = call(lab, STREAM + "?alt=sse").body.split("data: ")[1:]
        assert list(map(json.loads, events)) == gemini.chunks(parts)
        parts.append(image)
    for record in records(postern, 6):
        assert tokens(record) == COUNTED and record["cached_tokens"] == 5
        assert "reason" not in record


def test_a_stream_that_stops_short_is_cut_and_charged(lab, start):
    first = gemini.chunks([{"text": "Hello"}, {"text": "there"}])[0]

    def script(request):
        request.read_body()
        if "alt=sse" in request.path:
            return gemini.stream(request, [first])
        request.begin(200, gemini.JSON)
        request.chunk("[" + json.dumps(first))
        request.chunk("")

    Backend(lab, script)
    postern = start(google())
    call(lab, STREAM), call(lab, STREAM + "?alt=sse")
    for record in records(postern, 2):
        assert record["reason"] == "upstream_reset" and record["tokens_estimated"]
        assert record["input_tokens"] == INPUT_TOKENS - 2


def test_a_spent_budget_is_an_error_in_googles_shape_and_counting_is_free(lab, start):
    Backend(lab, fail(503)), Backend(lab, gemini.answer, port=8001)
    start(google(), google(port=8001), budget={"tokens": 30, "per": "1h"})
    replies = [call(lab, path) for path in (STREAM, STREAM + "?alt=sse", GENERATE)]
    assert [reply.status for reply in replies] == [200, 200, 429]
    error = json.loads(replies[-1].body)["error"]
    assert (error["code"], error["status"]) == (429, "RESOURCE_EXHAUSTED")
    assert "budget_exceeded" in error["message"]
    assert 3000 < int(error["details"][1]["retryDelay"].removesuffix("s")) <= 3600
    assert json.loads(call(lab, MODEL + ":countTokens").body) == {"totalTokens": INPUT_TOKENS}
    error = json.loads(post(lab, path=GENERATE, body="{").body)["error"]
    assert (error["code"], error["status"]) == (400, "INVALID_ARGUMENT")


def test_the_routes_model_and_version_replace_the_callers(lab, start):
    backend = Backend(lab, gemini.answer)
    vertex = "/v1/projects/p/locations/l"
    postern = start(
        google("/v1alpha", models=["gemini-pro"], model="models/small"),
        google(vertex, models=["v"], provider_type="google-vertex-ai"),
    )
    requests = [{"model": f"models/{name}", "content": {}} for name in ("gemini-pro", "other")]
    assert call(lab, MODEL + ":batchEmbedContents", requests=requests).status == 200
    assert call(lab, "/v1beta/models/v:generateContent").status == 200
    embedded, generated = backend.requests
    assert embedded.target == "/v1alpha/models/small:batchEmbedContents"
    assert [one["model"] for one in json.loads(embedded.body)["requests"]] == ["models/small"] * 2
    assert generated.target == vertex + "/publishers/google/models/v:generateContent"
    assert generated.headers["Authorization"] == f"Bearer {KEY}"
    record = postern.record(model="models/small")
    assert record["input_tokens"] > 0 and record["output_tokens"] == 0


def test_openais_protocol_goes_to_googles_compatible_api(lab, start):
    backend = Backend(lab)
    start(google(protocols=["gemini_generate", "openai_chat_completions"]))
    assert post(lab).status == 200
    assert backend.requests[0].target == "/v1beta/openai/chat/completions"
    assert backend.requests[0].headers["Authorization"] == f"Bearer {KEY}"


def test_the_list_has_the_models_that_a_route_serves(lab, start):
    Backend(lab, gemini.answer)
    mock = {**google(models=["canned"]), "endpoint": "mock://"}
    start(google(models=["gemini-*"]), mock, route(models=["secret"]))
    listed = json.loads(curl(lab, LOCAL + "/v1beta/models").body)["models"]
    assert [model["name"] for model in listed] == ["models/gemini-pro", "models/canned"]
    assert curl(lab, LOCAL + "/v1beta/models/secret").status == 404
    (candidate,) = json.loads(call(lab, "/v1beta/models/canned:generateContent").body)["candidates"]
    assert "mock" in candidate["content"]["parts"][0]["text"]


def test_other_tools_are_removed_and_functions_stay(lab, start):
    backend = Backend(lab, gemini.answer)
    postern = start(google(), other_tools="remove", allow_tools=["code_execution"])
    mixed = {"googleSearch": {}, **FUNCTIONS, "url_context": {}, "codeExecution": {}}
    config = {"functionCallingConfig": {"mode": "AUTO"}}
    call(lab, tools=[{"googleMaps": {}, "fileSearch": {}}, mixed], toolConfig=config)
    call(lab, tools=[{"googleSearch": {}}], toolConfig=config)
    some, none = (json.loads(seen.body) for seen in backend.requests)
    assert some["tools"] == [{**FUNCTIONS, "codeExecution": {}}] and some["toolConfig"] == config
    assert none == said({"text": "Hello"})
    assert postern.record(operation="gemini_generate (removed googleSearch)")
    refused = call(lab, **said({"fileData": {"fileUri": URL}}))
    assert json.loads(refused.body)["error"]["status"] == "PERMISSION_DENIED"
    assert "url_fetch" in refused.body and len(backend.requests) == 2


def test_offline_commands_find_what_google_would_run_or_fetch(tmp_path):
    config, file = tmp_path / "postern.yaml", tmp_path / "cases.jsonl"

    def decide(allowed, denied, **keys):
        config.write_text(json.dumps({"inference": {"routes": [google()], **keys}}))
        usual = {"binary": "/bin/a", "method": "POST", "url": LOCAL + GENERATE}
        cases = [
            {"id": json.dumps(body), "body": json.dumps(body), "expect": expect, **usual}
            for expect, bodies in (("allow", allowed), ("deny", denied))
            for body in bodies
        ]
        file.write_text("\n".join(map(json.dumps, cases)) + "\n")
        result = command("test", "--config", config, file)
        assert result.stdout == f"{len(cases)} passed, 0 failed\n", result.stdout + result.stderr

    def tools(*names):
        return [{"tools": [{**FUNCTIONS, name: {}}]} for name in names]

    remote = {"fileData": {"fileUri": URL}}
    uploaded = f"https://{gemini.HOST}/v1beta/files/abc-1"
    urls = [
        said(remote),
        said({"file_data": {"file_uri": "gs://bucket/a"}}),
        said({"fileData": {"fileUri": uploaded + "/../../other?a=1"}}),
        said({"functionResponse": {"name": "f", "parts": [remote]}}),
        {"contents": {"parts": remote}},
        {"system_instruction": {"parts": [remote]}},
        {"requests": [{"content": {"parts": [remote]}}]},
    ]
    ordinary = [
        *tools("function_declarations", "computerUse"),
        {"tools": [{}, {"googleSearch": None}], "cachedContent": None},
        {"generationConfig": {"responseJsonSchema": {"default": {"url": URL}}}},
        said({"text": URL}, {"inlineData": {"data": "AAAA"}}, {"fileData": {"fileUri": uploaded}}),
        said({"functionCall": {"args": remote}}, {"functionResponse": {"response": remote}}),
    ]
    searches = tools("googleSearch", "google_search", "GoogleSearch", "googleSearchRetrieval")
    searches += [{"tools": {"googleSearch": {}}}, {"generateContentRequest": searches[0]}]
    maps = tools("googleMaps", "google_maps")
    others = tools("urlContext", "codeExecution", "retrieval", "fileSearch", "mcpServers", "new")
    others += [{"tools": ["googleSearch"]}, {"cached_content": "cachedContents/a"}]
    decide(ordinary, urls + searches + maps + others)
    decide(urls + searches, maps + others, allow_tools=["url_fetch", "web_search*"])
    decide(maps, searches, allow_tools=["googleMaps"])
    decide(others + searches, maps, allow_tools=["*"], deny_tools=["google_maps"])

    body = json.dumps(maps[0])
    told = command("explain", "--config", config, "--binary", "/bin/a", "-d", body, LOCAL + STREAM)
    assert told.stdout.startswith("deny (inference_not_allowed)") and "deny_tools" in told.stdout
