"""Replicas, and an origin that counts the bytes that reach it."""

import http.client
import socket
import threading

from support.policies import HOST, allow, endpoint, policy

from lab.namespace import wait_for
from lab.network import GATEWAY, ORIGIN

OTHER, SINK = "other.example.test", "sink.example.test"
SINK_PORT = 9000
POLICY = policy(
    *(endpoint(host, port, rules=[allow()]) for host in (HOST, OTHER) for port in (80, 443)),
    endpoint(SINK, SINK_PORT, tls="skip"),
)


class Replica:
    """A postern with ports of its own. start() has another take its place."""

    def __init__(self, lab, serve, number=0, env=None, **config):
        self._lab, self._serve, self._env = lab, serve, env
        self.port, self._admin = 3128 + number, 9901 + number
        listen = {"explicit": f"0.0.0.0:{self.port}", "transparent": "off", "admin": self._admin}
        self.config = {"listen": listen, "identity": "off", "workers": 2, **config}
        self.start()

    def start(self):
        self.postern = self._serve(POLICY, redirect=False, config=self.config, env=self._env)

    def kill(self):
        self.postern.process.kill()
        self.postern.process.wait()

    def admin(self, path):
        return self._lab.host.must("curl", "-sS", f"http://127.0.0.1:{self._admin}{path}")

    def wait_until_ready(self):
        wait_for(lambda: self.admin("/readyz") == "ok\n", "readiness")

    def connect(self, source=None):
        with self._lab.workload.entered():
            return socket.create_connection((GATEWAY, self.port), 60, source and (source, 0))

    def send(self, body=None, url=f"http://{HOST}/", source=None):
        """The response, with its `text`. A list is sent in chunks."""
        client = http.client.HTTPConnection(GATEWAY)
        with self.connect(source) as client.sock:
            client.request("GET" if body is None else "POST", url, body)
            response = client.getresponse()
            response.text = response.read().decode()
        return response

    def status(self, *arguments, **options):
        return self.send(*arguments, **options).status

    def call_model(self):
        return self.send("{}", "http://inference.local/v1/chat/completions")

    def tunnel(self):
        client = self.connect()
        self._lab.on_close(client.close)
        place = f"{SINK}:{SINK_PORT}"
        client.sendall(f"CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n\r\n".encode())
        assert b" 200 " in client.recv(4096)
        return client


class Sink:
    """Reads whatever comes, and says nothing."""

    def __init__(self, lab, port=SINK_PORT):
        lab.name(SINK)
        self.counts = []
        self.open = set()
        with lab.outside.entered():
            self._listener = socket.create_server((ORIGIN, port))
        lab.on_close(self._listener.close)
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def total(self):
        return sum(self.counts)

    def _accept(self):
        while True:
            try:
                connection = self._listener.accept()[0]
            except OSError:
                return
            self.open.add(connection)
            self.counts.append(0)
            arguments = (connection, len(self.counts) - 1)
            threading.Thread(target=self._read, args=arguments, daemon=True).start()

    def _read(self, connection, index):
        try:
            while data := connection.recv(1 << 16):
                self.counts[index] += len(data)
        except OSError:
            pass  # A cut is a reset.
        connection.close()
        self.open.remove(connection)
