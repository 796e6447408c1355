"""A private source, and places to which its data could be sent."""

import json

import yaml
from support.origin import Origin
from support.policies import HOST, endpoint

from lab.network import OTHER_ORIGIN
from lab.postern import BINARY

CRM = "crm.example.test"
RECORD = "jane-doe-4711"


def entry(*endpoints, binaries=("/**",), **keys):
    return {"endpoints": list(endpoints), "binaries": list(binaries), **keys}


def entries(top_level=None, **named):
    return yaml.safe_dump({"version": 1, "network_policies": named, **(top_level or {})})


PRIVATE = entry(endpoint(CRM, access="read-only"), taints=["private"])
PUBLIC = entry(endpoint(HOST, access="full"))


def crm(lab, **options):
    def answer(request):
        request.read_body()
        request.reply(RECORD)

    return Origin(lab, answer, names=(CRM,), address=OTHER_ORIGIN, **options)


def taints(lab, server, *words):
    """Runs `postern taints` for this server."""
    return lab.host.run(BINARY, "taints", "--config", server.config, *words)


def held(lab, server):
    result = taints(lab, server, "--json")
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]
