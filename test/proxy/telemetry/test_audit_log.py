"""A log that cannot be written never stalls traffic, and never loses records in silence."""

import contextlib
import fcntl
import json
import os

import pytest
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, endpoint, policy

from lab.namespace import wait_for

OPEN = policy(endpoint(access="full"))
URL = f"https://{HOST}/"


@pytest.fixture
def full_disk(lab):
    """A log's path, on a disk that has room again once `filler` is removed."""
    disk = lab.folder / "disk"
    disk.mkdir()
    lab.host.must("mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", disk)
    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(1 << 20))
    yield disk / "audit.jsonl"
    lab.host.must("umount", "--lazy", disk)


def paths_in(log):
    records = map(json.loads, log.read_text().split("\n")[:-1])
    return [record["path"] for record in records if "decision" in record]


def test_a_full_disk_loses_records_that_are_counted(lab, serve, full_disk):
    Origin(lab)
    postern = serve(OPEN, "--audit-log", full_disk)
    assert curl(lab, URL + "lost").status == 200
    wait_for(lambda: postern.metric("postern_audit_dropped_total") == 1, "the count")
    assert "records are lost: No space left" in postern.stderr()
    full_disk.with_name("filler").unlink()
    assert curl(lab, URL + "kept").status == 200
    assert wait_for(lambda: paths_in(full_disk), "a record") == ["/kept"]


def test_audit_required_refuses_traffic_and_loses_nothing(lab, serve, full_disk):
    origin = Origin(lab)
    postern = serve(OPEN, "--audit-log", full_disk, config={"audit_required": True})
    assert curl(lab, URL + "first").reason == "audit_unavailable"
    wait_for(lambda: "audit log" in postern.admin("/readyz"), "/readyz to fail")
    refused = curl(lab, URL + "refused")
    assert (refused.status, refused.reason, origin.connections) == (503, "audit_unavailable", 0)

    full_disk.with_name("filler").unlink()
    wait_for(lambda: postern.admin("/readyz") == "ok\n", "/readyz to pass")
    assert wait_for(lambda: paths_in(full_disk), "a record") == ["/first"]
    assert curl(lab, URL).status == 200
    assert postern.metric("postern_audit_dropped_total") == 0


def test_a_blocked_pipe_stalls_neither_traffic_nor_a_stop(lab, serve):
    Origin(lab)
    pipe = lab.folder / "pipe"
    os.mkfifo(pipe)
    with open(pipe, "r+b", buffering=0) as never_read:
        fcntl.fcntl(never_read, fcntl.F_SETPIPE_SZ, 4096)
        small_queue = {"limits": {"audit_queue_bytes": 1 << 17}}
        postern = serve(OPEN, "--audit-log", pipe, config=small_queue)
        assert lab.workload.must("curl", "-s", f"{URL}{'x' * 4000}[1-60]") == "ok" * 60
        wait_for(lambda: postern.metric("postern_audit_dropped_total"), "the count")
        assert "the audit log is blocked" in postern.stderr()
        assert postern.stop() == 0
