"""Floods for the neighbours benchmark: transfers that stall, and names that never resolve."""

import functools
import http.client
import multiprocessing
import socket
import struct
import sys
import threading
import time

from bench.support import measure
from bench.support.neighbourhood import CONNECTION_BYTES, NEIGHBOUR, Flood, Row, Site
from lab import stall
from lab.network import ORIGIN

SECONDS = 3
LOOKUPS = 500
RESOLVER_SECONDS = 0.01


def stalled(crowd: stall.Crowd, transfers: int) -> Row:
    def prepare(site: Site) -> Flood:
        stall.start_origin(site.lab)
        site.serve(*stall.ENDPOINTS)
        return functools.partial(flood, site)

    def flood(site: Site) -> None:
        connections = crowd.start(site.lab, transfers)
        time.sleep(SECONDS)
        for connection in connections:
            connection.close()

    # The frame allows so much for each connection, which is more than the manual does for these.
    connections = crowd.fixed_bytes(transfers) // CONNECTION_BYTES
    return Row(f"{transfers:,} stalled {crowd.name}", prepare, connections)


def _answer_the_neighbour(server: socket.socket) -> None:
    """As a resolver that takes a while, and never answers for the other names."""
    address = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(ORIGIN)
    while True:
        query, sender = server.recvfrom(512)
        if b"neighbour" in query:
            is_a = query.endswith(b"\0\1\0\1")
            head = query[:2] + struct.pack(">5H", 0x8180, 1, is_a, 0, 0)
            reply = head + query[12:] + address * is_a
            threading.Timer(RESOLVER_SECONDS, server.sendto, (reply, sender)).start()


def _ask_for_silent_names(site: Site) -> None:
    """Clients that leave and come back ask for many more names than there are clients."""
    for turn in range(10):
        connections = [site.dial() for _ in range(LOOKUPS)]
        for number, connection in enumerate(connections):
            host = f"n{turn}-{number}.names.test"
            connection.sendall(f"GET / HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
        time.sleep(SECONDS / 10)
        for connection in connections:
            connection.close()


def unanswered_names(site: Site) -> Flood:
    """The frame's neighbour needs no lookup, so a second one asks for a new name each time."""
    with site.lab.outside.entered():
        server = socket.socket(type=socket.SOCK_DGRAM)
    site.lab.on_close(server.close)
    server.bind((ORIGIN, 53))
    endpoint = {"host": "*.names.test", "port": 80, "protocol": "rest", "access": "full"}
    site.serve(endpoint, upstream={"resolvers": ORIGIN})

    def flood() -> None:
        asker = multiprocessing.Process(target=_ask_for_silent_names, args=(site,))
        neighbour = http.client.HTTPConnection(ORIGIN)
        neighbour.sock = site.dial(source=NEIGHBOUR)
        asker.start()
        threading.Thread(target=_answer_the_neighbour, args=(server,), daemon=True).start()
        delays: list[float] = []
        while asker.is_alive():
            began = time.monotonic()
            neighbour.request("GET", "/", headers={"Host": f"neighbour{len(delays)}.names.test"})
            if (answer := neighbour.getresponse().read()) != b"ok":
                raise RuntimeError(answer)
            delays.append((time.monotonic() - began - RESOLVER_SECONDS) * 1000)
        slow = sorted(delays)[len(delays) * 99 // 100]
        measure.target("a neighbour that looks names up: its 99th percentile, in ms", slow, 50)
        sys.exit(asker.exitcode or slow > 50)

    return flood


ROWS = [
    stalled(stall.STREAMS, 4000),
    Row(f"{LOOKUPS} connections to names that never resolve", unanswered_names, LOOKUPS),
]
