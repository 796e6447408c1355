"""gRPC methods are judged as paths, and a refusal is a gRPC status."""

import sys

from support.policies import HOST, allow, endpoint, policy

CLIENT = """
import grpc, sys
credentials = grpc.ssl_channel_credentials(open(sys.argv[1], "rb").read())
for host, method in zip(sys.argv[2::2], sys.argv[3::2]):
    try:
        grpc.secure_channel(host, credentials).unary_unary(method)(b"x", timeout=60)
    except grpc.RpcError as error:
        print(error.code().name, error.details())
"""


def test_a_client_shows_the_status_and_the_reason(lab, serve):
    lab.name(HOST, "unlisted.example.test")
    postern = serve(policy(endpoint(rules=[allow("POST", "/store.Items/Get*")])))
    calls = [HOST, "/store.Items/Delete%20", "unlisted.example.test", "/store.Items/Get"]
    output = lab.workload.must(
        *(sys.executable, "-c", CLIENT, postern.ca, *calls, HOST, "/store.Items/Get"),
        env={"GRPC_DNS_RESOLVER": "native"},
    )
    by_rule, by_host, undelivered = output.splitlines()
    assert by_rule.startswith(f"PERMISSION_DENIED postern: POST /store.Items/Delete%20 on {HOST}")
    assert by_host.startswith("PERMISSION_DENIED postern: unlisted.example.test")
    assert undelivered.startswith("UNAVAILABLE")
