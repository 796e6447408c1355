"""CPU time and memory, beside nginx, HAProxy, Squid and a plain TCP relay

./dev bench race [LOAD...] [--rivals] [--rounds N] [--chart FILE]
"""

import argparse
import functools
import resource
import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bench import far
from bench.support import chart, contestants, load
from bench.support.contestants import Contestant
from bench.support.measure import ROUNDS, medians, new_lab, resident_bytes, target
from lab.network import Lab
from lab.seal import is_real_root

IDLE_CONNECTIONS = 2000
AUTHORIZATION = f"Authorization: Bearer {contestants.TOKEN}"


@dataclass(frozen=True)
class Event:
    title: str
    unit: str
    at_most: float  # Times the better of nginx and HAProxy.
    load: load.Load | None
    identity: str | None = None


EVENTS = {
    "http1": Event("HTTP/1.1, 32 connections", "µs a request", 0.8, load.HTTP1),
    "http2": Event("HTTP/2, 4 x 16 streams", "µs a request", 0.9, load.HTTP2),
    "connect": Event("A new TLS connection each", "µs a connection", 0.9, load.CONNECTIONS),
    "proc": Event("The same, identity by /proc", "µs a connection", 1.15, load.CONNECTIONS, "proc"),
    "download": Event("8 MiB downloads", "µs a MiB", 0.95, load.DOWNLOADS),
    "idle": Event("2,000 idle connections", "KiB a connection", 1.0, None),
}


def open_idle(lab: Lab, count: int) -> list[ssl.SSLSocket]:
    """Connections that have each made one request."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    request = f"GET /data/small HTTP/1.1\r\nHost: {load.HOST}\r\n{AUTHORIZATION}\r\n\r\n".encode()
    connections = []
    with lab.workload.entered():
        for _ in range(count):
            plain = socket.create_connection((load.HOST, 443))
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connections.append(context.wrap_socket(plain, server_hostname=load.HOST))
            connections[-1].sendall(request)
            answer = connections[-1].recv(65536)
            if not answer.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"a request has failed: {answer!r}")
            while not answer.endswith(b"x" * 1024):
                answer += connections[-1].recv(65536)
    return connections


def idle_cost(lab: Lab, who: Contestant) -> float:
    lab.redirect(who.port)
    # The first ones fit into memory that the start has freed.
    connections = open_idle(lab, IDLE_CONNECTIONS // 2)
    before = resident_bytes(who.pid)
    connections += open_idle(lab, IDLE_CONNECTIONS)
    return (resident_bytes(who.pid) - before) / 1024 / IDLE_CONNECTIONS


def cpu_cost(lab: Lab, who: Contestant, work: load.Load) -> float:
    lab.redirect(who.port)
    if who.name == "TCP relay":
        work = replace(work, options=(*work.options, "-H", AUTHORIZATION))
    if who.name == "Squid":
        work = replace(work, requests=work.requests // 5)
    return work.cost(lab, who.pid)


def run(event: Event, only_rivals: bool, rounds: int) -> dict[str, float]:
    """In a lab of its own, so that no process has memory left over from another event."""
    with new_lab() as lab:
        load.start_origin(lab, contestants.ORIGIN_GUARD)
        if event.identity is None:
            field = [contestants.postern(lab)]
        else:
            field = [contestants.postern(lab, identity=event.identity)]
        field += [contestants.nginx(lab)]
        field += [contestants.haproxy(lab, "http/1.1"), contestants.haproxy(lab, "h2")]
        if event.load is not None and not only_rivals:
            field += [contestants.squid(lab)] if is_real_root() else []
            field += [contestants.relay(lab)]
        if event.load is None:
            return {who.name: idle_cost(lab, who) for who in field}
        trials: dict[str, Callable[[], float]] = {
            who.name: functools.partial(cpu_cost, lab, who, event.load)
            for who in field
            if who.speaks_http2 or "--h1" in event.load.options
        }
        return medians(trials, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench race")
    parser.add_argument("loads", nargs="*", help=f"some of: {', '.join(EVENTS)}, far")
    parser.add_argument("--rivals", action="store_true", help="leave out Squid and the relay")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--chart", type=Path, default=Path("build/race.svg"))
    options = parser.parse_args()
    panels = {}
    for event in (EVENTS[name] for name in options.loads or EVENTS if name != "far"):
        costs = panels[f"{event.title} ({event.unit})"] = run(event, options.rivals, options.rounds)
        for name, cost in costs.items():
            print(f"       {name:<24}{cost:>8.1f} {event.unit}")
        best = min(cost for name, cost in costs.items() if name.startswith(("nginx", "HAProxy")))
        target(f"{event.title}, over the best rival", costs["postern"] / best, event.at_most)
    if not options.loads or "far" in options.loads:
        panels["64 MiB from an origin 50 ms away (ms)"] = far.race()
    options.chart.write_text(chart.bars(panels, highlight="postern"))
    print(f"The chart is in {options.chart}")
