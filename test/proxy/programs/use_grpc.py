"""use_grpc.py serve CERTIFICATE KEY, or use_grpc.py call HOST CA. Messages are plain bytes."""

import json
import queue
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

METHODS = ["/test.Open/Echo", "/test.Open/FailAtOnce", "/test.Open/FailLater", "/test.Closed/Echo"]
MESSAGE = b"x" * 300_000


class Service(grpc.GenericRpcHandler):
    def service(self, call):
        print(call.method, flush=True)

        def echo(messages, context):
            if call.method.endswith("FailAtOnce"):
                context.abort(grpc.StatusCode.NOT_FOUND, "at once")
            for message in messages:
                yield message
                if call.method.endswith("FailLater"):
                    context.abort(grpc.StatusCode.ABORTED, "later")

        return grpc.stream_stream_rpc_method_handler(echo)


def serve(certificate, key):
    server = grpc.server(ThreadPoolExecutor(), [Service()])
    chain = Path(key).read_bytes(), Path(certificate).read_bytes()
    server.add_secure_port("0.0.0.0:443", grpc.ssl_server_credentials([chain]))
    server.start()
    print("ready", flush=True)
    server.wait_for_termination()


def converse(channel, method):
    """Sends each of three messages once the last has come back. Gives the status and the count."""
    unsent = queue.SimpleQueue()
    unsent.put(MESSAGE)
    replies = channel.stream_stream(method)(iter(unsent.get, None), timeout=60)
    count = 0
    try:
        for reply in replies:
            count += reply == MESSAGE
            unsent.put(MESSAGE if count < 3 else None)
    except grpc.RpcError:
        unsent.put(None)
    return replies.code().name, count


def call(host, ca):
    channel = grpc.secure_channel(host, grpc.ssl_channel_credentials(Path(ca).read_bytes()))
    print(json.dumps({method: converse(channel, method) for method in METHODS}))


{"serve": serve, "call": call}[sys.argv[1]](*sys.argv[2:])
