"""Whatever an origin does at whichever stage of an exchange, on each pair of HTTP versions."""

import contextlib
import itertools
import struct
from types import SimpleNamespace

import pytest
from h2.errors import ErrorCodes
from support.policies import everything
from support.wire import H1, H2, Listener, connect, reset

from lab.namespace import wait_for

DATA, RST_STREAM, GOAWAY, END_STREAM = 0, 3, 7, 1
BEFORE_REPLY = ("upload", "request", "interim", "half a head")
STAGES = (*BEFORE_REPLY, "head", "half a body", "end")
SENT, REPLY = b"first second", b"start end"
OK = (200, None, b"ok")


def go_away(origin, last_stream, code=ErrorCodes.NO_ERROR):
    origin.send_frame(GOAWAY, 0, 0, struct.pack(">II", max(last_stream, 0), code))


def reset_stream(code):
    return lambda origin: origin.send_frame(RST_STREAM, 0, origin.stream, struct.pack(">I", code))


def garble(origin):
    if hasattr(origin, "h2"):
        origin.send_frame(DATA, 0, 0, b"for no stream")
    else:
        origin.socket.sendall(b"\0\0\0 not HTTP\r\n\r\n")


def give_up(origin):
    go_away(origin, origin.stream, ErrorCodes.INTERNAL_ERROR)
    origin.socket.close()


ON_ANY_CONNECTION = {
    "reset": lambda origin: reset(origin.socket),
    "close": lambda origin: origin.socket.close(),
    "garbage": garble,
}
IN_FRAMES = {
    "GOAWAY and close": give_up,
    "GOAWAY that disowns it": lambda origin: go_away(origin, origin.stream - 2),
    "REFUSED_STREAM": reset_stream(ErrorCodes.REFUSED_STREAM),
    "INTERNAL_ERROR": reset_stream(ErrorCodes.INTERNAL_ERROR),
    "NO_ERROR": reset_stream(ErrorCodes.NO_ERROR),
}
HANGING_UP = ("reset", "close", "GOAWAY and close")
DISOWNING = ("GOAWAY that disowns it", "REFUSED_STREAM")
SPARING_THE_CONNECTION = ("REFUSED_STREAM", "INTERNAL_ERROR", "NO_ERROR")


class Scene:
    """Each exchange has a host name of its own, and so finds the pool as it needs it."""

    def __init__(self, lab, serve, versions, **limits):
        self.lab, (self.client_version, self.origin_version) = lab, versions
        self.listener = Listener(lab, self.origin_version, ["*.example.test"])
        config = {"workers": 1, "limits": limits}
        self.postern = serve(everything("*.example.test"), config=config)
        self.faults = ON_ANY_CONNECTION | (IN_FRAMES if self.origin_version == H2 else {})
        self.exchanges = []

    def exchange(self, *about, **options):
        self.exchanges.append(Exchange(self, f"n{len(self.exchanges)}.example.test", **options))
        self.exchanges[-1].about = about
        print(*about, options)  # The last line says which one has failed.
        return self.exchanges[-1]

    def check_records(self):
        """Each exchange has one record, which says what its client saw."""

        def all_of_them():
            found = self.postern.records(path="/tried")
            return len(found) >= len(self.exchanges) and found

        recorded = [
            (one["host"], one["decision"], one.get("status"), one.get("reason"))
            for one in wait_for(all_of_them, "the records")
        ]
        assert len(recorded) == len(self.exchanges)
        untrue = [one for one in self.exchanges if (one.host, "allow", *one.seen) not in recorded]
        assert [(one.host, one.about, one.seen) for one in untrue] == []
        assert not self.listener.has_caller()


class Exchange:
    def __init__(self, scene, host, method="POST", is_reused=False, is_sized=False):
        self.scene, self.host, self.method, self.is_sized = scene, host, method, is_sized
        scene.lab.name(host)
        self.client, self.origin = self.connect(), None
        if is_reused:
            self.origin = self.serve_another()
        self._steps = self._play()
        self.stage = self.seen = None

    def connect(self):
        return connect(self.scene.lab, self.scene.client_version, self.host)

    def serve_another(self, origin=None):
        """A new client of the same host is served, over this connection or else a new one."""
        client = self.connect()
        client.request("POST", "/other", body=b"other")
        origin = origin or self.scene.listener.accept()
        head, body = origin.answer()
        assert (head[":path"], body, client.read_reply()) == ("/other", b"other", OK)
        client.socket.close()
        return origin

    def run_to(self, stage):
        while self.stage != stage:
            self.stage = next(self._steps)
        return self

    def _play(self):
        self.client.request(self.method, "/tried", body=None)
        self.client.write(b"first ")
        self.origin = self.origin or self.scene.listener.accept()
        assert self.origin.read_head()[":path"] == "/tried"
        assert self.origin.read_exactly(6) == b"first "
        yield "upload"
        self.finish_upload()
        assert self.origin.read_body() == b"second"
        yield "request"
        self.origin.respond(103)
        assert self.client.read_head()[":status"] == "103"
        yield "interim"
        head = self._head()
        self.origin.socket.sendall(head[:-1] if self.scene.origin_version == H2 else head[:20])
        yield "half a head"
        self.origin.socket.sendall(head[-1:] if self.scene.origin_version == H2 else head[20:])
        assert self.client.read_head()[":status"] == "200"
        yield "head"
        self.origin.write(b"start")
        assert self.client.read_exactly(5) == b"start"
        yield "half a body"
        self.origin.write(b" end")
        self.origin.finish()
        yield "end"

    def finish_upload(self):
        self.client.write(b"second")
        self.client.finish()

    def _head(self):
        real, caught = self.origin.socket, []
        self.origin.socket = SimpleNamespace(sendall=caught.append)
        self.origin.respond(200, {"content-length": len(REPLY)} if self.is_sized else {}, None)
        self.origin.socket = real
        return b"".join(caught)

    def expect_the_rest(self):
        assert self.client.read_body() == b" end"
        self.seen = 200, None

    def expect_error(self, status, reason):
        assert self.client.read_reply()[:2] == (status, reason)
        self.seen = status, reason

    def expect_cut(self, reason):
        with pytest.raises(ConnectionError):
            self.client.read_body()
        self.seen = 200, reason

    def expect_repeat(self):
        """Returns the new connection."""
        again = self.scene.listener.accept()
        if self.stage == "upload":
            self.finish_upload()
        head, body = again.answer()
        assert (head[":path"], body, self.client.read_reply()) == ("/tried", SENT, OK)
        self.seen = 200, None
        return again

    def close(self):
        self.client.socket.close()
        self.origin.socket.close()


@pytest.fixture(params=itertools.product([H1, H2], repeat=2), ids=" to ".join)
def versions(request):
    return request.param


def can_happen(scene, stage, fault, is_sized):
    """Inside a frame or a counted body, any bytes would be taken for its rest."""
    if scene.origin_version == H2:
        return stage != "half a head" or fault in ("reset", "close")
    return fault != "garbage" or not is_sized


def suffer(scene, stage, fault, method, is_reused, is_sized):
    one = scene.exchange(stage, fault, method=method, is_reused=is_reused, is_sized=is_sized)
    scene.faults[fault](one.run_to(stage).origin)

    looks_stale = is_reused and stage in ("upload", "request") and fault in HANGING_UP
    is_safe = fault in DISOWNING or (method == "PUT" and looks_stale)
    reason = "upstream_protocol" if fault == "garbage" else "upstream_reset"
    usable = one.origin if fault in SPARING_THE_CONNECTION else None
    if stage == "end":
        one.expect_the_rest()
    elif stage not in BEFORE_REPLY:
        one.expect_cut(reason)
    elif is_safe:
        usable = one.expect_repeat()
        one.origin.socket.close()
    else:
        one.expect_error(502, reason)
    assert not scene.listener.has_caller()
    one.serve_another(usable).socket.close()
    one.close()


@pytest.mark.parametrize(
    "method, is_reused, is_sized",
    [("POST", False, True), ("POST", True, False), ("PUT", True, True)],
    ids=["POST on a new connection", "POST at reuse", "PUT at reuse"],
)
def test_no_fault_repeats_what_is_unsafe_or_makes_a_cut_look_complete(
    lab, serve, versions, method, is_reused, is_sized
):
    scene = Scene(lab, serve, versions)
    for stage, fault in itertools.product(STAGES, scene.faults):
        if can_happen(scene, stage, fault, is_sized):
            suffer(scene, stage, fault, method, is_reused, is_sized)
    scene.check_records()


def test_an_early_answer_arrives_whole_whatever_follows_it(lab, serve, versions):
    scene = Scene(lab, serve, versions)
    for fault, strike in scene.faults.items():
        one = scene.exchange(fault, method="PUT", is_reused=True).run_to("upload")
        one.origin.respond(413, body=b"too large")
        with contextlib.suppress(OSError):  # postern may have hung up first.
            strike(one.origin)
        assert one.client.read_reply() == (413, None, b"too large")
        one.seen = 413, None
        one.serve_another(one.origin if fault in SPARING_THE_CONNECTION else None)
    scene.check_records()


def test_a_stall_at_any_stage_holds_up_nobody_else_and_loses_nothing(lab, serve, versions):
    scene = Scene(lab, serve, versions, connect_timeout="5m")
    stalled = [scene.exchange(stage).run_to(stage) for stage in STAGES[:-1]]
    for one in stalled:
        if scene.origin_version == H1:
            one.serve_another()
        elif one.stage != "half a head":
            stream = one.origin.stream
            one.serve_another(one.origin).stream = stream
    for one in stalled:
        one.run_to("end").expect_the_rest()
    scene.check_records()


@pytest.mark.parametrize("client_version", [H1, H2])
def test_a_goaway_at_any_stage_lets_the_exchange_finish(lab, serve, client_version):
    scene = Scene(lab, serve, (client_version, H2))
    for stage in ("upload", "request", "interim", "head", "half a body"):
        one = scene.exchange(stage).run_to(stage)
        go_away(one.origin, (1 << 31) - 1)
        go_away(one.origin, one.origin.stream)
        one.run_to("end").expect_the_rest()
        one.serve_another()
    scene.check_records()


def test_an_origin_that_falls_silent_is_given_up_and_not_asked_again(lab, serve, versions):
    scene = Scene(lab, serve, versions, response_head_timeout="500ms")
    one = scene.exchange()
    one.client.request("PUT", "/tried", body=b"once")
    silent = scene.listener.accept()
    silent.read_head()
    one.expect_error(504, "upstream_timeout")
    scene.check_records()

    # Nothing has come over that connection for so long that it may be dead.
    one.connect().request("GET", "/other")
    assert scene.listener.accept().read_head()[":path"] == "/other"


def test_a_reply_that_falls_silent_is_cut_and_blamed_on_the_origin(lab, serve, versions):
    scene = Scene(lab, serve, versions, stream_idle_timeout="500ms")
    for headers, start in itertools.product([{}, {"content-length": 100}], [b"", b"start"]):
        one = scene.exchange(headers, start)
        one.client.request("GET", "/tried")
        one.origin = scene.listener.accept()
        one.origin.read_head()
        one.origin.respond(200, headers, None)
        with contextlib.suppress(OSError):
            if start:
                one.origin.write(start)
    for one in scene.exchanges:
        with pytest.raises(ConnectionError):
            one.client.read_reply()
        one.seen = 200, "upstream_timeout"
    scene.check_records()


@pytest.mark.parametrize("client_version", [H1, H2])
def test_a_reply_that_ends_with_its_connection_is_not_completed_by_a_reset(
    lab, serve, client_version
):
    scene = Scene(lab, serve, (client_version, H1))
    one = scene.exchange().run_to("request")
    one.origin.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\nstart")
    assert (one.client.read_head()[":status"], one.client.read_exactly(5)) == ("200", b"start")
    reset(one.origin.socket)
    one.expect_cut("upstream_reset")
    scene.check_records()


@pytest.mark.parametrize("client_version", [H1, H2])
def test_a_stream_that_ends_short_of_its_length_is_cut(lab, serve, client_version):
    scene = Scene(lab, serve, (client_version, H2))
    for stage in ("head", "half a body"):
        one = scene.exchange(stage, is_sized=True).run_to(stage)
        one.origin.send_frame(DATA, END_STREAM, one.origin.stream, b"")
        one.expect_cut("upstream_protocol")
    scene.check_records()
