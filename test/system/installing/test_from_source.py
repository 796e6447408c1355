"""A clone is built and installed as docs/reference/installing.md says, and then removed."""

import os
import re
import shutil
import subprocess

from support.clients import curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy

import lab.postern as postern_module
from lab.postern import ROOT


def shell(script, where, **variables):
    result = subprocess.run(
        ["bash", "-ec", script], cwd=where, env=os.environ | variables, capture_output=True
    )
    assert result.returncode == 0, (result.stdout + result.stderr).decode()[-4000:]


def test_a_clone_installs_to_a_prefix_and_serves_from_there(lab, serve, tmp_path, monkeypatch):
    # A repository of the files as they are now, for which the compiler's cache is full.
    git = f"git -c user.name=test -c user.email=test@example.test --git-dir {tmp_path}/source.git"
    shell(f"{git} init --bare; {git} --work-tree . add .; {git} --work-tree . commit -m All", ROOT)
    shell(f"git clone file://{tmp_path}/source.git clone", tmp_path)
    page = (ROOT / "docs/reference/installing.md").read_text()
    script = re.search(r"## From source\n.*?```sh\n(.*?)```", page, re.DOTALL)[1]
    prefix = tmp_path / "a prefix"
    shell(script.replace("~/.local", '"$PREFIX"'), tmp_path / "clone", PREFIX=str(prefix))
    shutil.rmtree(tmp_path / "clone")

    for name in ("man/man1/postern.1", "postern/policy.schema.json", "doc/postern/README.md"):
        assert (prefix / "share" / name).stat().st_size > 1000
    monkeypatch.setattr(postern_module, "BINARY", prefix / "bin/postern")
    monkeypatch.chdir(prefix)
    lab.host.must("bin/postern", "check", "share/postern/examples/first.yaml")
    Origin(lab)
    postern = serve(policy(endpoint(rules=[allow("GET")]), binaries=["/usr/bin/curl"]))
    assert postern.process.args[0] == str(prefix / "bin/postern")
    assert curl(lab, f"https://{HOST}/").body == "ok"
    assert curl(lab, "-XDELETE", f"https://{HOST}/").reason == "no_rule_matched"
    assert postern.record(decision="deny")["binary"] == "/usr/bin/curl"
