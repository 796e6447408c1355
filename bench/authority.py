"""On 10,000 endpoints, `authority` takes at most 5 times as long as `check`"""

import functools
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench.support.measure import medians, target
from lab.postern import BINARY

ENDPOINTS = 10_000
ROUNDS = 3
SLOW_CHECK_SECONDS = 1  # Past this, as in a debug build, a minute has room for one round.


def on_its_own_host(number: int) -> dict[str, object]:
    place: dict[str, object] = {"host": f"h{number}.example.test", "port": 443}
    rules = [{"allow": {"method": method, "path": "/v1/*/items/**"}} for method in ("GET", "POST")]
    tool = {"allow": {"method": "tools/call", "tool": "get_*"}}
    kinds: list[dict[str, object]] = [
        {"access": "read-only"},
        {"rules": rules, "deny_rules": [{"path": "/v1/admin/**"}]},
        {"host": f"*.h{number}.example.test", "access": "read-write"},
        {"protocol": "graphql", "path": "/graphql", "access": "read-only"},
        {"protocol": "mcp", "path": "/mcp", "rules": [tool]},
    ]
    return place | kinds[number % len(kinds)]


def on_one_host(number: int) -> dict[str, object]:
    place: dict[str, object] = {"host": "api.example.test", "port": 443, "protocol": "rest"}
    rules = [{"allow": {"method": "GET", "path": f"/p{number}/*/items"}}]
    kinds: list[dict[str, object]] = [
        {"path": f"/p{number}/**", "access": "full"},
        {"rules": rules, "deny_rules": [{"path": f"/p{number}/admin/**"}]},
        {"protocol": "graphql", "path": f"/p{number}/graphql", "access": "read-only"},
    ]
    return place | kinds[number % len(kinds)]


def write_policy(path: Path, endpoint: Callable[[int], dict[str, object]], count: int) -> Path:
    entries = {
        f"e{number}": {"binaries": ["/usr/bin/curl"], "endpoints": [endpoint(number)]}
        for number in range(count)
    }
    path.write_text(json.dumps({"network_policies": entries}, indent=0))
    return path


def seconds(*words: str | Path) -> float:
    start = time.perf_counter()
    result = subprocess.run([BINARY, *words], stdout=subprocess.DEVNULL, check=False)
    if result.returncode != ("--since" in words):
        raise RuntimeError(f"postern {words[0]} ended with {result.returncode}")
    return time.perf_counter() - start


def main() -> None:
    for shape in (on_its_own_host, on_one_host):
        with tempfile.TemporaryDirectory() as folder:
            new = write_policy(Path(folder, "new.yaml"), shape, ENDPOINTS)
            old = write_policy(Path(folder, "old.yaml"), shape, ENDPOINTS - 1)
            report = functools.partial(seconds, "authority", "--json", "--policy", new)
            trials = {
                "check": functools.partial(seconds, "check", new),
                "authority": report,
                "--since": functools.partial(report, "--since", old),
            }
            taken = medians(trials, ROUNDS if trials["check"]() < SLOW_CHECK_SECONDS else 1)
        name = f"each {shape.__name__.replace('_', ' ')}"
        print(f"{name}: " + ", ".join(f"{key} {value:.2f} s" for key, value in taken.items()))
        for command in ("authority", "--since"):
            target(f"{command} over check, {name}", taken[command] / taken["check"], 5)
