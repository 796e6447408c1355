"""A long link between two namespaces: a delay line between two TUN devices.

It needs no netem, and its large packets keep 1 Gbit/s cheap. It loses nothing.
"""

import fcntl
import os
import select
import struct
import sys
import time
from collections import deque
from pathlib import Path

from lab.namespace import Namespace
from lab.network import GATEWAY, ORIGIN, WORKLOAD, Lab

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
MTU = 32_000
BYTES_A_SECOND = 125_000_000
HOST_OUTSIDE = "192.88.99.1"


def _open_end(where: Namespace, device: str, own: str, peer: str) -> int:
    with where.entered():
        end = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
        fcntl.ioctl(end, TUNSETIFF, struct.pack("16sH", device.encode(), IFF_TUN | IFF_NO_PI))
        # Settings of this namespace alone, so that TCP can fill the link and always starts afresh.
        for name in ("tcp_rmem", "tcp_wmem"):
            Path("/proc/sys/net/ipv4", name).write_text(f"4096 {1 << 20} {96 << 20}")
        Path("/proc/sys/net/ipv4/tcp_no_metrics_save").write_text("1")
    where.ip(
        f"link set {device} mtu {MTU} txqueuelen 10000 up",
        f"route add {peer}/32 dev {device} src {own}",
    )
    return end


def _join(lab: Lab, device: str, own: str, other: Namespace, peer: str, round_trip: float) -> None:
    ends = _open_end(lab.host, device, own, peer), _open_end(other, device, peer, own)
    env = {"PYTHONPATH": str(Path(__file__).parents[1])}
    lab.host.start(sys.executable, "-m", "lab.link", str(round_trip), *ends, env=env, pass_fds=ends)
    for end in ends:
        os.close(end)


def move_origin_away(lab: Lab, round_trip: float) -> None:
    """Puts ORIGIN so many seconds from the host, there and back."""
    _join(lab, "far0", HOST_OUTSIDE, lab.outside, ORIGIN, round_trip)


def move_workload_away(lab: Lab, round_trip: float) -> None:
    """The same for the workload. Use redirect_far_workload in place of Lab.redirect."""
    _join(lab, "far1", GATEWAY, lab.workload, WORKLOAD, round_trip)
    lab.workload.ip(f"route add {ORIGIN}/32 dev far1 src {WORKLOAD}")


def redirect_far_workload(lab: Lab, port: int) -> None:
    rule = f"-t nat -I PREROUTING -i far1 -p tcp -j DNAT --to-destination {GATEWAY}:{port}"
    lab.host.must("iptables", *rule.split())


class _Direction:
    def __init__(self, source: int, sink: int, delay: float) -> None:
        self.source, self.sink, self.delay = source, sink, delay
        self.free_at = 0.0
        self.packets: deque[tuple[float, bytes]] = deque()

    def take(self) -> None:
        packet = os.read(self.source, MTU)
        self.free_at = max(self.free_at, time.monotonic()) + len(packet) / BYTES_A_SECOND
        self.packets.append((self.free_at + self.delay, packet))

    def deliver(self) -> float:
        """Returns the seconds until the next packet is due."""
        while self.packets and self.packets[0][0] <= time.monotonic():
            os.write(self.sink, self.packets.popleft()[1])
        return max(self.packets[0][0] - time.monotonic(), 0) if self.packets else 60


def _carry(round_trip: float, one: int, other: int) -> None:
    ways = {a: _Direction(a, b, round_trip / 2) for a, b in ((one, other), (other, one))}
    while True:
        wait = min(way.deliver() for way in ways.values())
        for end in select.select(list(ways), [], [], wait)[0]:
            ways[end].take()


if __name__ == "__main__":
    _carry(float(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
