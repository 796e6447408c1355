"""What one source sends to burden postern, and a neighbour's connections."""

import functools
import socket

import brotli
import zstandard
from support.policies import HOST
from support.wire import PATIENCE, Http1

from lab.network import ORIGIN, WORKLOAD

NEIGHBOUR = "10.77.0.3"
MIB = 1 << 20


def add_neighbour(lab):
    lab.workload.ip(f"address add {NEIGHBOUR}/24 dev eth0")


def dial_from(lab, source=WORKLOAD, port=80):
    with lab.workload.entered():
        made = socket.create_connection((ORIGIN, port), PATIENCE, (source, 0))
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    lab.on_close(made.close)
    return made


def client_at(lab, source=WORKLOAD, name=HOST):
    """In plain HTTP/1.1."""
    return Http1(dial_from(lab, source), name)


def zeros_in(text, size):
    """Fills the `[]` of a JSON text with as many values as so many bytes can hold."""
    return text.replace("[]", "[" + "0," * ((size - len(text) - 1) // 2) + "0]").encode()


def zstd(data):
    return zstandard.compress(data)


@functools.cache
def brotli_with_full_window(size):
    return brotli.compress(bytes(size), quality=4, lgwin=24)
