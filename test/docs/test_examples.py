"""The manual's examples work as they are written."""

import json

import pytest
import yaml
from support import postern
from support.backends import TEXT, answer
from support.manual import blocks
from support.origin import Origin

from lab.namespace import wait_for
from lab.postern import BINARY, ROOT
from tools.manual import tables

POLICY_KEYS = {"network_policies", "network_middlewares", "process", "filesystem_policy", "quiet"}
ENDPOINT_KEYS = {"rules", "persisted_queries"}
SECRET = {"from": {"env": "TOKEN"}}


def as_whole_file(example):
    """Whether it is a policy, and the example with what a page leaves out around it."""
    if isinstance(example, list) and "endpoint" in example[0]:
        return False, {"inference": {"routes": example}}
    if "workloads" in example:
        return False, {"credentials": {"GITHUB_TOKEN": SECRET, "CI_TOKEN": SECRET}, **example}
    if "binaries" in example:
        return True, {"network_policies": {"a": example}}
    if isinstance(example, dict) and ENDPOINT_KEYS & example.keys():
        rest = {"protocol": "graphql", "access": "full"} if "rules" not in example else {}
        example = [{"host": "api.example.test", "port": 443, **rest, **example}]
    if isinstance(example, list):
        return True, {"network_policies": {"a": {"binaries": ["/**"], "endpoints": example}}}
    return bool(POLICY_KEYS & example.keys()), example


def test_every_yaml_example_is_valid(tmp_path):
    for name in ("policy.yaml", "shared.yaml", "ci.yaml", "policies.d/one.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("version: 1\n")
    postern("ca", "--state-dir", tmp_path)
    for name in ("corporate-roots.pem", "intermediate-chain.crt", "intermediate.key"):
        (tmp_path / name).symlink_to("ca.key" if name.endswith(".key") else "ca.crt")
    faults = []
    # A recipe is neither a policy nor a configuration.
    for page in sorted(set(ROOT.glob("docs/**/*.md")) - {ROOT / "docs/reference/recipes.md"}):
        for text in blocks(page, "yaml"):
            if example := yaml.safe_load(text.replace("5f2b...", "5f2b" * 16)):
                is_policy, whole = as_whole_file(example)
                (tmp_path / "it.yaml").write_text(yaml.safe_dump(whole))
                flag = "--policy" if is_policy else "--config"
                result = postern("check", flag, "it.yaml", cwd=tmp_path)
                if result.returncode != 0:
                    faults.append(f"{page.name}: {result.stderr}")
    assert not faults, "\n".join(faults)


def words_for(request, table):
    """The arguments of postern explain for a request of docs/tables/examples.yaml."""
    first, _, rest = request.partition(" ")
    if first.isupper() and rest.startswith("/"):
        return ["-X", first, "https://api.example.test" + rest]
    url = table.get("url", "https://api.example.test/")
    if table["sent_as"] == "header":
        return ["-H", request, url]
    body = {
        "graphql": json.dumps({"query": request}),
        "call": f'{{"jsonrpc": "2.0", "id": 1, "method": "{first}", "params": {rest}}}',
        "tool": f'{{"model": "any", "input": "Hello", "tools": [{request}]}}',
    }[table["sent_as"]]
    return ["-H", "Content-Type: application/json", "-d", body, url]


@pytest.mark.parametrize("name", tables("examples"))
def test_each_example_request_gets_the_result_that_the_manual_shows(tmp_path, name):
    table = tables("examples")[name]
    is_policy, whole = as_whole_file(yaml.safe_load(table["example"]))
    _, anything = as_whole_file([{"host": "api.example.test", "port": 443, "protocol": "rest"}])
    anything["network_policies"]["a"]["access"] = "full"
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(whole if is_policy else anything))
    config = {"policy": "policy.yaml", **({} if is_policy else whole)}
    (tmp_path / "postern.yaml").write_text(yaml.safe_dump(config))
    explain = ["explain", "--config", tmp_path / "postern.yaml", "--binary", "/usr/bin/curl"]
    for row in table["rows"]:
        expected = "allow" if row["result"] == "allowed" else f"deny ({row['result'][0]})"
        for request in row["request"]:
            result = postern(*explain, *words_for(request, table))
            assert result.stdout.partition("\n")[0] == expected, (request, result)


class Terminal:
    """A shell on the lab's host, whose postern trusts the lab's origins."""

    def __init__(self, lab):
        self._lab = lab
        (lab.folder / "postern").symlink_to(BINARY)
        env = {"PATH": f"{lab.folder}:/usr/bin", "SSL_CERT_FILE": str(lab.origin_ca.certificate)}
        self._options = {"env": env, "cwd": lab.folder}

    def save(self, name, text):
        (self._lab.folder / name).write_text(text)

    def type(self, script):
        result = self._lab.host.run("bash", "-c", script, **self._options)
        return result.stdout + result.stderr

    def serve(self, line):
        log = self._lab.folder / "server.log"
        with open(log, "w") as output:
            command = ["bash", "-c", "exec " + line.rstrip("&\n")]
            self._lab.host.start(*command, stdout=output, stderr=output, **self._options)
        wait_for(lambda: "ready:" in log.read_text(), line)


@pytest.fixture
def terminal(lab):
    return Terminal(lab)


def test_from_a_refusal_to_a_rule(lab, terminal):
    origin = Origin(lab, names=("api.github.com", "example.com"))
    terminal.save("policy.yaml", blocks("guides/first-policy.md", "yaml")[0])
    terminal.serve("postern serve --policy policy.yaml")
    client = """eval "$(postern env)"; curl https://api.github.com/zen
        curl -X POST https://api.github.com/zen; curl https://example.com/"""
    terminal.type(client)
    assert [seen.method for seen in origin.requests] == ["GET"]

    said = terminal.type(blocks("reference/operating.md", "sh")[0])
    assert "2 refused or audited" in said and "\nreloaded\n" in said
    terminal.type(client)
    assert [seen.method for seen in origin.requests] == ["GET", "GET", "POST", "GET"]


def test_a_first_model_call(lab, terminal):
    Origin(lab, answer, names=(), port=8080, tls=False, address="127.0.0.1", where=lab.host)
    terminal.save("postern.yaml", blocks("reference/inference.md", "yaml")[0])
    server, client = blocks("reference/inference.md", "sh")[0].split("\n", 1)
    terminal.serve(server)
    assert TEXT in terminal.type(client)


def test_a_first_dns_query(terminal):
    terminal.save("policy.yaml", "version: 1\n")
    server, client = blocks("reference/dns.md", "sh")[0].split("\n", 1)
    terminal.serve(server)
    assert terminal.type(client).split(".")[0] in ("28", "29")
