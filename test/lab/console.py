"""`postern console`, and requests to it from the lab's host."""

import http.client
import json
import subprocess
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode, urlsplit

from lab.desk import Desk
from lab.namespace import Word
from lab.network import Lab
from lab.postern import BINARY


class Console:
    """It is the desk's user's, or without a desk the lab's own."""

    def __init__(
        self, lab: Lab, *flags: Word, desk: Desk | None = None, prefix: tuple[Word, ...] = ()
    ) -> None:
        self._lab = lab
        words = (*prefix, desk.postern if desk else BINARY, "console", *flags)
        self.process = (desk or lab.host).start(*words, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        self.url: str = self.process.stdout.readline().strip()
        if not self.url:
            raise RuntimeError("the console has not started")
        parts = urlsplit(self.url)
        self.address, self.port = parts.netloc, parts.port
        self.token = parts.fragment.removeprefix("token=")

    def send(
        self, target: str, headers: Mapping[str, str], body: str | None = None
    ) -> tuple[http.client.HTTPResponse, str]:
        """With no header but these, and Host."""
        connection = http.client.HTTPConnection(self.address, timeout=60)
        with self._lab.host.entered():
            connection.connect()
        try:
            connection.request("GET" if body is None else "POST", target, body, headers)
            response = connection.getresponse()
            return response, response.read().decode()
        finally:
            connection.close()

    def call(self, path: str, body: object = None) -> tuple[int, Any]:
        headers = {"Authorization": f"Bearer {self.token}"}
        text = None if body is None else json.dumps(body)
        response, answer = self.send(f"/api/{path}", headers, text)
        return response.status, json.loads(answer)

    def get(self, path: str, **query: object) -> Any:
        status, answer = self.call(f"{path}?{urlencode(query)}")
        if status != 200:
            raise RuntimeError(answer)
        return answer

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(60)
