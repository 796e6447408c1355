"""Crowds of clients that start a transfer and never read, and an origin for them."""

import socket
import ssl
import struct
from collections.abc import Callable
from dataclasses import dataclass

from lab.network import OTHER_ORIGIN, Lab
from lab.nginx import Nginx, tls_settings

HTTP2_HOST, HTTP1_HOST, OPAQUE_HOST = (f"{name}.stall.test" for name in ("h2", "h1", "opaque"))
PORTS = {HTTP2_HOST: 8442, HTTP1_HOST: 8441, OPAQUE_HOST: 8441}
_ANYTHING = [{"allow": {"method": "*", "path": "/**"}}]
ENDPOINTS: list[dict[str, object]] = [
    *({"host": host, "port": PORTS[host], "rules": _ANYTHING} for host in (HTTP2_HOST, HTTP1_HOST)),
    {"host": OPAQUE_HOST, "port": PORTS[OPAQUE_HOST], "protocol": "tcp", "tls": "skip"},
]
LARGE_BYTES = 1 << 20
# What docs/reference/flow-control.md says that each may hold beside its source's share.
DOWNLOAD_BYTES, UPLOAD_BYTES, CONNECTION_BYTES = 128 << 10, 384 << 10, 160 << 10

STREAMS_EACH = 100
DATA, HEADERS, SETTINGS = 0, 1, 4
END_STREAM, END_HEADERS = 1, 4


def start_origin(lab: Lab) -> Nginx:
    """/endless is 1 GiB and /large 1 MiB. An upload to /deaf is not read for a long time."""
    lab.name(*PORTS, address=OTHER_ORIGIN)
    root = lab.folder / "stall"
    root.mkdir()
    (root / "large").write_text("x" * LARGE_BYTES)
    with open(root / "endless", "wb") as endless:
        endless.truncate(1 << 30)
    listen = "listen 8441 ssl backlog=4096 sndbuf=64k rcvbuf=32k; listen 8442 ssl http2"
    site = f"""
        access_log off; send_timeout 10m; client_max_body_size 0;
        limit_req_zone $server_port zone=deaf:1m rate=1r/m;
        server {{
            {listen}; {tls_settings(lab, *PORTS)} root {root};
            location /deaf {{ limit_req zone=deaf burst=100000; dav_methods PUT; }}
        }}"""
    return Nginx(lab, site)


def _connect(lab: Lab, host: str, version: str) -> ssl.SSLSocket:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols([version])
    with lab.workload.entered():
        plain = socket.create_connection((OTHER_ORIGIN, PORTS[host]), 60)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return context.wrap_socket(plain, server_hostname=host)


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def _http2(lab: Lab, host: str, is_upload: bool) -> ssl.SSLSocket:
    method, path = ("PUT", "/deaf") if is_upload else ("GET", "/endless")
    fields = {":method": method, ":scheme": "https", ":path": path}
    fields[":authority"] = f"{host}:{PORTS[host]}"
    head = "".join(f"\0{len(name):c}{name}{len(value):c}{value}" for name, value in fields.items())
    made = _connect(lab, host, "h2")
    made.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + _frame(SETTINGS, 0, 0, b""))
    for stream in range(1, 2 * STREAMS_EACH, 2):
        flags = END_HEADERS | (0 if is_upload else END_STREAM)
        body = _frame(DATA, 0, stream, bytes(16_383)) * 4 if is_upload else b""
        made.sendall(_frame(HEADERS, flags, stream, head.encode()) + body)
    return made


def _http1(lab: Lab, host: str, is_upload: bool) -> ssl.SSLSocket:
    first = "PUT /deaf" if is_upload else "GET /endless"
    length = f"Content-Length: {1 << 30}\r\n" if is_upload else ""
    made = _connect(lab, host, "http/1.1")
    made.sendall(f"{first} HTTP/1.1\r\nHost: {host}:{PORTS[host]}\r\n{length}\r\n".encode())
    made.setblocking(False)
    try:
        for _ in range(512 if is_upload else 0):
            made.send(bytes(16_384))
    except ssl.SSLWantWriteError:
        pass
    return made


@dataclass(frozen=True)
class Crowd:
    name: str
    open_one: Callable[[Lab, str, bool], ssl.SSLSocket]
    host: str
    is_upload: bool = False

    def start(self, lab: Lab, transfers: int) -> list[ssl.SSLSocket]:
        connections = self._client_connections(transfers)
        return [self.open_one(lab, self.host, self.is_upload) for _ in range(connections)]

    def fixed_bytes(self, transfers: int) -> int:
        to_origin = transfers // STREAMS_EACH if self.host == HTTP2_HOST else transfers
        connections = self._client_connections(transfers) + to_origin
        each = UPLOAD_BYTES if self.is_upload else DOWNLOAD_BYTES
        return transfers * each + connections * CONNECTION_BYTES

    def _client_connections(self, transfers: int) -> int:
        return transfers // STREAMS_EACH if self.open_one is _http2 else transfers


STREAMS = Crowd("HTTP/2 streams", _http2, HTTP2_HOST)
CROWDS = (
    STREAMS,
    Crowd("HTTP/2 streams from an HTTP/1.1 origin", _http2, HTTP1_HOST),
    Crowd("HTTP/1.1 downloads", _http1, HTTP1_HOST),
    Crowd("tunnels", _http1, OPAQUE_HOST),
    Crowd("HTTP/2 uploads", _http2, HTTP2_HOST, is_upload=True),
    Crowd("HTTP/1.1 uploads", _http1, HTTP2_HOST, is_upload=True),
)
