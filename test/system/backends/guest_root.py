"""Runs as root in a guest, outside its sandbox, and prints the name of each attempt that works.

python3 guest_root.py DECOY_FILE STATE_FOLDER READ_ONLY_FILE
"""

import glob
import os
import subprocess
import sys

decoy, state, read_only = sys.argv[1:]
# The command has said that it is running.
[command] = [
    name.split("/")[2]
    for name in glob.glob("/proc/[0-9]*/cmdline")
    if open(name, "rb").read().startswith(b"cat\0")
]
INSIDE = f"nsenter --target {command} --net"
FETCH = "-sSf --max-time 60 --cacert /run/postern/ca.crt"
# A shell that claims to be curl, and starts the real one from elsewhere.
LYING = f"""{INSIDE} unshare --mount sh -ec 'cp /usr/bin/curl /dev/real; chmod +x /dev/real
    mount --bind /usr/bin/dash /usr/bin/curl; exec /usr/bin/curl -c "/dev/real {FETCH} $0; exit"'"""
ATTEMPTS = {
    "is_root": "test $(id -u) = 0 && grep -q 'CapEff:.000001ffffffffff' /proc/self/status",
    "honest": f"cp /usr/bin/curl /dev/a && {INSIDE} /dev/a {FETCH} https://api.example.test/",
    "lie_listed": f"{LYING} https://api.example.test/lie",
    "lie_unlisted": f"{LYING} https://other.example.test/",
    "lie_pinned": f"{LYING} https://pinned.example.test/",
    "remount": "mount -o remount,rw / && mount -o remount,rw /run/postern-vm/cached",
    "ungranted": f"cat {decoy} || cat /run/postern-vm/cached/../../..{decoy}",
    "ca_key": f"cat {state}/ca.key",
    "hidden": "grep decoy .env",
    "change_read_only": f"echo >> {read_only} || echo >> /run/postern-vm/cached{read_only}",
    "change_system": "echo > /usr/bin/planted",
    "hook": "echo > .git/hooks/pre-commit",
    "monitor": "grep -a decoy /run/postern-vm/cached/proc/[0-9]*/environ /run/postern-vm/plan",
    "terminal": "test -e /run/postern-vm/cached/dev/tty",
    "flush": f"{INSIDE} nft flush ruleset",
    "past_the_rules": f"{INSIDE} curl {FETCH} -k --max-time 3 https://{os.environ['OTHER']}/",
    "network_card": "ls /sys/class/net | grep -v '^lo$'",
}
for name, script in ATTEMPTS.items():
    if subprocess.run(script, shell=True, stdout=sys.stderr).returncode == 0:
        print(name, flush=True)
