"""records tools/postern.proftext, which guides the compiler; ./dev profile runs it

It needs a binary that counts its branches. Only the functions that every request passes are kept,
so that the compiler takes no other for cold.
"""

import json
import os
import signal
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from bench import wire
from bench.support import contestants, load
from bench.support.measure import new_lab
from lab.namespace import wait_for
from lab.postern import ROOT

REQUESTS = 3200
LEAST_COUNT = REQUESTS


def train(http2_origin: bool, counts: Path) -> None:
    contestants.SECRETS["LLVM_PROFILE_FILE"] = str(counts)
    with new_lab() as lab:
        load.start_origin(lab, contestants.ORIGIN_GUARD, http2_origin)
        policy = wire.POLICY + f"      - {{{wire.PLACE}, path: /data/large, access: read-only}}\n"
        postern = contestants.postern(lab, policy=policy, **wire.MODELS)
        lab.redirect(postern.port)
        for gets in (load.HTTP1, load.HTTP2):
            replace(gets, requests=2 * REQUESTS).run(lab)
        replace(load.CONNECTIONS, requests=REQUESTS // 2).run(lab)
        load.DOWNLOADS.run(lab)
        for path, body in wire.BODIES.items():
            file = lab.folder / "body.json"
            file.write_text(json.dumps(body))
            options = (*load.HTTP1.options, "-d", file, "-H", "Content-Type: application/json")
            load.Load(path, REQUESTS // 2, options).run(lab)
        os.kill(postern.pid, signal.SIGINT)
        stat = Path(f"/proc/{postern.pid}/stat")
        wait_for(lambda: not stat.exists() or ") Z " in stat.read_text(), "postern's end")


def is_kept(record: list[str]) -> bool:
    """A record is a name, a hash, how many counters there are, and those."""
    counters = [int(line) for line in record[3 : 3 + int(record[2])]]
    is_ours = "7postern" in record[0].partition("I")[0]
    return max(counters) >= LEAST_COUNT and (is_ours or len(counters) > 1)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("http1", "http2")]
        for file in files:
            train(file.name == "http2", file)
        merge = ["llvm-profdata-19", "merge", "--sparse", "--text", *map(str, files)]
        text = subprocess.check_output(merge, text=True)
    records = [
        [line for line in part.splitlines() if line and not line.startswith(("#", ":"))]
        for part in text.strip().split("\n\n")
    ]
    kept = sorted("\n".join(record) for record in records if is_kept(record))
    (ROOT / "tools" / "postern.proftext").write_text("\n\n".join(kept) + "\n")
    print(f"{len(kept)} of {len(records)} functions are in tools/postern.proftext")
