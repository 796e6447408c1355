"""A throw-away certificate authority for origins."""

import subprocess
from pathlib import Path


def _make_certificate(stem: Path, subject: str, *options: str | Path) -> tuple[Path, Path]:
    certificate, key = Path(f"{stem}.crt"), Path(f"{stem}.key")
    fixed = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2".split()
    subprocess.run(
        [*fixed, "-subj", f"/CN={subject}", "-out", certificate, "-keyout", key, *options],
        check=True,
        capture_output=True,
    )
    return certificate, key


class Authority:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._issued = 0
        self.certificate, self.key = _make_certificate(
            folder / "ca", folder.name, "-addext", "keyUsage=critical,keyCertSign"
        )

    def issue(self, *names: str) -> tuple[Path, Path]:
        """A certificate for these names and addresses, and its key."""
        self._issued += 1
        kinds = (f"{'IP' if ':' in name or name[-1].isdigit() else 'DNS'}:{name}" for name in names)
        return _make_certificate(
            self._folder / f"origin-{self._issued}",
            "origin",
            *("-CA", self.certificate, "-CAkey", self.key),
            *("-addext", "basicConstraints=CA:FALSE"),
            *("-addext", f"subjectAltName={','.join(kinds)}"),
        )
