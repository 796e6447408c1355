"""In a repository of 20,000 files, a checkpoint after the first costs at most 3 `git status`"""

import resource
import statistics
import tempfile
import time
from pathlib import Path

from bench.support.measure import target
from lab.desk import Desk
from lab.network import Lab

FILES = 20_000
ROUNDS = 15
COMMANDS: dict[str, list[str]] = {
    "nothing": ["true"],
    "git status": ["git", "status"],
    "without": ["postern", "run", "--no-checkpoint", "--", "true"],
    "with": ["postern", "run", "--", "true"],
}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def milliseconds(desk: Desk, words: list[str]) -> dict[str, float]:
    start, cpu = time.perf_counter(), cpu_seconds()
    # With a time limit, Python would wait by polling.
    desk.must(*words, timeout=None)
    return {"time": (time.perf_counter() - start) * 1000, "CPU": (cpu_seconds() - cpu) * 1000}


def make_repository(desk: Desk) -> None:
    for number in range(FILES):
        path = desk.project / f"part{number % 10}/folder{number % 500}/file{number}.c"
        desk.write(path, f"int value{number};\n" * 100)
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.test"]
    desk.must("git", "init", "-q")
    desk.must("git", "add", ".", timeout=None)
    desk.must("git", *identity, "-c", "gc.autoDetach=false", "commit", "-qm", "All", timeout=None)
    desk.must("git", "gc", "-q", timeout=None)


def main() -> None:
    rounds: list[dict[str, dict[str, float]]] = []
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        desk = Desk(lab)
        make_repository(desk)
        print(f"the first run: {milliseconds(desk, COMMANDS['with'])['time']:.0f} ms")
        for number in range(ROUNDS):
            desk.write(desk.project / "part0/folder0/file0.c", f"int edit{number};\n")
            rounds.append({name: milliseconds(desk, words) for name, words in COMMANDS.items()})
    for clock in ("time", "CPU"):
        median = {name: statistics.median(one[name][clock] for one in rounds) for name in COMMANDS}
        status = median["git status"] - median["nothing"]
        added = median["with"] - median["without"]
        print(f"{clock}: git status {status:.1f} ms, a run's two checkpoints {added:.1f} ms")
        # A run takes one before its command and one after it.
        target(f"a checkpoint over git status, in {clock}", added / 2 / status, 3)
