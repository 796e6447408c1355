"""Debian's nginx, in one process."""

import tempfile
from pathlib import Path

from lab.namespace import Namespace, Word, wait_for
from lab.network import Lab

TEMPORARY_PATHS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


class Nginx:
    """`http` is the inside of that block. `prefix` is a command to run it under."""

    def __init__(
        self, lab: Lab, http: str, where: Namespace | None = None, prefix: tuple[Word, ...] = ()
    ) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="nginx-", dir=lab.folder))
        paths = " ".join(f"{name}_temp_path {name};" for name in TEMPORARY_PATHS)
        (self.folder / "nginx.conf").write_text(
            "daemon off; master_process off; user root root; pid nginx.pid;\n"
            "worker_rlimit_nofile 65536; events { worker_connections 30000; }\n"
            f"http {{ {paths}\n{http}\n}}\n"
        )
        self.process = (where or lab.outside).start(
            *prefix, "nginx", "-p", self.folder, "-c", "nginx.conf", "-e", "error.log"
        )
        # It writes this file once it listens.
        wait_for(
            lambda: (self.folder / "nginx.pid").exists() or self.process.poll() is not None, "nginx"
        )
        if self.process.poll() is not None:
            raise RuntimeError((self.folder / "error.log").read_text())


def tls_settings(lab: Lab, *names: str) -> str:
    certificate, key = lab.origin_ca.issue(*names)
    return (
        f"ssl_protocols TLSv1.2 TLSv1.3; ssl_certificate {certificate}; ssl_certificate_key {key};"
    )
