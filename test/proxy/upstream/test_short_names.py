"""Names that work without postern: short ones, and those with an underscore."""

import pytest
from support.backends import Backend, route
from support.clients import curl, outcome
from support.origin import Origin, forget_names
from support.policies import endpoint, policy
from support.resolver import Resolver

from lab.network import ORIGIN, OTHER_ORIGIN

POD = "search team.svc.cluster.test svc.cluster.test cluster.test\noptions ndots:5\n"
OK = (200, None)


def resolver_of(lab, names, search=POD):
    forget_names()
    with open("/etc/resolv.conf", "w") as file:
        file.write(f"nameserver {ORIGIN}\n{search}")
    return Resolver(lab, names)


def test_a_route_reaches_a_service_by_its_short_name(lab, serve):
    backend = Backend(lab, port=8080)
    resolver_of(lab, {"ollama.team.svc.cluster.test": [ORIGIN]})
    lab.name("inference.local")
    serve("version: 1", config={"inference": {"routes": [route(endpoint="http://ollama:8080")]}})
    answer = curl(lab, "-d", '{"model": "small"}', "https://inference.local/v1/chat/completions")
    assert answer.status == 200
    assert backend.requests[0].headers["Host"] == "ollama:8080"


@pytest.mark.parametrize(
    "short, full",
    [
        ("web", "web.team.svc.cluster.test"),
        ("web.tools", "web.tools.svc.cluster.test"),
        ("web.tools.svc", "web.tools.svc.cluster.test"),
    ],
)
def test_a_name_that_the_policy_writes_out_is_completed(lab, serve, short, full):
    Origin(lab, port=80, tls=False)
    resolver_of(lab, {full: [ORIGIN]})
    serve(policy(endpoint(short, 80)), redirect=False)
    assert outcome(lab, f"http://{short}/") == OK


def test_neither_a_full_name_nor_the_hosts_file_is_shadowed_by_the_search_list(lab, serve):
    Origin(lab, port=80, tls=False)
    shadow = Origin(lab, port=80, tls=False, address=OTHER_ORIGIN)
    shadows = ("api.example.test.svc.cluster.test", "web.team.svc.cluster.test")
    resolver_of(lab, {"api.example.test": [ORIGIN]} | dict.fromkeys(shadows, [OTHER_ORIGIN]))
    lab.name("web")
    serve(policy(endpoint("api.example.test", 80), endpoint("web", 80)), redirect=False)
    assert outcome(lab, "http://api.example.test/") == outcome(lab, "http://web/") == OK
    assert not shadow.requests


def test_a_name_with_enough_dots_is_not_completed(lab, serve):
    resolver = resolver_of(lab, {"web.tools.corp.test": [ORIGIN]}, "search corp.test\n")
    serve(policy(endpoint("web.tools", 80)), redirect=False)
    assert outcome(lab, "http://web.tools/") == (502, "upstream_dns")
    assert {name for name, _ in resolver.asked} == {"web.tools"}


@pytest.mark.parametrize(
    "host, certified, result",
    [
        ("my_bucket.example.test", "*.example.test", OK),
        ("a.my_zone.example.test", "*.my_zone.example.test", OK),
        ("a_b.c.example.test", "*.example.test", (502, "upstream_tls")),
        ("a_b.example.test", "*.other.test", (502, "upstream_tls")),
        ("a_b.test", "*.test", (502, "upstream_tls")),
    ],
)
def test_a_wildcard_certificate_covers_an_underscore_as_it_does_for_curl(
    lab, serve, host, certified, result
):
    Origin(lab, names=(certified,))
    lab.name(host)
    direct = curl(lab, "--cacert", lab.origin_ca.certificate, f"https://{host}/", where=lab.host)
    assert (direct.status == 200) == (result == OK)
    serve(policy(endpoint(host)), redirect=False)
    assert outcome(lab, f"https://{host}/") == result
