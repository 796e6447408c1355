"""Requests, responses and messages, and the policy under which each is read."""

import gzip
import json
from collections.abc import Callable
from dataclasses import dataclass, replace

from bench.shapes.text import fill

HOST = "api.example.test"
SECRET = "a-secret-of-the-benchmarks-0123456789"
PLACEHOLDER = "postern-secret-TOKEN"
PLACE = f"host: {HOST}, port: 80"
POLICY = f"""
network_policies:
  all:
    binaries: [/**]
    endpoints:
      - {{{PLACE}, path: /rest/**, rules: [allow: {{method: '*', path: '/rest/**/*a*'}}],
         deny_rules: [{{path: /**, query: {{q: '*z'}}}}], request_body_credential_rewrite: true}}
      - {{{PLACE}, path: /rpc, protocol: json-rpc,
         rules: [allow: {{method: a}}], deny_rules: [{{method: a, arguments: {{b: '*z'}}}}]}}
      - {{{PLACE}, path: /mcp, protocol: mcp,
         rules: [allow: {{method: tools/list}}, allow: {{method: tools/call, tool: 'a*'}}],
         deny_rules: [{{method: tools/call, tool: a, arguments: {{b: '*z'}}}}]}}
      - {{{PLACE}, path: /graphql, protocol: graphql, access: read-only,
         deny_rules: [{{operation_type: query, arguments: {{b: '*z'}}}}]}}
      - {{{PLACE}, path: /socket, protocol: websocket, access: full}}
      - {{{PLACE}, path: /git/**, access: full, git: {{push: {{refs: [refs/heads/*]}}}}}}
      - {{host: redacted.example.test, port: 80, access: full}}
network_middlewares:
  keys:
    middleware: openshell/regex
    endpoints: {{include: [redacted.example.test]}}
    config: {{max_body_bytes: 8MiB}}
"""
ROUTE = {"name": "a", "endpoint": f"http://{HOST}", "protocols": ["openai_chat_completions"]}
CONFIG = {
    "workers": 1,
    "credentials": {
        "TOKEN": {"from": {"env": "TOKEN"}, "endpoints": [{"host": HOST, "port": 80}]},
    },
    "inference": {
        "routes": [dict(ROUTE, model="other")],
        "allow_tools": ["*"],
        "deny_tools": ["web_*"],
    },
    "limits": {"max_header_fields": 10_000},
}
NAMES = (HOST, "redacted.example.test", "inference.local")
JSON, EVENTS = "Content-Type: application/json\r\n", "Content-Type: text/event-stream\r\n"
CHUNKED = "Transfer-Encoding: chunked\r\n"
Make = Callable[[int], bytes]


def request(target: str, body: str | bytes = "", fields: str = JSON, host: str = HOST) -> bytes:
    data = body.encode() if isinstance(body, str) else body
    length = "" if CHUNKED in fields else f"Content-Length: {len(data)}\r\n"
    head = f"POST {target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{fields}{length}\r\n"
    return head.encode() + data


def response(body: str = "{}", fields: str = JSON) -> bytes:
    head = f"HTTP/1.1 200 OK\r\nConnection: close\r\n{fields}Content-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


@dataclass(frozen=True)
class Shape:
    request: Make
    response: Make = lambda _: response()
    size: int = 400_000
    repeats: int = 2
    # The request leaves in packets of one byte.
    drips: bool = False
    # What the client must hear, so that an early refusal is not measured by mistake.
    heard: bytes = b"HTTP/1.1 200 OK"


def head(make: Make, size: int = 5000, heard: bytes = Shape.heard) -> Shape:
    return Shape(make, size=size, repeats=50, heard=heard)


def http2_head(size: int) -> bytes:
    """With prior knowledge, and fields that are literal. It says GOAWAY behind the request."""

    def frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
        return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload

    fields = [(":method", "GET"), (":scheme", "http"), (":authority", HOST), (":path", "/rest/a")]
    fields += [("cookie", f"c{number:04}=value") for number in range(size // 22)]
    texts = ((name.encode(), value.encode()) for name, value in fields)
    block = b"".join(b"\0%c%s%c%s" % (len(name), name, len(text), text) for name, text in texts)
    parts = [block[at : at + 16384] for at in range(0, len(block), 16384)]
    frames = [frame(1, 1, 1, b""), *(frame(9, 0, 1, part) for part in parts), frame(9, 4, 1, b"")]
    start = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0, b"")
    return start + b"".join(frames) + frame(7, 0, 0, bytes(8))


def client_hello(size: int) -> bytes:
    """In records of one byte each. It is not valid, which shows only at its end."""
    message = b"\1" + (size // 6).to_bytes(3) + b"\xff" * (size // 6)
    return b"".join(b"\x16\3\1\0\1%c" % byte for byte in message)


def body(target: str, template: str, unit: str, separator: str = ",", host: str = HOST) -> Shape:
    """`%s` in the template is filled with the unit."""
    return Shape(lambda size: request(target, template % fill(size, unit, separator), host=host))


def chat(template: str, unit: str, separator: str = ",") -> Shape:
    return body("/v1/chat/completions", template, unit, separator, "inference.local")


def document(template: str, unit: str, size: int) -> Shape:
    """`size` keeps ten times as much under the limit on tokens."""

    def make(bytes_: int) -> bytes:
        return request("/graphql", json.dumps({"query": template % fill(bytes_, unit, " ")}))

    return Shape(make, size=size, repeats=10)


def reply(asking: bytes, template: str, unit: str, fields: str = JSON, between: str = "") -> Shape:
    return Shape(lambda _: asking, lambda n: response(template % fill(n, unit, between), fields))


def websocket(frames: Make) -> Shape:
    upgrade = "Connection: upgrade\r\nUpgrade: websocket\r\n"
    key = "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\r\n"
    start = f"GET /socket HTTP/1.1\r\nHost: {HOST}\r\n{upgrade}{key}\r\n".encode()
    accept = "Sec-WebSocket-Accept: BACScCJPNqyz+UBoqMH89VmURoA=\r\n"
    answer = f"HTTP/1.1 101 Go\r\n{upgrade}{accept}\r\n".encode()
    return Shape(lambda size: start + frames(size) + LAST, lambda _: answer, heard=b"complete")


def one_byte(first: int) -> bytes:
    return bytes([first, 0x81, 0, 0, 0, 0]) + b"a"


def push(size: int) -> bytes:
    lines = fill(size, f"{'0' * 40} {'a' * 40} refs/heads/a-branch-of-a-push-@", "\n").split("\n")
    return ("".join(f"{len(line) + 4:04x}{line}" for line in lines) + "0000").encode()


# A WebSocket's last frame, which the origin answers with "complete".
LAST = b"\x81\x83\0\0\0\0end"
CALL = '{"jsonrpc":"2.0","id":1,"method":"a","params":%s}'
TOOL = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":%s}}'
LIST = request("/mcp", '{"jsonrpc":"2.0","id":1,"method":"tools/list"}')
TOOLS = '{"jsonrpc":"2.0","id":1,"result":{"tools":[%s]}}'
KEYED = request("/rest/a", fields=f"Api-Key: {PLACEHOLDER}\r\n")
ASK = request("/v1/chat/completions", '{"model":"a","stream":true}', host="inference.local")
ZIPPED = "Content-Encoding: gzip\r\n"
NESTED = "[" * 500 + "1" + "]" * 500
GIT = "/git/git-receive-pack"

SHAPES = {
    "head: one long field": head(lambda n: request("/rest/a", fields=f"X: {'a' * n}\r\n")),
    "head: fields": head(lambda n: request("/rest/a", fields=fill(n, "X@: a\r\n"))),
    "head: fields that Connection names": head(
        lambda n: request("/rest/a", fields=fill(n, "X@: a\r\nConnection: Y@\r\n"))
    ),
    "head: placeholders": head(
        lambda n: request("/rest/a", fields=fill(n, f"Api-Key: {PLACEHOLDER}\r\n")), 3000
    ),
    "head: HTTP/2 cookies": head(http2_head, heard=b"{}"),
    "head: byte by byte": Shape(
        lambda n: request("/rest/a", fields=fill(n, "X@: a\r\n")), size=2000, repeats=1, drips=True
    ),
    "trailers: byte by byte": Shape(
        lambda n: request("/rest/a", "0\r\n" + fill(n, "X@: a\r\n") + "\r\n", JSON + CHUNKED),
        size=700,
        repeats=1,
        drips=True,
    ),
    "ClientHello: byte by byte": Shape(client_hello, size=2000, repeats=1, drips=True, heard=b""),
    "target: segments": head(lambda n: request("/rest" + fill(n, "/a")), 400),
    "target: dot segments": head(lambda n: request("/rest" + fill(n, "/a/../a")), 400),
    "target: escapes": head(lambda n: request("/rest/" + fill(n, "%61%20")), 400),
    "target: parameters": head(lambda n: request("/rest/a?" + fill(n, "q=@", "&"))),
    "body: chunks of one byte": Shape(
        lambda n: request("/rest/a", fill(n, "1\r\na\r\n") + "0\r\n\r\n", JSON + CHUNKED)
    ),
    "body: placeholders": Shape(lambda n: request("/rest/a", fill(n // 4, f'"{PLACEHOLDER}"'))),
    "body: near placeholders": body("/rest/a", "%s", "postern-secre", ""),
    "body: keys to redact": body("/", "%s", "sk-0123456789abcdef", " ", "redacted.example.test"),
    "body: near keys": body("/", "%s", "sk-0123456789", " ", "redacted.example.test"),
    "JSON-RPC: one text": body("/rpc", CALL % '{"b":"%s"}', "a", ""),
    "JSON-RPC: numbers": body("/rpc", CALL % '{"b":[%s]}', "1"),
    "JSON-RPC: keys": body("/rpc", CALL % "{%s}", '"k@":1'),
    "JSON-RPC: nesting": body("/rpc", CALL % '{"b":[%s]}', NESTED),
    "JSON-RPC: a batch": body("/rpc", "[%s]", CALL % "{}"),
    "JSON-RPC: a refused batch": replace(
        body("/rpc", "[%s]", '{"jsonrpc":"2.0","id":"@","method":"m@"}'), heard=b"no_rule_matched"
    ),
    "JSON-RPC: compressed": Shape(
        lambda n: request("/rpc", gzip.compress((CALL % "{}").encode().ljust(n)), JSON + ZIPPED)
    ),
    "MCP: arguments": body("/mcp", TOOL % "{%s}", '"k@":"a"'),
    "MCP: a batch": body("/mcp", "[%s]", TOOL % "{}"),
    "MCP: a list of tools": reply(LIST, TOOLS, '{"name":"a@"},{"name":"b@"}', between=","),
    "MCP: lists in events": reply(LIST, "%s", "data: " + TOOLS % '{"name":"b"}' + "\n\n", EVENTS),
    "MCP: one event of many lines": reply(LIST, "%s\n", "data: a\n", EVENTS),
    "GraphQL: fields": document("{%s}", "f@", 12_000),
    "GraphQL: arguments": document("{a(%s)}", "a@:1", 5000),
    "GraphQL: fragments": document("{a} %s", "fragment F@ on Q{a ...F@}", 7000),
    "GraphQL: variables": document("query(%s){a}", "$v@:T", 4000),
    "GraphQL: a block string": document('{a(b:"""%s""")}', "\n  text", 200_000),
    "GraphQL: values of variables": body(
        "/graphql", '{"query":"query($v:T){a(b:$v)}","variables":{%s}}', '"k@":1'
    ),
    "GraphQL: a batch": body("/graphql", "[%s]", '{"query":"{f@}"}'),
    "WebSocket: one message": websocket(
        lambda n: b"\x81\xff" + (n + 65536).to_bytes(8) + bytes(4) + b"a" * (n + 65536)
    ),
    "WebSocket: fragments": websocket(
        lambda n: one_byte(0x01) + one_byte(0x00) * (n // 7) + one_byte(0x80)
    ),
    "WebSocket: messages": websocket(lambda n: one_byte(0x81) * (n // 28)),
    "git: refs": Shape(lambda n: request(GIT, push(n), "")),
    "git: compressed refs": Shape(lambda n: request(GIT, gzip.compress(push(n), 1), ZIPPED)),
    "inference: a prompt": chat('{"model":"a","messages":[{"content":"%s"}]}', "text\\n", ""),
    "inference: messages": chat('{"model":"a","messages":[%s]}', '{"role":"user","content":"a"}'),
    "inference: tools": chat('{"model":"a","tools":[%s]}', '{"type":"t@","name":"n@"}'),
    "inference: keys": chat('{"model":"a",%s}', '"k@":1'),
    "inference: nesting": chat('{"model":"a","messages":[%s]}', NESTED),
    "inference: events": reply(ASK, "%sdata: [DONE]\n\n", 'data: {"choices":[{}]}\n\n', EVENTS),
    "inference: one endless event": reply(ASK, "data: %s", '{"usage":', EVENTS),
    "masking: echoes": reply(KEYED, "%s", SECRET),
    "masking: near echoes": reply(KEYED, "%s", SECRET[:-1]),
}
