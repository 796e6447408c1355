"""Runs a command in namespaces of its own: python3 -m lab.seal COMMAND...

Nothing in them can reach this machine's network, firewall or cgroups, and every process in them
ends when the command does.
"""

import os
import subprocess
import sys

MARK = "POSTERN_LAB"
UNSHARE = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
# `--identity auto` would otherwise hook the whole machine. lab.cgroup gives a test its own.
HIDE_CGROUPS = "mount --no-mtab -t tmpfs -o ro none /sys/fs/cgroup"


def why_unsealed() -> str | None:
    """Nothing inside the seal."""
    state = os.environ.get(MARK, "run this through ./dev, which seals the network first")
    return None if state in ("root", "mapped") else state


def is_real_root() -> bool:
    """Whether there are other users to become, and the kernel's own privileges."""
    return os.environ.get(MARK) == "root"


def main(command: list[str]) -> None:
    is_root = os.geteuid() == 0
    unshare = UNSHARE if is_root else [*UNSHARE, "--map-root-user"]
    trial = subprocess.run([*unshare, "true"], capture_output=True, text=True)
    if trial.returncode != 0:
        os.environ[MARK] = f"cannot make namespaces ({trial.stderr.strip()}); try again with sudo"
        os.execvp(command[0], command)
    if why_unsealed():  # In a seal that is already there, a mapped user looks like root.
        os.environ[MARK] = "root" if is_root else "mapped"
    # The first process of a PID namespace must collect orphans, which a shell does as it waits.
    first = ["sh", "-c", f'{HIDE_CGROUPS} && ip link set lo up && "$@"; exit $?', "sh"]
    # A job that a script starts in the background ignores Ctrl-C, and so would all that it starts.
    os.execvp("unshare", [*unshare, "env", "--default-signal", *first, *command])


if __name__ == "__main__":
    main(sys.argv[1:])
