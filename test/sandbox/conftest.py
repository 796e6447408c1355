import pytest
from support import need_root
from support.repository import IDENTITY, host
from support.sandbox import Box


@pytest.fixture
def box(lab):
    need_root("becoming an ordinary user")
    return Box(lab)


@pytest.fixture(params=["scoped", "sealed", "scoped-abi2", "sealed-abi2"])
def each_box(request, box):
    """In both classes, with this kernel's Landlock and with that of Debian 12's."""
    box.containment, _, old = request.param.partition("-")
    box.flags = ("--containment", box.containment)
    if old:
        box.env["POSTERN_MAX_LANDLOCK_ABI"] = "2"
    return box


@pytest.fixture(params=["scoped", "sealed"])
def repo(request, box):
    """One commit on main, with the files `top` and `src/a`."""
    box.flags = ("--containment", request.param)
    box.write(box.home / ".gitconfig", IDENTITY + '[protocol "file"]\nallow = always\n')
    host(box, "git init -q; mkdir src; echo a > src/a; echo t > top; git add .; git commit -qm one")
    return box


@pytest.fixture(params=["scoped", "sealed"])
def both_classes(request, box):
    """For what does not depend on Landlock's version."""
    box.flags = ("--containment", request.param)
    return box
