"""The real binary, serving in a lab."""

import functools
import json
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lab.namespace import Word, wait_for
from lab.network import TRANSPARENT_PORT, Lab

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("POSTERN_BINARY", ROOT / "build" / "postern")).resolve()
EXPLICIT_PORT = 3128
TRUST_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO")
# A sanitized postern reads it, and it is there only while ./dev sanitize runs.
SANITIZER_OPTIONS = BINARY.with_name("sanitizer.options")


@functools.cache
def is_sanitized(kind: str = "[at]san") -> bool:
    """./dev collects the tests before it builds the binary."""
    return BINARY.exists() and bool(re.search(f"__{kind}_init".encode(), BINARY.read_bytes()))


class Postern:
    """Runs in the lab's host, trusts its origins, and has the workload trust it.

    `config` holds keys of the configuration file, each in place of the lab's own. Mappings are
    merged one level down. `prefix` is a command to run it under.
    """

    def __init__(
        self,
        lab: Lab,
        policy: str,
        *flags: Word,
        config: Mapping[str, Any] | None = None,
        env: Mapping[str, str] | None = None,
        prefix: tuple[Word, ...] = (),
    ) -> None:
        self._lab = lab
        self.folder = Path(tempfile.mkdtemp(prefix="postern-", dir=lab.folder))
        self.policy = self.folder / "policy.yaml"
        self.config = self.folder / "postern.yaml"
        self.audit_log = self.folder / "audit.jsonl"
        self.ca = self.folder / "state" / "ca.crt"
        self.policy.write_text(policy)
        self.audit_log.touch()
        self.configure(config or {})
        self._command = (*prefix, BINARY, "serve", "--config", self.config, *flags)
        self._env = env
        (self.folder / "stderr").touch()
        self.process = self._start()
        if SANITIZER_OPTIONS.exists():
            lab.on_close(self._stop_at_once)
        lab.workload.env.update(dict.fromkeys(TRUST_VARIABLES, str(self.ca)))

    def _start(self, *flags: Word) -> subprocess.Popen[Any]:
        before = len(self.stderr())
        with open(self.folder / "stderr", "a") as stderr:
            process = self._lab.host.start(*self._command, *flags, env=self._env, stderr=stderr)
        wait_for(
            lambda: "ready:" in self.stderr()[before:] or process.poll() is not None, "postern"
        )
        if process.poll() is not None:
            raise RuntimeError(self.stderr()[before:])
        return process

    def start_another(self, *flags: Word) -> subprocess.Popen[Any]:
        """Runs the same command with more flags. Gives the process that this one stood for."""
        old, self.process = self.process, self._start(*flags)
        return old

    def configure(self, config: Mapping[str, Any]) -> None:
        """Writes the configuration file."""
        merged: dict[str, Any] = {
            "policy": self.policy.name,
            "state_dir": "state",
            "audit_log": self.audit_log.name,
            "identity": "proc",
            "listen": {
                "explicit": f"0.0.0.0:{EXPLICIT_PORT}",
                "transparent": [f"0.0.0.0:{TRANSPARENT_PORT}", f"[::]:{TRANSPARENT_PORT}"],
            },
            "upstream": {"ca": str(self._lab.origin_ca.certificate)},
        }
        for key, value in config.items():
            merged[key] = {**merged.get(key, {}), **value} if isinstance(value, dict) else value
        self.config.write_text(json.dumps(merged, indent=1, default=str))

    def stderr(self) -> str:
        return (self.folder / "stderr").read_text()

    def records(self, **wanted: object) -> list[dict[str, Any]]:
        """The audit records so far that have these values: decisions, unless `event` is one."""
        records = map(json.loads, self.audit_log.read_text().split("\n")[:-1])
        of_the_sort = (one for one in records if one.get("event") == wanted.get("event"))
        return [one for one in of_the_sort if wanted.items() <= one.items()]

    def record(self, **wanted: object) -> dict[str, Any]:
        """Waits for the first such record."""
        return wait_for(lambda: self.records(**wanted), f"an audit record with {wanted}")[0]

    def admin(self, path: str) -> str:
        return self._lab.host.must("curl", "-sS", f"http://127.0.0.1:9901{path}")

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels."""
        samples = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.admin("/metrics"), re.MULTILINE)
        pairs = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for have, value in samples if all(pair in have for pair in pairs))

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(60)

    def _stop_at_once(self) -> None:
        """Leaks are looked for at exit, which the lab's SIGKILL would skip."""
        # The second request to stop cuts the drain short.
        for number in (signal.SIGCONT, signal.SIGTERM, signal.SIGINT):
            self.process.send_signal(number)
        self.process.wait(120)
