"""A throw-away copy of the bare Debian root that tools/bare_root.sh makes. It needs real root.

It shares the network of the lab's host. systemd can boot in it, with the kernel's settings
read-only and a cgroup of its own.
"""

import os
import signal
import subprocess
from pathlib import Path
from typing import Any

from lab.cgroup import Cgroup
from lab.namespace import Word, wait_for
from lab.network import Lab
from lab.postern import ROOT

BARE_ROOT = ROOT / "build" / "bare-root"
BARE_ROOT_13 = ROOT / "build" / "bare-root-13"

START = r"""
cd "$1"; shift
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev
mkdir dev/pts dev/shm
mount -t devpts -o newinstance devpts dev/pts
ln -s pts/ptmx /proc/self/fd dev
pivot_root . mnt
umount --lazy /mnt
echo started
exec setpriv --bounding-set=-sys_module,-sys_time,-sys_rawio,-syslog env container=lab "$@"
"""


class Debian:
    """Its files are under `root`, and last from one start to the next."""

    def __init__(self, lab: Lab, bare_root: Path = BARE_ROOT) -> None:
        self._lab = lab
        self._cgroup = Cgroup(lab)
        self._starts = 0
        self._keeper: subprocess.Popen[Any] | None = None
        scratch = lab.folder / "debian"
        self.root = scratch / "root"
        scratch.mkdir()
        lab.host.must("mount", "-t", "tmpfs", "tmpfs", scratch)
        lab.on_close(lambda: subprocess.run(["umount", "--lazy", scratch], check=True))
        for name in ("root", "changes", "work"):
            (scratch / name).mkdir()
        layers = f"lowerdir={bare_root.resolve()},upperdir={scratch}/changes,workdir={scratch}/work"
        lab.host.must("mount", "-t", "overlay", "overlay", "-o", layers, self.root)
        (self.root / "etc/hosts").write_text(Path("/etc/hosts").read_text())
        (self.root / "etc/resolv.conf").write_text(Path("/etc/resolv.conf").read_text())
        lab.on_close(self.power_off)
        self.start("sleep", "infinity")

    def start(self, *first_process: str) -> None:
        """Cuts the power, if it is on, and starts again."""
        self.power_off()
        self._starts += 1
        unshare = "unshare --mount --pid --uts --ipc --cgroup --fork --kill-child".split()
        with self._cgroup.inside(f"start-{self._starts}"):
            self._keeper = self._lab.host.start(
                *unshare, "sh", "-ec", START, "sh", self.root, *first_process,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            )
        if not self._keeper.stdout or self._keeper.stdout.readline() != b"started\n":
            raise RuntimeError("the root could not be entered")
        pid = self._keeper.pid
        self._first = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())

    def boot(self) -> str:
        """Returns the state that systemd reaches: `running`, or `degraded` if a unit failed."""
        self.start("/lib/systemd/systemd", "--unit=multi-user.target")

        def state() -> str | None:
            word = str(self.run("systemctl is-system-running").stdout).strip()
            return word if word in ("running", "degraded") else None

        return wait_for(state, "systemd", 120)

    def power_off(self) -> None:
        if self._keeper and self._keeper.poll() is None:
            os.kill(self._first, signal.SIGKILL)
            self._keeper.wait()

    def allow_sandboxes(self) -> None:
        """A user namespace can mount /proc only where some mount shows all of it."""
        self.must("mkdir -m 700 /run/a; mkdir /run/a/proc; mount -t proc proc /run/a/proc")

    def in_workload(self, *command: Word) -> str:
        """Runs a program of this machine's among the root's processes, as a container would be."""
        with self._cgroup.inside(f"start-{self._starts}/workload"):
            return self._lab.workload.must("nsenter", "--target", self._first, "--pid", *command)

    def _words(self, script: str) -> list[str]:
        enter = f"nsenter --target {self._first} --mount --pid --uts --ipc"
        return [*enter.split(), "env", "HOME=/root", "bash", "-ec", script]

    def run(self, script: str) -> subprocess.CompletedProcess[Any]:
        return self._lab.host.run(*self._words(script))

    def must(self, script: str) -> str:
        return self._lab.host.must(*self._words(script), timeout=300)
