"""What a workload can make the audit log and the metrics hold."""

import fcntl
import json
import os
import re

from support.limits import capped, limit
from support.origin import Origin
from support.policies import HOST, endpoint, everything, policy
from support.rpc import post
from support.wire import connect

from lab.namespace import wait_for

# Only the first refusals have a question's id, and these tests need records of one size.
ALIKE = {"approvals": "off"}


def ask(client, method="GET", target="/", host="denied.test"):
    client.request(method, target, {":authority": host})
    assert client.read_reply()[1] == "host_not_allowed"


def make_records(lab, postern, numbers):
    """Large ones, whose paths start with these numbers. It returns once the log has them all."""
    client = connect(lab, port=80, tls=False)
    for number in numbers:
        ask(client, target=f"/{number}/".ljust(4000, "x"))
    counted = "postern_request_duration_seconds_count"
    wait_for(lambda: postern.metric(counted) == numbers.stop, "the worker to hand them over")


@limit("bytes in one text of an audit record")
def test_a_text_of_a_record(lab, serve, most):
    postern = serve(everything())
    client = connect(lab, port=80, tls=False)
    ask(client)
    for size in most, most + 1:
        ask(client, "A" * (size - 1) + "Z", f"/{size}")
    assert postern.record(path=f"/{most}")["method"] == "A" * (most - 1) + "Z"
    assert postern.record(path=f"/{most + 1}")["method"] == "A" * most


@limit("bytes of GraphQL operations in an audit record")
def test_the_operation_of_a_record(lab, serve, most):
    Origin(lab)
    postern = serve(policy(endpoint(protocol="graphql", access="read-only")))
    for size, end in (most, ""), (most + 1, "..."):
        operation = "query {%s}" % ("a" * (size - len("query {}")))
        post(lab, {"query": operation}, url=f"https://{HOST}/{size}")
        assert postern.record(path=f"/{size}")["operation"] == operation[:most] + end


@limit("denial series in the metrics")
def test_denial_series(lab, serve, most):
    postern = serve(everything())
    client = connect(lab, port=80, tls=False)
    for number in [*range(most + 2), 0]:
        ask(client, host=f"host{number}.test")
    denials = "postern_denials_total"
    assert postern.metric(denials, reason="host_not_allowed", host="host0.test") == 2
    assert postern.metric(denials, host=f"host{most - 1}.test") == 1
    assert postern.metric(denials, workload="default", host="other", binary="other") == 2
    assert postern.admin("/metrics").count(denials + "{") == most + 1


@limit("audit_queue_bytes")
def test_records_that_wait_for_a_blocked_log(lab, serve):
    os.mkfifo(pipe := lab.folder / "pipe")
    room = 1 << 17
    with open(os.open(pipe, os.O_RDWR)) as reader:
        fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
        limits = {"audit_queue_bytes": room}
        postern = serve(everything(), "--audit-log", pipe, limits=limits, config=ALIKE)
        make_records(lab, postern, range(1))
        fitting = room // (len(reader.readline()) + 10)

        make_records(lab, postern, range(1, 1 + fitting))
        assert postern.metric("postern_audit_dropped_total") == 0
        for number in range(1, 1 + fitting):
            assert json.loads(reader.readline())["path"].startswith(f"/{number}/")

        make_records(lab, postern, range(1 + fitting, 1 + 2 * fitting + 2))
        wait_for(lambda: postern.metric("postern_audit_dropped_total"), "the count")
        assert "limits.audit_queue_bytes" in postern.stderr()


@limit("the recent records")
def test_the_records_that_the_server_shows(lab, serve, most):
    postern = serve(everything(), config=ALIKE)

    def oldest_and_newest():
        numbers = re.findall(r"/(\d+)/x", capped("log", "--config", postern.config).stdout)
        return int(numbers[0]), int(numbers[-1])

    make_records(lab, postern, range(1))
    postern.record()
    fitting = most // (postern.audit_log.stat().st_size + 10)
    make_records(lab, postern, range(1, fitting))
    assert oldest_and_newest() == (0, fitting - 1)
    make_records(lab, postern, range(fitting, fitting + 5))
    oldest, newest = oldest_and_newest()
    assert 0 < oldest < 30 and newest == fitting + 4
