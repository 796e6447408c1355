"""What is particular to the virtual machine. It runs under emulation."""

import hashlib
import lzma
import shutil
import subprocess
from pathlib import Path

import pytest
from support.boxes import box_for
from support.origin import Origin
from support.policies import HOST
from support.sandbox import allowing

from lab.namespace import wait_for
from lab.network import OTHER_ORIGIN

# Stands before the guest program, and leaves behind a process that keeps all of root's rights.
INIT = r"""#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>
int main(void) {
  if (fork() > 0) execl("/real", "/init", NULL);
  mkdir("/p", 0755);
  mount("proc", "/p", "proc", 0, NULL);
  while (access("/p/1/root" PROJECT "/attack", F_OK) != 0) usleep(100000);
  if (chroot("/p/1/root") != 0 || chdir(PROJECT) != 0) return 1;
  return execle("/bin/sh", "sh", "attack", NULL, (char*[]){"PATH=/usr/bin:/usr/sbin", NULL});
}"""


@pytest.fixture
def box(lab):
    return box_for(lab, "vm")


def cpio_entry(name, content):
    fields = (0, 0o100755, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    head = b"070701" + b"".join(b"%08x" % one for one in fields) + name + b"\0"
    return b"".join(part + b"\0" * (-len(part) % 4) for part in (head, content))


def plant_root_in_the_initramfs(box):
    [initramfs] = box.state.glob("vm/*.cpio")
    init = box.shared / "init"
    compiler = ["clang-19", "-static", f'-DPROJECT="{box.project}"', "-x", "c", "-", "-o", init]
    subprocess.run(compiler, input=INIT, text=True, check=True)
    # The same length, so that nothing after it moves.
    archive = initramfs.read_bytes().replace(b"init\0", b"real\0", 1)
    initramfs.write_bytes(archive + cpio_entry(b"init", init.read_bytes()))


def test_root_in_the_guest_gains_only_what_all_binaries_have_together(box):
    listed = Origin(box.lab, names=(HOST, "pinned.example.test"))
    other = Origin(box.lab, names=("other.example.test",), address=OTHER_ORIGIN)
    decoy = box.write(box.home / ".ssh/id_ed25519", "decoy", 0o600)
    read_only = box.write(box.shared / "notes/today", "notes")
    box.write(box.project / ".env", "decoy")
    box.must("git", "init", "-q")
    shutil.copy(Path(__file__).parent / "guest_root.py", box.project)
    policy = allowing("/usr/bin/curl")
    pin = {"path": "/usr/bin/curl", "sha256": hashlib.sha256(b"another").hexdigest()}
    policy["network_policies"]["pinned"] = {
        "endpoints": [{"host": "pinned.example.test", "port": 443, "access": "full"}],
        "binaries": [pin],
    }
    box.env["TOKEN"] = "decoy-token"
    config = {"credentials": {"TOKEN": {"from": {"env": "TOKEN"}, "endpoints": [{"host": HOST}]}}}
    assert box.output("uname -r") == box.kernel.name.removeprefix("vmlinuz-")
    plant_root_in_the_initramfs(box)

    flags = ("--hide", ".env", "--read", read_only.parent)
    process = box.begin("echo started; exec cat", *flags, policy=policy, config=config)
    script = f"OTHER={OTHER_ORIGIN} python3 guest_root.py {decoy} {box.state} {read_only}"
    box.write(box.project / "draft", f"{script} > worked 2> said; touch over")
    (box.project / "draft").rename(box.project / "attack")
    wait_for((box.project / "over").exists, "the attempts", 600)
    print((box.project / "said").read_text())
    worked = set((box.project / "worked").read_text().split())
    assert worked == {"is_root", "lie_listed", "remount", "flush"}
    assert [seen.target for seen in listed.requests] == ["/lie"] and other.connections == 0
    assert read_only.read_text() == "notes" and not Path("/usr/bin/planted").exists()
    process.communicate("", 60)


def test_what_is_missing_is_named(box):
    def refusal(*flags, **env):
        result = box.run("postern", "run", "--backend", "vm", *flags, "--", "true", env=env)
        assert result.returncode == 125
        return result.stderr

    own = ("--kernel", box.kernel)
    assert "qemu-system-x86" in refusal(*own, PATH="/srv")
    if subprocess.run(["test", "-w", "/dev/kvm"], user=4242).returncode != 0:
        assert "POSTERN_VM_EMULATE=1" in refusal(*own, POSTERN_VM_EMULATE="")
    assert "is no kernel" in refusal("--kernel", "/usr/bin/true")
    assert "cannot read the kernel" in refusal("--kernel", "absent")
    alone = box.write(box.shared / "boot/vmlinuz", box.kernel.read_bytes())
    assert "the modules of" in refusal("--kernel", alone)
    box.write(box.shared / "boot/modules/modules.builtin", "")
    assert "the kernel module virtio_pci" in refusal("--kernel", alone)
    inside = box.write(box.project / "vmlinuz", box.kernel.read_bytes())
    box.write(box.project / "modules.builtin", "")
    assert "outside the project" in refusal("--kernel", inside)
    assert "cannot share" in refusal(*own, "--write", "/dev/kmsg")


def test_compressed_modules_load_and_the_initramfs_is_built_once(box):
    [modules] = box.kernel.parent.parent.glob("lib/modules/*")
    kernel = box.write(box.shared / "kernel/vmlinuz", box.kernel.read_bytes())
    copies = box.folder(kernel.parent / "kernel")
    shutil.copy(modules / "modules.builtin", kernel.parent)
    for module in modules.rglob("*.ko"):
        if module.name.startswith("9p"):
            box.write(copies / f"{module.name}.xz", lzma.compress(module.read_bytes()))
        else:
            (copies / module.name).symlink_to(module)
    box.flags = ("--backend", "vm", "--kernel", kernel)
    assert box.output("echo booted") == "booted"
    shutil.rmtree(copies)
    assert box.output("echo again") == "again"
