"""The archive, in bare roots, for a user who has no right to install anything."""

import json
import shutil
from pathlib import Path

import pytest
from support import need_root, skip
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy

from lab.debian import BARE_ROOT, BARE_ROOT_13, Debian
from lab.postern import ROOT

ARCHIVE = ROOT / "build" / "postern.tar.gz"
POLICY = policy(endpoint(rules=[allow("GET", "/open")]), binaries=["/usr/bin/curl"])
APT = "DEBIAN_FRONTEND=noninteractive apt-get -qq --no-install-recommends"
# As on a system that is not Debian's: older than the archive, with its roots in another place.
FOREIGN = """printf '#!/bin/sh\\necho glibc 2.28\\n' >/usr/bin/getconf
    mkdir -p /etc/pki/tls/certs
    mv /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt
    rm -r /usr/lib/ssl /etc/ssl"""
SYSTEMS = {"12": (BARE_ROOT, ""), "13": (BARE_ROOT_13, ""), "foreign": (BARE_ROOT_13, FOREIGN)}


@pytest.mark.parametrize("system", SYSTEMS)
def test_an_ordinary_user_unpacks_it_and_confines_a_command(lab, system):
    need_root("a root of its own")
    bare_root, change = SYSTEMS[system]
    if not (bare_root.exists() and ARCHIVE.exists()):
        skip("needs the archive and a bare root, which ./dev test --system makes")
    origin = Origin(lab)
    debian = Debian(lab, bare_root)
    debian.allow_sandboxes()
    debian.must(f"{APT} install git curl ca-certificates; useradd -m me")
    with open(debian.root / "etc/ssl/certs/ca-certificates.crt", "a") as roots:
        roots.write(Path(lab.origin_ca.certificate).read_text())
    debian.must(change)
    shutil.copy(ARCHIVE, debian.root / "tmp")
    (debian.root / "tmp/policy.yaml").write_text(POLICY)

    def user(script):
        (debian.root / "tmp/script").write_text(script)
        login = "setpriv --reuid me --regid me --init-groups --reset-env"
        return debian.must(f"cd /home/me; {login} env PATH=/home/me/bin:/usr/bin sh -e /tmp/script")

    said = user(f"""mkdir 'any folder' bin app; tar -xzf /tmp/postern.tar.gz -C 'any folder'
        ln -s "$PWD/any folder"/postern-*/bin/postern bin
        cd app; git init -q; postern --version; postern init >/dev/null
        postern run --policy /tmp/policy.yaml -- sh -c 'echo > made
            curl -sS https://{HOST}/open; echo; curl -sS https://{HOST}/closed'
        postern undo; test ! -e made""")
    assert said.startswith("postern 0.2.0\nok\n") and "no_rule_matched" in said

    said = user(f"""postern serve --policy /tmp/policy.yaml --identity proc >audit 2>said &
        until grep -q ready: said; do kill -0 $!; sleep 0.05; done
        LD_DEBUG=libs postern --version 2>&1 | grep -c 'init: .*any folder.*/libc.so' || true
        eval "$(postern env)"; curl -sS https://{HOST}/open; echo
        kill $!; wait $!; cat audit""")
    own_libc, reply, record = said.splitlines()
    assert (own_libc != "0", reply) == (system == "foreign", "ok")
    assert json.loads(record)["binary"] == "/usr/bin/curl"
    assert [seen.target for seen in origin.requests] == ["/open"] * 2
