"""A cgroup of the lab's own, which is the only place where a test may attach eBPF hooks.

    cgroup = Cgroup(lab)
    Postern(lab, policy, *cgroup.flags)
"""

import contextlib
import errno
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lab.namespace import wait_for
from lab.network import Lab


def _move(pid: str, cgroup: Path) -> None:
    with contextlib.suppress(ProcessLookupError):
        (cgroup / "cgroup.procs").write_text(pid)


class Cgroup:
    """Holds this process, and so all that it starts, until the lab closes. It needs real root."""

    def __init__(self, lab: Lab) -> None:
        self._home = Path(tempfile.mkdtemp(prefix="cgroups-", dir=lab.folder))
        # From a new cgroup namespace, a mount shows only our own part of the tree, and cannot
        # change the machine's options for it.
        mount = ["unshare", "--cgroup", "mount", "-t", "cgroup2", "none", str(self._home)]
        subprocess.run(mount, check=True)
        lab.on_close(lambda: subprocess.run(["umount", "--lazy", self._home], check=True))
        self.path = Path(tempfile.mkdtemp(prefix="postern-lab-", dir=self._home))
        lab.on_close(self.remove)
        _move("0", self.path)
        self.flags = ("--identity", "ebpf", "--cgroup", str(self.path))

    @contextlib.contextmanager
    def inside(self, name: str) -> Iterator[None]:
        """Processes and sockets that are made in the block belong to this cgroup below it."""
        (self.path / name).mkdir(parents=True, exist_ok=True)
        with self._visiting(self.path / name):
            yield

    def outside(self) -> contextlib.AbstractContextManager[None]:
        """Those that are made in the block are not seen by its hooks."""
        return self._visiting(self._home)

    @contextlib.contextmanager
    def _visiting(self, cgroup: Path) -> Iterator[None]:
        _move("0", cgroup)
        try:
            yield
        finally:
            _move("0", self.path)

    def remove(self) -> None:
        """What still runs in it goes back to where this process came from."""
        for members in sorted(self.path.glob("**/cgroup.procs"), key=lambda one: -len(one.parts)):
            wait_for(lambda: self._try_to_remove(members.parent), "an empty cgroup")

    def _try_to_remove(self, cgroup: Path) -> bool:
        for pid in (cgroup / "cgroup.procs").read_text().split():
            _move(pid, self._home)
        try:
            cgroup.rmdir()
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
        return not cgroup.exists()
