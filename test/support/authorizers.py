"""A scripted authorizer, on the loopback of the lab's host."""

import json

from support.origin import Origin


class Authorizer(Origin):
    """`decide` takes the input and gives the result. `script` may be replaced too."""

    def __init__(self, lab, decide=lambda _: True, port=8181):
        self.decide = decide
        self.inputs = []
        self.url = f"http://127.0.0.1:{port}/decision"
        # Its key in the configuration, with time for a loaded machine.
        self.key = {"url": self.url, "timeout": "30s"}
        place = {"address": "127.0.0.1", "port": port, "where": lab.host}
        super().__init__(lab, self._answer, names=(), tls=False, **place)

    def _answer(self, request):
        self.inputs.append(json.loads(request.read_body())["input"])
        request.reply(json.dumps({"result": self.decide(self.inputs[-1])}))
