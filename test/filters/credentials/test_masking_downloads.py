"""A compressed download from a credential's host arrives byte for byte, unless it has a secret."""

import gzip
import io
import random
import subprocess
import threading
import zlib

import brotli
import pytest
import zstandard
from support.clients import curl
from support.credentials import SECRET, URL, serve_token
from support.origin import Origin

NOISE = random.Random(1).randbytes(200_000).hex().encode()
CODINGS = {
    "gzip": (gzip.compress, lambda data: zlib.decompressobj(31).decompress(data)),
    "deflate": (zlib.compress, lambda data: zlib.decompressobj().decompress(data)),
    "br": (
        lambda data: brotli.compress(data, quality=1),
        lambda data: brotli.Decompressor().process(data),
    ),
    "zstd": (
        zstandard.compress,
        lambda data: zstandard.ZstdDecompressor().decompressobj().decompress(data),
    ),
}


@pytest.fixture
def download(lab, serve):
    """Has the origin send `body`, and returns curl's answer and the bytes that it saved."""
    origin, file = Origin(lab), lab.folder / "saved"
    postern = serve_token(serve)

    def download(body, coding, *words, path="/file", status=200, headers=None, script=None):
        fields = {"Content-Encoding": coding, "ETag": '"1"', **(headers or {})}
        origin.script = script or (lambda request: request.reply(body, status, fields))
        file.write_bytes(b"")
        return curl(lab, "-o", file, *words, URL + path), file.read_bytes()

    download.postern = postern
    return download


def test_a_coding_that_was_not_asked_for_stays(download):
    text = NOISE + SECRET[:-1].encode()
    bodies = [(name, compress(text)) for name, (compress, _) in CODINGS.items()]
    bodies += [
        ("gzip", gzip.compress(text) + gzip.compress(b"more") + bytes(5000)),
        ("gzip", gzip.compress(b"")),
        ("gzip, zstd", zstandard.compress(gzip.compress(text))),
        ("UTF-8", text),
    ]
    for coding, body in bodies:
        for words in (["--http1.1"], ["--http2", "-HAccept-Encoding: identity, gzip;q=0"]):
            answer, saved = download(body, coding, *words)
            assert (answer.exit, saved == body) == (0, True), coding
            head = [answer.headers[name] for name in ("content-length", "content-encoding", "etag")]
            assert head == [str(len(body)), coding, '"1"']


def test_a_download_stays_for_a_client_that_asks_for_gzip_and_saves_what_arrives(download):
    body = gzip.compress(NOISE)
    for keys in (
        {"path": "/app.TAR.GZ?version=1", "headers": {"Content-Type": "text/plain"}},
        {"headers": {"Content-Type": "application/x-tar"}},
        {"headers": {"Content-Disposition": "attachment; filename=a"}},
        {"headers": {"Content-Type": "text/csv", "X-Goog-Hash": "crc32c=AAAAAA=="}},
    ):
        assert download(body, "gzip", "-HAccept-Encoding: gzip", **keys)[1] == body
        assert download(body, "gzip", "--compressed", **keys)[1] == NOISE


@pytest.mark.parametrize("coding", CODINGS)
def test_a_secret_cuts_it_before_any_part_can_be_decoded(download, coding):
    compress, decompress = CODINGS[coding]
    for text in (NOISE + SECRET.encode() + NOISE[:99], NOISE[:300] + SECRET.encode()):
        body = compress(text)

        def trickle(request):
            request.begin(headers={"Content-Encoding": coding})
            for piece in (body[:-200], *(bytes([byte]) for byte in body[-200:])):
                if piece:
                    request.chunk(piece)
            request.chunk("")

        for script in (None, trickle):
            answer, saved = download(body, coding, "--http1.1", script=script)
            assert answer.exit != 0 and body.startswith(saved)
            assert len(decompress(saved)) <= text.index(SECRET.encode())
    assert "holds a secret" in download.postern.record(reason="upstream_protocol")["message"]


def test_a_secret_is_found_in_a_second_member_a_file_name_and_under_two_codings(download):
    named = io.BytesIO()
    with gzip.GzipFile(SECRET, "wb", fileobj=named) as file:
        file.write(b"text")
    halves = b"".join(gzip.compress(half.encode()) for half in (SECRET[:20], SECRET[20:]))
    for coding, body in (
        ("gzip", named.getvalue()),
        ("gzip", halves),
        ("gzip", gzip.compress(b"text") + bytes(9) + halves),
        ("gzip, gzip", gzip.compress(halves)),
    ):
        answer, saved = download(body, coding)
        assert answer.exit != 0 and SECRET.encode() not in saved and saved != body


def test_a_range_passes_where_it_can_be_searched(download):
    def ranged(body, first, end, coding="gzip"):
        fields = {"Content-Range": f"bytes {first}-{end - 1}/{len(body)}"}
        return download(body[first:end], coding, f"-r{first}-{end - 1}", status=206, headers=fields)

    clean = gzip.compress(NOISE)
    for end in (5, 70_000, len(clean)):
        answer, saved = ranged(clean, 0, end)
        assert (answer.exit, answer.status, saved == clean[:end]) == (0, 206, True)

    stored = gzip.compress(b"key: " + SECRET.encode(), compresslevel=0)
    middle = stored.index(SECRET.encode()) + 20
    answer, saved = ranged(stored, 0, middle)
    assert answer.exit != 0 and SECRET[:4].encode() not in saved
    answer, saved = ranged(stored, middle, len(stored))
    assert answer.reason == "upstream_protocol" and b"mask: false" in saved
    block = zstandard.compress(NOISE[:900] + SECRET.encode())
    answer, saved = ranged(block, 0, len(block) - 1, "zstd")
    assert answer.exit != 0 and len(saved) < 20


def test_a_body_that_would_keep_the_decoder_busy_is_cut(download):
    padded = b"\x1f\x8b\x08\x08" + bytes(6)
    assert download(zstandard.compress(bytes(200 << 20)), "zstd")[0].exit != 0
    assert "1,100 times" in download.postern.record(reason="upstream_protocol")["message"]
    # The start of the secret is held back, and nothing follows that could clear it.
    start = gzip.compress(b"a" * 99 + SECRET[:9].encode())
    assert download(start + padded + b"." * (2 << 20), "gzip")[0].exit != 0


def test_events_in_a_coding_that_stays_flow_on_arrival(lab, serve):
    was_read = threading.Semaphore(0)

    def stream(request):
        zipper = zlib.compressobj(wbits=31)
        request.begin(headers={"Content-Encoding": "gzip"})
        for number in range(3):
            event = zipper.compress(b"data: %d\n" % number)
            request.chunk(event + zipper.flush(zlib.Z_SYNC_FLUSH))
            was_read.acquire(timeout=60)
        request.close_connection = True

    Origin(lab, stream)
    serve_token(serve)
    client = lab.workload.start("curl", "-sN", "-m30", URL, stdout=subprocess.PIPE)
    unzipper = zlib.decompressobj(31)
    for number in range(3):
        event = b""
        while not event.endswith(b"\n") and (data := client.stdout.read1()):
            event += unzipper.decompress(data)
        assert event == b"data: %d\n" % number
        was_read.release()
