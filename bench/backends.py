"""a container starts in at most 1.5 times the engine's own `run`. It needs root"""

import functools
import time

from support.boxes import box_for

from bench.support.measure import medians, new_lab, target
from lab.desk import Desk

ROUNDS = 15


def milliseconds(desk: Desk, *words: str) -> float:
    start = time.perf_counter()
    # With a time limit, Python would wait by polling.
    desk.must(*words, "true", timeout=None)
    return (time.perf_counter() - start) * 1000


def main() -> None:
    for engine in ("docker", "podman"):
        with new_lab() as lab:
            box = box_for(lab, engine)
            plain = (engine, "run", "--rm", f"--volume={box.project}:{box.project}")
            commands = {
                "postern": box.words(),
                "the engine": (*plain, "my-agent"),
                "the engine with no network": (*plain, "--network=none", "my-agent"),
            }
            trials = {n: functools.partial(milliseconds, box, *w) for n, w in commands.items()}
            times = medians(trials, ROUNDS)
        print(f"{engine}: " + ", ".join(f"{name} {ms:.0f} ms" for name, ms in times.items()))
        target(f"{engine}, over its own run", times["postern"] / times["the engine"], 1.5)
    with new_lab() as lab:
        box = box_for(lab, "vm")
        times = medians({"vm": functools.partial(milliseconds, box, *box.words())}, 3)
    print(f"a virtual machine: {times['vm']:.0f} ms, under KVM only if that works here")
