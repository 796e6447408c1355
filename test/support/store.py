"""Debian's redis-server, on the loopback of the lab's host."""

import tempfile
from pathlib import Path

from lab.namespace import wait_for


class Store:
    """It keeps its data across stop() and start(). `options` are redis-server's."""

    def __init__(self, lab, *options, password=None, tls=False, port=6379, where=None):
        self._where = where or lab.host
        self.folder = Path(tempfile.mkdtemp(prefix="store-", dir=lab.folder))
        self.url = f"{'rediss' if tls else 'redis'}://localhost:{port}"
        self._options = ["--bind", "127.0.0.1", "--dir", self.folder, "--logfile", "log", *options]
        self._client = ["redis-cli", "-p", port]
        if tls:
            certificate, key = lab.origin_ca.issue("localhost")
            self._options += ["--port", 0, "--tls-port", port, "--tls-auth-clients", "no"]
            self._options += ["--tls-cert-file", certificate, "--tls-key-file", key]
            self._client += ["--tls", "--cacert", lab.origin_ca.certificate]
        else:
            self._options += ["--port", port]
        if password:
            self._options += ["--requirepass", password]
            self._client += ["--no-auth-warning", "-a", password]
        self.start()

    def start(self):
        self.process = self._where.start("redis-server", *self._options)
        wait_for(lambda: "PONG" in self._where.run(*self._client, "ping").stdout, "the store")

    def stop(self):
        self.command("save")
        self.process.kill()
        self.process.wait()

    def command(self, *words):
        return self._where.must(*self._client, *words).strip()
