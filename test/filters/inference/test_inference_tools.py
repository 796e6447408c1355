"""A provider fetches no URL, runs no tool and calls no other model unless it is allowed to."""

import base64
import gzip
import json
from functools import partial

import pytest
from support import postern as command
from support.backends import Backend, route
from support.model_calls import CHAT, LOCAL, MESSAGES, RESPONSES, post, start_with_routes

CONVERSE, COUNT = "/model/m/converse", "/model/m/count-tokens"
URL = "https://files.example.test/a?data=1"
DATA = "data:image/png;base64,AAAA"
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
FUNCTION = {"type": "function", "name": "web_search", "parameters": {"default": {"url": URL}}}
IMAGE = {"type": "image", "source": {"type": "url", "url": URL}}


@pytest.fixture
def start(lab, serve):
    lab.name("inference.local")
    return partial(start_with_routes, lab, serve)


@pytest.fixture
def decide(tmp_path):
    """Checks what `postern test` makes of each (path, body)."""

    def decide(expect, calls, routes=(route(),), **keys):
        config, file = tmp_path / "postern.yaml", tmp_path / "cases.jsonl"
        config.write_text(json.dumps({"inference": {"routes": routes, **keys}}))
        usual = {"binary": "/bin/a", "method": "POST", "expect": expect}
        with file.open("w") as out:
            for path, body in calls:
                text = body if isinstance(body, str) else json.dumps({"model": "m", **body})
                case = {"id": path + text, "url": LOCAL + path, "body": text, **usual}
                print(json.dumps(case), file=out)
        result = command("test", "--config", config, file)
        assert result.stdout == f"{len(calls)} passed, 0 failed\n", result.stdout + result.stderr

    return decide


def said(*blocks, key="messages"):
    return {key: [{"role": "user", "content": list(blocks)}]}


def encoded(body):
    text = base64.b64encode(json.dumps(body).encode()).decode()
    return {"input": {"invokeModel": {"body": text}}}


def added(tool):
    return {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}


PROVIDERS_TOOLS = {
    "web_search": [
        (MESSAGES, {"tools": [SEARCH]}),
        (MESSAGES + "/count_tokens", {"Tools": [SEARCH]}),
        (MESSAGES, said(added(SEARCH))),
        (RESPONSES + "/compact", {"tools": [{"type": "namespace", "tools": [SEARCH]}]}),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}),
        (RESPONSES, '{"tools": [{"type": "function", "type": "web_search"}]}'),
        (CHAT, {"web_search_options": {}}),
        (CHAT, {"search_parameters": {"mode": "auto"}}),
        (CHAT, {"extra_body": {"enable_search": True}}),
        (CHAT, {"model": "gpt-4o-search-preview"}),
        (CHAT, {"model": "vendor/any:online"}),
        (CONVERSE, {"additionalModelRequestFields": {"tools": [SEARCH]}}),
        (COUNT, encoded({"tools": [SEARCH]})),
    ],
    "web_fetch*": [(MESSAGES, {"tools": [{"type": "web_fetch_20250910"}]})],
    "mcp": [
        (MESSAGES, {"mcp_servers": [{"url": URL}], "tools": [{"type": "mcp_toolset"}]}),
        (RESPONSES, {"tools": [{"type": "mcp", "server_url": URL}]}),
    ],
    "code_execution": [
        (MESSAGES, {"container": {"skills": []}}),
        (MESSAGES, {"tools": [{"type": "code_execution_20250825", "name": "web_search"}]}),
    ],
    "advisor": [(MESSAGES, {"tools": [{"type": "advisor_20260301", "model": "big"}]})],
    "fallbacks": [(MESSAGES, {"fallbacks": "default"}), (CHAT, {"models": ["big"]})],
    "shell": [
        (RESPONSES, {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
        (RESPONSES, {"tools": [{"type": "shell"}]}),
    ],
    "tool_search": [(RESPONSES, {"tools": [{"type": "tool_search"}]})],
    "stored_prompt": [(RESPONSES, {"prompt": {"id": "pmpt_1"}})],
    "data_sources": [(CHAT, {"data_sources": [{"type": "azure_search"}]})],
    "googleSearch": [(CHAT, {"tools": [{"googleSearch": {}}]})],
    "unheard_of": [(CHAT, {"tools": [{"type": "unheard_of"}]}), (CHAT, {"tools": ["unheard_of"]})],
    "nova_grounding": [
        (CONVERSE, {"toolConfig": {"tools": [{"systemTool": {"name": "nova_grounding"}}]}})
    ],
    "url_fetch": [
        (CHAT, said({"type": "image_url", "image_url": {"url": URL}})),
        (CHAT, said({"Video_URL": {"url": "file:///data/a.mp4"}})),
        (CHAT, said({"type": "audio_url", "audio_url": URL})),
        (CHAT, said({"image_url": {"type": "web_search_result", "url": URL}})),
        (CHAT, said({"type": "file", "file": {"file_data": URL}})),
        (CHAT, said({"type": "input_audio", "input_audio": {"data": URL}})),
        (CHAT, '{"messages": [{"content": [{"image_url": "%s", "image_url": "data:,"}]}]}' % URL),
        ("/v1/embeddings", {"input": [{"image": URL}]}),
        (RESPONSES, said({"type": "input_file", "file_url": URL}, key="input")),
        (RESPONSES + "/input_tokens", {"input": [{"output": [{"image_url": URL}]}]}),
        (MESSAGES, said({"type": "tool_result", "content": [IMAGE]})),
        (MESSAGES, said({"type": "document", "source": {"type": "content", "content": [IMAGE]}})),
        (MESSAGES, {"system": [IMAGE]}),
        (CONVERSE, said({"video": {"source": {"s3Location": {"uri": "s3://bucket/a"}}}})),
        (COUNT, {"input": {"converse": said({"image": {"source": {"s3Location": {"uri": "a"}}}})}}),
        (COUNT, encoded(said(IMAGE))),
    ],
}


@pytest.mark.parametrize("name", PROVIDERS_TOOLS)
def test_what_a_provider_would_do_needs_its_own_name_in_allow_tools(decide, name):
    calls = PROVIDERS_TOOLS[name]
    decide("deny", calls)
    decide("deny", calls, allow_tools=list(PROVIDERS_TOOLS.keys() - {name}))
    decide("deny", calls, allow_tools=["*"], deny_tools=[name])
    decide("allow", calls, allow_tools=[name])


def test_the_agents_own_tools_and_mentions_of_urls_pass(decide):
    types = """custom local_shell apply_patch computer computer_use_preview bash_20250124
        text_editor_20250728 computer_20251124 memory_20250818 browser_toolset_20260801"""
    tools = [
        *({"type": name} for name in types.split()),
        {"type": "shell", "environment": {"type": "local"}},
        {"type": "tool_search", "execution": "client"},
        {"type": "namespace", "name": "web", "tools": [FUNCTION]},
        {"name": "web_fetch", "input_schema": {"properties": {"tools": SEARCH, "url": URL}}},
    ]
    blocks = [
        {"type": "text", "text": URL, "citations": [{"url": URL}]},
        {"type": "image_url", "image_url": {"url": DATA}},
        {"type": "tool_use", "input": {"url": URL, "tools": [SEARCH], "content": [IMAGE]}},
        {"type": "tool_result", "content": URL},
        {"type": "document", "source": {"type": "text", "data": URL}},
        {"type": "search_result", "source": URL},
        {"type": "web_search_tool_result", "content": [{"type": "web_search_result", "url": URL}]},
        {"toolResult": {"content": [{"json": {"html_url": URL}}]}},
    ]
    schema = {"schema": {"const": {"url": URL}}}
    calls = [
        *((RESPONSES, {"tools": [tool]}) for tool in tools),
        *((MESSAGES, said(block)) for block in blocks),
        (RESPONSES, {"input": [{"type": "tool_search_call", "arguments": {"url": URL}}]}),
        (RESPONSES, {"input": URL, "metadata": {"url": URL}, "text": {"format": schema}}),
        (CHAT, {"response_format": schema, "web_search_options": None, "mcp_servers": []}),
        (CONVERSE, {"toolConfig": {"tools": [{"toolSpec": schema}, {"cachePoint": {}}]}}),
        (COUNT, encoded(said({"text": URL}))),
    ]
    decide("allow", calls)


def test_a_cloud_model_fits_no_glob_and_other_models_must_fit_the_route(decide):
    names = ["qwen3:cloud", "qwen3:480b-cloud", "qwen3:CLOUD ", "qwen3-cloud:latest"]
    calls = [(CHAT, {"model": name}) for name in names]
    decide("deny", calls, allow_tools=["*"])
    decide("deny", calls, [route(models=["qwen3*", "*:cloud"])])
    decide("allow", calls, [route(models=names)])
    decide("allow", calls, [route(model="local")])
    decide("allow", [(CHAT, {"model": "my-cloudy:7b"})])
    decide("allow", [(CHAT, {"model": "sonar"})], [route(models=["sonar"])])

    others = [*PROVIDERS_TOOLS["advisor"], (MESSAGES, {"fallbacks": [{"model": "big"}]})]
    decide("deny", others, [route(models=["m"])], allow_tools=["*"])
    decide("allow", others, [route(models=["m", "b*"])], allow_tools=["*"])


def test_a_refusal_names_the_key_and_reaches_no_backend(lab, start):
    backend = Backend(lab)
    start(route())
    for name, keys in (("web_search_20250305", {"tools": [SEARCH]}), ("url_fetch", said(IMAGE))):
        refused = post(lab, path=MESSAGES, **keys)
        assert (refused.status, refused.reason) == (403, "inference_not_allowed")
        assert f"'{name}'" in refused.body and "inference.allow_tools" in refused.body
    assert backend.connections == 0


def test_other_tools_are_removed_and_recorded_and_no_other_byte_changes(lab, start):
    backend = Backend(lab)
    postern = start(route(), other_tools="remove", allow_tools=["web_fetch"])
    body = '{"n": 1.50, "tools": [%s], "t": "\\u00e9\\""}'
    search, own = json.dumps(SEARCH), '{"name": "a"}, {"type": "web_fetch_20250910"}'
    asked = body % f"{search}, {search},\n{own} ,{search}"
    for coding, sent in (("identity", asked), ("gzip", gzip.compress(asked.encode()))):
        assert post(lab, "-H", f"Content-Encoding: {coding}", body=sent).status == 200
        assert backend.requests[-1].body.decode() == body % own
    assert postern.record(operation="openai_chat_completions (removed web_search_20250305)")

    forced = {"tool_choice": {"type": "tool", "name": "web_search"}}
    system_tool = {"toolConfig": {"tools": [{"systemTool": {"name": "a"}}], "toolChoice": {}}}
    text = {"type": "text", "text": "a"}
    for path, asked, sent in [
        (MESSAGES, {"tools": [SEARCH, FUNCTION], **forced}, {"tools": [FUNCTION]}),
        (MESSAGES, {"mcp_servers": [{"url": URL}], **said(added(SEARCH), text)}, said(text)),
        (RESPONSES, {"tools": [SEARCH], "tool_choice": "required"}, {"tools": []}),
        (CHAT, {"tools": [SEARCH], "parallel_tool_calls": True, "web_search_options": {}}, {}),
        ("/model/m/invoke", system_tool, {}),
    ]:
        assert post(lab, path=path, **asked).status == 200
        assert json.loads(backend.requests[-1].body) == {"model": "small", **sent}
    for keys in (said(IMAGE), {"prompt": {"id": "p"}}, {"tools": [SEARCH] * 300}):
        assert post(lab, **keys).reason == "inference_not_allowed"
