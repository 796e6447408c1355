"""RFC 9113, sections 3.4 and 5.1."""

import struct

import pytest
from h2.errors import ErrorCodes
from support.origin import Origin
from support.policies import everything
from support.wire import H2, connect, dial, read_to_end, start_tls

DATA, HEADERS, GOAWAY = 0, 1, 7
END_STREAM, END_HEADERS = 1, 4
# :method GET, :scheme https and :path /, from HPACK's static table.
LATE = {
    "DATA": (DATA, END_STREAM, b"late"),
    "HEADERS": (HEADERS, END_STREAM | END_HEADERS, b"\x82\x87\x84"),
}


def goaway_codes(data):
    while data:
        (word,) = struct.unpack(">I", data[:4])
        if word & 0xFF == GOAWAY:
            yield struct.unpack(">I", data[13:17])[0]
        data = data[9 + (word >> 8) :]


@pytest.mark.parametrize("frame", LATE)
@pytest.mark.parametrize("closed_by", ["its end", "a reset"])
def test_a_frame_on_a_closed_stream_gets_stream_closed(lab, serve, closed_by, frame):
    Origin(lab)
    serve(everything())
    client = connect(lab, H2)
    if closed_by == "its end":
        client.request()
        assert client.read_reply()[0] == 200
    else:
        client.request("POST", body=None)
        client.cut()
    kind, flags, payload = LATE[frame]
    client.send_frame(kind, flags, client.stream, payload)
    client.socket.settimeout(10)
    assert list(goaway_codes(read_to_end(client.socket))) == [ErrorCodes.STREAM_CLOSED]


@pytest.mark.parametrize(
    "preface", [b"INVALID CONNECTION PREFACE\r\n\r\n", b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", b"\0"]
)
def test_a_bad_preface_after_alpn_gets_no_http1_reply(lab, serve, preface):
    origin = Origin(lab)
    postern = serve(everything())
    client = start_tls(lab, dial(lab), version=H2)
    client.sendall(preface)
    assert b"HTTP/1" not in read_to_end(client)
    assert "HTTP/2" in postern.record(reason="malformed_request")["message"]
    assert not origin.requests
