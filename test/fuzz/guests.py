"""Seeds: what a virtual machine sends to the host, and Murmur's manifests."""

import struct

MESSAGE, OPEN, DATA, CREDIT, FINISH, RESET = range(6)


def sized(data):
    return struct.pack("=I", len(data)) + data


def frame(kind, stream, payload=b""):
    return struct.pack("=II", kind, stream) + sized(payload)


def opening(kind, *paths):
    executables = b"".join(sized(path) + struct.pack("=QqI", 1, 2, 3) for path in paths)
    return struct.pack("=BIHI", kind, 0x1C000001, 443, len(paths)) + executables + sized(b"")


STREAMS = b"".join(frame(OPEN, 2 * kind + 1, opening(kind)) for kind in range(3))
READY = STREAMS + frame(MESSAGE, 0, b"\0" + sized(b""))
LINKS = [
    READY + frame(DATA, 3, b"out") + frame(FINISH, 3) + frame(MESSAGE, 0, b"\1" + sized(b"256")),
    READY + frame(OPEN, 7, opening(4, b"/usr/bin/curl", b"/bin/sh")) + frame(RESET, 1),
    READY + struct.pack("=III", CREDIT, 1, 1 << 31),
    STREAMS + STREAMS,
    frame(OPEN, 2, opening(1)),
    opening(4, b"/usr/bin/curl"),
    opening(4, b"/usr/bin/../../tmp/a"),
]

CAPSULES = [
    """name: a
version: 1.0.0
inference: {endpoint: "https://m.test", model: m, api_key: "${K}", driver: {artifact: anthropic}}
capabilities:
  containment: sealed
  network: {allow: ["https://m.test", "a.test:8443", b.test, "localhost:5432"]}
  filesystem: {scope: out, read_only: [src]}
  resources: {max_processes: 9, cgroup_cpu_percent: 50, workdir_max_bytes: 1000}
""",
    """name: a
version: 2
artifacts: [{name: openai, gateway: {endpoint: "http://127.0.0.1:8080/v1", api_key: k}}]
inference: {driver: {artifact: openai}}
capabilities:
  harness: {paths: [{path: /a, access: read-write}]}
  shell:
    allow: [git]
    baseline_env: [A]
    strip_env: ["B_*"]
    interpreter_runtime: [{binary: python3, dirs: [{path: /opt/lib, list_dir: false}]}]
    staged_runtime: [{binary: node, source_path: /opt/node, pin: one}]
""",
]
