"""`postern init` and `postern run`, and nothing else, with the real package managers."""

import json
import os
import re
from pathlib import Path

from support import skip
from support.registries import CHECKSUMS, FILES, INDEX, OTHER_INDEX, PACKAGES, STORAGE, Registry

UV = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "postern/uv/bin/uv"
TOKEN = "made-up-token-0123456789"
CRATE = '[package]\nname = "app"\nversion = "1.0.0"\n[lib]\npath = "lib.rs"\n[dependencies]\n'
PIP = "pip install -q --target lib"


def init(box):
    result = box.run("postern", "init")
    print(result.stdout, result.stderr)
    assert result.returncode == 0 and "warning" not in result.stderr
    return result


def records(box):
    logs = box.state.glob("**/*.jsonl")
    every = [json.loads(line) for log in logs for line in log.read_text().splitlines()]
    return [one for one in every if "decision" in one]


def refused(box):
    denied = (one for one in records(box) if one["decision"] != "allow")
    return {(one.get("method"), one["host"]) for one in denied}


def followed(box):
    return {one["policy"] for one in records(box) if one["host"] == STORAGE}


def kept_by_postern(box):
    folders = (box.state, box.home / ".config/postern")
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return b"".join(file.read_bytes() for file in files)


def test_npm(box):
    registry = Registry(box.lab)
    registry.add_npm(("ms", "first"), files=FILES)
    registry.add_npm(["@acme/second"], index=f"{OTHER_INDEX}/npm", files=f"{OTHER_INDEX}/npm")
    registry.tokens[OTHER_INDEX] = f"Bearer {TOKEN}"
    settings = (
        f"registry=https://{INDEX}",
        f"@acme:registry=https://{OTHER_INDEX}/npm/",
        f"//{OTHER_INDEX}/npm/:_authToken = ${{ACME_TOKEN}}",
        "//elsewhere.example.test/:_authToken=another-token",
        "save-exact=true",
    )
    box.write(box.home / ".npmrc", "\r\n".join(settings))
    box.env["ACME_TOKEN"] = TOKEN
    box.write(box.project / "package.json", '{"name": "app", "version": "1.0.0"}')
    assert "npm" not in init(box).stderr

    script = """set -e; npm install --silent first; npm install --silent @acme/second
        node -e 'require("first"); require("@acme/second")'; env > ~/environment"""
    assert box.output(script).split() == ["first", "@acme/second"]
    saved = json.loads((box.project / "package.json").read_text())["dependencies"]
    assert saved["first"] == "1.0.0"
    assert refused(box) == set() and followed(box) == {"npm"}
    assert set(registry.seen("POST")) == {f"{INDEX}/-/npm/v1/security/advisories/bulk"}
    assert not re.search(f"{TOKEN}|another-token".encode(), kept_by_postern(box))

    place = f"//{OTHER_INDEX}/npm/"
    publish = f"npm publish --registry https:{place} --{place}:_authToken=x"
    assert "403" in box.sh(publish).stderr
    assert refused(box) == {("PUT", OTHER_INDEX)} and registry.seen("PUT") == []

    box.write(box.home / ".npmrc", "")  # As after `npm logout`.
    assert box.output("npm view first version") == "1.0.0"


def test_pip_behind_a_shim(box):
    registry = Registry(box.lab)
    registry.add_python(("pip", "first"))
    registry.add_python(["second"], index=f"{OTHER_INDEX}/simple", files=CHECKSUMS)
    version = box.home / ".pyenv/versions/3.11.0"
    python = box.write(version / "bin/python3", Path("/usr/bin/python3").read_bytes(), 0o755)
    start = "import sys; from pip._internal.cli.main import main; sys.exit(main())"
    box.write(version / "bin/pip", f"#!{python}\n{start}", 0o755)
    shim = f'#!/usr/bin/env bash\nexec {version}/bin/pip "$@"'
    shims = box.write(box.home / ".pyenv/shims/pip", shim, 0o755).parent
    box.env["PATH"] = f"{shims}:{box.env['PATH']}"
    box.write(box.home / ".config/pip/pip.conf", f"[global]\nindex-url = https://{INDEX}/simple")
    box.env["PIP_EXTRA_INDEX_URL"] = f"https://me:{TOKEN}@{OTHER_INDEX}/simple/"
    report = init(box)
    assert f"the login in the URL of {OTHER_INDEX}" in report.stderr
    assert "advert" not in report.stdout and TOKEN not in report.stdout + report.stderr

    script = f"set -e; {PIP} first; {PIP} second; cd lib; python3 -c 'import first, second'"
    assert box.output(script).split() == list(PACKAGES)
    assert any(place.endswith(".whl.metadata") for place in registry.seen("GET"))
    assert refused(box) == set() and TOKEN.encode() not in kept_by_postern(box)
    assert "binary_not_allowed" in box.output(f"bash -c 'curl -s https://{INDEX}/simple/; true'")


def test_uv(box):
    if not UV.exists():
        skip("needs uv, which ./dev installs with micromamba")
    box.write(box.home / "bin/uv", UV.read_bytes(), 0o755)
    registry = Registry(box.lab)
    registry.add_python(PACKAGES)
    box.write(
        box.home / ".config/uv/uv.toml",
        f'[[index]]\nurl = "https://{INDEX}/simple"\ndefault = true',
    )
    box.write(box.project / "pyproject.toml", '[project]\nname = "app"\nversion = "1"')
    assert "uv" not in init(box).stderr

    script = "uv add first && uv pip install second && .venv/bin/python -c 'import first, second'"
    assert box.output(script).split() == list(PACKAGES)
    assert refused(box) == set()

    file = "second-1.0-py3-none-any.whl"
    [wheel] = (page[0] for place, page in registry.pages.items() if place.endswith(file))
    box.write(box.project / "dist" / file, wheel)
    assert box.sh(f"uv publish -t x --publish-url https://{INDEX}/legacy/").returncode != 0
    assert refused(box) == {("POST", INDEX)} and registry.seen("POST") == []


def test_go(box):
    registry = Registry(box.lab)
    box.must("go", "env", "-w", f"GOSUMDB={registry.add_modules()}")
    box.env["GOPROXY"] = f"https://{INDEX},direct"
    box.write(box.project / "go.mod", "module app\ngo 1.19\n")
    assert " go's" not in init(box).stderr

    box.output(" && ".join(f"go get code.example.test/{name}" for name in PACKAGES))
    assert f"{CHECKSUMS}/lookup/code.example.test/second@v1.0.0" in registry.seen("GET")
    assert refused(box) == set() and followed(box) == {"go"}

    assert "403" in box.sh(f"GOPROXY=https://{STORAGE}/mine go list -m a.example.test/b@v1").stderr
    assert not any("mine" in place for place in registry.seen("GET"))


def test_cargo(box):
    registry = Registry(box.lab)
    registry.add_crates(["first"], index=f"{INDEX}/index")
    registry.add_crates(["second"], index=OTHER_INDEX, dl=FILES + "/own/c-{crate}-{version}.crate")
    settings = f"""
        source.crates-io.replace-with = "mirror"
        source.mirror.registry = "sparse+https://{INDEX}/index/"
        registries.own = {{index = "sparse+https://{OTHER_INDEX}/", token = "{TOKEN}"}}"""
    box.write(box.home / ".cargo/config.toml", settings)
    box.write(box.project / "lib.rs", "extern crate first;")
    box.write(box.project / "Cargo.toml", CRATE + 'first = "1"\n')
    assert "cargo" not in init(box).stderr

    box.output("set -e; cargo check; cargo add second --registry own; cargo fetch")
    assert 'name = "second"' in (box.project / "Cargo.lock").read_text()
    assert refused(box) == set() and followed(box) == {"cargo"}
    assert TOKEN.encode() not in kept_by_postern(box)

    box.write(box.project / "Cargo.toml", CRATE)
    publish = "CARGO_REGISTRIES_OWN_TOKEN=x cargo publish --registry own --no-verify"
    assert "403" in box.sh(publish).stderr
    assert refused(box) == {("PUT", OTHER_INDEX)} and registry.seen("PUT") == []


def test_the_default_indexes_are_named_when_down_and_added_when_up(box):
    problems = init(box).stderr
    down = r"(\w+)'s \w+ https://(\S+) does not answer .*`postern init` again"
    places = dict(re.findall(down, problems))
    assert places.keys() == {"npm", "pip", "go", "cargo"}
    [policy] = (box.home / ".config/postern").rglob("policy.yaml")
    hosts = [place.split("/")[0] for place in places.values()]
    assert all(host in policy.read_text() for host in hosts)

    registry = Registry(box.lab, *hosts)
    registry.add_npm(["first"], index=places["npm"], files=places["npm"])
    registry.add_python(("pip", "first"), index=places["pip"])
    registry.add_crates(["first"], index=places["cargo"], dl=f"{OTHER_INDEX}/crates")
    assert init(box).stderr == ""
    box.write(box.project / "lib.rs", "")
    box.write(box.project / "Cargo.toml", CRATE + 'first = "1"\n')
    box.output(f"set -e; npm install first; {PIP} first; cargo fetch")
    assert refused(box) == set()
    assert "Nothing to add" in init(box).stdout


def test_an_index_that_is_local_locked_or_failing_is_named(box):
    registry = Registry(box.lab)
    registry.tokens[INDEX] = TOKEN
    registry.pages[f"{OTHER_INDEX}/config.json"] = ("", 503)
    box.env["npm_config_registry"] = "http://localhost:4873"
    box.env["PIP_INDEX_URL"] = f"https://{INDEX}/simple"
    box.env["CARGO_REGISTRIES_OWN_INDEX"] = f"sparse+https://{OTHER_INDEX}/"
    box.env["GOPROXY"], box.env["GOSUMDB"] = "off", "off"
    report = init(box)
    assert "add 4873 to sandbox.host_ports" in report.stderr and "localhost" not in report.stdout
    assert f"https://{INDEX}/simple does not answer (it asks for a login" in report.stderr
    assert f"https://{OTHER_INDEX} does not answer (status 503)" in report.stderr
    script = "go env GOPROXY; echo $CARGO_REGISTRIES_OWN_INDEX"
    assert box.output(script).split() == ["off", f"sparse+https://{OTHER_INDEX}/"]
