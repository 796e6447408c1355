"""`postern inject --webhook`, asked as the API server asks."""

import base64
import copy
import functools
import http.client
import json
import re
import shutil
import socket
import ssl

import pytest
from support import postern
from support.manifests import LABEL, UNCONFINABLE, check_confined, container, pod_of, workload

from lab.namespace import wait_for
from lab.postern import BINARY


class Webhook:
    def __init__(self, lab, *flags):
        self._lab = lab
        self.files = [lab.folder / "tls.crt", lab.folder / "tls.key"]
        self.renew()
        log = lab.folder / "webhook.log"
        words = ["--webhook=127.0.0.1:0", "--tls-cert", self.files[0], "--tls-key", self.files[1]]
        with open(log, "w") as output:
            self.process = lab.host.start(BINARY, "inject", *words, *flags, stderr=output)
        self.port = int(wait_for(lambda: re.search(r"ready: .*:(\d+)", log.read_text()), "it")[1])

    def renew(self):
        for issued, file in zip(self._lab.origin_ca.issue("127.0.0.1"), self.files):
            shutil.move(issued, file)

    def connect(self):
        context = ssl.create_default_context(cafile=self._lab.origin_ca.certificate)
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=context)
        with self._lab.host.entered():
            connection.connect()
        self._lab.on_close(connection.close)
        return connection

    def send(self, method, path, body=None, **options):
        connection = self.connect()
        connection.request(method, path, body, **options)
        return connection.getresponse()

    def review(self, made, path="/mutate", **request):
        """The object as it is admitted, or the words of its refusal."""
        request = {"uid": "u", "operation": "CREATE", "namespace": "a", "object": made, **request}
        response = json.load(self.send("POST", path, json.dumps({"request": request})))["response"]
        assert response["uid"] == "u"
        if not response["allowed"]:
            return response["status"]["message"]
        made = copy.deepcopy(made)
        for step in json.loads(base64.b64decode(response.get("patch", "W10="))):
            parts = step["path"].split("/")[1:]
            *keys, last = (int(one) if one.isdigit() else one for one in parts)
            functools.reduce(lambda parent, key: parent[key], keys, made)[last] = step["value"]
        return made


@pytest.fixture
def webhook(lab):
    return Webhook(lab, "--namespace", "a", "--namespace", "b=token")


def test_it_does_what_the_command_does_and_validation_sees_what_was_undone(webhook):
    pod = webhook.review(workload())
    assert pod == json.loads(postern("inject", input=json.dumps(workload())).stdout)
    assert webhook.review(pod) == webhook.review(pod, "/validate") == pod
    assert "missing" in webhook.review(workload(), "/validate")
    pod["spec"]["initContainers"][1]["imagePullPolicy"] = "Always"
    assert webhook.review(pod, "/validate") == pod
    pod["spec"]["initContainers"].reverse()
    assert "another webhook" in webhook.review(pod, "/validate")
    for word, spec in UNCONFINABLE:
        assert word in webhook.review(workload(**spec))
    job = webhook.review(workload("CronJob", labels=LABEL))
    assert pod_of(job)["metadata"]["labels"] == LABEL


def test_a_namespace_gets_its_own_secrets_and_an_unknown_one_gets_nothing(webhook):
    reader = workload(containers=[container(envFrom=[{"secretRef": {"name": "token"}}])])
    assert "sidecar alone" in webhook.review(reader, namespace="b")
    assert "/secrets/token" in str(webhook.review(workload(), namespace="b"))
    spec = webhook.review(reader, namespace="unknown")["spec"]
    check_confined(spec)
    assert all("emptyDir" in volume for volume in spec["volumes"])


def test_changes_to_a_running_pod(webhook):
    old = webhook.review(workload())

    def debugged(**context):
        new = copy.deepcopy(old)
        new["spec"]["ephemeralContainers"] = [container("debug", securityContext=context)]
        return webhook.review(
            new, operation="UPDATE", subResource="ephemeralcontainers", oldObject=old
        )

    check_confined(debugged()["spec"])
    assert "sidecar's user" in debugged(runAsUser=1337)
    assert "SYS_PTRACE" in debugged(capabilities={"add": ["SYS_PTRACE"]})
    update = functools.partial(webhook.review, path="/validate", operation="UPDATE")
    assert "create it anew" in update(workload(labels=LABEL), oldObject=workload())
    new = copy.deepcopy(old)
    new["spec"]["containers"][0]["image"] = "newer"
    assert update(new, oldObject=old) == new
    new["spec"]["initContainers"][1]["image"] = "other"
    assert "may not be changed" in update(new, oldObject=old)


def test_bad_requests_and_idle_connections_stop_nothing(lab, webhook):
    for body in ("", "{", "[]", '{"request": 1}', "[" * 100_000):
        assert webhook.send("POST", "/mutate", body).status == 400
    assert webhook.send("POST", "/", headers={"Content-Length": str(1 << 30)}).status == 413
    for made in (None, [], {"kind": "Pod"}, {"kind": "Job"}, workload(containers=[1])):
        assert webhook.review(made).startswith("postern cannot confine")
    with lab.host.entered():
        for _ in range(300):
            lab.on_close(socket.create_connection(("127.0.0.1", webhook.port)).close)
    assert webhook.send("GET", "/healthz").status == 200
    webhook.process.terminate()
    assert webhook.process.wait(30) == 0


def test_a_renewed_certificate_is_served_and_half_of_one_is_not(lab, webhook):
    def served():
        return webhook.connect().sock.getpeercert(True)

    first = served()
    shutil.move(lab.origin_ca.issue("127.0.0.1")[0], webhook.files[0])
    assert served() == first
    webhook.renew()
    assert served() == ssl.PEM_cert_to_DER_cert(webhook.files[0].read_text()) != first
