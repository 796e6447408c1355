"""The parser reads generated documents, and mutations of them, as graphql-js does."""

import http.client
import json
import re
import subprocess

import pytest
from support import postern
from support.policies import HOST, endpoint, policy

from lab.namespace import wait_for
from lab.network import ORIGIN
from lab.postern import ROOT

SEED, COUNT = 1, 1200


@pytest.fixture(scope="module")
def generated():
    script = ROOT / "test" / "node" / "graphql_documents.js"
    output = subprocess.check_output(["node", script, str(SEED), str(COUNT)])
    return [json.loads(line) for line in output.splitlines()]


def reading_in(record):
    if record["reason"] == "malformed_request":
        return None
    kind, name, fields = re.fullmatch(r"(\w+) ?(\w*) \{(.*)\}", record["operation"]).groups()
    return {"type": kind, "name": name, "fields": sorted(fields.split())}


def test_validity_type_and_root_fields_agree(lab, serve, generated):
    documents = [pair for one in generated for pair in one["documents"]]
    assert 0.3 < sum(reading is not None for _, reading in documents) / len(documents) < 0.7

    nothing = [{"allow": {"operation_type": "query", "operation_name": "NeverGenerated"}}]
    proxy = serve(policy(endpoint(port=80, protocol="graphql", rules=nothing)))
    client = http.client.HTTPConnection(ORIGIN, timeout=60)
    ids = []
    with lab.workload.entered():
        for request, _ in documents:
            headers = {"Host": HOST, "Content-Type": "application/json"}
            client.request("POST", "/", json.dumps(request).encode(), headers)
            ids.append(json.load(client.getresponse())["errors"][0]["extensions"]["id"])
    client.close()

    wait_for(lambda: len(proxy.records()) >= len(ids), "every record")
    records = {record["id"]: record for record in proxy.records()}
    for (request, reading), record in zip(documents, map(records.get, ids)):
        assert reading_in(record) == reading, request


def test_string_values_agree(tmp_path, generated):
    # A matcher cannot be empty, and a policy cannot hold a NUL.
    usable = [one for one in generated if one["meant"] and "\0" not in one["meant"]]
    rules, cases = [], []
    for index, one in enumerate(usable):
        exactly = {"s": one["meant"].replace("\\", "\\\\").replace("{", "\\{").replace("}", "\\}")}
        rule = {"operation_type": "query", "fields": [f"f{index}"], "arguments": exactly}
        rules.append({"allow": rule})
        body = {"query": "{f%d(s: %s)}" % (index, one["literal"])}
        place = {"binary": "/bin/client", "method": "POST", "url": f"https://{HOST}/"}
        cases.append({"id": ascii(one["literal"]), **place, "body": body, "expect": "allow"})
    (tmp_path / "policy.yaml").write_text(policy(endpoint(protocol="graphql", rules=rules)))
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    result = postern("test", "--policy", tmp_path / "policy.yaml", tmp_path / "cases.jsonl")
    assert len(cases) > COUNT / 2
    assert result.stdout == f"{len(cases)} passed, 0 failed\n", result.stderr
