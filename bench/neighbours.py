"""a neighbour's delay and losses, and postern's memory, while one source floods it

The arguments, if any, are words of the rows to run.
"""

import functools
import http.client
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import brotli
import zstandard

from bench.support import link_floods
from bench.support.neighbourhood import HOST, MIB, Flood, Row, Site, run
from lab.network import ORIGIN

MODELS, CHAT = "inference.local", "/v1/chat/completions"
SECONDS = 3


def client_of(site: Site, host: str) -> http.client.HTTPConnection:
    client = http.client.HTTPConnection(host)
    tls = ssl.create_default_context(cafile=site.postern.ca)
    client.sock = tls.wrap_socket(site.dial(443), server_hostname=host)
    return client


def posts(site: Site, count: int, host: str, path: str, body: bytes, coding: str) -> Flood:
    """All at once, and each must succeed."""

    def post(client: http.client.HTTPConnection) -> None:
        headers = {"Content-Type": "application/json", "Content-Encoding": coding}
        client.request("POST", path, body, headers)
        if (answer := client.getresponse().read()) != b"ok":
            raise RuntimeError(answer)

    def flood() -> None:
        with ThreadPoolExecutor(count) as threads:
            list(threads.map(post, [client_of(site, host) for _ in range(count)]))

    return flood


def zeros_in(text: str, size: int) -> bytes:
    values = "[" + "0," * ((size - len(text) - 1) // 2) + "0]"
    return bytes(zstandard.compress(text.replace("[]", values).encode()))


def serve_models(site: Site) -> None:
    route = {
        "name": "a",
        "endpoint": f"http://{ORIGIN}/v1",
        "protocols": ["openai_chat_completions"],
    }
    site.serve(inference={"routes": [route]})


def model_calls(site: Site) -> Flood:
    serve_models(site)
    return posts(site, 12, MODELS, CHAT, zeros_in('{"model":"a","n":[]}', 32 * MIB), "zstd")


def large_prompts(site: Site) -> Flood:
    serve_models(site)
    body = b'{"model":"a","messages":[{"content":"%s"}]}' % (b"a line\\n" * 2_500_000)
    return posts(site, 10, MODELS, CHAT, body, "identity")


def mcp_calls(site: Site) -> Flood:
    rules = [{"allow": {"method": "tools/call"}}]
    site.serve({"host": HOST, "port": 443, "protocol": "mcp", "rules": rules})
    params = '{"name":"a","arguments":{"n":[]}}'
    call = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":%s}' % params
    return posts(site, 20, HOST, "/", zeros_in(call, 4 * MIB), "zstd")


def graphql_calls(site: Site) -> Flood:
    site.serve({"host": HOST, "port": 443, "protocol": "graphql", "access": "read-only"})
    call = '{"query":"{a}","variables":{"n":[]}}'
    return posts(site, 20, HOST, "/", zeros_in(call, 4 * MIB), "zstd")


def refused_bodies(site: Site, size: int) -> Flood:
    """Each is read whole, so that a person's answer can be bound to it."""
    asks = [{"method": "POST"}]
    site.serve({"host": HOST, "port": 443, "access": "full", "ask_rules": asks})
    call = b'{"jsonrpc":"2.0","id":1,"method":"a","params":[%s0]}' % (b"0," * (size // 2 - 30))

    def post(client: http.client.HTTPConnection) -> None:
        client.request("POST", "/", call, {"Content-Type": "application/json"})
        if b'"approval"' not in (answer := client.getresponse().read()):
            raise RuntimeError(answer)

    def flood() -> None:
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(post, [client_of(site, HOST) for _ in range(8)]))

    return flood


def brotli_replies(site: Site, is_read: bool) -> Flood:
    (site.lab.folder / "br").write_bytes(brotli.compress(bytes(256 * MIB), quality=4, lgwin=24))
    credential = {"from": {"env": "TOKEN"}, "endpoints": [{"host": HOST}]}
    endpoint = {"host": HOST, "port": 443, "protocol": "rest", "access": "full"}
    site.serve(endpoint, credentials={"TOKEN": credential})

    def start() -> http.client.HTTPResponse:
        client = client_of(site, HOST)
        client.request("GET", "/br", headers={"Accept-Encoding": "br", "Connection": "close"})
        reply = client.getresponse()
        if reply.status != 200 or reply.getheader("Content-Encoding"):
            raise RuntimeError("postern does not decode the reply")
        return reply

    def download(reply: http.client.HTTPResponse) -> None:
        end = time.monotonic() + SECONDS
        while time.monotonic() < end and (not is_read or reply.read(MIB)):
            time.sleep(0 if is_read else SECONDS)

    def flood() -> None:
        replies = [start() for _ in range(5 if is_read else 50)]
        with ThreadPoolExecutor(len(replies)) as threads:
            list(threads.map(download, replies))

    return flood


def refusals(site: Site, is_required: bool) -> Flood:
    site.serve(audit_log=site.slow_pipe(), audit_required=is_required)
    url = "http://denied.example.test/".ljust(4096, "x")
    load = ("h2load", "--h1", "-c", 16, "-D", SECONDS, f"--connect-to={ORIGIN}:80", url)

    def flood() -> None:
        site.lab.workload.must(*load)

    return flood


ROWS = [
    Row("12 model calls of [0,0,...] that inflate to 32 MiB", model_calls, 12),
    Row("20 MCP calls that inflate to 4 MiB", mcp_calls, 20),
    Row("20 GraphQL requests that inflate to 4 MiB", graphql_calls, 20),
    Row("8 questions about 4 MiB", functools.partial(refused_bodies, size=4 * MIB), 8),
    Row("8 questions about 32 MiB", functools.partial(refused_bodies, size=32 * MIB), 8),
    Row("50 stalled Brotli replies", functools.partial(brotli_replies, is_read=False), 50),
    Row("5 Brotli replies of 256 MiB", functools.partial(brotli_replies, is_read=True), 5),
    Row("refusals, logged to a slow pipe", functools.partial(refusals, is_required=False), 16),
    Row("refusals under audit_required", functools.partial(refusals, is_required=True), 16),
    Row("ten prompts of 20 MB", large_prompts, 10),
    *link_floods.ROWS,
]


def main() -> None:
    for row in ROWS:
        if not sys.argv[1:] or any(word in row.name for word in sys.argv[1:]):
            run(row)
