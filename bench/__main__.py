"""./dev bench [NAME [ARGUMENT...]]: runs one benchmark, or all. It fails if a target is missed."""

import importlib
import pkgutil
import sys

import bench
from bench.support import measure

ONLY_BY_NAME = {"profile", "soak"}


def main(words: list[str]) -> int:
    known = [
        module.name
        for module in pkgutil.iter_modules(bench.__path__)
        if not module.ispkg and module.name != "__main__"
    ]
    if words and words[0] not in known:
        sys.exit(f"There is no benchmark '{words[0]}'. There are: {', '.join(known)}")
    sys.argv[1:] = words[1:]
    for name in words[:1] or [name for name in known if name not in ONLY_BY_NAME]:
        module = importlib.import_module(f"bench.{name}")
        print(f"\n== {name}: {str(module.__doc__).splitlines()[0]}", flush=True)
        module.main()
    return 1 if measure.missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
