"""An ordinary user of the lab's host, with a home, a project, and postern on the PATH."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from lab.namespace import Word
from lab.network import Lab
from lab.postern import BINARY

USER = 4242
# Not under /tmp, which a sandbox has its own of. The mount over it is the lab's alone.
TOP = Path("/srv")


class Desk:
    """It takes real root. `shared` is a folder of the user's outside the home."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.home, self.shared = TOP / "home", TOP / "shared"
        self.project = self.home / "app"
        self.state = self.home / ".local/state/postern"
        self.postern = TOP / "postern"
        self.origin_ca = TOP / "origin-ca.crt"
        self.env = {"HOME": str(self.home), "PATH": f"{self.home}/bin:/usr/bin:/usr/sbin:{TOP}"}
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "desk", TOP], check=True)
        lab.on_close(lambda: subprocess.run(["umount", "--lazy", TOP], check=True))
        self.postern.touch()
        subprocess.run(["mount", "--bind", BINARY, self.postern], check=True)
        shutil.copy(lab.origin_ca.certificate, self.origin_ca)
        self.folder(self.project)
        self.folder(self.shared)

    def folder(self, path: Path) -> Path:
        if not path.exists():
            self.folder(path.parent)
            path.mkdir()
            os.chown(path, USER, USER)
        return path

    def write(self, path: Path, content: str | bytes, mode: int = 0o644) -> Path:
        self.folder(path.parent)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        os.chown(path, USER, USER)
        path.chmod(mode)
        return path

    def _as_user(self, options: dict[str, Any]) -> dict[str, Any]:
        usual = {"user": USER, "group": USER, "extra_groups": [], "start_new_session": True}
        env = {**self.env, **options.get("env", {})}
        return {**usual, "cwd": self.project, **options, "env": env}

    def run(self, *command: Word, **options: Any) -> subprocess.CompletedProcess[Any]:
        return self.lab.host.run(*command, **self._as_user(options))

    def must(self, *command: Word, **options: Any) -> str:
        return self.lab.host.must(*command, **self._as_user(options))

    def start(self, *command: Word, **options: Any) -> subprocess.Popen[Any]:
        return self.lab.host.start(*command, **self._as_user(options))
