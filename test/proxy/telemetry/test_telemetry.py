"""What the audit log and the metrics say, and what they never do."""

import datetime
import re
import shutil

from support.clients import curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, everything, policy
from support.wire import connect

from lab.namespace import wait_for

SECRET = "hunter2"


def test_a_record_says_who_did_what_and_holds_no_values(lab, serve):
    Origin(lab, lambda request: request.reply(request.read_body() * 2, 201, {"X-Key": SECRET}))
    postern = serve(policy(endpoint(rules=[allow("POST", "/things", query={"key": "h*"})])))
    words = ["-H", f"X-Key: {SECRET}", "-b", f"id={SECRET}", "-u", f"me:{SECRET}", "-d", SECRET]
    for host, target, status in [
        (HOST, f"/things?key={SECRET}", 201),
        (HOST, f"/things?key=x{SECRET}", 403),
        (HOST, f"/things?key={SECRET}%zz", 400),
        (HOST, f"/things#{SECRET}", 400),
        (HOST, f"https://me:{SECRET}@{HOST}/things?key={SECRET}", 400),
        ("denied.test", f"/things?key={SECRET}", 403),
    ]:
        way = ["--http1.1", "--connect-to", f"::{HOST}:", "--request-target", target]
        assert curl(lab, *words, *way, f"https://{host}").status == status

    record = postern.record(status=201)
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(record.pop("time"))
    assert datetime.timedelta(0) <= age < datetime.timedelta(minutes=5)
    assert record.pop("pid") > 0 and record.pop("duration_ms") > 0
    assert "python" in record.pop("ancestors")[0]
    assert re.fullmatch("[0-9a-f]{16}", record.pop("id"))
    assert {
        "workload": "default",
        "decision": "allow",
        "policy": "test",
        "binary": "/usr/bin/curl",
        "host": HOST,
        "port": 443,
        "protocol": "rest",
        "method": "POST",
        "path": "/things",
        "status": 201,
        "bytes_sent": 7,
        "bytes_received": 14,
    }.items() <= record.items()
    assert "reason" not in record

    metrics = postern.admin("/metrics")
    assert postern.stop() == 0
    assert len({one["id"] for one in postern.records()}) == 6
    assert SECRET not in postern.audit_log.read_text() + postern.stderr() + metrics


def test_audit_mode_forwards_and_records_what_it_would_refuse(lab, serve):
    origin = Origin(lab)
    postern = serve(policy(endpoint(rules=[allow("GET")], enforcement="audit")))
    assert curl(lab, "-XDELETE", f"https://{HOST}/").body == "ok"
    assert [seen.method for seen in origin.requests] == ["DELETE"]
    assert postern.record(decision="audit")["reason"] == "no_rule_matched"
    assert postern.metric("postern_requests_total", decision="audit") == 1
    assert postern.metric("postern_denials_total") == 0


def test_a_workloads_text_cannot_forge_a_record_or_a_series(lab, serve, tmp_path):
    Origin(lab)
    postern = serve(policy(endpoint(), binaries=["/usr/bin/curl"]))
    program = shutil.copy("/usr/bin/curl", tmp_path / 'a"}\nforged 1\n\x1b[2J\\')
    answer = curl(lab, f"https://{HOST}/", program=program)
    assert (answer.reason, "\x1b" in answer.json()["error"]) == ("binary_not_allowed", False)
    assert postern.record(decision="deny")["binary"].endswith(r'"}\x0aforged 1\x0a\x1b[2J' "\\")
    metrics = postern.admin("/metrics")
    assert "\nforged" not in metrics
    assert "\x1b" not in metrics + postern.audit_log.read_text()


def test_metrics_count_by_label(lab, serve):
    Origin(lab)
    postern = serve(everything())
    assert curl(lab, f"https://{HOST}/").body == "ok"
    client = connect(lab, port=80, tls=False)
    for number in (0, 1, 0):
        client.request(headers={":authority": f"host{number}.test"})
        assert client.read_reply()[1] == "host_not_allowed"

    allowed = {"workload": "default", "policy": "test", "protocol": "rest", "decision": "allow"}
    assert postern.metric("postern_requests_total", **allowed) == 1
    assert postern.metric("postern_requests_total", decision="deny") == 3
    denials = "postern_denials_total"
    assert postern.metric(denials, reason="host_not_allowed", host="host0.test") == 2
    assert postern.metric("postern_bytes_total", direction="received") == 2
    wait_for(lambda: postern.metric("postern_request_duration_seconds_count") == 4, "latencies")
    wait_for(lambda: postern.metric("postern_connections") == 1, "curl's connection to be gone")


def test_the_admin_listener_only_reads(lab, serve):
    serve(everything())

    def status(path, *words):
        return curl(lab, *words, f"http://127.0.0.1:9901{path}", where=lab.host).status

    assert [status(path) for path in ("/healthz", "/readyz", "/metrics", "/")] == [200] * 3 + [404]
    assert status("/metrics", "-XPOST") == 405
