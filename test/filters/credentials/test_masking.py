"""A secret that an origin echoes does not reach the workload."""

import gzip
import html
import json
import os
import subprocess
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import brotli
import grpc
import zstandard
from support import websocket as ws
from support.clients import curl
from support.credentials import (
    BEARER,
    PLACEHOLDER,
    SECRET,
    URL,
    also_in,
    assert_no_trace,
    credential,
    rest,
    serve_token,
)
from support.origin import Origin
from support.policies import HOST, policy

from lab.namespace import wait_for
from lab.network import ORIGIN

STARS = "*" * len(SECRET)


def test_an_echo_is_masked_in_every_part_of_a_response_and_across_chunks(lab, serve):
    def echo(request):
        token = request.headers["Authorization"]
        request.wfile.write(
            f"HTTP/1.1 103 Early\r\nLink: {token}\r\n\r\n"
            f"HTTP/1.1 401 {token}\r\nX-Echo: {token}\r\nLocation: {request.path}\r\n"
            "Transfer-Encoding: chunked\r\n\r\n".encode()
        )
        for character in f"<{token}> {request.path} tok_":
            request.chunk(character)
        request.wfile.write(f"0\r\nX-Trailer: {token}\r\n\r\n".encode())

    Origin(lab, echo)
    serve_token(serve, **also_in(path="/{secret}", query="k"))
    for version in ("--http1.1", "--http2"):
        answer = curl(lab, version, "-i", *BEARER, f"{URL}/{PLACEHOLDER}?k={PLACEHOLDER}")
        assert_no_trace(SECRET, answer.body)
        assert answer.body.count(f"Bearer {STARS}") == 4 and " tok_" in answer.body
        for user in ("a", "ab", "abc"):
            answer = curl(lab, version, "-i", "-u", f"{user}:{PLACEHOLDER}", URL)
            assert answer.status == 401
            assert_no_trace(SECRET, answer.body)


def test_a_compressed_echo_is_masked_and_one_that_cannot_be_read_is_withheld(lab, serve):
    padding = os.urandom(100_000).hex()
    text = f"{padding}{SECRET}{' ' * 300_000}".encode()
    zipped = gzip.compress(text)
    readable = [
        ("gzip", zipped),
        ("X-GZIP", gzip.compress(text[:200_010]) + gzip.compress(text[200_010:])),
        ("deflate", zlib.compress(text)),
        ("deflate", zlib.compress(text, wbits=-15)),
        ("br", brotli.compress(text, quality=1)),
        ("zstd", zstandard.compress(text)),
    ]
    unreadable = [("compress", text), ("gzip, gzip", zipped), ("gzip", text), ("gzip", zipped[:-9])]

    def answer(request):
        coding, body = (readable + unreadable)[int(request.path[1:])]
        request.reply(body, headers={"Content-Encoding": coding, "ETag": '"1"'})

    origin = Origin(lab, answer)
    serve_token(serve)
    for number in range(len(readable)):
        got = curl(lab, "--compressed", *BEARER, f"{URL}/{number}")
        assert (got.exit, got.headers["etag"]) == (0, 'W/"1"')
        assert got.body == text.decode().replace(SECRET, STARS)
    for number in range(len(readable), len(readable + unreadable)):
        got = curl(lab, "-HAccept-Encoding: compress, gzip;q=0.5, *", *BEARER, f"{URL}/{number}")
        assert (got.exit != 0 or got.status == 502) and SECRET not in got.body
    assert origin.requests[-1].headers["Accept-Encoding"] == "gzip;q=0.5"


def test_a_stored_secret_is_masked_without_a_placeholder_and_after_it_has_changed(lab, serve):
    shown = "a-value-that-may-be-shown"
    stored = json.dumps([SECRET, "the/next/value", shown]).replace("/", "\\/")
    origin = Origin(lab, lambda request: request.reply(stored))
    file = lab.folder / "token"
    file.write_text(SECRET)
    credentials = {
        "TOKEN": credential({"file": file}, endpoints=[{"host": HOST, "path": "/write"}]),
        "SHOWN": credential({"env": "SHOWN"}, mask=False),
    }
    postern = serve(policy(rest()), config={"credentials": credentials}, env={"SHOWN": shown})
    assert curl(lab, f"{URL}/read").json() == [STARS, "the/next/value", shown]
    file.write_text("the/next/value")
    wait_for(lambda: "TOKEN was refreshed" in postern.stderr(), "the new value")
    answer = curl(lab, "-HApi-Key: postern-secret-SHOWN", f"{URL}/read")
    assert answer.json() == [STARS, "*" * 16, shown]
    assert answer.headers["content-length"] == str(len(stored))
    assert origin.requests[-1].headers["Api-Key"] == shown


def test_an_echo_is_masked_in_hex_html_utf16_and_unicode_escapes(lab, serve):
    forms = [
        SECRET.encode().hex(),
        SECRET.encode().hex().upper(),
        html.escape(SECRET),
        html.escape(SECRET).replace("+", "&#43;"),
        SECRET.replace("&", r"\u0026"),
        SECRET.replace("&", r"\u0026").replace("=", r"\u003d"),
        SECRET.replace("&", r"\u0026").replace("+", r"\u002B"),
        SECRET.encode("utf-16-le").decode(),
        SECRET.encode("utf-16-be").decode(),
    ]
    Origin(lab, lambda request: request.reply("\n".join(forms)))
    serve_token(serve)
    lines = curl(lab, URL).body.split("\n")
    assert [set(line.strip("\0")) for line in lines] == [{"*"}] * len(forms)


def test_events_flow_on_arrival_even_when_compressed(lab, serve):
    was_read = threading.Semaphore(0)

    def stream(request):
        zipper = zlib.compressobj(wbits=31)
        is_zipped = request.path == "/gzip"
        request.begin(headers={"Content-Encoding": "gzip"} if is_zipped else {})
        for number in range(3):
            event = f"data: {number} {SECRET}\n".encode()
            request.chunk(
                zipper.compress(event) + zipper.flush(zlib.Z_SYNC_FLUSH) if is_zipped else event
            )
            was_read.acquire(timeout=60)
        request.close_connection = True

    Origin(lab, stream)
    serve_token(serve)
    for path in ("/plain", "/gzip"):
        words = ("-sN", "-m30", "--compressed", *BEARER, URL + path)
        client = lab.workload.start("curl", *words, stdout=subprocess.PIPE, text=True)
        for number in range(3):
            assert client.stdout.readline() == f"data: {number} {STARS}\n"
            was_read.release()


def test_websocket_messages_are_masked_across_frames_and_never_held_back(lab, serve):
    def script(request):
        ws.accept(request)
        for parts in (
            (ws.TEXT, SECRET[:9], False),
            (ws.PING, SECRET),
            (ws.CONTINUATION, SECRET[9:]),
            (ws.TEXT, SECRET[:5]),
        ):
            request.wfile.write(ws.frame(*parts, mask=None))
        ws.read_frame(request.rfile)

    origin = Origin(lab, script)
    serve_token(serve, rest(allow_uninspected_credentials=True))
    client = ws.Client(lab, headers={"Authorization": PLACEHOLDER})
    payloads = [client.receive().payload.decode() for _ in range(4)]
    assert payloads == [STARS[:9], STARS, STARS[9:], SECRET[:5]]
    assert "Sec-WebSocket-Extensions" not in origin.requests[0].headers


def test_grpc_messages_compressed_or_not_are_masked_and_never_held_back(lab, serve):
    was_read = threading.Event()

    def talk(_, context):
        token = dict(context.invocation_metadata())["api-key"].encode()
        yield token * 20
        yield b"." * 1000
        context.disable_next_message_compression()
        yield token + token[:5]
        was_read.wait(60)
        context.abort(grpc.StatusCode.UNAUTHENTICATED, token.decode())

    lab.name(HOST)
    certificate, key = (file.read_bytes() for file in lab.origin_ca.issue(HOST))
    methods = {"Talk": grpc.unary_stream_rpc_method_handler(talk)}
    with lab.outside.entered():
        handlers = [grpc.method_handlers_generic_handler("s", methods)]
        server = grpc.server(ThreadPoolExecutor(1), handlers, compression=grpc.Compression.Gzip)
        server.add_secure_port(f"{ORIGIN}:443", grpc.ssl_server_credentials([(key, certificate)]))
        server.start()
    lab.on_close(lambda: server.stop(0).wait())
    postern = serve_token(serve)
    script = f"""if True:
        import grpc
        trust = grpc.ssl_channel_credentials(open("{postern.ca}", "rb").read())
        talk = grpc.secure_channel("{HOST}:443", trust).unary_stream("/s/Talk")
        call = talk(b"", metadata=[("api-key", "{PLACEHOLDER}")], timeout=30)
        for _ in range(3):
            print(next(call).decode(), flush=True)
        print(call.details())"""
    client = lab.workload.start("python3", "-c", script, stdout=subprocess.PIPE, text=True)
    for message in (STARS * 20, "." * 1000, STARS + SECRET[:5]):
        assert client.stdout.readline() == message + "\n"
    was_read.set()
    assert client.stdout.readline() == STARS + "\n"
