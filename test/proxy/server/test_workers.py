"""Several workers use everything that they share, at once. It is meant for ./dev sanitize too."""

import collections
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from support import postern as run
from support.backends import INPUT_TOKENS, Backend, route
from support.credentials import PLACEHOLDER, credential, rest
from support.origin import Origin
from support.policies import HOST, endpoint, policy
from support.wire import H1, H2, connect

from lab.dns import DNS_FLAGS, DNS_PORT
from lab.network import GATEWAY

CLIENTS, ROUNDS = 6, 12
CHAT = json.dumps({"model": "small", "messages": []}).encode()


def ask(lab, version, name, *request):
    """On a new connection, which the next worker takes."""
    client = connect(lab, version, name)
    client.request(*request)
    reply = client.read_reply()
    client.socket.close()
    return reply


def test_no_request_is_lost_or_misjudged_while_shared_state_changes(lab, serve):
    Origin(lab, lambda request: request.reply(request.headers["Api-Key"]))
    Backend(lab)
    token = lab.folder / "token"
    token.write_text("secret-number-0000")
    config = {
        "workers": 4,
        "credentials": {"TOKEN": credential({"file": token})},
        "inference": {"routes": [route()], "budget": {"calls": 1_000_000, "per": "1h"}},
    }
    postern = serve(policy(rest()), *DNS_FLAGS, config=config)
    done = threading.Event()

    def work(client):
        version = (H1, H2)[client % 2]
        for number in range(ROUNDS):
            stranger = f"host{number}.denied.test"
            echo = ask(lab, version, HOST, "GET", "/", {"api-key": PLACEHOLDER})
            assert echo == (200, None, b"*" * len("secret-number-0000"))
            chat = ask(lab, version, "inference.local", "POST", "/v1/chat/completions", {}, CHAT)
            assert chat[0] == 200
            assert ask(lab, version, stranger)[:2] == (403, "host_not_allowed")
            lab.workload.must("dig", "+timeout=30", "-p", DNS_PORT, f"@{GATEWAY}", stranger)

    def operate():
        number = 0
        while not done.is_set():
            number += 1
            changed = policy(rest(), endpoint(f"host{number}.example.test"))
            for file, text in (token, f"secret-number-{number:04}"), (postern.policy, changed):
                file.with_suffix(".new").write_text(text)
                file.with_suffix(".new").rename(file)
            postern.process.send_signal(signal.SIGHUP)
            for command in "reload", "log":
                assert run(command, "--config", postern.config).returncode == 0
            assert postern.admin("/readyz") == "ok\n"
            assert "postern_connections" in postern.admin("/metrics")

    with ThreadPoolExecutor(1 + CLIENTS) as threads:
        operator = threads.submit(operate)
        try:
            list(threads.map(work, range(CLIENTS)))
        finally:
            done.set()
        operator.result()

    each = CLIENTS * ROUNDS
    assert postern.stop() == 0
    records = [record for record in postern.records() if "status" in record]
    assert collections.Counter(record["status"] for record in records) == {200: 2 * each, 403: each}
    assert len({record["id"] for record in records}) == 3 * each
    assert sum(record.get("input_tokens", 0) for record in records) == each * INPUT_TOKENS
