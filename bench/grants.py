"""What 10,000 live grants add to the CPU time of a request that the policy allows"""

import json
import socket
import statistics
from dataclasses import replace

from bench.support import load
from bench.support.contestants import POLICY
from bench.support.measure import PROXY_CORE, new_lab, target
from lab.network import Lab
from lab.postern import Postern

GRANTS = 10_000
# The difference is smaller than a machine's drift, so the runs are short and compared in pairs.
PAIRS = 40
REQUESTS = replace(load.HTTP1, requests=8_000)


class Proxy:
    def __init__(self, lab: Lab, port: int) -> None:
        listen = {"transparent": f"0.0.0.0:{port}", "explicit": "off", "admin": "off"}
        config = {"workers": 1, "listen": listen}
        self._served = Postern(lab, POLICY, config=config, prefix=PROXY_CORE)
        self._lab, self._port = lab, port

    def allow(self, host: str, path: str) -> None:
        """As `postern allow` does, without starting a process."""
        scopes = [{"host": host, "port": 443, "method": "GET", "path": path}]
        order = {"version": 1, "workload": "default", "scopes": scopes, "milliseconds": 3_600_000}
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(str(self._served.folder / "state" / "control.sock"))
            control.sendall(f"allow {json.dumps(order)}\n".encode())
            if (answer := control.makefile().read()).split("\n")[0] != "ok":
                raise RuntimeError(answer)

    def cost(self) -> float:
        self._lab.redirect(self._port)
        return REQUESTS.cost(self._lab, self._served.process.pid)


def main() -> None:
    with new_lab() as lab:
        load.start_origin(lab)
        plain, granting = Proxy(lab, 15001), Proxy(lab, 15002)
        for number in range(GRANTS // 2):
            granting.allow(load.HOST, f"/granted/{number}")
            granting.allow(f"host-{number}.example.test", "/")
        pairs = []
        for _ in range(PAIRS // 2):
            # Each goes first as often as the other.
            costs = [proxy.cost() for proxy in (plain, granting, granting, plain)]
            pairs += [(costs[0], costs[1]), (costs[3], costs[2])]
        without, with_grants = map(statistics.median, zip(*pairs))
        print(f"       {without:.1f} µs a request without grants, {with_grants:.1f} with them")
        added = statistics.median(100 * (second / first - 1) for first, second in pairs)
        target("An allowed request with 10,000 grants live, % added", added, 3)
