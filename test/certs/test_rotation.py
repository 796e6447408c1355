"""A reload replaces the CA, and for a while a client may trust either."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support import postern as command
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, everything

from lab.namespace import wait_for

URL = f"https://{HOST}/"
FETCH = f"fetch('{URL}').then(reply => process.exit(reply.status == 200 ? 0 : 1))"


def make_ca(name, pathlen=None, issuer=None):
    """With a path length of 0 and no issuer, it is like the CA of release 0.1.0."""
    limit = "" if pathlen is None else f",pathlen:{pathlen}"
    words = (
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} "
        f"-keyout {name}.key -out {name}.crt -config /dev/null "
        f"-addext basicConstraints=critical,CA:TRUE{limit} -addext keyUsage=critical,keyCertSign "
        "-addext subjectKeyIdentifier=hash -addext authorityKeyIdentifier=keyid:always"
    ).split()
    above = ["-CA", f"{issuer}.crt", "-CAkey", f"{issuer}.key"] if issuer else []
    subprocess.run(words + above, check=True, capture_output=True)
    cert = Path(f"{name}.crt").resolve()
    if issuer:
        cert.write_text(cert.read_text() + Path(f"{issuer}.crt").read_text())
    return {"cert": cert, "key": cert.with_suffix(".key")}


def works_with(lab, file):
    return curl(lab, "--cacert", file, "--capath", "/nowhere", URL).status == 200


def reload(postern):
    return command("reload", "--config", postern.config)


@pytest.mark.parametrize("old_one", ["current", "of 0.1.0"])
def test_posterns_own_ca_is_rotated_and_either_is_enough_for_a_while(lab, serve, old_one):
    Origin(lab)
    state, published = lab.folder / "state", lab.folder / "run/sidecar"
    if old_one != "current":
        state.mkdir()
        for file in make_ca("ca", pathlen=0).values():
            shutil.copy(file, state)
    config = {"state_dir": state, "watch": False}
    postern = serve(everything(), "--sidecar", "--runtime-dir", published.parent, config=config)
    command("env", "--config", postern.config)
    old = Path(shutil.copy(state / "ca.crt", "old.crt"))
    printed = command("ca", "--rotate", "--config", postern.config).stdout
    new = Path(shutil.copy(state / "ca.crt", "new.crt"))
    assert printed == new.read_text() + old.read_text()
    assert (works_with(lab, old), works_with(lab, new)) == (True, False)

    assert "changed the CA, and the old one is published beside it" in reload(postern).stdout
    for folder in (published, state / "public/host"):
        files = [file.read_text() for file in folder.iterdir() if "BEGIN" in file.read_text()]
        assert len(files) == 2 and all(text.startswith(printed) for text in files)
    assert reload(postern).stdout == "reloaded\n"
    postern.start_another("--take-over")
    for file in (old, new):
        assert works_with(lab, file)
        lab.workload.must("node", "-e", FETCH, env={"NODE_EXTRA_CA_CERTS": str(file)})
        lab.workload.must("git", "ls-remote", URL, env={"GIT_SSL_CAINFO": str(file)})

    postern.configure({**config, "ca": {"overlap": "1s"}})
    assert reload(postern).returncode == 0
    wait_for(lambda: not works_with(lab, old), "the end of the overlap")
    assert works_with(lab, new) and (published / "ca.crt").read_text() == new.read_text()
    assert not (state / "ca.retired.json").exists()


def test_the_operators_ca_is_followed_as_far_as_its_path_length_allows(lab, serve):
    Origin(lab)
    first, second = make_ca("first"), make_ca("second", pathlen=0)
    postern = serve(everything(), config={"ca": first})
    old = shutil.copy(first["cert"], "old.crt")

    shutil.copy(second["key"], first["key"])
    refused = reload(postern)
    assert refused.returncode == 1 and "is not the key of" in refused.stderr
    assert works_with(lab, old)
    shutil.copy(second["cert"], first["cert"])
    wait_for(lambda: works_with(lab, second["cert"]), "the watcher")
    assert works_with(lab, old) and postern.metric("postern_retired_cas") == 1
    assert "PRIVATE" not in (postern.ca.parent / "ca.retired.json").read_text()
    assert "is your own" in command("ca", "--rotate", "--config", postern.config).stderr

    third = make_ca("third", pathlen=0)
    postern.configure({"ca": third})
    wait_for(lambda: "neither may sign the other" in postern.stderr(), "the reload")
    assert (works_with(lab, second["cert"]), works_with(lab, third["cert"])) == (True, False)
    postern.configure({"ca": {**third, "overlap": "off"}})
    assert reload(postern).returncode == 0
    assert (works_with(lab, second["cert"]), works_with(lab, third["cert"])) == (False, True)

    root = make_ca("root")
    for name, overlap in (("one", "off"), ("two", "1h")):
        postern.configure({"ca": {**make_ca(name, pathlen=0, issuer="root"), "overlap": overlap}})
        assert reload(postern).returncode == 0 and works_with(lab, root["cert"])
    assert command("ca", "--config", postern.config).stdout.count("BEGIN") == 3
