"""Both ends of a connection, worked step by step from the test, so that no order is left to chance.

Http1 and Http2 have the same methods, whether they play the client or the origin. A head is a dict
with lower-case names, in which the first line stands as HTTP/2's pseudo-headers do.
"""

import collections
import select
import socket
import ssl
import struct

import h2.config
import h2.connection
import h2.errors
import h2.events
import hyperframe.frame
from support.policies import HOST

from lab.network import ORIGIN

H1, H2 = "http/1.1", "h2"
PATIENCE = 30


def dial(lab, address=ORIGIN, port=443, where=None):
    """A TCP connection from the workload."""
    with (where or lab.workload).entered():
        made = socket.create_connection((address, port), PATIENCE)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    lab.on_close(made.close)
    return made


def start_tls(lab, plain, name=HOST, version=H1, ca=None):
    """Trusts only postern's CA, or only `ca`."""
    context = ssl.create_default_context(cafile=ca or lab.workload.env["SSL_CERT_FILE"])
    context.set_alpn_protocols([version])
    made = context.wrap_socket(plain, server_hostname=name)
    lab.on_close(made.close)
    return made


def connect(lab, version=H1, name=HOST, address=ORIGIN, port=443, tls=True):
    """An HTTP client in the workload."""
    made = dial(lab, address, port)
    made = start_tls(lab, made, name, version) if tls else made
    return Http2(made, name) if version == H2 else Http1(made, name)


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def read_to_end(connection):
    """All that comes before the connection is closed or reset."""
    pieces = []
    try:
        while piece := connection.recv(1 << 16):
            pieces.append(piece)
    except ConnectionResetError:
        pass
    return b"".join(pieces)


class Listener:
    """An origin that does nothing until it is told to. Its names go in the hosts file."""

    def __init__(self, lab, version=H1, names=(HOST,), port=443, tls=True, address=ORIGIN):
        self._lab, self._version = lab, version
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if tls else None
        if tls:
            self.tls.load_cert_chain(*lab.origin_ca.issue(*names, address))
            self.tls.set_alpn_protocols([version, H1])
        lab.name(*names, address=address)
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with lab.outside.entered():
            self.socket = socket.create_server((address, port), family=family, backlog=1024)
        self.socket.settimeout(PATIENCE)
        lab.on_close(self.socket.close)

    def has_caller(self):
        """Whether a connection is waiting to be accepted."""
        return bool(select.select([self.socket], [], [], 0)[0])

    def accept_socket(self):
        made, _ = self.socket.accept()
        made.settimeout(PATIENCE)
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        made = self.tls.wrap_socket(made, server_side=True) if self.tls else made
        self._lab.on_close(made.close)
        return made

    def accept(self):
        made = self.accept_socket()
        version = made.selected_alpn_protocol() if self.tls else self._version
        return Http2(made) if version == H2 else Http1(made)


class End:
    """A message that is cut short raises ConnectionError in its reader."""

    def __init__(self, connection, authority=None):
        self.socket, self.authority = connection, authority
        self.trailers = {}

    def request(self, method="GET", target="/", headers=None, body=b""):
        """With `body=None`, write() and finish() send it."""
        first = {":method": method, ":authority": self.authority, ":path": target}
        self._send(first | ({"content-length": len(body)} if body else {}) | (headers or {}), body)

    def respond(self, status=200, headers=None, body=b""):
        has_length = body is not None and status >= 200 and status not in (204, 304)
        length = {"content-length": len(body)} if has_length else {}
        self._send({":status": status} | length | (headers or {}), body)

    def _send(self, head, body):
        self.send_head({name: str(value) for name, value in head.items()}, body != b"")
        if body:
            self.write(body)
            self.finish()

    def read_body(self):
        return b"".join(iter(self.read, b""))

    def read_exactly(self, count):
        data = b""
        while len(data) < count and (piece := self.read()):
            data += piece
        return data

    def read_reply(self):
        """The status, postern's reason if it gave one, and the body."""
        head = self.read_head()
        return int(head[":status"]), head.get("x-postern-reason"), self.read_body()

    def answer(self, body=b"ok"):
        """Serves one request, and returns its head and body."""
        seen = self.read_head(), self.read_body()
        self.respond(body=body)
        return seen


class Http1(End):
    def __init__(self, connection, authority=None):
        super().__init__(connection, authority)
        self._input = bytearray()
        self._gets_chunks = False
        self._heads_asked = collections.deque()

    def send_head(self, head, has_body):
        fields = {name: value for name, value in head.items() if not name.startswith(":")}
        if ":status" in head:
            first = f"HTTP/1.1 {head[':status']} Phrase"
        else:
            first = f"{head[':method']} {head[':path']} HTTP/1.1"
            fields = {"host": head[":authority"]} | fields
            self._heads_asked.append(head[":method"] == "HEAD")
        self._sends_chunks = has_body and "content-length" not in fields
        if self._sends_chunks:
            fields["transfer-encoding"] = "chunked"
        self._send_fields(first, fields)

    def _send_fields(self, first, fields):
        lines = [first, *(f"{name}: {value}" for name, value in fields.items()), "", ""]
        self.socket.sendall("\r\n".join(lines).encode())

    def write(self, data):
        self.socket.sendall(b"%x\r\n%s\r\n" % (len(data), data) if self._sends_chunks else data)

    def finish(self, trailers=None):
        if self._sends_chunks:
            self._send_fields("0", trailers or {})

    def cut(self):
        reset(self.socket)

    def _fill(self):
        if not (piece := self.socket.recv(1 << 16)):
            raise ConnectionError("the connection was closed")
        self._input += piece

    def take(self, most):
        """Raw bytes, as after an upgrade."""
        if not self._input:
            self._fill()
        piece = bytes(self._input[:most])
        del self._input[:most]
        return piece

    def _line(self):
        while b"\r\n" not in self._input:
            self._fill()
        return self.take(self._input.index(b"\r\n") + 2)[:-2].decode()

    def _fields(self):
        fields = {}
        for name, value in (line.split(": ", 1) for line in iter(self._line, "")):
            fields.setdefault(name.lower(), []).append(value)
        return {name: ", ".join(values) for name, values in fields.items()}

    def read_head(self):
        first, second, _ = self._line().split(" ", 2)
        head = self._fields()
        self._gets_chunks = head.get("transfer-encoding") == "chunked"
        self._left = int(head.get("content-length", 0))
        if not first.startswith("HTTP/"):
            return {":method": first, ":path": second, ":authority": head.pop("host"), **head}
        was_head = int(second) >= 200 and self._heads_asked and self._heads_asked.popleft()
        if was_head or second == "304":
            self._gets_chunks, self._left = False, 0
        return {":status": second, **head}

    def read(self):
        """The body's next piece, or nothing at its end."""
        if self._left == 0 and self._gets_chunks:
            self._left = int(self._line() or self._line(), 16)
            if self._left == 0:
                self._gets_chunks, self.trailers = False, self._fields()
        piece = self.take(self._left) if self._left else b""
        self._left -= len(piece)
        return piece

    def await_end(self):
        """Waits until the peer gives up, and fails if it has sent anything more."""
        rest = self._input + read_to_end(self.socket)
        assert rest == (b"\r\n" if self._gets_chunks else b""), rest


class Http2(End):
    """The methods work on `stream`, which is the latest unless the test sets another."""

    def __init__(self, connection, authority=None):
        super().__init__(connection, authority)
        options = dict.fromkeys(["validate_outbound_headers", "normalize_outbound_headers"], False)
        self.h2 = h2.connection.H2Connection(
            h2.config.H2Configuration(bool(authority), header_encoding="utf-8", **options)
        )
        self.stream = None
        self._events = collections.defaultdict(collections.deque)
        self._requests = collections.deque()
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 24)
        self.flush()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def send_frame(self, kind, flags, stream, payload):
        """For what the library will not send, or would not go on after."""
        self.socket.sendall(struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload)

    def send_head(self, head, has_body):
        if ":method" in head:
            self.stream = self.h2.get_next_available_stream_id()
            head = {":scheme": "https" if isinstance(self.socket, ssl.SSLSocket) else "http"} | head
        is_interim = head.get(":status", "").startswith("1")
        self.h2.send_headers(self.stream, head.items(), end_stream=not has_body and not is_interim)
        self.flush()

    def write(self, data):
        while data:
            if room := min(self.h2.local_flow_control_window(self.stream), 1 << 14):
                self.h2.send_data(self.stream, data[:room])
                self.flush()
                data = data[room:]
            else:
                self._fill()

    def finish(self, trailers=None):
        if trailers:
            self.h2.send_headers(self.stream, trailers.items(), end_stream=True)
        else:
            self.h2.end_stream(self.stream)
        self.flush()

    def cut(self, code=h2.errors.ErrorCodes.CANCEL):
        self.h2.reset_stream(self.stream, code)
        self.flush()

    def read_on_after_goaway(self):
        """RFC 9113 lets running streams finish, but h2 takes any GOAWAY for the end."""
        self.h2._frame_dispatch_table[hyperframe.frame.GoAwayFrame] = lambda frame: ([], [])

    def _fill(self):
        if not (piece := self.socket.recv(1 << 16)):
            raise ConnectionError("the connection was closed")
        for event in self.h2.receive_data(piece):
            if isinstance(event, h2.events.RequestReceived):
                self._requests.append(event.stream_id)
            if hasattr(event, "stream_id") and not isinstance(event, h2.events.WindowUpdated):
                self._events[event.stream_id].append(event)
        self.flush()

    def _next_event(self):
        while not self._events[self.stream]:
            self._fill()
        event = self._events[self.stream].popleft()
        if isinstance(event, h2.events.StreamReset):
            raise ConnectionError(f"the stream was reset: {event.error_code!r}")
        return event

    def read_head(self):
        if not self.authority:
            while not self._requests:
                self._fill()
            self.stream = self._requests.popleft()
        return dict(self._next_event().headers)

    def read(self):
        while not isinstance(event := self._next_event(), h2.events.StreamEnded):
            if isinstance(event, h2.events.TrailersReceived):
                self.trailers = dict(event.headers)
            elif event.data:
                self.h2.acknowledge_received_data(event.flow_controlled_length, self.stream)
                self.flush()
                return event.data
        return b""

    def await_end(self):
        try:
            raise AssertionError(self._next_event())
        except ConnectionError:
            pass
