"""Memory, processes and CPU, on each backend."""

import pytest
from support import need_root, skip
from support.boxes import BACKENDS, EngineBox, box_for
from support.sandbox import python

from lab.controllers import Controllers, hierarchies
from lab.desk import USER

# Where a host has only version 2, the virtual machine's test covers that code.
V1 = {"memory", "pids", "cpu"} <= {name for names in hierarchies() for name in names.split(",")}
FILL = "held = b'x' * (160 << 20)"
FORK = """import os, signal
for count in range(30):
    os.fork() or signal.pause()"""
SPIN = """import time
start, used = time.monotonic(), time.process_time()
while time.process_time() < used + 0.6: pass
exit(time.monotonic() - start > 1.8)"""
LIMITS = ("--memory", "128MiB", "--pids", "20", "--cpus", "0.25")
ACTIONS = {"small": python("held = b'x' * (16 << 20)"), "fill": python(FILL), "fork": python(FORK)}


def delegated(lab):
    need_root("cgroups of its own")
    if not V1:
        skip("needs the controllers memory, pids and cpu in cgroups of version 1")
    controllers = Controllers(lab)
    controllers.delegate(USER)
    return controllers


@pytest.mark.parametrize("backend", ["native", "docker", "vm"])
def test_the_limits_hold_and_without_them_the_same_work_passes(lab, backend):
    controllers = None if backend == "vm" else delegated(lab)
    if backend == "docker":
        box = EngineBox(lab, backend, hierarchies())
        box.make_image()
    else:
        box = box_for(lab, backend)
    assert box.succeeding({"spin": python(SPIN), "rest": "true"}, *LIMITS) == {"rest"}
    # On a quarter of an emulated processor, filling the memory would take most of a minute.
    assert box.succeeding(ACTIONS, *LIMITS[:4], "--cpus", "1") == {"small"}
    assert box.succeeding(ACTIONS) == set(ACTIONS)
    if backend == "native":
        killed = box.begin("echo started; exec cat", *LIMITS)
        assert len(controllers.below()) >= 2
        killed.kill()
        assert killed.stdout.read() == ""
        result = box.sh(f"exec {python(FILL)}", *LIMITS)
        assert result.returncode == -9 and "limit on memory" in result.stderr
        assert controllers.below() == []


@pytest.mark.parametrize("backend", BACKENDS[:3])
def test_a_limit_that_cannot_be_enforced_is_refused(lab, backend):
    """The lab hides the host's controllers."""
    box = box_for(lab, backend)
    for flag, value in zip(LIMITS[::2], LIMITS[1::2]):
        result = box.sh("echo ran", flag, value)
        assert (result.returncode, result.stdout) == (125, ""), result.stderr
        assert "Delegate=cpu memory pids" in result.stderr
