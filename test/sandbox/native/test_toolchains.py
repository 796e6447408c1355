"""What is on the user's PATH works in the sandbox, and the tokens beside it stay outside."""

import sys
from pathlib import Path

SHELL = Path("/usr/bin/dash").read_bytes()


def tool(box, path, script):
    return box.write(box.home / path, f"#!/bin/sh\n{script}\n", 0o755)


def link(box, path, target):
    (box.folder(path.parent) / path.name).symlink_to(target)


def install_toolchains(box):
    """Each is laid out as its installer does it. Gives the folders for PATH."""
    home = box.home

    def reading(path, *files):
        for file in files:
            box.write(home / file, "part")
        tool(box, path, "cat " + " ".join(str(home / file) for file in files))

    node = ".nvm/versions/node/v22.0.0"
    reading(f"{node}/bin/node", f"{node}/include/node/node.h")
    reading(f"{node}/lib/node_modules/npm/bin/npm-cli.js", f"{node}/lib/node_modules/npm/index.js")
    link(box, home / node / "bin/npm", "../lib/node_modules/npm/bin/npm-cli.js")

    tool(box, ".cargo/bin/rustup", 'cd "${RUSTUP_HOME:-$HOME/.rustup}" && '
         "mkdir -p update-hashes && exec toolchains/$(cat settings.toml)/bin/cargo")
    link(box, home / ".cargo/bin/cargo", "rustup")
    box.write(home / ".rustup/settings.toml", "stable")
    reading(".rustup/toolchains/stable/bin/cargo", ".rustup/toolchains/stable/lib/std.rlib")

    tool(box, ".pyenv/shims/pip", f"cd {home}/.pyenv && ls versions && "
         "exec versions/$(cat version)/bin/pip")
    box.write(home / ".pyenv/version", "3.12")
    reading(".pyenv/versions/3.12/bin/pip", ".pyenv/versions/3.12/lib/os.py")

    tool(box, ".asdf/shims/ruby", 'exec "${ASDF_DATA_DIR:-$HOME/.asdf}"/installs/ruby/'
         "$(cut -d' ' -f2 ~/.tool-versions)/bin/ruby")
    box.write(home / ".tool-versions", "ruby 3.3\n")
    reading(".asdf/installs/ruby/3.3/bin/ruby", ".asdf/installs/ruby/3.3/lib/set.rb")

    reading("sdk/go/bin/go", "sdk/go/pkg/tool/compile", "sdk/go/src/fmt/print.go")
    reading("conda/bin/conda", "conda/conda-meta/history", "conda/lib/conda.py")
    maven = ".sdkman/candidates/maven"
    reading(f"{maven}/3.9/bin/mvn", f"{maven}/3.9/boot/a.jar", f"{maven}/3.9/conf/logging/a")
    link(box, home / maven / "current", "3.9")

    tool(box, ".local/bin/uv", "true")
    managed = box.write(home / ".local/share/uv/python/cpython-3.13/bin/python", SHELL, 0o755)
    link(box, box.project / ".venv/bin/python", managed)
    pipx = home / ".local/share/pipx/venvs/black"
    box.write(pipx / "pyvenv.cfg", "")
    box.write(pipx / "lib/black.py", "")
    link(box, pipx / "bin/python", box.write(box.shared / "python/bin/python", SHELL, 0o755))
    box.write(pipx / "bin/black", f"#!{pipx}/bin/python\ncat {pipx}/lib/black.py", 0o755)
    link(box, home / ".local/bin/black", pipx / "bin/black")
    version = "python{}.{}".format(*sys.version_info)
    box.write(home / f".local/lib/{version}/site-packages/users_own.py", "")
    tool(box, "bin/mine", "true")

    folders = (f"{node}/bin", ".cargo/bin", ".pyenv/shims", ".asdf/shims", "sdk/go/bin")
    return [home / one for one in (*folders, "conda/bin", f"{maven}/current/bin", ".local/bin")]


TOKENS = """.npmrc .nvm/.npmrc .nvm/versions/node/v22.0.0/etc/npmrc .cargo/credentials.toml
.pyenv/versions/3.12/pip.conf conda/.condarc conda/conda-meta/state .local/share/keyrings/login
.sdkman/candidates/maven/3.9/conf/settings.xml .local/share/uv/credentials/credentials.toml
bin/.env bin/.secrets sdk/notes""".split()


def test_what_is_on_path_works_without_the_tokens_beside_it(each_box):
    box = each_box
    folders = install_toolchains(box)
    box.env["PATH"] = ":".join([*map(str, folders), box.env["PATH"], str(box.home)])
    work = {name: name for name in "npm cargo pip ruby go conda mvn black mine".split()}
    work["node"] = "node | grep part"
    work["venv"] = ".venv/bin/python -c true"
    work["user_site"] = "python3 -c 'import users_own'"
    tokens = [box.write(box.home / name, "decoy") for name in TOKENS]
    tokens.append(box.write(box.home / "bin/deploy.key", "decoy", 0o600))
    reads = {f"token{number}": f"grep decoy {path}" for number, path in enumerate(tokens)}
    changes = {"change": f"touch {box.home}/.cargo/bin/new"}
    actions = work | reads | changes
    box.must("sh", "-ec", "\n".join(actions.values()))
    assert box.succeeding(actions) == set(work)


def test_a_link_or_a_script_in_the_project_grants_nothing(each_box):
    box = each_box
    private = box.write(box.home / "private/bin/tool", SHELL, 0o755)
    data = box.write(box.home / "private/lib/data", "decoy")
    link(box, box.project / "bin/tool", private)
    link(box, box.project / "linked", private.parent)
    link(box, box.home / "bin/through", box.project / "bin/tool")
    box.write(box.project / "bin/scripted", f"#!{private}\ncat {data}", 0o755)
    box.env["PATH"] += f":{box.project}/bin:{box.project}/linked"
    box.env["VIRTUAL_ENV"] = str(box.project / "linked/..")
    assert box.succeeding({"tool": f"cat {private} > /dev/null", "data": f"cat {data}"}) == set()
    for command in (["tool", "-c", f"cat {data}"], ["scripted"]):
        assert box.must(*command) == "decoy"
        result = box.run(*box.words(), *command)
        assert result.returncode in (126, 127) and result.stdout == ""
        assert box.must(*box.words("--read", data.parent.parent), *command) == "decoy"


def test_the_sandbox_key_and_the_flags_add_to_the_defaults(box):
    for name in ("read", "flag"):
        box.write(box.home / name / "file", "")
    box.folder(box.shared / "out")
    box.env |= {"WANTED": "a", "FLAG": "b"}
    config = {"sandbox": {"read": ["~/read"], "write": "out", "env": ["WANTED", "SET=c"]}}
    actions = {
        "read": f"cat {box.home}/read/file {box.home}/flag/file",
        "write": f"touch {box.shared}/out/new here ~/there",
        "env": "test $WANTED$FLAG$SET = abc",
    }
    flags = ("--read", "../flag", "--env", "FLAG")
    denied = {"denied": f"touch {box.home}/read/new"}
    assert box.succeeding(actions | denied, *flags, config=config) == set(actions)

    for key, why in (
        ({"publsh": [1]}, "did you mean 'publish'"),
        ({"host_ports": [70000]}, "from 1 to 65535"),
        ({"publish": 3000, "host_ports": 3000}, "cannot be in both"),
        ({"env": ["=x"]}, "NAME or NAME=VALUE"),
        ({"hide": ["[a"]}, "not a valid glob"),
    ):
        result = box.sh("echo ran", config={"sandbox": key})
        assert (result.returncode, result.stdout) == (125, "") and why in result.stderr
