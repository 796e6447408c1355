"""Makes a lab's host a machine of its own, on which Docker and Podman can run.

It has its own processes, mounts and cgroup, and what it writes to the system's folders stays in
memory. The engines are not installed, since a package would start its daemon on the real machine:
./dev unpacks them, and they are laid over /usr here. It needs real root.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from lab.cgroup import Cgroup
from lab.namespace import wait_for
from lab.network import Lab
from lab.postern import BINARY

ENGINES = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "postern" / "engines"
# Set by ./dev test --podman5: the folder of a Podman to use in place of Debian's.
PODMAN = os.environ.get("POSTERN_PODMAN", "")
HOME = "/var/home/dev"
PATH = "/usr/local/bin:/usr/bin:/usr/sbin"

BOOT = r"""
engines=$1 scratch=$2 podman=$3
mount -t tmpfs tmpfs "$scratch"
mkdir "$scratch/empty"
for folder in usr etc var opt; do
  mkdir "$scratch/$folder" "$scratch/$folder.work"
  above=$engines/$folder
  [ -d "$above" ] || above=$scratch/empty
  mount -t overlay overlay "/$folder" \
    -o "lowerdir=$above:/$folder,upperdir=$scratch/$folder,workdir=$scratch/$folder.work"
done
for folder in /run /dev/shm /dev/net /etc/docker /etc/sudoers.d /usr/local/bin /var/home /var/tmp \
  /var/lib/docker /var/lib/containerd /var/lib/containers; do
  mkdir -p "$folder"
  mount -t tmpfs -o mode=755 tmpfs "$folder"
done
chmod 1777 /dev/shm /var/tmp
mknod -m 666 /dev/net/tun c 10 200 # As udev makes it. Rootless Podman needs it.
umount --lazy /sys
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
if [ -n "$podman" ]; then
  mkdir /opt/podman
  mount --bind -o ro "$podman" /opt/podman
fi
mount --make-rshared /
mkdir /sys/fs/cgroup/login
echo $$ >/sys/fs/cgroup/login/cgroup.procs
# Where there are no controllers, Podman 4.3 fails to make a pod as it tries to enable them.
if ! grep -q . /sys/fs/cgroup/cgroup.controllers; then
  mkdir /sys/fs/cgroup/libpod_parent
  for group in . libpod_parent; do
    mount --bind /dev/null /sys/fs/cgroup/$group/cgroup.subtree_control
  done
fi
rm -rf /etc/resolv.conf /etc/cni /etc/containers/*.conf* /etc/containers/networks
hostname lab
echo booted
exec catatonit -P
"""

FILES = {
    "/etc/hosts": "127.0.0.1 localhost lab\n",
    "/etc/passwd": (
        f"root:x:0:0::/var/home/root:/bin/sh\ndev:x:4242:4242::{HOME}:/bin/sh\n"
        "nobody:x:65534:65534::/:/bin/false\n"
    ),
    "/etc/shadow": "root:*:::::::\ndev:*:::::::\n",
    "/etc/group": "root:x:0:\ndev:x:4242:\ndocker:x:4243:dev\n",
    "/etc/subuid": "dev:100000:65536\n",
    "/etc/subgid": "dev:100000:65536\n",
    "/etc/sudoers": f"Defaults secure_path={PATH}\nALL ALL=(ALL) NOPASSWD: ALL\n",
    # There is no systemd here, and the cgroup may have no controllers.
    "/etc/containers/containers.conf": (
        '[containers]\npids_limit = 0\nlog_driver = "k8s-file"\ndefault_ulimits = []\n'
        '[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n'
        '[network]\nnetwork_backend = "netavark"\n'
    ),
}

# conda-forge's Podman looks for its files in the folder where it was installed. It has no pasta.
OTHER_PODMAN = """#!/bin/sh
CONTAINERS_CONF=/etc/containers/containers.conf exec /opt/podman/bin/podman "$@"
"""
OTHER_PODMAN_KEYS = {
    "[engine]\n": (
        'conmon_path = ["/opt/podman/bin/conmon"]\n'
        'helper_binaries_dir = ["/opt/podman/lib/podman", "/usr/lib/podman", "/usr/bin"]\n'
    ),
    "[network]\n": 'default_rootless_network_cmd = "slirp4netns"\n',
}


def child_of(pid: int) -> int:
    """The one child of a process."""
    children = Path(f"/proc/{pid}/task/{pid}/children")
    return int(wait_for(children.read_text, f"a child of {pid}"))


class Machine:
    """Commands are shell text, run by the user `dev`, who may use sudo and Docker."""

    def __init__(self, lab: Lab, nameserver: str) -> None:
        self._lab = lab
        self._cgroup = Cgroup(lab)
        self._logs = 0
        scratch = tempfile.mkdtemp(prefix="machine-", dir=lab.folder)
        unshare = "unshare --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc"
        with self._cgroup.inside("machine"):
            boot = ("sh", "-ec", BOOT, "sh", ENGINES, scratch, PODMAN)
            self._keeper = lab.host.start(*unshare.split(), *boot, stdout=subprocess.PIPE)
        lab.on_close(self._halt)
        if not self._keeper.stdout or self._keeper.stdout.readline() != b"booted\n":
            raise RuntimeError("the machine did not boot")
        self._first = child_of(self._keeper.pid)
        for name, text in {**FILES, "/etc/resolv.conf": f"nameserver {nameserver}\n"}.items():
            self.path(name).write_text(text)
        for home, owner in (("/var/home/root", 0), (HOME, 4242), ("/run/user/4242", 4242)):
            self.path(home).mkdir(parents=True)
            os.chown(self.path(home), owner, owner)
        if PODMAN:
            self._use_other_podman()
        shutil.copy(BINARY, self.path("/usr/local/bin/postern"))
        with open(self.path("/etc/ssl/certs/ca-certificates.crt"), "a") as roots:
            roots.write(lab.origin_ca.certificate.read_text())

    def _use_other_podman(self) -> None:
        config = self.path("/etc/containers/containers.conf")
        for section, keys in OTHER_PODMAN_KEYS.items():
            config.write_text(config.read_text().replace(section, section + keys))
        self.path("/usr/local/bin/podman").write_text(OTHER_PODMAN)
        self.path("/usr/local/bin/podman").chmod(0o755)
        if " 5." not in (version := self.must("sudo podman --version")):
            raise RuntimeError(f"{PODMAN} gives {version}")

    def _halt(self) -> None:
        """The kernel ends every other process before the first has ended."""
        if self._keeper.poll() is None:
            os.kill(child_of(self._keeper.pid), 9)
        self._keeper.wait()

    def path(self, name: str) -> Path:
        """Where a file of the machine's is seen from outside it. A relative name is in HOME."""
        return Path(f"/proc/{self._first}/root{Path(HOME, name)}")

    def login(self) -> list[str]:
        """What makes the words after it a command of the user's. Start it under `session`."""
        enter = f"nsenter --target {self._first} --mount --pid --uts --ipc --cgroup"
        return f"{enter} setpriv --reuid dev --regid dev --init-groups".split()

    def session(self) -> contextlib.AbstractContextManager[None]:
        return self._cgroup.inside("machine/login")

    def _words(self, script: str) -> list[str]:
        env = f"env -C {HOME} PATH={PATH} XDG_RUNTIME_DIR=/run/user/4242 TMPDIR=/var/tmp"
        return [*self.login(), "--reset-env", *f"{env} bash -ec".split(), script]

    def run(self, script: str, **options: Any) -> subprocess.CompletedProcess[Any]:
        with self.session():
            return self._lab.host.run(*self._words(script), **options)

    def must(self, script: str, **options: Any) -> str:
        """The output of a script that has to succeed."""
        result = self.run(script, **options)
        if result.returncode != 0:
            raise RuntimeError(f"{script}\nfailed:\n{result.stdout}{result.stderr}")
        return str(result.stdout)

    def spawn(self, script: str, **options: Any) -> subprocess.Popen[Any]:
        with self.session():
            return self._lab.host.start(*self._words(script), **options)

    def start(self, script: str, ready: str) -> tuple[subprocess.Popen[Any], Path]:
        """Runs it until the lab closes, and waits for `ready` in its output, which is that file."""
        self._logs += 1
        log = self._lab.folder / f"machine-{self._logs}.log"
        with open(log, "w") as output:
            process = self.spawn(script, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        wait_for(lambda: ready in log.read_text() or process.poll() is not None, script, 120)
        if process.poll() is not None:
            raise RuntimeError(log.read_text())
        return process, log

    def mount_hierarchies(self, hierarchies: list[str]) -> None:
        """Shows these cgroups of version 1, in place of version 2. See lab.controllers."""
        self.must("sudo mount -t tmpfs -o mode=755 none /sys/fs/cgroup")
        for names in hierarchies:
            folder = f"/sys/fs/cgroup/{names}"
            self.must(f"sudo mkdir {folder}; sudo mount -t cgroup -o {names} none {folder}")

    def start_docker(self) -> None:
        self.start("sudo dockerd", ready="API listen on")

    def allow_pods(self) -> None:
        """Without systemd, Podman 4.3 denies a pod's cgroup every device, so keep out of it."""
        if PODMAN:
            return
        runtime = self.path("/usr/bin/runc")
        runtime.unlink()
        runtime.write_text(
            "#!/bin/sh\necho $$ >/sys/fs/cgroup/login/cgroup.procs\n"
            'exec /usr/bin/crun --cgroup-manager=disabled "$@"\n'
        )
        runtime.chmod(0o755)
