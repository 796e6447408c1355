"""The store is reached safely, and while it is not, only what it counts is refused."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import postern as command
from support.backends import INPUT_TOKENS, OUTPUT_TOKENS, Backend, route
from support.origin import Origin
from support.policies import HOST
from support.quotas import OTHER, Replica
from support.store import Store

from lab.namespace import wait_for

PASSWORD = "open/sesame@0123"
QUOTAS = [{"requests": 3, "per": "1h", "hosts": [HOST]}]
ROUTES = [route()]
BUDGET = "postern:v1:budget:default"


@pytest.fixture
def origin(lab):
    return Origin(lab, names=(HOST, OTHER), port=80, tls=False)


def reason(response):
    return response.status, response.headers["x-postern-reason"]


def test_an_outage_refuses_only_what_is_counted_and_heals(lab, serve, origin):
    Backend(lab)
    store = Store(lab)
    store.stop()
    inference = {"routes": ROUTES, "budget": {"calls": 9, "per": "1h"}}
    settings = {"url": store.url, "timeout": "1s"}
    replica = Replica(lab, serve, store=settings, quotas=QUOTAS, inference=inference)

    def is_down(why):
        assert reason(replica.send()) == reason(replica.call_model()) == (503, "store_unavailable")
        assert replica.status(url=f"http://{OTHER}/") == 200
        wait_for(lambda: why in replica.admin("/readyz"), why)
        assert replica.admin("/readyz").startswith("store: localhost:6379 cannot be used: ")
        assert "postern_store_up 0" in replica.admin("/metrics")

    is_down("Connection refused")
    store.start()
    replica.wait_until_ready()
    assert replica.status() == replica.call_model().status == 200

    store.command("config", "set", "maxmemory", "1")
    wait_for(lambda: "OOM" in replica.admin("/readyz"), "the probe")
    is_down("OOM")
    store.command("config", "set", "maxmemory", "0")
    replica.wait_until_ready()

    store.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: replica.admin("/readyz") != "ok\n", "the probe")
    is_down("not answered in time")
    store.process.send_signal(signal.SIGCONT)
    store.stop()
    store.start()
    replica.wait_until_ready()
    assert [replica.status() for _ in range(3)] == [200, 200, 429]
    assert "postern_store_up 1" in replica.admin("/metrics")
    assert all(key.startswith("postern:v1:") for key in store.command("keys", "*").split())


def test_tls_is_verified_and_the_password_is_never_shown(lab, serve, origin):
    store = Store(lab, password=PASSWORD, tls=True)
    store.command("acl", "setuser", "proxy", "on", f">{PASSWORD}", "~team:*", "+@all")
    file = lab.folder / "password"
    file.write_text("wrong-sesame\n")
    in_url = "rediss://:open%2Fsesame%400123@localhost"
    ways = [
        {"store": in_url + "/2"},
        {"store": {"url": store.url, "password": {"env": "P"}, "user": "proxy", "prefix": "team"}},
        {"store": {"url": store.url, "password": {"file": file}}},
        {"store": in_url, "upstream": {"ca": []}},
        {"store": in_url.replace("localhost", "127.0.0.1")},
        {"store": {"url": in_url, "ca": lab.origin_ca.certificate}, "upstream": {"ca": []}},
        {"store": store.url},
    ]
    replicas = [
        Replica(lab, serve, number, {"P": PASSWORD}, quotas=QUOTAS, **way)
        for number, way in enumerate(ways)
    ]
    assert [one.status() for one in replicas] == [200, 200, 503, 503, 503, 200, 503]
    faults = [one.admin("/readyz") for one in replicas]
    assert "does not accept the user and password" in faults[2]
    assert "TLS with localhost failed" in faults[3] and "mismatch" in faults[4]
    assert "NOAUTH" in faults[6]
    assert "quota" in store.command("-n", "2", "keys", "postern:v1:quota:*")
    assert store.command("keys", "team:v1:quota:*")

    file.write_text(PASSWORD + "\r\n")
    replicas[2].wait_until_ready()
    assert replicas[2].status() == 200
    for one, fault in zip(replicas, faults):
        checked = command("check", "--config", one.postern.config)
        shown = fault + one.postern.stderr() + one.postern.audit_log.read_text()
        assert "sesame" not in shown + checked.stdout + checked.stderr


def test_a_counted_request_costs_one_command(lab, serve, origin):
    store = Store(lab)
    quotas = [{"requests": 50, "upload": "1MiB", "per": "1h", "hosts": [HOST]}]
    replica = Replica(lab, serve, store=store.url, quotas=quotas + [{**quotas[0], "per": "1d"}])
    assert [replica.status(b"x" * 5000) for _ in range(10)] == [200] * 10
    assert replica.status(url=f"http://{OTHER}/") == 200
    wait_for(lambda: len(replica.postern.records()) == 11, "the records")
    assert replica.postern.metric("postern_store_commands_total") == 10


def test_tokens_are_held_settled_after_an_outage_and_freed_after_a_kill(lab, serve):
    arrived, go = threading.Semaphore(0), threading.Semaphore(0)
    backend = Backend(lab)
    answer = backend.script

    def slowly(request):
        arrived.release()
        go.acquire(timeout=60)
        answer(request)

    backend.script = slowly
    store = Store(lab)
    inference = {"routes": ROUTES, "budget": {"tokens": 1000, "per": "1h"}}
    first, second = (Replica(lab, serve, n, store=store.url, inference=inference) for n in (0, 1))

    def holds():
        return [key for key in store.command("hkeys", BUDGET).split() if key.startswith("hold:")]

    with ThreadPoolExecutor() as pool:
        running = pool.submit(first.call_model)
        assert arrived.acquire(timeout=60)
        assert "may spend the rest" in second.call_model().text
        store.stop()
        go.release()
        assert running.result().status == 200
        store.start()
        wait_for(lambda: not holds(), "the settlement")
        assert int(store.command("hget", BUDGET, "tokens")) == INPUT_TOKENS + OUTPUT_TOKENS

        second.wait_until_ready()
        pool.submit(first.call_model)
        assert arrived.acquire(timeout=60)
        first.kill()
        go.release(2)
    # As it will be when nobody has renewed it for half a minute.
    store.command("hset", BUDGET, *holds(), "100 4096 1")
    assert second.call_model().status == 200
    spent = str(100 + 2 * (INPUT_TOKENS + OUTPUT_TOKENS))
    wait_for(lambda: store.command("hget", BUDGET, "tokens") == spent, "the charge")


def test_no_mistake_in_the_key_shows_the_password(tmp_path):
    for text, why in {
        "http://:sesame@host": "expected redis://HOST:PORT",
        "redis://:sesame@host:port": "expected redis://HOST:PORT",
        "redis://:sesame%@host": "percent-encoded",
        "redis://host?password=sesame": "expected redis://HOST:PORT",
        "{url: redis://:open,sesame@host}": "in quotes",
        json.dumps({"url": "redis://:sesame@host", "password": "sesame"}): "give only one",
        json.dumps({"url": "redis://host", "password": ["sesame"]}): "a single value",
        json.dumps({"url": "redis://:sesame@host", "ca": "ca.pem"}): "rediss://",
        json.dumps({"password": "sesame"}): "store.url",
    }.items():
        (tmp_path / "postern.yaml").write_text(f"store: {text}\n")
        result = command("check", "--config", tmp_path / "postern.yaml")
        assert result.returncode != 0 and why in result.stderr
        assert "sesame" not in result.stdout + result.stderr
