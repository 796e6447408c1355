"""A client may resume a TLS session, which earns it nothing but time."""

import ssl

import pytest
from support.origin import Origin
from support.policies import HOST, everything
from support.wire import Http1, dial

OTHER = "other.example.test"


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_resumed_connection_is_judged_as_any_other(lab, serve, version):
    Origin(lab, names=(HOST, OTHER))
    postern = serve(everything(), config={"workers": 2})
    context = ssl.create_default_context(cafile=postern.ca)
    context.maximum_version = version

    def ask(name, session=None):
        with context.wrap_socket(dial(lab), server_hostname=name, session=session) as connection:
            client = Http1(connection, name)
            client.request()
            reason = client.read_reply()[1]
            return reason, connection.session_reused, connection.session

    reason, was_resumed, session = ask(HOST)
    assert (reason, was_resumed) == (None, False)
    reason, was_resumed, session = ask(HOST, session)
    assert (reason, was_resumed) == (None, True)
    assert ask(OTHER, session)[0] == "host_not_allowed"
