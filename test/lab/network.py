"""Three namespaces in a row, with no route out.

    workload ---- br0 [ host ] up0 ---- outside
    10.77.0.2     10.77.0.1             192.88.99.10, 10.99.0.10, 2001:db8::10

The host forwards nothing, so a workload reaches an origin only through postern.
"""

import atexit
import functools
import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lab.namespace import CLONE_NEWNS, Namespace, call_libc
from lab.pki import Authority
from lab.seal import why_unsealed

GATEWAY, GATEWAY6 = "10.77.0.1", "fd77::1"
WORKLOAD, WORKLOAD6 = "10.77.0.2", "fd77::2"
# The documentation ranges of IPv4 count as private. This one is retired, and counts as public.
ORIGIN, OTHER_ORIGIN, ORIGIN6 = "192.88.99.10", "192.88.99.11", "2001:db8::10"
PRIVATE_ORIGIN = "10.99.0.10"
TRANSPARENT_PORT = 15001


@functools.cache
def _own_name_files() -> None:
    """Gives this process, and what it starts, an /etc/hosts and /etc/resolv.conf of their own."""
    call_libc("unshare", CLONE_NEWNS)
    for name in ("/etc/hosts", "/etc/resolv.conf"):
        # It stays until the end, since nothing can be mounted over a file that has been removed.
        file = tempfile.NamedTemporaryFile()
        atexit.register(file.close)
        os.chmod(file.name, 0o644)
        subprocess.run(["mount", "--bind", file.name, name], check=True)


class Lab:
    """A process can have one at a time. Leaving its `with` block ends all that runs in it."""

    def __init__(self, folder: Path) -> None:
        if why := why_unsealed():
            raise RuntimeError(why)
        _own_name_files()
        Path("/etc/hosts").write_text("127.0.0.1 localhost\n")
        Path("/etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
        self.folder = folder
        self.origin_ca = Authority(folder / "origin-ca")
        self._cleanups = ExitStack()
        self.host, self.workload, self.outside = (self.namespace() for _ in range(3))
        self._wire()

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanups.close()

    def on_close(self, action: Callable[[], Any]) -> None:
        self._cleanups.callback(action)

    def namespace(self) -> Namespace:
        """Another one, with a clean environment and nothing but loopback."""
        home = Path(tempfile.mkdtemp(prefix="home-", dir=self.folder))
        made = Namespace({"PATH": "/usr/bin:/usr/sbin", "HOME": str(home), "LANG": "C.UTF-8"})
        self.on_close(made.close)
        with made.entered():
            # New addresses would otherwise be unusable for a second.
            Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")
        made.ip("link set lo up")
        return made

    def _wire(self) -> None:
        self.host.ip(
            "link add br0 type bridge mcast_snooping 0",
            f"link add in0 master br0 up type veth peer name eth0 netns {self.workload.pid}",
            f"link add up0 up type veth peer name eth0 netns {self.outside.pid}",
            "link set br0 up",
            *(f"address add {own} dev br0" for own in (f"{GATEWAY}/24", f"{GATEWAY6}/64")),
            *(
                f"address add {own} dev up0"
                for own in ("192.88.99.1/24", "10.99.0.1/24", "2001:db8::1/64")
            ),
        )
        self.workload.ip(
            "link set eth0 up",
            *(f"address add {own} dev eth0" for own in (f"{WORKLOAD}/24", f"{WORKLOAD6}/64")),
            *(f"route add default via {gateway}" for gateway in (GATEWAY, GATEWAY6)),
        )
        origins = (f"{ORIGIN}/24", f"{OTHER_ORIGIN}/24", f"{PRIVATE_ORIGIN}/24", f"{ORIGIN6}/64")
        self.outside.ip("link set eth0 up", *(f"address add {own} dev eth0" for own in origins))
        with self.host.entered():
            Path("/proc/sys/net/ipv4/ip_forward").write_text("0")

    def name(self, *names: str, address: str = ORIGIN) -> None:
        """Adds names to the hosts file, which all namespaces share."""
        with open("/etc/hosts", "a") as hosts:
            hosts.writelines(f"{address} {name}\n" for name in names)

    def redirect(self, port: int = TRANSPARENT_PORT) -> None:
        """Sends all of the workload's TCP to this port of the gateway."""
        for program in ("iptables", "ip6tables"):
            rule = f"-t nat -I PREROUTING -i br0 -p tcp -j REDIRECT --to-ports {port}"
            self.host.must(program, *rule.split())
