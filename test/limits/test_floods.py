"""Work that a peer can ask for at almost no cost to itself."""

from support.limits import limit
from support.policies import everything
from support.wire import H2, Listener, connect

DATA = 0


@limit("HTTP/2 frames in a row")
def test_frames_that_carry_nothing(lab, serve, most):
    listener = Listener(lab)
    postern = serve(everything())
    client = connect(lab, H2)
    client.request("POST", body=None)
    origin = listener.accept()
    origin.read_head()
    empty = bytes([0, 0, 0, DATA, 0]) + client.stream.to_bytes(4)
    for _ in range(2):
        client.socket.sendall(empty * most)
        client.write(b"x")
        assert origin.read() == b"x"
    client.socket.sendall(empty * (most + 1))
    assert "carry nothing" in postern.record(reason="malformed_request")["message"]
