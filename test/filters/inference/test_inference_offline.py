"""`check`, `explain` and `test` see inference as the server does, with no key at hand."""

import json

import pytest
from support import postern
from support.backends import route

URL = "https://inference.local/v1/responses"


@pytest.fixture
def configure(tmp_path):
    def write(inference, **others):
        file = tmp_path / "postern.yaml"
        file.write_text(json.dumps({"inference": inference, **others}, indent=1))
        return file

    return write


def test_explain_names_the_route_or_the_reason(configure, tmp_path):
    routes = [route("local", models=["small"], api_key_env="UNSET")]
    config = configure({"routes": routes, "binaries": ["/usr/bin/node"]})

    def explain(model, binary="/usr/bin/node", source=("--config", config)):
        body = json.dumps({"model": model})
        return postern("explain", *source, "--binary", binary, "-d", body, URL)

    allowed = explain("small")
    assert allowed.returncode == 0 and f"the route local, at {config}:4" in allowed.stdout
    assert "no route serves the model 'large'" in explain("large").stdout
    assert explain("small", "/usr/bin/curl").stdout.startswith("deny (binary_not_allowed)")

    file = tmp_path / "routes.yaml"
    file.write_text(json.dumps({"routes": routes}))
    assert explain("small", source=("--inference-routes", file)).returncode == 0
    assert postern("check", "--inference-routes", file).returncode == 0


def test_tools_that_the_provider_would_run_are_found_wherever_declared(configure, tmp_path):
    tools = {"allow_tools": "*", "deny_tools": ["web_*", "MCP*", "nova_grounding"]}
    config = configure({"routes": [route()], **tools})
    search = {"type": "web_search"}
    added = {"type": "tool_addition", "tool": {"definition": search}}
    denied = [
        {"tools": [{"type": "function"}, {"type": "web_search_preview"}]},
        {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]},
        {"tools": [{"type": "mcp", "server_url": "https://tools.example.test"}]},
        {"tools": [{"type": "namespace", "tools": [search]}]},
        {"tools": [], "Tools": [{"type": "function", "TYPE": "Web_Search"}]},
        {"mcp_servers": [{"type": "url"}]},
        {"web_search_options": {}},
        {"input": [{"type": "additional_tools", "tools": [search]}]},
        {"messages": [{"content": [added]}]},
        {"toolConfig": {"tools": [{"systemTool": {"name": "nova_grounding"}}]}},
        {"additionalModelRequestFields": {"tools": [search]}},
    ]
    allowed = [
        {"tools": [{"type": "function", "name": "web_search", "parameters": search}]},
        {"tools": [{"name": "web_search", "input_schema": {}}, {"type": "bash_20250124"}]},
        {"messages": [{"content": [{"type": "tool_use", "input": {"tools": [search]}}]}]},
        {"mcp_servers": [], "web_search_options": None},
    ]
    cases = [
        {"binary": "/bin/a", "method": "POST", "url": URL, "body": json.dumps(body), "expect": what}
        for what, bodies in (("deny", denied), ("allow", allowed))
        for body in bodies
    ]
    file = tmp_path / "cases.jsonl"
    file.write_text("".join(json.dumps({"id": str(n), **c}) + "\n" for n, c in enumerate(cases)))
    result = postern("test", "--config", config, file)
    assert result.stdout == f"{len(cases)} passed, 0 failed\n", result.stderr


def test_check_names_every_mistake_and_shows_no_key(configure):
    bound = {"from": {"env": "KEY"}, "endpoints": [{"host": "api.example.test"}]}
    routes = [
        route(endpoint="https://user:hunter2@api.example.test", protocols=["openai_response"]),
        route(models=[], credential="TOKEN"),
        route(credential="TOKEM", provider_type="antropic"),
        {"name": "bare", "api_key": "hunter2"},
    ]
    config = configure(
        {"routes": routes, "hosts": ["https://api.example.test"], "budget": {"tokens": 5}},
        credentials={"TOKEN": bound},
        workloads={"ci": {"sources": ["10.0.0.0/8"], "routes": ["mian"]}},
    )
    result = postern("check", "--config", config)
    assert result.returncode == 2 and "hunter2" not in result.stderr
    for message in [
        "routes[0].endpoint: expected a URL with no user or password",
        "did you mean 'openai_responses'?",
        "routes[1].models: name at least one model",
        "the endpoints of TOKEN do not include this route's",
        "did you mean 'TOKEN'?",
        "did you mean 'anthropic'?",
        "routes[3].endpoint: a value is required",
        "routes[3].protocols: name at least one",
        "hosts[0]: expected a name",
        "it needs `per`",
        "no route is named 'mian'; did you mean 'main'?",
    ]:
        assert message in result.stderr
