"""Each provider's URLs and headers, and the responses that it keeps."""

import json
from functools import partial

import pytest
from support import backends
from support.backends import Backend, route
from support.clients import curl
from support.model_calls import CHAT, KEY, LOCAL, MESSAGES, RESPONSES, post, start_with_routes

from lab.network import ORIGIN, WORKLOAD

BASE = f"http://{ORIGIN}:8000"
VERTEX = "/v1/projects/p/locations/us-east5"


@pytest.fixture
def start(lab, serve):
    lab.name("inference.local")
    return partial(start_with_routes, lab, serve)


def reply_empty(request):
    request.read_body()
    request.reply("{}", 200, {"Content-Type": "application/json"})


def headers(*lines):
    return [word for line in lines for word in ("-H", line)]


def test_v1_is_dropped_where_the_endpoint_has_a_version_of_its_own(lab, start):
    backend = Backend(lab, reply_empty)
    azure, vertex = {"provider_type": "azure-openai"}, {"provider_type": "google-vertex-ai"}
    version, chat = "?api-version=2024-10-21", "/chat/completions"
    openapi = "/v1beta1/projects/p/locations/l/endpoints/openapi"
    cases = [
        ("/v1beta/openai", {}, CHAT, "/v1beta/openai" + chat),
        ("/api/paas/v4/", {}, CHAT, "/api/paas/v4" + chat),
        ("/vllm", {}, CHAT, "/vllm" + CHAT),
        ("/gateway", {"strip_v1": True}, CHAT, "/gateway" + chat),
        ("/v1/acme/anthropic", {"strip_v1": False}, MESSAGES, "/v1/acme/anthropic" + MESSAGES),
        (openapi, vertex, CHAT, openapi + chat),
        (VERTEX, vertex, CHAT, f"{VERTEX}/endpoints/openapi{chat}"),
        ("/openai/deployments/d" + version, {}, CHAT, f"/openai/deployments/d{chat}{version}"),
        ("/openai/deployments/d" + version, {}, RESPONSES, "/openai/responses" + version),
        ("/" + version, {**azure, "model": "d"}, CHAT, f"/openai/deployments/d{chat}{version}"),
        ("", azure, RESPONSES, "/openai/v1/responses"),
    ]
    start(
        *(
            route(endpoint=BASE + base, models=[f"m{index}"], api_key=KEY, **keys)
            for index, (base, keys, _, _) in enumerate(cases)
        )
    )
    for index, (_, _, path, target) in enumerate(cases):
        assert post(lab, path=path, model=f"m{index}").status == 200
        assert backend.requests[-1].target == target
    seen = backend.requests[-1].headers
    assert seen["api-key"] == KEY and "Authorization" not in seen


@pytest.mark.parametrize("end", ["", "/publishers/anthropic/models"])
def test_anthropics_models_on_vertex(lab, start, end):
    backend = Backend(lab, reply_empty)
    start(route(endpoint=BASE + VERTEX + end, provider_type="google-vertex-ai", model="claude@1"))
    usual = {"anthropic_version": "vertex-2023-10-16", "anthropic_beta": ["a", "b"]}
    for path, keys, action, sent in [
        ("?beta=true", {}, "claude@1:rawPredict", {}),
        ("", {"stream": True}, "claude@1:streamRawPredict", {"stream": True}),
        ("/count_tokens", {}, "count-tokens:rawPredict", {"model": "claude@1"}),
    ]:
        assert post(lab, "-H", "anthropic-beta: a, b", path=MESSAGES + path, **keys).status == 200
        seen = backend.requests[-1]
        assert seen.target == f"{VERTEX}/publishers/anthropic/models/{action}"
        assert json.loads(seen.body) == usual | sent and "anthropic-beta" not in seen.headers


def test_a_providers_headers_pass_but_none_that_chooses_the_account(lab, start):
    backend = Backend(lab, reply_empty)
    start(route(endpoint=BASE, headers={"OpenAI-Project": "the-operators"}))
    accounts = ["OpenAI-Organization", "anthropic-workspace-id", "X-OpenAI-Api-Key", "api-key"]
    guardrail = ["X-Amzn-Bedrock-GuardrailIdentifier", "X-Amzn-Bedrock-Service-Tier"]
    for path, kept in [
        (RESPONSES + "/compact", ["OpenAI-Beta", "x-codex-turn-state", "x-openai-subagent"]),
        (RESPONSES + "/input_tokens", ["OpenAI-Beta"]),
        (MESSAGES, ["anthropic-beta", "anthropic-version"]),
        ("/model/m/invoke", guardrail),
        ("/model/m/count-tokens", guardrail),
    ]:
        words = headers(*(f"{name}: mine" for name in [*kept, *accounts, "OpenAI-Project"]))
        assert post(lab, *words, path=path).status == 200
        seen = backend.requests[-1]
        passed = {name.lower() for name, value in seen.headers.items() if value == "mine"}
        assert (seen.target, passed) == (path, set(map(str.lower, kept)))
        assert seen.headers["OpenAI-Project"] == "the-operators"
    for fields, is_kept in (("tools,usage.attribution", True), ("tools, usage", False)):
        post(lab, "-H", f"x-codex-exclude: {fields}", path=RESPONSES)
        assert ("x-codex-exclude" in backend.requests[-1].headers) == is_kept


@pytest.mark.parametrize("stream, name", [(False, "resp_" + "a" * 200), (True, "resp_1")])
def test_only_its_creator_reaches_a_response_even_after_a_restart(lab, start, stream, name):
    def script(request):
        if request.path != RESPONSES:
            return reply_empty(request)
        request.read_body()
        whole = {"id": name, "output": [{"id": "resp_other"}]}
        event = backends.event({"type": "response.completed", "response": whole})
        kind = "text/event-stream" if stream else "application/json"
        request.reply(event if stream else json.dumps(whole), 200, {"Content-Type": kind})

    first, creator = Backend(lab), Backend(lab, script, port=8001)
    state = lab.folder / "state"
    workloads = {
        workload: {"sources": [source], "routes": ["main"]}
        for workload, source in (("mine", WORKLOAD), ("other", "127.0.0.1"))
    }
    routes = route(models=["other"]), route(port=8001)
    config = {"state_dir": state, "workloads": workloads}
    trust = ["--cacert", state / "ca.crt"]
    postern = start(*routes, config=config)
    assert post(lab, *trust, path=RESPONSES, stream=stream).status == 200
    assert postern.stop() == 0

    start(*routes, config=config)
    as_other = partial(curl, lab, "-x", "127.0.0.1:3128", *trust, where=lab.host)
    ends = [("GET", "?stream=true"), ("GET", "/input_items"), ("POST", "/cancel"), ("DELETE", "")]
    for method, end in ends:
        target = f"{RESPONSES}/{name}{end}"
        assert curl(lab, *trust, "-X", method, LOCAL + target).status == 200
        assert (creator.requests[-1].method, creator.requests[-1].target) == (method, target)
        assert as_other("-X", method, LOCAL + target).status == 404
        assert curl(lab, *trust, "-X", method, f"{LOCAL}{RESPONSES}/resp_other{end}").status == 404
    following = json.dumps({"model": "other", "previous_response_id": name})
    assert as_other("-d", following, LOCAL + RESPONSES).reason == "inference_not_allowed"
    assert post(lab, *trust, path=RESPONSES, body=following).status == 200
    assert (len(first.requests), len(creator.requests)) == (0, 6)
