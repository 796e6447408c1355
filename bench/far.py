"""transfers over a link of 1 Gbit/s with a long round trip, beside none, nginx and HAProxy

./dev bench far [MILLISECONDS...] [--rivals] [--far-client]

Direct transfers, and postern's, begin on a new connection to the origin. nginx and HAProxy may
reuse one.
"""

import argparse
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bench.support import contestants, load
from bench.support.measure import new_lab, target
from lab.link import move_origin_away, move_workload_away, redirect_far_workload
from lab.namespace import Namespace, Word
from lab.network import Lab

LEAST_SPEED = 0.9  # Of the direct transfer's.
RACE_MILLISECONDS = 50
RIVALS_PATIENCE = 2  # Seconds. What they have moved by then gives their speed.
VERSIONS = ("--http1.1", "--http2")
POLICY = contestants.POLICY.replace("method: GET", "method: '*'")
TAKES_UPLOADS = "dav_methods PUT; client_max_body_size 0;"


@dataclass(frozen=True)
class Transfer:
    title: str
    mebibytes: int
    is_upload: bool = False
    times: int = 1  # On one connection.

    def speed(self, lab: Lab, where: Namespace, *words: Word) -> float:
        """In MiB a second, handshakes included."""
        name = f"{self.mebibytes}MiB"
        url = f"https://{load.HOST}/data"
        file = lab.folder / "site" / "data" / name
        with open(file, "ab") as made:
            made.truncate(self.mebibytes * load.MIB)
        # Replacing a file would have the origin wait for the disk.
        file.with_name("upload").unlink(missing_ok=True)
        each = ("-T", str(file), f"{url}/upload") if self.is_upload else (f"{url}/{name}",)
        size = "%{size_upload}" if self.is_upload else "%{size_download}"
        done = where.run(
            *("curl", "-sSfk", "-HExpect:", "-w", size + " %{time_total}\n", *words),
            *("-o", "/dev/null", *each) * self.times,
        )
        if done.returncode != 0 and not (done.returncode == 28 and "--max-time" in words):
            raise RuntimeError(done.stderr)
        figures = [float(word) for word in done.stdout.split()]
        return sum(figures[::2]) / load.MIB / sum(figures[1::2])


DOWNLOAD = Transfer("64 MiB down", 64)
UPLOAD = Transfer("64 MiB up", 64, is_upload=True)
SHORT = Transfer("2 MiB down, 3 times", 2, times=3)


class Field:
    """The contestants, and the ways to reach the origin through each."""

    def __init__(self, lab: Lab, has_rivals: bool) -> None:
        self._lab = lab
        self._postern = contestants.postern(lab, policy=POLICY)
        self._rivals = []
        if has_rivals:
            self._rivals = [contestants.nginx(lab), contestants.haproxy(lab, "http/1.1")]
        self._sources = (f"10.77.0.{number}" for number in itertools.count(10))

    def speeds(self, transfer: Transfer, version: str) -> dict[str, float]:
        lab = self._lab
        speeds = {"direct": transfer.speed(lab, lab.host, version)}
        # postern shares no origin connection between two sources.
        source = next(self._sources)
        lab.workload.ip(f"address add {source}/24 dev eth0")
        lab.redirect(self._postern.port)
        speeds["postern"] = transfer.speed(lab, lab.workload, version, "--interface", source)
        for who in self._rivals:
            lab.redirect(who.port)
            patience = ("--max-time", RIVALS_PATIENCE)
            speeds[who.name] = transfer.speed(lab, lab.workload, version, *patience)
        return speeds


@contextmanager
def far_origin(milliseconds: int, has_rivals: bool) -> Iterator[Field]:
    with new_lab() as lab:
        move_origin_away(lab, milliseconds / 1000)
        load.start_origin(lab, TAKES_UPLOADS)
        yield Field(lab, has_rivals)


def report(what: str, speeds: dict[str, float]) -> None:
    print("       MiB/s:", ", ".join(f"{name} {speed:.1f}" for name, speed in speeds.items()))
    slowdown = speeds["direct"] / speeds["postern"]
    target(f"{what}, time over direct", slowdown, round(1 / LEAST_SPEED, 3))


def race() -> dict[str, float]:
    """The milliseconds that an HTTP/1.1 client's download takes."""
    with far_origin(RACE_MILLISECONDS, has_rivals=True) as field:
        speeds = field.speeds(DOWNLOAD, VERSIONS[0])
    report(f"{DOWNLOAD.title} at {RACE_MILLISECONDS} ms", speeds)
    return {name: 1000 * DOWNLOAD.mebibytes / speed for name, speed in speeds.items()}


def far_client(milliseconds: int) -> None:
    """The long link is between the client and postern. A TCP relay in its place is `direct`."""
    with new_lab() as lab:
        move_workload_away(lab, milliseconds / 1000)
        load.start_origin(lab, TAKES_UPLOADS)
        field = {"direct": contestants.relay(lab)}
        field["postern"] = contestants.postern(lab, policy=POLICY)
        for transfer, version in itertools.product((DOWNLOAD, UPLOAD), VERSIONS):
            speeds = {}
            for name, who in field.items():
                redirect_far_workload(lab, who.port)
                speeds[name] = transfer.speed(lab, lab.workload, version)
            report(f"a client {milliseconds} ms away, {transfer.title}, curl {version}", speeds)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench far")
    parser.add_argument("milliseconds", nargs="*", type=int, default=[10, 50, 200])
    parser.add_argument("--rivals", action="store_true", help="at every distance, not only 50 ms")
    parser.add_argument("--far-client", action="store_true", help="move the client, not the origin")
    options = parser.parse_args()
    for milliseconds in options.milliseconds:
        if options.far_client:
            far_client(milliseconds)
            continue
        has_rivals = options.rivals or milliseconds == RACE_MILLISECONDS
        with far_origin(milliseconds, has_rivals) as field:
            for transfer, version in itertools.product((DOWNLOAD, UPLOAD, SHORT), VERSIONS):
                what = f"{milliseconds} ms, {transfer.title}, curl {version}"
                report(what, field.speeds(transfer, version))
