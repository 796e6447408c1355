"""Replicas share taints through the store."""

import pytest
from support import wire
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, endpoint
from support.store import Store
from support.taints import CRM, RECORD, crm, entries, entry, held, taints

from lab.namespace import wait_for
from lab.network import GATEWAY

PUBLIC = entry(endpoint(port=80, access="full"), endpoint(port=8080, access="full"))
POLICY = entries(crm=entry(endpoint(CRM, 80, access="full"), taints=["private"]), public=PUBLIC)


class Replica:
    def __init__(self, lab, serve, store, number, policy=POLICY):
        self._lab, self._port = lab, 3128 + number
        listen = {"explicit": f"0.0.0.0:{self._port}", "transparent": "off", "admin": "off"}
        self.server = serve(policy, redirect=False, config={"listen": listen, "store": store.url})

    def get(self, host=HOST):
        return curl(self._lab, "-x", f"{GATEWAY}:{self._port}", f"http://{host}/")

    def upload(self, listener):
        client = wire.Http1(wire.dial(self._lab, GATEWAY, self._port), f"{HOST}:8080")
        client.request("POST", f"http://{HOST}:8080/", body=None)
        origin = listener.accept()
        origin.read_head()
        client.write(b"public")
        assert origin.read_exactly(6) == b"public"
        return client, origin


@pytest.fixture
def store(lab):
    crm(lab, port=80, tls=False)
    Origin(lab, port=80, tls=False)
    return Store(lab)


def test_a_taint_binds_every_replica(lab, serve, store):
    listener = wire.Listener(lab, port=8080, tls=False)
    first, second = (Replica(lab, serve, store, number) for number in range(2))
    idle, _ = second.upload(listener)
    assert first.get(CRM).body == RECORD
    assert idle.read_reply()[:2] == (403, "tainted")
    assert second.get().reason == "tainted"
    assert [one["host"] for one in held(lab, second.server)] == [CRM]

    assert taints(lab, second.server, "--clear", "private").returncode == 0
    assert (first.get().status, second.get().status) == (200, 200)
    # The taint is not announced now, so only the round trips can tell of it.
    client, origin = second.upload(listener)
    store.command("hset", "postern:v1:taints:default", "private", '3 {"name": "private"}')
    client.write(RECORD.encode())
    with pytest.raises(ConnectionError):
        origin.read()
    assert first.get().reason == "tainted"


def test_a_store_that_is_down_refuses_and_one_that_forgets_is_told_again(lab, serve, store):
    replica, plain = Replica(lab, serve, store, 0), Replica(lab, serve, store, 1, entries(a=PUBLIC))
    store.stop()
    assert {replica.get(host).reason for host in (HOST, CRM)} == {"store_unavailable"}
    assert plain.get().status == 200
    store.start()
    wait_for(lambda: replica.get(CRM).body == RECORD, "the store")
    store.command("flushall")
    assert replica.get().reason == "tainted"
    wait_for(lambda: store.command("hlen", "postern:v1:taints:default") == "1", "the taint")
