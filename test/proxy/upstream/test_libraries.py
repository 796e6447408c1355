"""What c-ares and OpenSSL do unless they are told otherwise."""

import socketserver
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dnslib
from support.clients import outcome
from support.origin import Origin, forget_names
from support.policies import HOST, endpoint, policy
from support.resolver import Resolver

from lab.namespace import wait_for
from lab.network import ORIGIN, OTHER_ORIGIN

URL = f"https://{HOST}/"
OK = (200, None)


def test_a_change_of_the_systems_resolver_is_followed_even_by_an_open_question(lab, serve):
    other = "other.example.test"
    Origin(lab, names=(HOST, other))
    forget_names()
    silent = Resolver(lab, {}, ignored=("A", "AAAA"), address=OTHER_ORIGIN)
    Resolver(lab, {HOST: [ORIGIN], other: [ORIGIN]})
    Path("/etc/resolv.conf").write_text(f"nameserver {OTHER_ORIGIN}\n")
    limits = {"dns_timeout": "10m"}
    serve(policy(endpoint(), endpoint(other)), config={"limits": limits}, redirect=False)
    with ThreadPoolExecutor() as pool:
        early = pool.submit(outcome, lab, URL)
        wait_for(lambda: silent.asked, "the first question")
        Path("/etc/resolv.conf").write_text(f"nameserver {ORIGIN}\n")
        assert [outcome(lab, f"https://{other}/"), early.result()] == [OK, OK]


class TooLongForUdp(socketserver.BaseRequestHandler):
    def handle(self):
        reply = dnslib.DNSRecord.parse(self.request[0]).reply()
        reply.header.tc = 1
        self.request[1].sendto(reply.pack(), self.client_address)


class OverTcp(socketserver.StreamRequestHandler):
    def handle(self):
        while size := int.from_bytes(self.rfile.read(2)):
            reply = dnslib.DNSRecord.parse(self.rfile.read(size)).reply()
            if reply.q.qtype == dnslib.QTYPE.A:
                reply.add_answer(*dnslib.RR.fromZone(f"{HOST}. 60 A {ORIGIN}"))
            self.wfile.write(len(reply.pack()).to_bytes(2) + reply.pack())


def test_a_truncated_answer_is_asked_for_again_over_tcp(lab, serve):
    Origin(lab)
    forget_names()
    for kind, handler in (socketserver.UDPServer, TooLongForUdp), (socketserver.TCPServer, OverTcp):
        with lab.outside.entered():
            server = kind((ORIGIN, 53), handler)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        lab.on_close(server.server_close)
        lab.on_close(server.shutdown)
    serve(policy(endpoint()), config={"upstream": {"resolvers": [ORIGIN]}}, redirect=False)
    assert outcome(lab, URL) == OK


def test_a_certificates_common_name_is_no_identity(lab, serve):
    origin = Origin(lab)
    file, key = lab.folder / "only-cn.crt", lab.folder / "only-cn.key"
    words = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc
        -subj /CN={HOST} -addext basicConstraints=CA:FALSE -out {file} -keyout {key}
        -CA {lab.origin_ca.certificate} -CAkey {lab.origin_ca.key}"""
    subprocess.run(words.split(), check=True, capture_output=True)
    origin.tls.load_cert_chain(file, key)
    postern = serve(policy(endpoint()), redirect=False)
    assert outcome(lab, URL) == (502, "upstream_tls")
    assert origin.requests == [] and postern.record(reason="upstream_tls")
