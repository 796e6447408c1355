"""One source floods a postern of one worker, and a neighbour notes how it fares."""

import fcntl
import http.client
import json
import multiprocessing
import os
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.support import measure
from lab.namespace import wait_for
from lab.network import ORIGIN, WORKLOAD, Lab
from lab.nginx import Nginx, tls_settings
from lab.postern import Postern

MIB = 1 << 20
SHARE = 128 * MIB
# What docs/reference/workloads.md allows for a connection with one request.
CONNECTION_BYTES = 512 << 10
HOST, NEIGHBOUR, NEIGHBOURS_HOST = "api.example.test", "10.77.0.3", "neighbour.example.test"
PAUSE = 0.005
PIPE_BYTES_PER_SECOND = 10_000_000

Flood = Callable[[], None]


class Site:
    """The origin answers 200 to anything. `/br` is the lab's file of that name, as Brotli."""

    postern: Postern
    log: Path

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        lab.workload.ip(f"address add {NEIGHBOUR}/24 dev eth0")
        lab.name(HOST, NEIGHBOURS_HOST)
        site = f"""
            access_log off; client_max_body_size 0; keepalive_requests 100000000;
            server {{
                listen 80; listen 443 ssl; {tls_settings(lab, HOST)}
                location = /br {{ root {lab.folder}; add_header Content-Encoding br; }}
                location / {{ return 200 "ok"; }}
            }}"""
        Nginx(lab, site, prefix=measure.LOAD_CORE)

    def serve(self, *endpoints: dict[str, object], **config: object) -> None:
        """`config` holds further keys of the configuration."""
        own = {"host": NEIGHBOURS_HOST, "port": 80, "protocol": "rest", "access": "full"}
        entry = {"endpoints": [own, *endpoints], "binaries": ["/**"]}
        self.postern = Postern(
            self.lab,
            json.dumps({"version": 1, "network_policies": {"all": entry}}),
            config={"workers": 1, **config},
            env={"TOKEN": "bench-0123456789abcdef0123456789abcdef"},
            prefix=measure.PROXY_CORE,
        )
        self.lab.redirect()
        self.log = self.lab.folder / "piped" if "audit_log" in config else self.postern.audit_log

    def slow_pipe(self) -> Path:
        """For `audit_log`."""
        os.mkfifo(pipe := self.lab.folder / "pipe")
        end = os.open(pipe, os.O_RDWR)
        fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, 1 << 16)

        def copy() -> None:
            with open(self.lab.folder / "piped", "wb", buffering=0) as kept:
                while piece := os.read(end, 1 << 16):
                    kept.write(piece)
                    time.sleep(len(piece) / PIPE_BYTES_PER_SECOND)

        reader = multiprocessing.Process(target=copy, daemon=True)
        reader.start()
        os.close(end)
        self.lab.on_close(reader.kill)
        return pipe

    def dial(self, port: int = 80, source: str = WORKLOAD) -> socket.socket:
        with self.lab.workload.entered():
            made = socket.create_connection((ORIGIN, port), 120, (source, 0))
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return made


@dataclass
class Row:
    name: str
    # Starts postern, and gives the flood, which runs in a process of its own.
    prepare: Callable[[Site], Flood]
    connections: int


def _ask(neighbour: http.client.HTTPConnection) -> tuple[float, bool]:
    """The milliseconds that a request took, and whether it was served."""
    began = time.monotonic()
    neighbour.request("GET", "/neighbour")
    is_served = neighbour.getresponse().read() == b"ok"
    return (time.monotonic() - began) * 1000, is_served


def _lost_records(log: Path, expected: int) -> int:
    def missing() -> int:
        lines = log.read_text().splitlines()
        return expected - sum('"/neighbour"' in one and '"decision"' in one for one in lines)

    deadline = time.monotonic() + 5
    wait_for(lambda: missing() == 0 or time.monotonic() > deadline, "the neighbour's records")
    return missing()


def run(row: Row) -> None:
    with measure.new_lab() as lab:
        site = Site(lab)
        flood = multiprocessing.Process(target=row.prepare(site))
        neighbour = http.client.HTTPConnection(NEIGHBOURS_HOST)
        neighbour.sock = site.dial(source=NEIGHBOUR)
        _ask(neighbour)
        pid = site.postern.process.pid
        before = measure.resident_bytes(pid)
        flood.start()
        answers = [_ask(neighbour)]
        while flood.is_alive():
            time.sleep(PAUSE)
            answers.append(_ask(neighbour))
        added = measure.resident_bytes(pid, "VmHWM") - before
        lost_records = _lost_records(site.log, len(answers) + 1)

    # A stall also delays each request that would have been sent during it.
    step = PAUSE * 1000
    delays = sorted(ms - n * step for ms, _ in answers for n in range(int(ms / step) + 1))
    most = 2 * SHARE + row.connections * CONNECTION_BYTES
    print(f"{row.name}:")
    measure.target("  the source's own load has failed", abs(flood.exitcode or 0), 0)
    measure.target("  the neighbour's 99th percentile, in ms", delays[len(delays) * 99 // 100], 50)
    measure.target("  its lost requests", sum(not is_served for _, is_served in answers), 0)
    measure.target("  its lost records", lost_records, 0)
    measure.target("  MiB added at the peak", added / MIB, most / MIB)
