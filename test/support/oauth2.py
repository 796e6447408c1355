"""An OAuth 2 token endpoint."""

import json
import threading
from urllib.parse import parse_qsl

from support.origin import Origin

LOGIN = "login.example.test"


class TokenServer(Origin):
    """Issues access-1, access-2 and so on, while `is_open` is set."""

    def __init__(self, lab, lifetime):
        self.is_open, self.error, self.lifetime = threading.Event(), None, lifetime
        self.is_open.set()
        super().__init__(lab, self._answer, names=(LOGIN,), port=8443)

    def _answer(self, request):
        request.seen.form = dict(parse_qsl(request.read_body().decode()))
        number = len(self.requests)
        self.is_open.wait(60)
        if self.error:
            return request.reply(json.dumps(self.error), 400)
        tokens = {"access_token": f"access-{number}", "refresh_token": f"refresh-{number}"}
        request.reply(json.dumps({**tokens, "expires_in": self.lifetime}))


def oauth2(**keys):
    return {"oauth2": {"token_url": f"https://{LOGIN}:8443/token", "client_id": "app", **keys}}
