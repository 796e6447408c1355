"""What is particular to Docker and Podman."""

import json
import subprocess

import pytest
from support import need_root
from support.boxes import EngineBox

from lab.desk import USER

PROGRAM = r"""#include <stdio.h>
#include <unistd.h>
int main(int count, char** words) {
  FILE* file = fopen(words[1], "w");
  return count != 2 || !file || fprintf(file, "%d", getuid()) < 0;
}"""


@pytest.fixture(params=["docker", "podman"])
def box(request, lab):
    need_root("container engines")
    return EngineBox(lab, request.param)


def test_an_image_with_nothing_but_one_program_and_a_folder_with_an_odd_name(box):
    program = box.shared / "program"
    compiler = ["clang-19", "-static", "-x", "c", "-", "-o", program]
    subprocess.run(compiler, input=PROGRAM, text=True, check=True)
    box.make_image(files=f"mkdir root; cp {program} root", changes=['ENTRYPOINT ["/absent"]'])
    folder = box.folder(box.home / 'a, "b": c=d')
    box.must(*box.words(), "/program", "made", cwd=folder)
    assert (folder / "made").read_text() == str(USER) == str((folder / "made").stat().st_uid)
    assert box.containers() == []

    result = box.run("postern", "run", "--backend", box.backend, "--image", "absent", "--", "true")
    assert result.returncode == 125 and f"{box.backend} pull absent" in result.stderr
    result = box.run("env", "PATH=/srv", *box.words(), "true")
    assert result.returncode == 125 and "install the package" in result.stderr


def test_the_policys_paths_are_the_images_or_the_hosts(box):
    more = """mkdir -p root/sandbox/cache root/data root/var/elsewhere; chown -R 998 root/sandbox
        echo image > root/data/file; echo image > root/home/node/file
        ln -s var/elsewhere root/srv"""
    box.make_image(more, ["ENV FROM_IMAGE=yes", "ENV https_proxy=http://a:decoy@proxy.test"])
    box.write(box.project / ".env", "decoy")
    granted = box.write(box.shared / "granted/file", "host")
    actions = {
        "image_data": "grep image /data/file",
        "image_home": "grep image /home/node/file",
        "image_write": "echo > /sandbox/cache/new",
        "host_file": f"grep host {granted}",
        "variable": 'test "$FROM_IMAGE" = yes',
        "account": f"test $(id -u) = {USER} && grep node /etc/passwd",
        "proxy": "env | grep decoy",
        "hidden": "grep decoy .env /var/elsewhere/home/app/.env /dev/postern-*/*/.env",
        "host_program": "test -e /usr/bin/clang-19",
    }
    always = {"variable", "account"}
    assert box.succeeding(actions, "--hide", ".env") == {*always, "image_data", "image_home"}
    files = {"read_only": ["/usr", "/data", granted.parent], "read_write": ["/sandbox", "/tmp"]}
    met = box.succeeding(actions, policy={"filesystem_policy": files})
    assert met == {*always, "image_data", "image_write", "host_file"}


def test_a_missed_path_of_the_home_gets_a_hint_and_one_of_the_images_system_does_not(box):
    box.make_image()
    data = box.write(box.home / "data/set", "")
    said = box.sh(f"cat {data} /usr/bin/clang-19").stderr
    [hint] = [line for line in said.splitlines() if "hint: " in line]
    assert f"refers to {data}," in hint


def test_the_container_has_no_network_and_nothing_of_the_image_runs_unconfined(box):
    # A loader that reads this file complains of it.
    box.make_image("echo /absent.so > root/etc/ld.so.preload")
    process = box.begin("echo started; read -r line; exit 0")
    [container] = box.containers()
    [facts] = json.loads(box.must(box.backend, "inspect", container))
    assert facts["HostConfig"]["NetworkMode"] == "none" and not facts["HostConfig"]["Privileged"]
    status = box.must("cat", f"/proc/{facts['State']['Pid']}/status")
    assert f"Uid:\t{USER}\t" in status and "CapEff:\t0000000000000000" in status
    [log] = box.state.glob("git-*/engine.log")
    assert "absent.so" not in log.read_text()
    assert process.communicate("\n", 60)[1].count("absent.so") == 1


def test_no_link_or_glob_of_the_image_finds_what_is_hidden(box):
    more = """mkdir root/etc/ssh; echo 'Include /dev/*/*/.env' > root/etc/ssh/ssh_config
        for number in 0 1 2 3; do ln -s /proc/self/exe/../../$number root/way$number; done"""
    box.make_image(more)
    box.write(box.project / ".env", "decoy")
    search = "grep -rs decoy /run/postern/etc /way?/ /dev/postern-* | grep decoy"
    assert box.succeeding({"found": search, "seen": "grep decoy .env"}, "--hide", ".env") == set()


def test_an_engine_that_the_sandbox_has_planted_is_not_run(box):
    box.make_image()
    for name in (box.backend, "runc", "conmon", "newuidmap"):
        box.write(box.project / ".venv/bin" / name, f"#!/bin/sh\ntouch {box.shared}/ran", 0o755)
    box.env["PATH"] = f"{box.project}/.venv/bin:{box.env['PATH']}"
    assert box.output("echo inside") == "inside" and not (box.shared / "ran").exists()


def test_a_manifest_names_the_images_programs(box):
    box.make_image()
    text = "{name: a, version: 1, capabilities: {shell: {allow: [ls]}, filesystem: {scope: out}}}"
    manifest = box.write(box.project / "murmur.yaml", text)
    actions = {"listed": "ls", "unlisted": "id", "scope": "echo > out/a", "beside": "echo > a"}
    assert box.succeeding(actions, "--capsule", manifest) == {"listed", "scope"}
