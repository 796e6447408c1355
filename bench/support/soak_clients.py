"""The soak's clients. Each checks its reply, and notes what the audit log should say of it."""

import contextlib
import hashlib
import itertools
import json
import random
import socket
import ssl
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import dnslib
from support import backends, rpc, websocket, wire

from bench.support import soak_site as site
from lab.dns import DNS_PORT
from lab.namespace import wait_for
from lab.network import GATEWAY, ORIGIN, Lab
from lab.postern import BINARY, EXPLICIT_PORT

VERSIONS = (wire.H1, wire.H2)
BEARER = {"authorization": "Bearer postern-secret-TOKEN"}


@dataclass(frozen=True)
class Expected:
    """Of one request. A status of None is not checked."""

    decision: str = "allow"
    reason: str | None = None
    status: int | None = 200
    arrivals: int = 1


def denied(reason: str, status: int = 403) -> Expected:
    return Expected("deny", reason, status, 0)


def check(got: object, wanted: object) -> None:
    if got != wanted:
        raise AssertionError(f"got {got!r:.300}, and not {wanted!r:.300}")


class Clients:
    """Each public method is one kind of traffic, for any thread in the workload."""

    def __init__(self, lab: Lab, served: site.Site) -> None:
        self.ledger: dict[int, Expected] = {}
        self.refused_messages = self.tunnels = self.reloads = self.rotations = 0
        self.taints = self.take_overs = 0
        # A server that has been taken over from asks its clients to reconnect, which these ignore.
        self.keeps_connections = False
        self._lab, self._site, self._postern = lab, served, served.postern
        self._numbers = itertools.count()
        self._kept = threading.local()
        ca = served.postern.ca
        self._contexts = {version: ssl.create_default_context(cafile=ca) for version in VERSIONS}
        for version, context in self._contexts.items():
            context.set_alpn_protocols([version])
        self._origin_trust = ssl.create_default_context(cafile=lab.origin_ca.certificate)

    def _connect(self, host: str, version: str, trust: ssl.SSLContext | None = None) -> Any:
        is_explicit = random.random() < 0.3
        place = (GATEWAY, EXPLICIT_PORT) if is_explicit else (ORIGIN, 443)
        plain = socket.create_connection(place, wire.PATIENCE)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if is_explicit:
            proxy = wire.Http1(plain, host)
            proxy.request("CONNECT", f"{host}:443")
            check(proxy.read_head()[":status"], "200")
        secure = (trust or self._contexts[version]).wrap_socket(plain, server_hostname=host)
        return (wire.Http2 if version == wire.H2 else wire.Http1)(secure, host)

    @contextlib.contextmanager
    def _connection(self, host: str, keep: float = 0.97) -> Iterator[Any]:
        """Of either version. The thread uses it again with the chance `keep`."""
        key = host, random.choice(VERSIONS)
        kept = vars(self._kept).setdefault("connections", {})
        client = kept.pop(key, None) or self._connect(*key)
        with contextlib.ExitStack() as closing:
            closing.callback(client.socket.close)
            yield client
            if random.random() < keep and self.keeps_connections:
                closing.pop_all()
                kept[key] = client

    def hang_up(self) -> None:
        for client in vars(self._kept).pop("connections", {}).values():
            client.socket.close()

    def _number(self, expected: Expected) -> int:
        number = next(self._numbers)
        self.ledger[number] = expected
        return number

    def _ask(
        self,
        host: str,
        kind: str,
        expected: Expected = Expected(),
        body: bytes = b"",
        headers: dict[str, str] | None = None,
        method: str = "",
        keep: float = 0.97,
    ) -> Any:
        """The reply's body, parsed if it is the origin's account of the request."""
        path = f"/{kind}/{self._number(expected)}"
        with self._connection(host, keep) as client:
            client.request(method or ("POST" if body else "GET"), path, headers, body)
            status, reason, reply = client.read_reply()
        check((status, reason), (expected.status, expected.reason))
        if reason or kind in ("large", "stream"):
            return reply
        seen = json.loads(reply)
        check((seen["path"], seen["digest"]), (path, hashlib.sha1(body).hexdigest()))
        return seen

    @staticmethod
    def _either_origin() -> str:
        return random.choice((site.HTTP1, site.HTTP2))

    def _generation_in_use(self) -> int:
        seen = self._ask(self._either_origin(), "item", headers=BEARER)
        check("soak-token" in seen["authorization"], False)
        return int(seen["generation"])

    def rest(self) -> None:
        oldest = self.rotations
        check(self._generation_in_use() >= oldest, True)
        self._ask(self._either_origin(), "item", body=random.randbytes(random.randint(1, 9000)))

    def refusals(self) -> None:
        host = self._either_origin()
        self._ask(host, "refused", denied("deny_rule_matched"))
        self._ask(host, "item", denied("no_rule_matched"), method="DELETE")
        self._ask(site.FLAKY, "item", denied("credential_misuse"), headers=BEARER)
        self._ask(site.FOR_GIT, "item", denied("binary_not_allowed"))

    def burst(self) -> None:
        """Streams that run at once on one connection."""
        client = self._connect(self._either_origin(), wire.H2)
        client.read_on_after_goaway()  # A take-over may send one between two of them.
        with client.socket:
            paths = {}
            for path in [f"/item/{self._number(Expected())}" for _ in range(10)]:
                client.request("GET", path)
                paths[client.stream] = path
            for client.stream, path in paths.items():
                check(json.loads(client.read_reply()[2])["path"], path)

    def large(self) -> None:
        check(self._ask(self._either_origin(), "large", headers=BEARER) == site.LARGE, True)
        # Not to the origin that sends GOAWAY, after which a body of this size cannot be sent again.
        self._ask(site.HTTP1, "item", body=site.LARGE)

    def stream(self) -> None:
        check(self._ask(self._either_origin(), "stream"), site.PIECE * site.PIECES)

    def new_names(self) -> None:
        label = f"n{next(self._numbers)}"
        name = f"{label}.{site.MANY}"
        self._site.resolver.names[name] = [ORIGIN]
        self._ask(name, "item", keep=0)
        self._ask(f"no-{name}", "item", Expected("allow", "upstream_dns", 502, 0), keep=0)
        self._ask(f"{label}.denied.test", "item", denied("host_not_allowed"), keep=0)
        answer = dnslib.DNSRecord.question(name).send(GATEWAY, DNS_PORT, timeout=wire.PATIENCE)
        check(len(dnslib.DNSRecord.parse(answer).rr), 1)

    def fill_metrics(self) -> None:
        """Takes the series that a workload can add to their cap, as part of the warm-up."""
        for _ in range(500):
            self.new_names()

    def mcp_and_graphql(self) -> None:
        for host, message, expected in [
            (site.MCP, rpc.tool_call("get_issue"), Expected()),
            (site.MCP, rpc.tool_call("delete_issue"), denied("no_rule_matched", 200)),
            (site.GRAPHQL, {"query": "{ viewer { login } }"}, Expected()),
            (site.GRAPHQL, {"query": "mutation { wipe }"}, denied("no_rule_matched")),
        ]:
            body = json.dumps(message).encode()
            self._ask(host, "call", expected, body, {"content-type": "application/json"})

    def inference(self) -> None:
        name = str(self._number(Expected()))
        call = {"model": name, "user": name, "stream": random.random() < 0.7}
        with self._connection("inference.local") as client:
            client.request("POST", "/v1/chat/completions", body=json.dumps(call).encode())
            status, reason, reply = client.read_reply()
        check((status, reason, backends.WORDS[-1].encode() in reply), (200, None, True))

    def websockets(self) -> None:
        path = f"/talk/{self._number(Expected(status=101))}"
        client = websocket.Client(self._lab, path)
        with client.socket, client.stream:
            for text in (random.randbytes(200).hex().encode() for _ in range(20)):
                client.send(websocket.frame(websocket.TEXT, text))
                check(client.receive().payload, text)
        path = f"/listen/{self._number(Expected(status=101))}"
        client = websocket.Client(self._lab, path)
        with client.socket, client.stream:
            client.send(websocket.frame(websocket.TEXT, "refused"))
            check(client.closing()[0], 1008)
        self.refused_messages += 1

    def tunnel(self) -> None:
        self.tunnels += 1
        client = self._connect(site.OPAQUE, wire.H1, self._origin_trust)
        with client.socket:
            client.request("GET", f"/large/{next(self._numbers)}")
            check(client.read_reply()[2] == site.LARGE, True)

    def origin_faults(self) -> None:
        for host, arrivals in ((site.HTTP1, 1), (site.HTTP2, 0)):
            lost = Expected("allow", "upstream_reset", 502, arrivals)
            self._ask(host, "reset", lost, b"once", keep=0)
        self._ask(site.HTTP1, "garble", Expected("allow", "upstream_protocol", 502))
        for _ in range(3):
            self._ask(site.FLAKY, "last")
        with self._connection(self._either_origin(), 0) as client:
            path = f"/cut/{self._number(Expected('allow', 'upstream_reset'))}"
            client.request("GET", path)
            with contextlib.suppress(ConnectionError):
                check(client.read_reply(), "a cut")
        with self._connection(site.HTTP1, 0) as client:
            path = f"/early/{self._number(Expected(status=413))}"
            client.request("POST", path, {"content-length": 1 << 20}, None)
            check(client.read_reply(), (413, None, b"too large"))

    def stall(self) -> None:
        self._ask(self._either_origin(), "stall", Expected("allow", "upstream_timeout", 504))

    def leave(self) -> None:
        number = self._number(Expected("allow", "client_closed", None))
        with self._connection(self._either_origin(), 0) as client:
            client.request("POST", f"/stall/{number}", body=b"once")
            wait_for(lambda: self._site.arrivals[number], "the request to arrive")

    def reload(self) -> None:
        """For one thread only. The other clients' requests run through it."""
        is_door_open = self.reloads % 2 == 0
        site.replace(self._postern.policy, site.rules(is_door_open))
        self._command("reload")
        self.reloads += 1
        expected = Expected() if is_door_open else denied("deny_rule_matched")
        for _ in range(4):
            self._ask(self._either_origin(), "door", expected)

    def rotate(self) -> None:
        """For one thread only. Once the origin has seen a value, no older one may follow it."""
        newest = self.rotations + 1
        site.replace(self._site.token_file, site.token(newest))
        wait_for(lambda: self._generation_in_use() == newest, "the new credential")
        self.rotations = newest

    def _command(self, *words: str) -> None:
        self._lab.host.must(BINARY, *words, "--config", self._postern.config)

    def grants_and_taints(self) -> None:
        """For one thread only. The other clients' entries tolerate the taint."""
        self._ask(site.UNLISTED, "item", denied("host_not_allowed"))
        self._command("allow", f"https://{site.UNLISTED}/item/*", "--once")
        self._ask(site.UNLISTED, "item")
        self._ask(site.UNLISTED, "item", denied("host_not_allowed"))
        self._ask(site.PUBLIC, "item")
        self._ask(site.PRIVATE, "item")
        self._ask(site.PUBLIC, "item", denied("tainted"))
        self._command("taints", "--clear", "private")
        self.taints += 1

    def take_over(self) -> None:
        """For one thread only, with the other commands, which each mean one server."""
        self._postern.start_another("--take-over")
        self.take_overs += 1
        self.reload()
        self.grants_and_taints()
