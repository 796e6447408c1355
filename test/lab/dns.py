"""Sends a lab's DNS to postern."""

from lab.network import Lab

DNS_PORT = 15053
DNS_FLAGS = ("--dns", f"0.0.0.0:{DNS_PORT}", "--dns", f"[::]:{DNS_PORT}")
# Nothing has this address, so whatever answers for it is postern.
NAMESERVER = "192.88.99.53"


def redirect_dns(lab: Lab) -> None:
    """Call it after Lab.redirect, whose rule would otherwise take DNS over TCP."""
    for program in ("iptables", "ip6tables"):
        for protocol in ("udp", "tcp"):
            rule = f"-i br0 -p {protocol} --dport 53 -j REDIRECT --to-ports {DNS_PORT}"
            lab.host.must(program, "-t", "nat", "-I", "PREROUTING", *rule.split())
