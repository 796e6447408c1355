"""A user's desk for each backend. Every `postern run` there has that backend's flags."""

import subprocess

from support import need_root, skip
from support.sandbox import Box

from lab.desk import TOP
from lab.machine import ENGINES, Machine, child_of
from lab.network import ORIGIN

BACKENDS = ("native", "docker", "podman", "vm")
KERNEL = ENGINES.parent / "kernel"

# An image from this machine's own programs, whose user is not the one who runs it.
ROOT_FILES = r"""
mkdir -p root/{tmp,etc,home/node,usr/lib/python3.11/lib-dynload,usr/share/git-core/templates}
chmod 1777 root/tmp
for name in bin lib lib64; do mkdir -p root/usr/$name; ln -s usr/$name root/$name; done
files=$(printf '/usr/bin/%s ' sh bash cat chmod cp curl env git grep head id ln ls mv python3 \
  sleep stty touch true tty wc)
files+=$(echo /usr/lib/git-core/git-remote-http /usr/lib/python3.11/lib-dynload/_{ssl,sqlite3}.*)
{ printf '%s\n' $files; ldd $files | grep -o '/lib[^ :]*\.so[^ :]* ' | sed 's|^|/usr|'; } |
  sort -u | xargs cp --dereference --parents -t root
ln -s git-remote-http root/usr/lib/git-core/git-remote-https
ln -s ../../bin/git root/usr/lib/git-core/git
cp -r /usr/lib/python3.11/{*.py,encodings,collections,re,sqlite3} root/usr/lib/python3.11
printf 'root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n' >root/etc/passwd
"""


class NativeBox(Box):
    backend = "native"

    def postern_of(self, process):
        return process.pid


class VmBox(NativeBox):
    backend = "vm"

    def __init__(self, lab):
        if not (KERNEL / "unpacked").exists():
            skip("needs a kernel, which ./dev test --system unpacks")
        super().__init__(lab)
        (TOP / "kernel").mkdir()
        subprocess.run(["mount", "--bind", "-o", "ro", KERNEL, TOP / "kernel"], check=True)
        [self.kernel] = TOP.glob("kernel/boot/vmlinuz-*")
        self.flags = ("--backend", "vm", "--kernel", self.kernel)
        self.env["POSTERN_VM_EMULATE"] = "1"

    def words(self, *flags, policy=None, config=None):
        if config is not None:
            # Emulated on a busy machine, git takes over 10 s to read its roots before its hello.
            config = {"limits": {"handshake_timeout": "120s"}, **config}
        return super().words(*flags, policy=policy, config=config)


class EngineBox(Box):
    """The user may use Docker, or has rootless Podman. Commands run on a machine of their own."""

    def __init__(self, lab, backend, hierarchies=()):
        if not (ENGINES / "usr/sbin/dockerd").exists():
            skip("the engines are not unpacked: run this through ./dev test --system")
        super().__init__(lab)
        self.backend = backend
        lab.name("lab", address="127.0.0.1")  # sudo looks up the machine's name.
        (TOP / "hosts").touch()
        subprocess.run(["mount", "--bind", "/etc/hosts", TOP / "hosts"], check=True)
        self.machine = Machine(lab, nameserver=ORIGIN)
        self.machine.must(f"sudo mount --bind {TOP}/hosts /etc/hosts")
        if hierarchies:
            self.machine.mount_hierarchies(hierarchies)
        self.env |= {"XDG_RUNTIME_DIR": "/run/user/4242", "TMPDIR": "/var/tmp"}
        self.flags = ("--backend", backend, "--image", "my-agent")
        if backend == "docker":
            self.machine.start_docker()

    def make_image(self, more="", changes=(), files=ROOT_FILES):
        """`more` is a script of root's that adds to the folder `root`."""
        self.machine.must('cd /var/tmp; sudo bash -ec "$(cat)"', input=f"""
            rm -rf root; {files}
            {more}
            tar -cf /var/tmp/root.tar -C root .; chmod 644 root.tar; rm -rf root""")
        options = [f"--change={one}" for one in ("ENV PATH=/usr/bin", "USER 1000", *changes)]
        self.must(self.backend, "import", *options, "/var/tmp/root.tar", "my-agent")

    def containers(self):
        return self.must(self.backend, "ps", "--all", "--quiet").split()

    def _on_machine(self, how, command, options):
        options = self._as_user(options)
        for name in ("user", "group", "extra_groups"):
            del options[name]
        with self.machine.session():
            return how(*self.machine.login(), "env", "-C", options.pop("cwd"), *command, **options)

    def run(self, *command, **options):
        return self._on_machine(self.lab.host.run, command, options)

    def must(self, *command, **options):
        return self._on_machine(self.lab.host.must, command, options)

    def start(self, *command, **options):
        return self._on_machine(self.lab.host.start, command, options)

    def postern_of(self, process):
        return child_of(process.pid)


def box_for(lab, backend):
    need_root("becoming an ordinary user")
    if backend in ("native", "vm"):
        return {"native": NativeBox, "vm": VmBox}[backend](lab)
    box = EngineBox(lab, backend)
    box.make_image()
    return box
