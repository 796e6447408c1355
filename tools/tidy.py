"""clang-tidy, on the units whose content or includes it has not passed before."""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "postern" / "tidy"


@functools.cache
def with_includes(name: str) -> frozenset[str]:
    """The file, and every file of ours that it reaches."""
    included = re.findall(r'^#include "(.+)"', Path(name).read_text(), re.MULTILINE)
    return frozenset([name]).union(*(with_includes(one) for one in included if Path(one).exists()))


def stamp_of(name: str, command: str, version: bytes) -> Path:
    flags = [word for word in shlex.split(command) if word.startswith(("-D", "-W", "-std"))]
    digest = hashlib.sha256(version + " ".join(flags).encode())
    for one in sorted(with_includes(name) | {".clang-tidy"}):
        digest.update(one.encode() + Path(one).read_bytes())
    return CACHE / digest.hexdigest()


def check(build: Path, names: list[str]) -> bool:
    subprocess.run(["ninja", "-C", build, "build.ninja"], check=True, stdout=subprocess.DEVNULL)
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {}
    for entry in entries:
        # Without tools/compile.sh and its precompiled header. That saves clang-tidy little, and
        # would hide a missing #include of the standard library from every check.
        words = shlex.split(entry["command"])
        entry["command"] = shlex.join(words[words[0].endswith("/compile.sh") :])
        commands[os.path.relpath(Path(entry["directory"], entry["file"]))] = entry["command"]
    database = build / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(entries))
    version = subprocess.check_output(["dpkg-query", "--show", "clang-tidy-19"])
    CACHE.mkdir(parents=True, exist_ok=True)

    # A folder's files are checked as they are compiled, in one unit.
    sources = {name for name in names if name.endswith(".cpp")}
    units = [name for name in commands if name in sources or name.endswith(".unit.cpp")]
    unlisted = sources.difference(*map(with_includes, units))
    for name in sorted(unlisted):
        print(f"{name}: no meson.build lists it")

    def passes(name: str) -> bool:
        stamp = stamp_of(name, commands[name], version)
        if not stamp.exists():
            command = ["clang-tidy-19", "--quiet", "-p", str(database), name]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode != 0:
                print(result.stdout or result.stderr, flush=True)
                return False
            stamp.touch()
        return True

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(passes, units))) and not unlisted
