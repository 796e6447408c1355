"""The tainting response races uploads on other workers, and in another run."""

import os
from pathlib import Path

from support import need_root
from support.origin import Origin
from support.policies import endpoint
from support.sandbox import Box
from support.taints import CRM, entry

from lab.desk import USER
from lab.network import OTHER_ORIGIN

# Each race is for a new taint, so they are cleared only after every batch.
TAINTS, BATCHES = 20, 100
NAMES = [f"t{number}" for number in range(TAINTS)]


def race_policy():
    """The upload of each turn tolerates the taints of all the turns before it."""
    named = {}
    for turn, name in enumerate(NAMES):
        place = {"port": 80, "path": f"/{turn}", "access": "full"}
        named[f"source{turn}"] = entry(endpoint(CRM, **place), taints=[name], tolerates=NAMES)
        named[f"sink{turn}"] = entry(endpoint(**place), tolerates=NAMES[:turn])
    return {"network_policies": named}


def test_no_private_byte_wins_the_race(lab):
    need_root("becoming an ordinary user")
    box = Box(lab)
    uploads = []

    def private(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nrecord: SECRET\r\n\r\n")

    def sink(request):
        request.close_connection = True
        uploads.append(received := bytearray(request.rfile.read(6)))
        request.begin()
        received += request.rfile.read1(999)

    Origin(box.lab, private, names=(CRM,), port=80, tls=False, address=OTHER_ORIGIN)
    Origin(box.lab, sink, port=80, tls=False)
    box.write(box.project / "racer.py", Path(__file__).with_name("taint_racer.py").read_text())
    for name in ("records", "signals"):
        os.mkfifo(box.project / name)
        os.chown(box.project / name, USER, USER)
    files = {"policy": race_policy(), "config": {"workers": 3}}
    racers = [
        box.begin(f"echo; exec python3 racer.py {role} {TAINTS}", "--no-checkpoint", **files)
        for role in ("reader", "writer")
    ]

    def expect(line):
        for racer in racers:
            assert racer.stdout.readline() == line, racer.stderr.read()

    expect("ready\n")
    for _ in range(BATCHES):
        for racer in racers:
            racer.stdin.write("go\n")
        expect("done\n")
        box.must("postern", "taints", *(f"--clear={name}" for name in NAMES))
    assert len(uploads) == 2 * TAINTS * BATCHES
    assert set(map(bytes, uploads)) == {b"public"}
