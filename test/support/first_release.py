"""Release 0.1.0, as ./dev builds it from this repository's history."""

from support import skip

from lab.machine import ENGINES

FIRST_RELEASE = ENGINES.parent / "first-release"


def of_the_first_release(name):
    if not (FIRST_RELEASE / name).exists():
        skip("needs release 0.1.0, which ./dev test --system builds")
    return FIRST_RELEASE / name
