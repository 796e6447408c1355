"""What counting a quota adds to a request's time, in the state folder and in a store"""

import re
from typing import Any

from bench.support import load
from bench.support.measure import PROXY_CORE, medians, new_lab
from lab.namespace import wait_for
from lab.network import Lab
from lab.postern import Postern

POLICY = f"""
network_policies:
  all:
    binaries: ["/**"]
    endpoints: [{{host: {load.HOST}, port: 443, protocol: rest, access: full}}]
"""
QUOTAS = {"quotas": [{"requests": 1 << 30, "per": "1h"}]}
WAYS: dict[str, dict[str, Any]] = {
    "no quota": {},
    "the state folder": QUOTAS,
    "a store on loopback": {**QUOTAS, "store": "redis://127.0.0.1"},
}
ONE_AT_A_TIME = load.Load("/data/small", 200, ("--h1", "-c", 1))
MANY_AT_ONCE = load.Load("/data/small", 2000, ("--h1", "-c", 32))


def rate(lab: Lab, port: int, work: load.Load) -> float:
    lab.redirect(port)
    return float(re.findall(r"finished in \S+ ([\d.]+) req/s", work.run(lab))[0])


def main() -> None:
    with new_lab() as lab:
        load.start_origin(lab)
        options = ("--bind", "127.0.0.1", "--dir", lab.folder, "--logfile", "store.log")
        lab.host.start("redis-server", *options)
        wait_for(lambda: "PONG" in lab.host.run("redis-cli", "ping").stdout, "the store")
        for port, (name, config) in enumerate(WAYS.items(), 15001):
            listen = {"transparent": f"0.0.0.0:{port}", "explicit": "off", "admin": "off"}
            settings = {"workers": 1, "listen": listen, **config}
            Postern(lab, POLICY, config=settings, prefix=PROXY_CORE)
            rates = medians(
                {
                    "one": lambda: rate(lab, port, ONE_AT_A_TIME),
                    "many": lambda: rate(lab, port, MANY_AT_ONCE),
                },
                rounds=3,
            )
            print(
                f"       {name}: {1e3 / rates['one']:.2f} ms a request on one connection, "
                f"{rates['many']:.0f} requests a second on 32"
            )
