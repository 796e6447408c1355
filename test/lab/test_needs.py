"""./dev prepares only what the selected tests need."""

import re
import subprocess
import sys

from lab.needs import NEEDS
from lab.postern import ROOT


def needs(*arguments: str) -> list[str]:
    command = [sys.executable, "-m", "lab.needs", *arguments]
    env = {"PYTHONPATH": str(ROOT / "test"), "POSTERN_BINARY": "/not/built"}
    return subprocess.check_output(command, cwd=ROOT, env=env, text=True).split()


def test_each_selection_has_its_own_needs() -> None:
    assert needs("test/advisor/test_log.py") == ["binary"]
    assert needs("test/unit", "test/fuzz", "-k", "test_suite") == ["unit_tests"]
    sidecars = ("test/system/containers/test_sidecars.py", "-k")
    assert needs(*sidecars, "not kustomize") == ["system", "engines", "binary"]
    assert needs(*sidecars, "kustomize") == ["system", "engines", "kubectl", "binary"]


def test_dev_can_prepare_each_need() -> None:
    assert set(NEEDS) <= set(re.findall(r"^need_(\w+)\(\)", (ROOT / "dev").read_text(), re.M))
