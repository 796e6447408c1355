"""Records say where a request came from. test/system/containers has the names of containers."""

from support import postern as command
from support.origin import Origin
from support.policies import everything
from support.wire import H1, H2, connect

from lab.network import WORKLOAD

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
VALID = f"00-{TRACE}-{PARENT}-01"
TRACEPARENTS = {
    VALID: TRACE,
    f"01-{TRACE}-{PARENT}-01-more": TRACE,
    f"{VALID}-more": None,
    f"ff{VALID[2:]}": None,
    VALID.upper(): None,
    VALID[:-1]: None,
    VALID.replace(TRACE, "0" * 32): None,
    VALID.replace(PARENT, "0" * 16): None,
    VALID.replace(TRACE, '"' * 32): None,
}


def test_a_record_has_its_source_and_the_id_of_a_valid_traceparent(lab, serve):
    Origin(lab)
    postern = serve(everything())
    for name, version in (("h1", H1), ("h2", H2)):
        client = connect(lab, version)
        cases = [({"traceparent": value}, wanted) for value, wanted in TRACEPARENTS.items()]
        if version == H1:
            cases.append(({"traceparent": VALID, "Traceparent": VALID}, None))
        for number, (headers, _) in enumerate(cases):
            client.request(target=f"/{name}/{number}", headers=headers)
            assert client.read_reply()[0] == 200
        for number, (headers, wanted) in enumerate(cases):
            record = postern.record(path=f"/{name}/{number}")
            assert (record["source"], record.get("trace_id")) == (WORKLOAD, wanted), headers

    def shown(*flags):
        return command("log", postern.audit_log, *flags).stdout

    assert f"/h1/0  ({WORKLOAD})" in shown("--from", WORKLOAD)
    assert shown("--from", "10.0.0.1").startswith("0 shown")
    assert "\n4 shown" in shown("--trace", TRACE.upper())
