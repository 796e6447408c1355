"""Seeds for the targets that read text."""

import json
from pathlib import Path
from urllib.parse import urlencode

ROOT = Path(__file__).parents[2]


def request(line, body="", **headers):
    fields = "".join(f"\n{name.replace('_', '-')}: {value}" for name, value in headers.items())
    return f"{line}{fields}\n\n{body if isinstance(body, str) else compact(body)}"


def compact(value):
    return json.dumps(value, separators=(",", ":"))


TARGETS = [
    "/open/a%20b/./c//d;v=1/?x=%C3%A9+y",
    "/open/x/../key/a",
    "/open/%2e%2E/open/%6bey%2Fa",
    "/open/..;/key\\a%5C%3B%25",
    "/open//key;/a",
    "/find?owner=acme&%6fwner=acm%65&&x",
    "https://Example.test.:443/open/?a#b",
    "host Example.TEST.:8443",
    "host [::ffff:192.0.2.1]:80",
    "host 0x7f.1",
    "host 2001:db8::1/33",
    "host 10.1.2.3/8",
    'host "\\\x1b[2J\u202e\u0085',
    "glob /\n/a/x/y/z\n/a/**/z\n/*/?/**",
    "glob /\n/a/*b\n/a/\\*{b,c*,}\n{/a,/b}/*{*,[!]a-c]}",
    "glob /\n/b/c\n{/a,/{b,c}/}**\n**/[^/]",
    "glob .\na.b.test\n**.test\n*.[a-f0-9].t*t",
    "glob \na/b.c\na*c\n?**[]c-]",
]

POLICIES = [
    *(
        path.read_bytes()
        for folder in ("test/vectors/policies", "test/vectors/valid", "config/examples")
        for path in sorted((ROOT / folder).glob("*.yaml"))
    ),
    """network_policies:
  a:
    binaries: &all [/**, {path: ~/bin/*, harness: true}]
    endpoints:
      - &base {host: "*.{a,b}.test", ports: [80, 443], allowed_ips: [10.0.0.0/8]}
      - {<<: *base, host: "**.a.test"}
      - {host: "x*.*.c.test", port: 443, tls: skip}
      - {host: "[xy]*.b.d.test", port: 443, path: /a/**, protocol: rest, access: full}
      - {host: x.b.d.test, port: 443, path: /b/*, protocol: graphql, access: full}
  ? b
  : name: |
      two
      lines
    binaries: *all
""",
    "%YAML 1.2\n---\nversion: !!int '1' # one\npreset: >-\n  \"\\x1b\"\n...\n",
    "a: &a [*a]\n\tb: 'open",
]

OPEN = "mutation A($r:ID=\"acme\"){open(repo:$r){id}} query B{me}"
GRAPHQL = [
    "GET /graphql?documentId=saved&%FF&a=%FF",
    "{me{key} key:you ...F ...on Q@skip(if:true){a} ...{b}} fragment F on Q{c ...F}",
    'query Q($n:[Int!]!=[1,-2.5e+3])@a(b:{c:null}){me(s:"\\u{1F600}\\ud83d\\ude00\\"")#key\n}',
    '\ufeff{me(s:"""\n  \\""" } key """) a:key}',
    'mutation($a:ID,$b:ID,$c:ID="acme"){open(repo:$a) x:open(repo:[$c,"""acme"""],n:$b)}',
    '"about" mutation("about" $a:ID){open(repo:$a)}',
    'mutation{open(repo:"\\u0061cme",Repo:"evil") close} subscription S{feed}',
    request("POST /graphql", {"query": OPEN, "operationName": "A", "variables": {"r": "acme"}}),
    request("POST /graphql", '{"query":"{me}","Query":"{key}","query\\u0000":"{key}"}'),
    request("POST /graphql?x=1", '{"query":"{me}","x":"&query={key}"}', content_type="text/plain"),
    request(
        "POST /graphql",
        [{"id": "saved"}, {"extensions": {"persistedQuery": {"sha256Hash": "saved"}}}],
        content_type="application/json; charset=utf-8",
    ),
    request("GET /graphql?" + urlencode({"query": OPEN, "operationName": "A", "variables": "{}"})),
    request("GET /graphql?documentId=saved&queryId[]=other&extensions={}"),
]


def call(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def tools(*names):
    listed = [{"name": name, "inputSchema": {"a": ['"]}']}} for name in names]
    return {"id": 1, "result": {"cacheScope": "public", "tools": listed}}


META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
RPC = [
    request("POST /rpc", [call("pay", to=["bob"], sum=10.5), call("get", owner="acme")]),
    request(
        "POST /rpc", '{"jsonrpc":"2.0","method":"pay","params":[{"to":"ev\\u0065","sum":1e2}]}'
    ),
    request(
        "POST /rpc", '{"jsonrpc":"2.0","id":"\\"","method":"pay","Method":"x","param\u017f":0}'
    ),
    request("POST /mcp", call("initialize", protocolVersion="1", capabilities={}, clientInfo={})),
    request(
        "POST /mcp",
        call("tools/call", name="get", arguments={"owner": "acme"}, _meta=META),
        mcp_protocol_version="2026-07-28",
        mcp_method="tools/call",
        mcp_name="=?base64?Z2V0?=",
        mcp_param_owner="acme",
    ),
    request("POST /mcp", [call("tools/call", name="list_key"), call("prompts/get", name="greet")]),
    request("POST /mcp", call("resources/read", uri="file:///docs//%6bey.md?a#b")),
    request("POST /mcp", call("resources/read", uri="FILE://localhost/docs/a\\..%2Fkey")),
    request(
        "POST /mcp?sessionId=1",
        call("subscriptions/listen", notifications={"resourceSubscriptions": ["file:///docs/a"]}),
    ),
    request("POST /mcp", {"jsonrpc": "2.0", "id": 1, "result": {}}, content_encoding="identity"),
    request("GET /mcp", accept="text/event-stream"),
    request("DELETE /mcp"),
    compact(tools("get", "list_keys", "drop", "lists")),
    json.dumps([tools("drop"), {"result": {"tools": [1, {}], "cacheScope": None}}], indent=1),
    '{"result":{"tools":[{"name":"get","n\\u0061me":"drop"}]},"resul\\u0074":{"tools":[{}]}}',
]

USAGE = {"prompt_tokens": 3, "completion_tokens": 4, "total_tokens": 9}
EVENTS = [
    "\ufeffevent: a\r\ndata: one\r\ndata:two\r\n\r\n: note\n\nid: 1\rdata\rdata:  x\r\rdata: end",
    f"event: message\nid: 1\ndata: {compact(tools('get', 'drop'))}\n\ndata: next\n\n",
    'data: {"result":\r\ndata: {"tools":[{"name":"drop"}]}}\r\n\r\ndata: {}\r\n\r\n',
    'data: a\n\n\ufeffevent: b\ndata: {"result":{"tools":[0]}}\n\n',
    '\n\nretry: 1\rdata:{"result":{"tools":[0]}}',
    'data: {"type":"message_start","message":{"usage":{"input_tokens":3}}}\n\ndata: [DONE]\n\n',
    compact({"choices": [{"text": "a" * 70, "finish_reason": "stop"}], "usage": USAGE}),
    b"\0\0\0\x2c\0\0\0\0sum." + b'{"usage":{"outputTokens":7}}' + b"sum.",
]

JSON = [
    r' {"a": [1, -2.5e+3, true, false, null, {}, [ ]], "b\u00e9\n": "\ud83d\ude00 \ud83d \\"} ',
    '[[%s], "%s\\t", {"a": [[], "]"]}]' % ("0," * 40 + "0", "é" * 40),
    "[" * 1024 + "]" * 1024,
    '"a"',
]
KEY = "postern-secret-KEY"
ALIAS = "sk-OPENSHELL-RESOLVE-ENV-KEY"
PLACEHOLDERS = [
    request("GET /v1/a", authorization=f"Bearer {KEY}", x_key=f"{KEY}-2-x, {ALIAS}"),
    request("GET /v1/a", authorization="Basic dTpwb3N0ZXJuLXNlY3JldC1LRVk="),
    request("GET /v1/a", cookie="a=openshell%3Aresolve%3Aenv%3Av12_KEY; b=%zz"),
    request(f"GET /v1/bot{KEY}/%20/{ALIAS};x?a=%70ostern-secret-KEY&b=openshell:resolve:env:KEY"),
    request(f"GET /v1/%20{ALIAS}"),
    request(f"GET /v1/../v2//{KEY}-2"),
    request("GET /v2?postern-secret-OTHER", **{"postern-secret-NONE": "1"}),
    request("POST /v1", {KEY: [f"é{ALIAS}", f"\\\n{ALIAS}"]}, content_type="application/json"),
    request("POST /v1/", f"a={KEY}&b=%2B{ALIAS}", content_type="application/x-www-form-urlencoded"),
    request("TRACE /v1/", f"{KEY}-2 postern-secret-", content_type="text/plain"),
]

SERVICES = [
    "+OK\r\n:7\r\n$-1\r\n-OOM no room\r\n",
    "*3\r\n$7\r\nmessage\r\n*2\r\n:0\r\n*0\r\n$2\r\n\r\n\r\n",
    "*2147483647\r\n:1\r\n",
    "HTTP/1.1 400 Bad Request\r\n\r\n",
    '{"result":true}',
    '{"result":{"allow":false,"ask":true,"reason":"no\\u001b[2J"}}',
]
MANIFESTS = [
    "!",
    "kind: Pod\nspec:\n  volumes:  # none\n  containers:\n  - &a\n    name: a\n  - <<: *a\n",
    "kind: Job\r\nspec: {template: {spec: {containers: [{name: a, args: ['b', ~]}]}}}\r\n---\r\n",
    "kind: List\nitems:\n- kind: Pod\n  spec:\n    containers:\n    - name: |+\n        a\n\n",
    '{"request": {"uid": "\\ud83d\\ude00", "operation": "UPDATE", "object": {"kind": "Pod", "spec":'
    ' {"containers": [{"name": "a", "securityContext": {"runAsUser": 1337}}]}}}}',
]


def proposal(binaries=(), **endpoint):
    rule = {"endpoints": [endpoint], "binaries": [{"path": path} for path in binaries]}
    return compact({"intent_summary": "why\x1b", "operations": [{"addRule": {"rule": rule}}]})


PROPOSALS = [
    proposal(["/usr/bin/curl", "/**"], host="A.test", ports=[80, 443], access="read-write"),
    proposal(host="a.test", port=443, rules=[{"allow": {"method": "put", "path": "/a/*/#'\""}}]),
    proposal(host="*.test", port=22, protocol="tcp", tls="skip"),
    proposal(host="10.0.0.1", port=80, allowed_ips=["10.0.0.0/8"]),
]
