"""Running short of room, and stopping."""

import time

import pytest
from support.clients import curl
from support.faults import takes_every_descriptor
from support.origin import Origin
from support.policies import HOST, everything
from support.wire import H1, H2, Listener, connect, dial, read_to_end

from lab.namespace import wait_for
from lab.network import GATEWAY
from lab.postern import EXPLICIT_PORT

URL = f"https://{HOST}/"


@takes_every_descriptor
def test_running_out_of_descriptors_is_reported_and_passes(lab, serve):
    Origin(lab)
    postern = serve(everything(), config={"workers": 2}, prefix=("prlimit", "--nofile=64:64"))
    began = time.monotonic()
    crowd = [dial(lab) for _ in range(100)]
    wait_for(lambda: "accepting" in postern.admin("/readyz"), "the shortage to show")
    wait_for(lambda: postern.metric("postern_accept_errors_total") >= 3, "further tries")
    assert postern.metric("postern_accept_errors_total") < 1 + 20 * (time.monotonic() - began)

    for connection in crowd:
        connection.close()
    wait_for(lambda: postern.admin("/readyz") == "ok\n", "the recovery")
    wait_for(lambda: postern.metric("postern_connections") == 0, "the crowd to go")
    assert curl(lab, URL).body == "ok"


@pytest.mark.parametrize("version", [H1, H2])
def test_sigterm_lets_running_requests_finish_and_takes_no_more(lab, serve, version):
    listener = Listener(lab)
    postern = serve(everything(), config={"limits": {"drain_timeout": "5m"}})
    idle, busy = connect(lab, version), connect(lab, version)
    busy.request("GET", "/running")
    origin = listener.accept()
    origin.read_head()
    origin.respond(body=None)
    assert busy.read_head()[":status"] == "200"

    postern.process.terminate()
    read_to_end(idle.socket)
    idle.socket.close()
    assert "stopping" in postern.admin("/readyz")
    with pytest.raises(ConnectionRefusedError):
        dial(lab, GATEWAY, EXPLICIT_PORT)

    origin.write(b"the rest")
    origin.finish()
    assert b"the rest" in read_to_end(busy.socket)
    busy.socket.close()
    assert postern.process.wait(60) == 0
    assert [(one["status"], one.get("reason")) for one in postern.records()] == [(200, None)]
