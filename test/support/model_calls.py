"""Model calls from the lab's workload."""

import json

from support.clients import curl

from lab.namespace import wait_for

LOCAL = "https://inference.local"
CHAT, MESSAGES, RESPONSES = "/v1/chat/completions", "/v1/messages", "/v1/responses"
KEY = "the-operators-own-key-0123456789"


def start_with_routes(lab, serve, *routes, rules="version: 1", config=None, **keys):
    """Starts postern with these keys under `inference`, by default with an empty policy."""
    inference = {"routes": list(routes), **keys}
    return serve(rules, config={"inference": inference, **(config or {})}, env={"KEY": KEY})


def post(lab, *words, body=None, path=CHAT, base=LOCAL, **keys):
    body = json.dumps({"model": "small", **keys}) if body is None else body
    (lab.folder / "body").write_bytes(body.encode() if isinstance(body, str) else body)
    return curl(lab, "--data-binary", f"@{lab.folder}/body", *words, base + path)


def records(postern, count):
    return wait_for(lambda: len(found := postern.records()) >= count and found, f"{count} records")


def tokens(record):
    return {key: record[key] for key in record.keys() - {"cached_tokens"} if "tokens" in key}
