"""Seeds for the targets that read framed bytes."""

import gzip
import json
import struct


def vector(width, content):
    return len(content).to_bytes(width, "big") + content


def extension(kind, content):
    return struct.pack(">H", kind) + vector(2, content)


def server_name(*names):
    return extension(0, vector(2, b"".join(b"\0" + vector(2, name) for name in names)))


def client_hello(*extensions, record_size=1000):
    body = b"\3\3" + bytes(32) + vector(1, b"") + vector(2, b"\x13\x01\xc0\x2b") + vector(1, b"\0")
    message = b"\1" + vector(3, body + (vector(2, b"".join(extensions)) if extensions else b""))
    starts = range(0, len(message), record_size)
    return b"".join(b"\x16\3\1" + vector(2, message[at : at + record_size]) for at in starts)


ALPN = extension(16, vector(2, vector(1, b"h2")))
CLIENT_HELLOS = [
    client_hello(),
    client_hello(server_name(b"Example.test."), ALPN),
    client_hello(ALPN, server_name(b"example.test"), record_size=20) + b"\x14\3\3\0\1\1",
    client_hello(server_name(b"a.test", b"b.test")),
    client_hello(server_name(b"a.test"), server_name(b"b.test")),
    client_hello(server_name(b"a.test\0.b.test")),
    client_hello(server_name(b"::ffff:192.0.2.1")),
    "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    "\r\nGET http://example.test/ HTTP/1.1\r\n",
    "OPTIONS * HTTP/1.1\r\n",
    "CONNECT example.test:443 HTTP/1.1\r\n",
    "SSH-2.0-client\r\n",
    "CONNECTED to nothing",
]


def dns_query(*labels, kind=1, klass=1, flags=0x0100, extra=(), end=b"\0"):
    header = struct.pack(">6H", 7, flags, 1, 0, 0, len(extra))
    name = b"".join(vector(1, label) for label in labels) + end
    return header + name + struct.pack(">HH", kind, klass) + b"".join(extra)


def dns_record(kind, content, lifetime=0):
    return b"\0" + struct.pack(">HHI", kind, 1232, lifetime) + vector(2, content)


DNS_QUERIES = [
    dns_query(b"Example", b"test"),
    dns_query(b"example", b"test", kind=28, extra=[dns_record(41, extension(10, bytes(8)))]),
    dns_query(b"example", b"test", kind=65, extra=[dns_record(41, b"", lifetime=1 << 16)]),
    dns_query(b"a", extra=[dns_record(41, b""), dns_record(250, b"\1a\0" + bytes(16))]),
    dns_query(b"a.b", b"test"),
    dns_query(b"192", b"0", b"2", b"1"),
    dns_query(*[b"a" * 62] * 4, kind=28),
    dns_query(b"a", end=b"\xc0\x04"),
    dns_query(b"version", b"bind", kind=16, klass=3),
    dns_query(b"a", flags=0x2800),
    dns_query(b"a", flags=0x7800),
    dns_query(b"a", flags=0x8000),
]


def lines(*texts):
    return "\r\n".join(texts)


GET = lines("GET /a?b=c HTTP/1.1", "Host: example.test", "")
POST = lines("POST /a HTTP/1.1", "Host: example.test:80", "")
CHUNKED = lines(
    "Transfer-Encoding: chunked", "", '3;a="b"', "one", "0", "X-Sum: 1", "Host: a", "", ""
)
HTTP1 = [
    GET + lines("Cookie: a=1", "cookie: b=2", "X-Empty:", "TE: trailers", "", "") + GET + "\r\n",
    POST + lines("Content-Length: 3", "Expect: 100-continue", "", "one", "") + GET + "\r\n",
    POST + "Trailer: X-Sum\r\n" + CHUNKED + GET + "\r\n",
    POST + "Content-Length: 3\r\n" + CHUNKED,
    GET + lines("Connection: Upgrade, X-Hop", "Upgrade: websocket", "X-Hop: 1", "", ""),
    GET + lines("Cookie:", "Cookie: a=1", "Cookie:", "", ""),
    GET + lines("X-Folded: a", "\tb", "", ""),
    lines("", "HEAD http://example.test/ HTTP/1.0", "Connection: keep-alive", "", ""),
    "\r\n" * 20 + "\n" + GET + "\r\n",
    lines("HTTP/1.1 200 OK", "Content-Length: 3", "Set-Cookie: a=1", "", "one"),
    lines("HTTP/1.1 103 Hints", "Link: </a>", "", "HTTP/1.1 404", CHUNKED),
    lines("HTTP/1.0 200 OK", "Connection: close", "", "until the end"),
    lines("HTTP/1.1 304 Same", "Content-Length: 3", "", ""),
    lines("HTTP/1.1 204 None", CHUNKED),
    lines("HTTP/1.1 101 Up", "Connection: upgrade", "Upgrade: websocket", "", ""),
]

DATA, HEADERS, PRIORITY, RESET, SETTINGS, PUSH_PROMISE, PING, GOAWAY, WINDOW, MORE = range(10)
END, END_HEADERS, PADDED = 1, 4, 8


def script(*frames, start=b""):
    """Each frame is a type, flags, a stream and a payload."""
    return start + b"|".join(
        bytes(head) + (payload.encode() if isinstance(payload, str) else payload)
        for *head, payload in [(SETTINGS, 0, 0, b""), *frames]
    )


def head(stream, fields, flags=END_HEADERS):
    return HEADERS, flags, stream, fields


ASK = "&:method POST&:scheme https&:authority example.test&:path /a"
LAST = END | END_HEADERS
HTTP2 = [
    script(head(1, ASK + "&cookie a=1&te trailers&cookie b=2&host example.test", LAST)),
    script(head(1, ASK + "&cookie a=1&cookie ", LAST)),
    script(head(1, ASK + "&content-length 3"), (DATA, END | PADDED, 1, "\1one\0")),
    script(head(1, ASK + "&expect 100-continue"), (DATA, 0, 1, "one"), head(1, "&x-sum 1", LAST)),
    script(head(1, ASK + "&content-length 1&trailer x"), (DATA, 0, 1, "1"), head(1, "&x 1", LAST)),
    script(head(1, ASK, END), (MORE, END_HEADERS, 1, "&x a\r\nb: c&transfer-encoding chunked")),
    script(*(head(stream, ASK) for stream in (1, 3, 5, 7)), (RESET, 0, 3, b"\0\0\0\x08")),
    # From the static table, and into the dynamic one and out of it again.
    script(head(1, b"\x82\x87\x84\x41\x01a", LAST), head(3, b"\x82\x87\x84\xbe", LAST)),
    script(
        (SETTINGS, 0, 0, b"\0\4\0\0\0\1"),
        head(1, ASK, LAST),
        (WINDOW, 0, 1, b"\0\0\0\1"),
        (PRIORITY, 0, 1, b"\0\0\0\3\1"),
        (PING, 0, 0, bytes(8)),
    ),
    script(head(1, "&:status 200&content-length 3"), (DATA, END, 1, "one"), start=b"<"),
    script(head(1, "&:status 103"), head(1, "&:status 200"), head(1, "&x 1", LAST), start=b"<"),
    script(head(1, "&:status 304&content-length 3", LAST), start=b"<"),
    script(head(1, "&:status 200&host a&host b", LAST), start=b"<"),
    script((PUSH_PROMISE, END_HEADERS, 1, b"\0\0\0\2\x82"), start=b"<"),
    script(head(1, "&:status 204"), (GOAWAY, 0, 0, b"\0\0\0\1" + bytes(4)), start=b"<"),
]


def frame(first_byte, payload, mask=bytes(4)):
    payload = payload.encode() if isinstance(payload, str) else payload
    short = min(len(payload), 126)
    length = bytes([short | (0x80 if mask else 0)])
    length += struct.pack(">H", len(payload)) if short == 126 else b""
    masked = bytes(byte ^ (mask[at % 4] if mask else 0) for at, byte in enumerate(payload))
    return bytes([first_byte]) + length + mask + masked


def subscribe(query, kind="subscribe"):
    return frame(0x81, json.dumps({"type": kind, "id": "1", "payload": {"query": query}}))


ORIGIN_FRAMES = b"<<" + frame(0x01, "in ", b"") + frame(0x89, "", b"") + frame(0x80, "two", b"")
WEBSOCKETS = [
    frame(0x81, "héllo", b"mask") + frame(0x88, b"\x03\xe8bye") + ORIGIN_FRAMES,
    frame(0x01, b"h\xc3") + frame(0x89, "ping", b"mask") + frame(0x80, b"\xa9", b"abcd"),
    frame(0x02, b"\xff") + frame(0x8A, "") + frame(0x80, b"\xfe") + frame(0x81, "a" * 130),
    frame(0x01, "a" * 120) + frame(0x80, "a" * 120) + ORIGIN_FRAMES,
    frame(0xC1, "compressed") + b"<<" + frame(0x88, b"\x03\xe8", b""),
    b"\x82\xff" + struct.pack(">Q", 1 << 40) + b"mask and more",
    frame(0x81, '{"type":"connection_init"}') + subscribe("{me}") + ORIGIN_FRAMES,
    subscribe("mutation{a}") + subscribe("mutation{b}", "start") + subscribe("{c}") + ORIGIN_FRAMES,
]

IDS = b"0" * 40 + b" " + b"1" * 40
PUSH = b"006a" + IDS + b" refs/heads/agent/a\0\n0000PACK"
CERTIFICATE = "|push-cert\0report-status|certificate version 0.1\n|\n|% @ refs/heads/agent/a\n"
PUSHES = [
    PUSH,
    gzip.compress(PUSH, compresslevel=0, mtime=0),
    "0000",
    "|shallow @\n|% @ refs/heads/agent/a\0 report-status|@ @ refs/heads/agent/b\n||PACK",
    "|@ @ refs/heads/main\0 report-status-v2 side-band-64k\n|@ % refs/heads/agent/a||",
    "|@ @ refs/heads/agent/../main||",
    CERTIFICATE + "|-----BEGIN PGP SIGNATURE-----\n|\n|@ @ refs/heads/main\n|push-cert-end\n||",
    CERTIFICATE + "|-----BEGIN SSH SIGNATURE-----\n|-----BEGIN PGP MESSAGE-----\n|push-cert-end\n|",
    "|push-cert|\n|% @ refs/heads/agent/a\n"
    "|-----BEGIN \n|\n|@ % refs/heads/main\n|push-cert-end\n|",
]
