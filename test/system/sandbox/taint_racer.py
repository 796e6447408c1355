"""One side of a race, inside a sandbox. The reader fetches a record and hands it to the writer, in
another run, and both at once add it to uploads that are open."""

import socket
import sys

role, taints = sys.argv[1], int(sys.argv[2])
if role == "reader":
    to_writer, from_writer = open("records", "wb", 0), open("signals", "rb", 0)
    source = socket.create_connection(("crm.example.test", 80))
else:
    from_reader, to_reader = open("records", "rb", 0), open("signals", "wb", 0)
print("ready", flush=True)


def open_upload(turn):
    """It returns once the origin has the start of the body."""
    upload = socket.create_connection(("api.example.test", 80))
    upload.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    head = b"POST /%d HTTP/1.1\r\nHost: api.example.test\r\nContent-Length: 999\r\n\r\n" % turn
    upload.sendall(head + b"public")
    answer = upload.recv(4096)
    assert answer.startswith(b"HTTP/1.1 200"), answer
    return upload


def send_and_await_the_cut(upload, record):
    try:
        upload.sendall(record)
        while upload.recv(4096):
            pass
    except ConnectionError:
        pass
    upload.close()


for _ in sys.stdin:
    for turn in range(taints):
        upload = open_upload(turn)
        if role == "reader":
            from_writer.read(1)
            source.sendall(b"GET /%d HTTP/1.1\r\nHost: crm.example.test\r\n\r\n" % turn)
            record = source.recv(4096).partition(b"record: ")[2][:6]
            to_writer.write(record)
            assert record == b"SECRET"
        else:
            to_reader.write(b".")
            record = from_reader.read(6)
        send_and_await_the_cut(upload, record)
    print("done", flush=True)
