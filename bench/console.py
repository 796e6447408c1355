"""With a million records in the log and 2,000 more a second, the console's page stays responsive,
its memory stays flat, and the proxy's CPU per request rises by under 5%

./dev bench console socket measures a server whose log is no file, and is followed by its socket.
"""

import json
import os
import signal
import statistics
import sys
import time
from pathlib import Path

from bench.support import load
from bench.support.contestants import POLICY
from bench.support.measure import LOAD_CORE, PROXY_CORE, new_lab, resident_bytes, target
from lab.browser import Browser, chromium
from lab.console import Console
from lab.network import Lab
from lab.postern import Postern

RECORDS = 1_000_000
PAIRS = 10
# A second and a half.
STEADY = load.Load("/data/small", 3000, ("--h1", "-c", 4, "--rps", 500))
FLOOD = load.Load("/data/small", 12_000, ("--h1", "-c", 16))
WATCH_FRAMES = """
    window.gaps = [];
    let last = performance.now();
    setInterval(() => { gaps.push(performance.now() - last); last = performance.now(); }, 10);
"""


def fill_log(log: Path, record: dict[str, object]) -> None:
    """The oldest record is the only one with its path."""
    with open(log, "a") as file:
        print(json.dumps({**record, "path": "/needle", "id": "0" * 16}), file=file)
        block = (json.dumps(record, separators=(",", ":")) + "\n") * 1000
        file.writelines(block for _ in range(RECORDS // 1000))


def page_memory(browser: Browser) -> tuple[float, int]:
    """MiB of the scripts' heap, and the number of nodes."""
    command = browser.driver.execute_cdp_cmd
    command("HeapProfiler.collectGarbage", {})
    heap = command("Runtime.getHeapUsage", {})["usedSize"] / load.MIB
    return heap, command("Memory.getDOMCounters", {})["nodes"]


def percent_added(lab: Lab, proxy: int, console: int) -> float:
    """A console that is stopped costs the proxy nothing."""

    def cost(is_watched: bool) -> float:
        os.kill(console, signal.SIGCONT if is_watched else signal.SIGSTOP)
        return STEADY.cost(lab, proxy)

    pairs = []
    for _ in range(PAIRS // 2):
        costs = [cost(is_watched) for is_watched in (True, False, False, True)]
        pairs += [(costs[1], costs[0]), (costs[2], costs[3])]
    without, watched = map(statistics.median, zip(*pairs))
    print(f"       {without:.1f} µs a request without the console, {watched:.1f} with it")
    return statistics.median(100 * (second / first - 1) for first, second in pairs)


def main() -> None:
    has_file = sys.argv[1:] != ["socket"]
    everywhere = os.sched_getaffinity(0)
    with new_lab() as lab:
        load.start_origin(lab)
        config = {"workers": 1, "audit_log": "audit.jsonl" if has_file else "/dev/null"}
        served = Postern(lab, POLICY, config=config, prefix=PROXY_CORE)
        lab.redirect()
        if has_file:
            load.Load("/data/small", 1, ("--h1",)).run(lab)
            fill_log(served.audit_log, served.record())
        # The console and the browser inherit it.
        os.sched_setaffinity(0, {int(str(LOAD_CORE[-1]))})
        lab.on_close(lambda: os.sched_setaffinity(0, everywhere))
        with chromium(lab) as browser:
            start = time.perf_counter()
            console = Console(lab)
            browser.open(console.url)
            browser.go("traffic")
            browser.find(".row" if has_file else ".empty")
            target("Seconds from the command to the first rows", time.perf_counter() - start, 3)
            FLOOD.run(lab)  # Fills the console's memory of recent records.
            STEADY.run(lab)
            (heap, nodes), resident = page_memory(browser), resident_bytes(console.process.pid)
            browser.run(WATCH_FRAMES)
            added = percent_added(lab, served.process.pid, console.process.pid)
            target("The proxy's CPU per request, % added", added, 5)
            target("The page's longest stall, ms", browser.run("return Math.max(...gaps)"), 200)
            heap_after, nodes_after = page_memory(browser)
            target("Growth of the page's heap, MiB", heap_after - heap, 1)
            target("Growth of the page's nodes, %", 100 * (nodes_after / nodes - 1), 10)
            grown = (resident_bytes(console.process.pid) - resident) / load.MIB
            target(f"Growth of the console's {resident >> 20} MiB, in MiB", grown, 8)
            if has_file:
                start = time.perf_counter()
                browser.go("traffic?q=needle")
                browser.find(".row", "/needle")
                target("Seconds to find the oldest record", time.perf_counter() - start, 5)
