"""Shows postern at work in a sealed network: ./dev demo."""

import json
import re
import shlex
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

from lab.network import Lab
from lab.nginx import Nginx, tls_settings
from lab.postern import BINARY, Postern
from lab.seal import why_unsealed

POLICY = """\
network_policies:
  issues:
    binaries: [/usr/bin/curl]
    endpoints:
      - host: api.example.test
        port: 443
        rules: [{allow: {method: GET, path: /repos/acme/**}}]
  tools:
    binaries: [/usr/bin/curl]
    endpoints:
      - host: mcp.example.test
        port: 443
        protocol: mcp
        rules: [{allow: {method: tools/call, tool: "get_*"}}]
  customers:
    taints: [private]
    binaries: [/usr/bin/curl]
    endpoints: [{host: crm.example.test, port: 443, access: read-only}]
"""
TOKEN = {"from": {"env": "TOKEN"}, "endpoints": [{"host": "api.example.test"}]}
ROUTE = {
    "name": "ours",
    "endpoint": "https://models.example.test/v1",
    "protocols": ["openai_chat_completions"],
    "model": "small",
    "api_key_env": "KEY",
}
CONFIG = {"credentials": {"TOKEN": TOKEN}, "inference": {"routes": [ROUTE]}}
SECRETS = {"TOKEN": "the-real-token", "KEY": "the-real-model-key"}
HOSTS = [f"{name}.example.test" for name in ("api", "mcp", "crm", "models", "paste")]
ISSUES = "https://api.example.test/repos/acme/app/issues"
TOOLS = "https://mcp.example.test/"
SITE = """listen 443 ssl http2; default_type application/json;
    location /repos { return 200 '[{"title": "Fix the build"}]'; }
    location /customers { return 200 '{"name": "Jane Doe"}'; }
    location /v1 { return 200 '{"model": "small", "choices": []}'; }"""


def show(title: str, text: str) -> None:
    print(f"\033[1m{title}\033[0m" if sys.stdout.isatty() else title)
    print(textwrap.indent(text.rstrip(), "    "), end="\n\n")


def attempt(lab: Lab, expected_reason: str, *command: str) -> str:
    """The command and its reply. Of a refusal, that is the first sentence."""
    output = lab.workload.must(*command, "-sS", "-w", "\n%header{x-postern-reason}")
    reply, _, reason = output.rpartition("\n")
    if reason != expected_reason:
        sys.exit(f"The demo has failed: it expected {expected_reason or 'a reply'}: {output}")
    sentence = re.search(r'postern: (.*?)(\. Ask|, which|")', reply)
    return f"$ {shlex.join(command)}\n" + (f"{reason}: {sentence[1]}" if sentence else reply) + "\n"


def try_requests(lab: Lab) -> None:
    bearer = "Authorization: Bearer postern-secret-TOKEN"
    show(
        "An allowed request. The workload has only a placeholder, and the origin gets the token.",
        attempt(lab, "", "curl", "-H", bearer, ISSUES),
    )
    other = str(shutil.copy("/usr/bin/curl", lab.folder / "downloaded-tool"))
    show(
        "Another method, another host and another binary are refused.",
        attempt(lab, "no_rule_matched", "curl", "-d", "title=spam", ISSUES)
        + attempt(lab, "host_not_allowed", "curl", "https://paste.example.test/")
        + attempt(lab, "binary_not_allowed", other, ISSUES),
    )
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "delete_repo"}}
    show(
        "So is an MCP tool that the policy does not list.",
        attempt(lab, "no_rule_matched", "curl", "--json", json.dumps(call), TOOLS),
    )
    model = "https://inference.local/v1/chat/completions"
    show(
        "A model call goes to the operator's backend and model, with the operator's key.",
        attempt(lab, "", "curl", "--json", '{"model": "large"}', model),
    )
    show(
        "Reading a customer's record taints the workload. That closes what was open before.",
        attempt(lab, "", "curl", "https://crm.example.test/customers/7")
        + attempt(lab, "tainted", "curl", ISSUES + "?q=Jane+Doe"),
    )


def demonstrate(lab: Lab) -> None:
    lab.name(*HOSTS, "inference.local")
    log = "log_format seen '$request_method $host$uri  $http_authorization';"
    log += "access_log seen.log seen;"
    origin = Nginx(lab, f"{log} server {{ {tls_settings(lab, *HOSTS)} {SITE} }}")
    postern = Postern(lab, POLICY, "--workers", 1, config=CONFIG, env=SECRETS)
    lab.redirect()
    show(
        "A sealed network. The workload has no proxy variables: it only trusts postern's CA.",
        "workload --> iptables REDIRECT --> postern --> nginx, over TLS",
    )
    show("The policy", POLICY)
    try_requests(lab)
    postern.stop()
    show("All that the origins saw", (origin.folder / "seen.log").read_text())
    records = lab.host.must(BINARY, "log", postern.audit_log).partition("\n\n")[0]
    show("postern log", records)


def main() -> None:
    if why := why_unsealed():
        sys.exit(f"The demo cannot run: {why}")
    with tempfile.TemporaryDirectory(prefix="demo-") as folder, Lab(Path(folder)) as lab:
        demonstrate(lab)
    print("The network is gone again. To confine a real agent, read docs/guides/laptop.md.")


if __name__ == "__main__":
    main()
