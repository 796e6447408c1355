"""The inputs that fuzzing starts from, by target. Those that once found a fault stay here.

The comment above each target's definition says how it reads its input.
"""

import re

from fuzz import guests, payloads, wire

VERSIONS = [("00-", ""), ("00-", "-more"), ("01-", "-more"), ("ff-", "")]
SEEDS = {
    name: [seed.encode() if isinstance(seed, str) else seed for seed in seeds]
    for name, seeds in {
        "client_hello": wire.CLIENT_HELLOS,
        "dns": wire.DNS_QUERIES,
        "http1": wire.HTTP1,
        "http2": wire.HTTP2,
        "websocket": wire.WEBSOCKETS,
        "git": wire.PUSHES,
        "targets": payloads.TARGETS,
        "policy": payloads.POLICIES,
        "manifests": payloads.MANIFESTS,
        "graphql": payloads.GRAPHQL,
        "json": payloads.JSON,
        "rpc": payloads.RPC,
        "events": payloads.EVENTS,
        "services": payloads.SERVICES,
        "placeholders": payloads.PLACEHOLDERS,
        "traceparent": [f"{start}{'a1' * 16}-{'b2' * 8}-01{end}" for start, end in VERSIONS],
        "guest": guests.LINKS,
        "capsule": guests.CAPSULES,
        "proposals": payloads.PROPOSALS,
    }.items()
}


def write_seeds(name, folder):
    paths = [folder / f"{name}-{index}" for index in range(len(SEEDS[name]))]
    for path, seed in zip(paths, SEEDS[name]):
        path.write_bytes(seed)
    return paths


def dictionary(name):
    """The seeds' words, escapes and runs of punctuation, for libFuzzer to insert whole."""
    pattern = rb"%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|[\w-]{2,40}|[^\w ]{2,4}"
    words = {word for seed in SEEDS[name] for word in re.findall(pattern, seed)}
    return "".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in words)
