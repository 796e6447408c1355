"""mixed traffic with reloads, rotations, grants, taints and faults, for 20 minutes or --minutes N

For a tenth of that time before, new servers take over from each other. The last one is measured.
Its first quarter is the warm-up. Memory and descriptors are compared between the second quarter
and the last, by the median of a reading a second.
"""

import argparse
import collections
import contextlib
import json
import os
import random
import re
import signal
import statistics
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from bench.support.measure import cpu_seconds, new_lab, resident_bytes, target
from bench.support.soak_clients import Clients
from bench.support.soak_site import OPAQUE, Site
from lab.network import Lab
from lab.postern import Postern

SECONDS_BETWEEN_LOG_ROTATIONS = 30

Kind = Callable[[], None]
Descriptors = collections.Counter[str]


def schedule(clients: Clients) -> list[tuple[Kind, float]]:
    """A thread for each kind of traffic, and the mean seconds for which it pauses."""
    return [
        *[(clients.rest, 0.3)] * 4,
        *[(clients.stream, 1.0)] * 2,
        (clients.refusals, 0.6),
        (clients.mcp_and_graphql, 0.6),
        (clients.inference, 0.3),
        (clients.burst, 1),
        (clients.new_names, 0.8),
        (clients.websockets, 2),
        (clients.large, 2),
        (clients.tunnel, 3),
        (clients.origin_faults, 1.5),
        (clients.stall, 1),
        (clients.leave, 1),
    ]


def keep_going(
    clients: Clients, kind: Kind, pause: float, stop: threading.Event, wrong: list[str]
) -> None:
    while not stop.wait(random.uniform(0, 2 * pause)):
        try:
            kind()
        except Exception:
            wrong.append(traceback.format_exc())
    clients.hang_up()


@contextlib.contextmanager
def traffic(
    lab: Lab, clients: Clients, more: list[tuple[Kind, float]], wrong: list[str]
) -> Iterator[None]:
    stop = threading.Event()
    threads = [
        threading.Thread(target=keep_going, args=(clients, *one, stop, wrong))
        for one in schedule(clients) + more
    ]
    with lab.workload.entered():
        for thread in threads:
            thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def descriptors(postern: Postern) -> Descriptors:
    """By file, or by kind for those that have no name."""
    found: Descriptors = collections.Counter()
    for link in Path(f"/proc/{postern.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found[re.sub(r":\[\d+\]", "", os.readlink(link))] += 1
    return found


def watch(postern: Postern, seconds: int) -> tuple[list[float], list[float], list[float]]:
    """Each second's MiB, those of them that are anonymous, and descriptors. It rotates the log."""
    memory: list[float] = []
    anonymous: list[float] = []
    opened: list[float] = []
    for second in range(1, seconds + 1):
        time.sleep(1)
        if postern.process.poll() is not None:
            raise RuntimeError(f"postern has ended:\n{postern.stderr()[-4000:]}")
        memory.append(resident_bytes(postern.process.pid) / (1 << 20))
        anonymous.append(resident_bytes(postern.process.pid, "RssAnon") / (1 << 20))
        opened.append(len(os.listdir(f"/proc/{postern.process.pid}/fd")))
        if second % SECONDS_BETWEEN_LOG_ROTATIONS == 0:
            postern.audit_log.rename(postern.folder / f"audit-{second}.jsonl")
            postern.process.send_signal(signal.SIGHUP)
    return memory, anonymous, opened


def by_quarter(what: str, readings: list[float]) -> float:
    """Prints the medians, and gives the growth since the warm-up."""
    size = len(readings) // 4
    medians = [statistics.median(readings[part * size : (part + 1) * size]) for part in range(4)]
    print(f"{what}, by quarter: {', '.join(f'{one:.1f}' for one in medians)}")
    return medians[3] - medians[1]


def descriptors_left(postern: Postern, at_start: Descriptors) -> list[str]:
    """What is open beyond those, once origins' idle connections have had time to close."""
    deadline = time.monotonic() + 60
    while (left := descriptors(postern) - at_start) and time.monotonic() < deadline:
        time.sleep(0.2)
    return list(left.elements())


def read_records(postern: Postern) -> Iterable[dict[str, Any]]:
    for file in postern.folder.glob("audit*.jsonl"):
        with open(file) as lines:
            yield from map(json.loads, lines)


def compare(site: Site, clients: Clients) -> tuple[list[str], list[str]]:
    """The records that are missing or extra, and the requests that did not go as they should."""
    found = collections.defaultdict(list)
    messages = tunnels = 0
    for record in read_records(site.postern):
        if "decision" not in record:
            continue
        if record.get("method") == "WEBSOCKET_TEXT":
            messages += 1
        elif record.get("host") == OPAQUE:
            tunnels += 1
        else:
            name = record.get("requested_model") or record.get("path", "").rpartition("/")[2]
            found[name].append((record["decision"], record.get("reason"), record.get("status")))
    lost = ["of a refused message"] * abs(messages - clients.refused_messages)
    lost += ["of a tunnel"] * abs(tunnels - clients.tunnels)
    wrong = []
    for number, expected in clients.ledger.items():
        records, arrivals = found.pop(str(number), []), site.arrivals[number]
        account = f"{number}: {expected}, but {arrivals} arrivals and the records {records}"
        wanted = (expected.decision, expected.reason, expected.status)
        if len(records) != 1:
            lost.append(account)
        elif (records[0], arrivals) != (wanted, expected.arrivals):
            wrong.append(account)
    return lost + [f"nobody sent {name!r}: {records}" for name, records in found.items()], wrong


def report(what: str, faults: list[str]) -> None:
    for fault in faults[:10]:
        print(fault)
    target(what, len(faults), 0)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench soak")
    parser.add_argument("--minutes", type=float, default=20)
    seconds = max(round(parser.parse_args().minutes * 60), 4)
    with new_lab() as lab:
        site = Site(lab)
        postern, clients = site.postern, Clients(lab, site)
        wrong_replies: list[str] = []
        at_start = descriptors(postern)
        # One of each is opened at the first take-over or model call, and kept.
        at_start.update(["/memfd:dns-answers (deleted)", f"{postern.folder}/state/budgets.lock"])
        with traffic(lab, clients, [(clients.take_over, 2)], wrong_replies):
            time.sleep(seconds / 10)
        clients.keeps_connections = True
        with lab.workload.entered():
            clients.fill_metrics()
        commands = [clients.reload, clients.rotate, clients.grants_and_taints]
        with traffic(lab, clients, [(one, 3) for one in commands], wrong_replies):
            memory, anonymous, opened = watch(postern, seconds)
        left = descriptors_left(postern, at_start)
        cpu = cpu_seconds(postern.process.pid)
        status = postern.stop()
        lost, wrong = compare(site, clients)
        complaints = [line for line in postern.stderr().splitlines() if " error: " in line]

    print(
        f"{len(clients.ledger):,} requests, {clients.tunnels:,} tunnels, {clients.reloads} reloads"
        f", {clients.taints} taints and grants, {clients.take_overs} take-overs"
        f" and {clients.rotations} rotations in {seconds} s, for {cpu:.1f} s of postern's CPU"
    )
    reasons = collections.Counter(one.reason or "served" for one in clients.ledger.values())
    print(", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common()))
    memory_growth, descriptor_growth = by_quarter("MiB", memory), by_quarter("descriptors", opened)
    anonymous_growth = by_quarter("anonymous MiB", anonymous)
    report("wrong replies", wrong_replies)
    report("wrong decisions, by the audit log and by what reached the origins", wrong)
    report("audit records that are lost or extra", lost)
    report("errors that postern logged", complaints + [f"exit status {status}"] * bool(status))
    target("MiB added after the warm-up", memory_growth, 1)
    # The kernel may drop pages of the program's files meanwhile, which would hide a leak.
    target("anonymous MiB added after the warm-up", anonymous_growth, 1)
    target("descriptors added after the warm-up", descriptor_growth, 10)
    report("descriptors left once the clients have gone", left)
