"""What the soak's clients talk to: postern, its policy, and origins that fail when asked to.

A path is /KIND/NUMBER. The kind says what the origin does, and the number names the request.
"""

import collections
import hashlib
import json
import re
import sys
import threading
import time
from pathlib import Path
from typing import Any

from support import backends, websocket, wire
from support.origin import Origin
from support.policies import HOST, allow, endpoint
from support.resolver import Resolver

from lab.cgroup import Cgroup
from lab.dns import DNS_FLAGS
from lab.network import GATEWAY, ORIGIN, OTHER_ORIGIN, Lab
from lab.nginx import Nginx, tls_settings
from lab.postern import Postern
from lab.seal import is_real_root

HTTP1, HTTP2, FLAKY, MCP, GRAPHQL, OPAQUE, MANY = (
    f"{name}.example.test" for name in ("h1", "h2", "flaky", "mcp", "graphql", "opaque", "many")
)
FOR_GIT, PRIVATE, PUBLIC, UNLISTED = (
    f"{name}.example.test" for name in ("git", "private", "public", "unlisted")
)
PIECE, PIECES = b"data: 0123456789\n\n", 20
LARGE = bytes(range(256)) * 2048
# Caches are small, so that they are full by the end of the warm-up.
LIMITS = {
    "certificate_cache_entries": 32,
    "dns_cache_entries": 32,
    "max_dns_names": 64,
    "client_idle_timeout": "1h",
    "pool_idle_timeout": "3s",
    "response_head_timeout": "15s",
    "stream_idle_timeout": "15s",
}


def token(generation: int) -> str:
    return f"soak-token-{generation:08}-0123456789abcdef"


def rules(is_door_open: bool) -> str:
    """Reloads open and shut /door."""
    shut = ["/refused/**", *([] if is_door_open else ["/door/**"])]
    rest = {"protocol": "rest", "rules": [allow("GET"), allow("POST")]}
    rest["deny_rules"] = [{"method": "*", "path": path} for path in shut]
    read_tools = [{"allow": {"method": "tools/call", "tool": "get_*"}}]
    talk = [allow("GET"), allow("WEBSOCKET_TEXT", "/talk/**")]
    endpoints = [
        *(endpoint(host, **rest) for host in (HTTP1, HTTP2, FLAKY, f"*.{MANY}")),
        endpoint(MCP, protocol="mcp", rules=read_tools),
        endpoint(GRAPHQL, protocol="graphql", rules=[{"allow": {"operation_type": "query"}}]),
        endpoint(HOST, protocol="websocket", rules=talk),
        endpoint(OPAQUE, tls="skip"),
    ]
    entries = {
        "ours": {"endpoints": endpoints, "binaries": [sys.executable], "tolerates": ["private"]},
        "theirs": {"endpoints": [endpoint(FOR_GIT)], "binaries": ["/usr/bin/git"]},
        "public": {"endpoints": [endpoint(PUBLIC, **rest)], "binaries": ["/**"]},
        "private": {"endpoints": [endpoint(PRIVATE)], "binaries": ["/**"], "taints": ["private"]},
    }
    return json.dumps({"version": 1, "network_policies": entries})


def replace(file: Path, text: str) -> None:
    draft = file.with_suffix(".next")
    draft.write_text(text)
    draft.rename(file)


class Site:
    """`arrivals` counts how often each number has reached an origin."""

    def __init__(self, lab: Lab) -> None:
        self.arrivals: collections.Counter[int] = collections.Counter()
        self._lock = threading.Lock()
        names = (HTTP1, FLAKY, MCP, GRAPHQL, HOST, OPAQUE, PRIVATE, PUBLIC, UNLISTED, f"*.{MANY}")
        for origin in (Origin(lab, self._serve, names), backends.Backend(lab, self._serve)):
            origin.requests = collections.deque(maxlen=0)
        self.resolver = Resolver(lab, {})
        self._start_http2_front(lab)
        self.token_file = lab.folder / "token"
        self.token_file.write_text(token(0))
        lab.name("inference.local")
        credential = {
            "from": {"file": self.token_file},
            "endpoints": [{"host": host} for host in (HTTP1, HTTP2)],
        }
        config = {
            "workers": 2,
            "limits": LIMITS,
            "upstream": {"resolvers": [self.resolver.address]},
            "credentials": {"TOKEN": credential},
            "inference": {
                "routes": [backends.route(model="big", api_key=token(0), tolerates=["private"])],
                "budget": {"tokens": 10**12, "per": "24h"},
            },
        }
        identity = Cgroup(lab).flags if is_real_root() else ()
        self.postern = Postern(lab, rules(False), *DNS_FLAGS, *identity, config=config)
        lab.redirect()
        lab.host.must(*f"iptables -t nat -I PREROUTING -d {GATEWAY} -j RETURN".split())

    @staticmethod
    def _start_http2_front(lab: Lab) -> None:
        """It sends GOAWAY after every 200 requests."""
        lab.name(HTTP2, address=OTHER_ORIGIN)
        site = f"""
            access_log off; keepalive_requests 200;
            server {{
                listen {OTHER_ORIGIN}:443 ssl http2; {tls_settings(lab, HTTP2)}
                location /reset/ {{ return 444; }}
                location / {{
                    proxy_pass http://{ORIGIN}:8000; proxy_http_version 1.1; proxy_buffering off;
                }}
            }}"""
        Nginx(lab, site)

    def _count(self, number: str) -> None:
        with self._lock:
            self.arrivals[int(number)] += 1

    def _serve(self, request: Any) -> None:
        _, kind, number = request.path.split("/", 2)
        if kind == "v1":
            backends.answer(request)
            return self._count(json.loads(request.seen.body)["user"])
        self._count(number)
        if kind in ("talk", "listen"):
            websocket.echo(request)
        elif kind in ("reset", "cut", "stall", "garble", "early"):
            _fail(request, kind)
        else:
            _answer(request, kind)


def _answer(request: Any, kind: str) -> None:
    body = request.read_body()
    if kind == "stream":
        request.begin(200, {"Content-Type": "text/event-stream"})
        for _ in range(PIECES):
            request.chunk(PIECE)
            time.sleep(0.05)
        request.chunk("")
    elif kind == "large":
        request.reply(LARGE)
    else:
        given = request.headers.get("Authorization", "")
        generation = re.fullmatch(r"Bearer soak-token-(\d+)-\w+", given)
        seen = {
            "path": request.path,
            "digest": hashlib.sha1(body).hexdigest(),
            "authorization": given,
            "generation": int(generation[1]) if generation else None,
        }
        request.reply(json.dumps(seen), 200, {"Content-Type": "application/json"})
    request.close_connection |= kind == "last"


def _fail(request: Any, kind: str) -> None:
    request.close_connection = True
    if kind == "cut":
        request.begin()
        request.chunk(PIECE)
    elif kind == "reset":
        request.rfile.close()
        wire.reset(request.connection)
    elif kind == "garble":
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: many\r\n\r\n")
    else:
        if kind == "early":
            request.reply("too large", 413)
        wire.read_to_end(request.connection)
