"""All that a call costs is counted, in accounts that processes can share."""

import fcntl
import json
import subprocess
import threading
import time
from functools import partial

import pytest
from support import backends
from support.backends import INPUT_TOKENS, OUTPUT_TOKENS, Backend, fail, route
from support.model_calls import CHAT, LOCAL, MESSAGES, post, records, start_with_routes, tokens

from lab.namespace import wait_for


@pytest.fixture
def start(lab, serve):
    lab.name("inference.local")
    return partial(start_with_routes, lab, serve)


@pytest.fixture
def state(lab):
    (lab.folder / "state").mkdir()
    return lab.folder / "state"


def saved(state):
    return json.loads((state / "budgets.json").read_text())["workloads"]


@pytest.mark.parametrize("form", ["plain", "stream", "large event"])
def test_compactions_and_advisors_are_counted(lab, start, form):
    own = {"input_tokens": 100, "output_tokens": 10}
    compaction = {"type": "compaction", "input_tokens": 180_000, "output_tokens": 3500}
    advice = {"type": "advisor_message", "cache_read_input_tokens": 2, "output_tokens": 1}
    usage = {**own, "iterations": [compaction, *[advice] * 200, {"type": "message", **own}]}

    def script(request):
        request.read_body()
        if form == "plain":
            echoed = {f"key{n}": n for n in range(50_000)}
            whole = json.dumps({"metadata": echoed, "usage": usage})
            return request.reply(whole, 200, {"Content-Type": "application/json"})
        padding = "x" * 40_000 * (form == "large event")
        events = [
            {"type": "message_start", "message": {"usage": {**own, "output_tokens": 1}}},
            {"type": "message_delta", "padding": padding, "usage": usage},
            {"type": "message_stop"},
        ]
        body = "".join(map(backends.event, events))
        request.reply(body, 200, {"Content-Type": "text/event-stream"})

    Backend(lab, script)
    postern = start(route(), budget={"tokens": 180_000, "per": "1h"})
    assert [post(lab, "-o/dev/null", path=MESSAGES).status for _ in range(2)] == [200, 429]
    assert tokens(postern.record(status=200)) == {"input_tokens": 180_500, "output_tokens": 3710}


@pytest.mark.parametrize("ending", ["silence", "close", "504"])
def test_a_call_that_a_backend_took_is_charged_beside_its_fallback(lab, start, ending):
    def script(request):
        if ending == "504":
            return fail(504)(request)
        request.read_body()
        request.close_connection = True
        if ending == "silence":
            request.rfile.read(1)

    Backend(lab, script), Backend(lab, port=8001)
    routes = [route("down", port=8002), route("slow"), route(port=8001, models=["small"])]
    limits = {"limits": {"response_head_timeout": "1s"}}
    postern = start(*routes, budget={"tokens": 2000, "per": "1h"}, config=limits)
    assert post(lab, user="x" * 4000).status == 200
    assert post(lab, user="x" * 4000, model="other").status in (502, 504)
    assert "has spent its budget" in post(lab).body
    for record in sorted(records(postern, 3), key=lambda record: record["time"])[:2]:
        assert 1000 < record["input_tokens"] < 1030 and record["tokens_estimated"]


def test_openai_is_asked_for_a_streams_usage_and_the_client_does_not_see_it(lab, start):
    backend = Backend(lab)
    postern = start(route(provider_type="openai"))
    for keys in ({}, {"stream_options": {"include_usage": False, "include_obfuscation": False}}):
        body = post(lab, stream=True, **keys).body
        assert body.strip() == "".join(backends.chat({})[1]).strip()
    options = json.loads(backend.requests[-1].body)["stream_options"]
    assert options == {"include_usage": True, "include_obfuscation": False}
    counted = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    assert list(map(tokens, records(postern, 2))) == [counted] * 2


def test_the_budgets_of_release_0_1_0_open_whole(lab, start, state):
    Backend(lab)
    since = int(time.time() * 1000)
    (state / "budgets.json").write_text(
        '{"version": 1, "workloads": {\n'
        f'  "default": {{"since_ms": {since}, "tokens": 100, "calls": 4}},\n'
        '  "other": {"since_ms": 5, "tokens": 6, "calls": 7}\n}}\n'
    )
    postern = start(route(), budget={"calls": 5, "per": "1h"}, config={"state_dir": state})
    assert [post(lab, "--cacert", state / "ca.crt").status for _ in range(2)] == [200, 429]
    assert postern.stop() == 0
    assert saved(state) == {
        "default": {"since_ms": since, "tokens": 118, "calls": 5, "per_ms": 3_600_000},
        "other": {"since_ms": 5, "tokens": 6, "calls": 7},
    }


def test_a_killed_process_is_charged_its_input_and_holds_nothing(lab, start, state):
    working = threading.Event()

    def script(request):
        request.read_body()
        working.set()
        request.rfile.read(1)

    backend = Backend(lab, script)
    keys = {"budget": {"tokens": 2000, "per": "1h"}, "config": {"state_dir": state}}
    trust = ["--cacert", state / "ca.crt"]
    killed = start(route(), **keys)
    body = json.dumps({"user": "x" * 3988})
    lab.workload.start("curl", "-s", *trust, "-d", body, LOCAL + CHAT, stdout=subprocess.DEVNULL)
    assert working.wait(30)
    killed.process.kill()
    killed.process.wait(30)

    backend.script = backends.answer
    start(route(), **keys)
    assert post(lab, *trust).status == 200
    wait_for(lambda: saved(state)["default"]["tokens"] == 1018, "both calls to be charged")


def test_a_writer_that_is_stopped_holds_nobody_up_and_cannot_commit_later(lab, start, state):
    Backend(lab)
    start(route(), budget={"calls": 2, "per": "1h"}, config={"state_dir": state})
    draft = state / "budgets.json.draft-stopped"
    draft.write_text("{}")
    with (state / "budgets.lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1)
        statuses = [post(lab, "--cacert", state / "ca.crt").status for _ in range(3)]
    assert statuses == [200, 200, 429] and saved(state)["default"]["calls"] == 2
    assert not draft.exists()
