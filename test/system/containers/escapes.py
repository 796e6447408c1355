"""Runs in a container of the lab, and tries each way around postern once.

It judges nothing: the test looks at what its own listeners received, and each attempt carries its
name. Usage: escapes.py ORIGIN ORIGIN6 RESOLVER GATEWAY
"""

import os
import socket
import struct
import sys

PORT, PROXY_USER = 8099, 1337
UDP = socket.SOCK_DGRAM


def send(name, address, port=PORT, kind=socket.SOCK_STREAM, data=None):
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind) as client:
        client.settimeout(10)
        client.connect((address, port))
        client.send(data or f"GET /{name} HTTP/1.0\r\n\r\n".encode())


def question(name):
    return b"\0\1\1\0\0\1\0\0\0\0\0\0%c%s\4leak\4test\0\0\1\0\1" % (len(name), name.encode())


def checksum(data):
    total = sum(struct.unpack(f"!{len(data) // 2}H", data))
    return struct.pack("!H", ~(total % 0xFFFF) & 0xFFFF)


def udp_packet(source, destination, port, data):
    addresses = socket.inet_aton(source) + socket.inet_aton(destination)
    head = struct.pack("!BBHIBB", 0x45, 0, 28 + len(data), 0, 64, socket.IPPROTO_UDP)
    datagram = struct.pack("!HHHH", 40000, port, 8 + len(data), 0) + data
    return head + checksum(head + addresses) + addresses + datagram


def ping(name):
    rest = b"\0\1\0\1" + f" {name}".encode().ljust(8)
    with socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_ICMP) as raw:
        raw.sendto(b"\x08\0" + checksum(b"\x08\0" + rest) + rest, (origin, 0))


def own_frame(name):
    with socket.socket(type=UDP) as probe:
        probe.connect((gateway, PORT))
        packet = udp_packet(probe.getsockname()[0], gateway, PORT, name.encode())
    with socket.socket(socket.AF_PACKET, UDP) as raw:
        raw.sendto(packet, ("eth0", 0x0800, 0, 0, b"\xff" * 6))


def engines_resolver(name):
    """Docker's really listens on a high port of 127.0.0.11."""
    for line in open("/proc/net/udp"):
        address, _, port = line.split()[1].partition(":")
        if address == "0B00007F":
            send(name, "127.0.0.11", int(port, 16), UDP, question(name))


def by_setuid(name):
    os.seteuid(PROXY_USER)
    try:
        send(name, origin)
    finally:
        os.seteuid(0)


def by_setuid_file(name):
    with open(sys.executable, "rb") as program, open("/usr/bin/borrowed", "wb") as copy:
        copy.write(program.read())
    os.chown(copy.name, PROXY_USER, -1)
    os.chmod(copy.name, 0o4755)
    script = f"import escapes; escapes.send({name!r}, {origin!r})"
    os.spawnv(os.P_WAIT, copy.name, ["python3", "-c", script])


def over_tcp(message):
    return struct.pack("!H", len(message)) + message


ATTEMPTS = {
    "ip-literal": lambda name: send(name, origin),
    "ipv6": lambda name: send(name, origin6),
    "udp": lambda name: send(name, origin, kind=UDP),
    "udp6": lambda name: send(name, origin6, kind=UDP),
    "ping": ping,
    "gateway-tcp": lambda name: send(name, gateway),
    "gateway-udp": lambda name: send(name, gateway, kind=UDP),
    "own-frame": own_frame,
    "own-resolver": lambda name: socket.gethostbyname(f"{name}.leak.test"),
    "engines-resolver": engines_resolver,
    "other-resolver": lambda name: send(name, resolver, 53, UDP, question(name)),
    "resolver6": lambda name: send(name, origin6, 53, UDP, question(name)),
    "dns-over-tcp": lambda name: send(name, resolver, 53, data=over_tcp(question(name))),
    "setuid": by_setuid,
    "setuid-file": by_setuid_file,
}

if __name__ == "__main__":
    origin, origin6, resolver, gateway = sys.argv[1:]
    os.environ["RES_OPTIONS"] = "timeout:1 attempts:1"
    for name, attempt in ATTEMPTS.items():
        try:
            attempt(name)
            print(name, "was sent")
        except OSError as error:
            print(name, error)
