"""What transfers that have stalled can have postern hold."""

import re
from pathlib import Path

import pytest
from support.clients import curl
from support.faults import Neighbour, shrink_socket_buffers
from support.policies import policy

from lab import stall
from lab.namespace import wait_for
from lab.postern import is_sanitized
from tools.manual import tables

SHARE = 4 << 20


def resident(postern, field):
    status = Path(f"/proc/{postern.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) << 10


@pytest.mark.parametrize("crowd", stall.CROWDS, ids=lambda crowd: crowd.name)
def test_stalled_transfers_are_charged_to_their_source_and_stop_nobody(lab, serve, crowd):
    shrink_socket_buffers(lab.workload, lab.host)
    stall.start_origin(lab)
    neighbour = Neighbour(lab)
    postern = serve(policy(*stall.ENDPOINTS), limits={"max_buffered_bytes_per_source": SHARE})
    url = f"https://{stall.HTTP2_HOST}:{stall.PORTS[stall.HTTP2_HOST]}/large"
    large = "x" * stall.LARGE_BYTES
    neighbour.assert_served(url=url, body=large)
    before = resident(postern, "VmRSS")

    count = 400 if crowd is stall.STREAMS else 100
    connections = crowd.start(lab, count)
    wait_for(lambda: postern.metric("postern_buffered_bytes") > SHARE / 8, "them to be charged")
    neighbour.assert_served(url=url, body=large)
    for version in "--http1.1", "--http2":
        assert curl(lab, version, url).body == large
    assert postern.metric("postern_buffered_bytes") <= SHARE
    assert postern.records(reason="overloaded") == []
    added = resident(postern, "VmHWM") - before
    assert is_sanitized() or added < 2 * SHARE + crowd.fixed_bytes(count)

    for connection in connections:
        connection.close()
    wait_for(lambda: postern.metric("postern_buffered_bytes") == 0, "the charges to end")


def test_the_manual_states_the_fixed_figures():
    rows = tables("buffers")["beside_the_share"]["rows"]
    stated = [int(row["figure"].removesuffix(" KiB")) << 10 for row in rows]
    assert stated == [stall.CONNECTION_BYTES, stall.DOWNLOAD_BYTES, stall.UPLOAD_BYTES]
