"""Floods for the neighbours benchmark: transfers that stall, and names that never resolve."""

import functools
import resource
import socket
import time

from bench.support.neighbourhood import CONNECTION_BYTES, Flood, Row, Site
from lab import stall
from lab.network import ORIGIN

SECONDS = 3
LOOKUPS = 500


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


def unanswered_names(site: Site) -> Flood:
    """The neighbour's name is in the hosts file, so each of its new connections looks it up."""
    with site.lab.outside.entered():
        silent = socket.socket(type=socket.SOCK_DGRAM)
    site.lab.on_close(silent.close)
    silent.bind((ORIGIN, 53))
    endpoint = {"host": "*.silent.test", "port": 80, "protocol": "rest", "access": "full"}
    site.serve(endpoint, upstream={"resolvers": ORIGIN})

    def flood() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (2 * LOOKUPS, 2 * LOOKUPS))
        # Clients that leave and come back have asked for many more names than there are clients.
        for turn in range(10):
            connections = [site.dial() for _ in range(LOOKUPS)]
            for number, connection in enumerate(connections):
                host = f"n{turn}-{number}.silent.test"
                connection.sendall(f"GET / HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
            time.sleep(SECONDS / 10)
            for connection in connections:
                connection.close()

    return flood


ROWS = [
    stalled(stall.STREAMS, 4000),
    Row(f"{LOOKUPS} connections to names that never resolve", unanswered_names, LOOKUPS),
]
