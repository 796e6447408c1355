"""Shows postern at work in a sealed network: ./dev demo."""

import shlex
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

from lab.network import Lab
from lab.nginx import Nginx, tls_settings
from lab.postern import Postern
from lab.seal import why_unsealed

POLICY = """\
version: 1
network_policies:
  issues:
    endpoints:
      - host: api.example.test
        port: 443
        protocol: rest
        rules:
          - allow: {method: GET, path: /repos/acme/**}
    binaries:
      - path: /usr/bin/curl
"""
URL = "https://api.example.test/repos/acme/app/issues"

NEXT_STEPS = """\
build/postern serve --policy config/examples/first.yaml &
build/postern ca > /tmp/postern-ca.crt
export https_proxy=http://127.0.0.1:3128 CURL_CA_BUNDLE=/tmp/postern-ca.crt
curl https://api.github.com/zen            # allowed
curl -X POST https://api.github.com/zen    # refused

docs/guides/laptop.md goes on from there.
"""


def show(title: str, text: str) -> None:
    print(f"\033[1m{title}\033[0m" if sys.stdout.isatty() else title)
    print(textwrap.indent(text.rstrip(), "    "), end="\n\n")


def try_request(lab: Lab, title: str, expected: str, *command: str) -> None:
    output = lab.workload.must(*command, "-sS", "-w", "%{http_code} %header{x-postern-reason}")
    show(title, f"$ {shlex.join(command)}\n{output}")
    if output.splitlines()[-1].strip() != expected:
        sys.exit(f"The demo has failed: it expected {expected}.")


def demonstrate(lab: Lab) -> None:
    lab.name("api.example.test", "paste.example.test")
    site = """listen 443 ssl http2; return 200 '[{"title": "Fix the build"}]\\n';"""
    tls = tls_settings(lab, "api.example.test", "paste.example.test")
    origin = Nginx(lab, f"access_log access.log; server {{ {tls} {site} }}")
    postern = Postern(lab, POLICY, "--workers", 1)
    lab.redirect()
    show(
        "A sealed network. The workload has no proxy variables: it only trusts postern's CA.",
        "workload --> iptables REDIRECT --> postern --> nginx, over TLS",
    )
    show("The policy", POLICY)

    try_request(lab, "An allowed GET", "200", "curl", URL)
    try_request(lab, "A POST", "403 no_rule_matched", "curl", "-d", "title=spam", URL)
    try_request(lab, "Another host", "403 host_not_allowed", "curl", "https://paste.example.test/")
    other = shutil.copy("/usr/bin/curl", lab.folder / "downloaded-tool")
    try_request(lab, "Another binary", "403 binary_not_allowed", str(other), URL)

    metrics = postern.admin("/metrics").splitlines()
    postern.stop()
    show("The audit log", postern.audit_log.read_text())
    show("From /metrics", "\n".join(one for one in metrics if one.startswith("postern_denials")))
    show("All that the origin saw", (origin.folder / "access.log").read_text())


def main() -> None:
    if why := why_unsealed():
        sys.exit(f"The demo cannot run: {why}")
    with tempfile.TemporaryDirectory(prefix="demo-") as folder, Lab(Path(folder)) as lab:
        demonstrate(lab)
    show("The network is gone again. To try postern on a real site:", NEXT_STEPS)


if __name__ == "__main__":
    main()
