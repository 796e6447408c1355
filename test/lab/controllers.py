"""Cgroups of the lab's own that have controllers, for tests of limits. It needs real root."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from lab.namespace import wait_for
from lab.network import Lab

TOP = Path("/sys/fs/cgroup")


def hierarchies() -> list[str]:
    """Those of version 1, each by its controllers."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    return [names for line in lines if (names := line.split(":")[1]) and "=" not in names]


def _try_to_remove(cgroup: Path, home: Path) -> bool:
    with contextlib.suppress(OSError):
        for pid in (cgroup / "cgroup.procs").read_text().split():
            (home / "cgroup.procs").write_text(pid)
        cgroup.rmdir()
    return not cgroup.exists()


class Controllers:
    """Holds this process until the lab closes, in a new cgroup of each hierarchy of version 1."""

    def __init__(self, lab: Lab) -> None:
        self.own: dict[str, Path] = {}
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "none", TOP], check=True)
        lab.on_close(lambda: subprocess.run(["umount", "--lazy", TOP], check=True))
        for names in hierarchies():
            (home := TOP / names).mkdir()
            # From a new cgroup namespace, a mount shows only our own part of the tree.
            mount = ["unshare", "--cgroup", "mount", "-t", "cgroup", "-o", names, "none", home]
            subprocess.run([str(word) for word in mount], check=True)
            own = self.own[names] = Path(tempfile.mkdtemp(prefix="postern-lab-", dir=home))
            own.chmod(0o755)
            for name in ("cpuset.cpus", "cpuset.mems") if names == "cpuset" else ():
                (own / name).write_text((home / name).read_text())
            (own / "cgroup.procs").write_text("0")
        lab.on_close(self._remove)

    def delegate(self, user: int) -> None:
        for own in self.own.values():
            os.chown(own, user, user)

    def below(self) -> list[Path]:
        """The cgroups that something has made since."""
        return [one.parent for own in self.own.values() for one in own.glob("*/**/cgroup.procs")]

    def _remove(self) -> None:
        for own in self.own.values():
            for members in sorted(own.glob("**/cgroup.procs"), key=lambda one: -len(one.parts)):
                wait_for(lambda: _try_to_remove(members.parent, own.parent), "an empty cgroup")
