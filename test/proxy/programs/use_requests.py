"""Posts a streamed body in the middle of an event stream, then tries what is not allowed."""

import json
import sys

import requests

base = sys.argv[1]
session = requests.Session()
pieces = session.get(f"{base}/events", stream=True).iter_content(None, decode_unicode=True)
events = next(pieces)
echo = session.post(f"{base}/echo", data=iter([b"one ", b"two"])).text
events += "".join(pieces)
refused = session.delete(f"{base}/echo")
refusal = [refused.status_code, refused.json()["reason"]]
print(json.dumps({"events": events, "echo": echo, "refusal": refusal}))
