"""mcp.filter_tools: what a client is shown of a server's tools."""

import gzip
import json
import subprocess
import threading

from support.clients import curl
from support.origin import Origin
from support.policies import HOST, endpoint, policy
from support.rpc import call, post, rule

RULES = {
    "rules": [
        rule("tools/list"),
        rule("tools/call", tool="read*"),
        rule("tools/call", tool="write", arguments={"path": "/docs/*"}),
    ],
    "deny_rules": [
        {"method": "tools/call", "tool": "read_secret"},
        {"method": "tools/call", "tool": "read", "arguments": {"path": "/etc/*"}},
    ],
}
# With what a parser would refuse or respell, and what looks like structure.
READ = r'{"title": "\"name\": ],} \ud83d\\", "name":"read", "max": 18446744073709551616, "x": 1.50}'
WRITE = r'{"inputSchema": {"name": "wipe", "tools": [1]}, "n\u0061me": "wr\u0069te"}'
HIDDEN = '{"name": "wipe"}, {"name": "read_secret"}, {"name": "read me"}'
EVENTS = {"Content-Type": "text/event-stream"}
LIST = call("tools/list")


def listing(tools, scope):
    result = f'{{"cacheScope": "{scope}", "tools": [{tools}], "nextCursor": "2", "new": [{{}}]}}'
    return f'{{"jsonrpc": "2.0", "id": 1, "result": {result}}}'


FULL = listing(f"{READ}, {HIDDEN}, {WRITE}", "public")
SHOWN = listing(f"{READ},{WRITE}", "private")


def answering(lab, **options):
    """An origin whose next body and headers are its `answer`."""

    def script(request):
        request.read_body()
        request.reply(origin.answer[0], headers=origin.answer[1])

    origin = Origin(lab, script, **options)
    return origin


def stored_brotli(data):
    """RFC 7932, section 9.2: one uncompressed meta-block, then an empty last one."""
    return ((len(data) - 1) << 4 | 1 << 20).to_bytes(3, "little") + data + b"\x03"


def test_hidden_tools_go_and_every_other_byte_stays(lab, serve):
    origin = answering(lab)
    serve(policy(endpoint(protocol="mcp", **RULES)))
    huge = listing(HIDDEN, "public").ljust(5 << 20)
    for sent, shown in [
        (FULL, SHOWN),
        (f"[{FULL}, {{}},\n{FULL}]\n", f"[{SHOWN}, {{}},\n{SHOWN}]\n"),
        (listing(HIDDEN, "public"), listing("", "private")),
        (listing(READ, "public"),) * 2,
        (FULL[:-20],) * 2,
        ("", ""),
        (huge, huge),
    ]:
        origin.answer = sent, {"Content-Type": "application/json"}
        answer = post(lab, LIST, "--http1.1")
        assert answer.exit == 0 and answer.body == shown


def test_a_compressed_list_is_decoded_and_its_headers_follow(lab, serve):
    origin = answering(lab)
    serve(policy(endpoint(protocol="mcp", **RULES)))
    for coding, encode in [("gzip", gzip.compress), ("br", stored_brotli)]:
        origin.answer = encode(FULL.encode()), {"Content-Encoding": coding, "Content-MD5": "x"}
        answer = post(lab, LIST, headers={"Accept-Encoding": f"compress, {coding}"})
        assert answer.body == SHOWN
        assert not {"content-encoding", "content-md5", "content-length"} & answer.headers.keys()
        assert origin.requests[-1].headers["Accept-Encoding"] == coding

    origin.answer = FULL, {"Content-Encoding": "compress"}
    assert post(lab, LIST).status == 502


def test_events_are_filtered_as_they_come_and_on_a_resumed_stream(lab, serve):
    opening, was_seen = ": alive\r\n\r\nid: 1\r\ndata:\r\n\r\n", threading.Event()
    first, second = FULL.split(" ", 1)

    def script(request):
        request.read_body()
        request.begin(headers=EVENTS)
        request.chunk(opening)
        was_seen.wait(60)
        event = f"id: 2\nevent: message\ndata: {first}\ndata: {second}\n\n"
        for start in range(0, len(event), 7):
            request.chunk(event[start:][:7])
        request.chunk("")

    Origin(lab, script)
    serve(policy(endpoint(protocol="mcp", **RULES)))
    shown = "id: 2\nevent: message\ndata: {}\ndata: {}\n\n".format(*SHOWN.split(" ", 1))

    words = ["curl", "-sN", "-m50", "--json", json.dumps(LIST), f"https://{HOST}/mcp"]
    client = lab.workload.start(*words, stdout=subprocess.PIPE)
    assert client.stdout.read(len(opening)).decode() == opening
    was_seen.set()
    assert client.stdout.read().decode() == shown

    resumed = curl(lab, "-HAccept: text/event-stream", "-HLast-Event-ID: 1", f"https://{HOST}/mcp")
    assert resumed.body.endswith(shown)


def test_nothing_is_hidden_when_switched_off_or_only_audited(lab, serve):
    names = ["off.example.test", "audit.example.test"]
    answering(lab, names=names).answer = FULL, {}
    off = endpoint(names[0], protocol="mcp", mcp={"filter_tools": False}, **RULES)
    serve(policy(off, endpoint(names[1], protocol="mcp", enforcement="audit", **RULES)))
    for name in names:
        assert post(lab, LIST, url=f"https://{name}/mcp").body == FULL


def test_a_list_that_is_held_counts_against_the_buffer_limit(lab, serve):
    origin = answering(lab)
    limits = {"max_buffered_bytes": "1MiB"}
    postern = serve(policy(endpoint(protocol="mcp", **RULES)), config={"limits": limits})
    large = FULL.ljust(2 << 20)
    for path, *origin.answer in [("/json", large, {}), ("/events", f"data: {large}\n\n", EVENTS)]:
        assert post(lab, LIST, url=f"https://{HOST}{path}").exit != 0
        assert postern.record(path=path)["reason"] == "overloaded"

    origin.answer = f"data: {FULL.ljust(100_000)}\n\n" * 30, EVENTS
    assert post(lab, LIST).body.count(SHOWN) == 30
