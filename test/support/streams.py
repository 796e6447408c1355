"""Downloads that last until the test lets them end."""

import threading

from support.origin import Origin
from support.policies import HOST


class StreamingOrigin(Origin):
    """A path under /stream sends "first", and "last" after release(). Any other is answered."""

    def __init__(self, lab, names=(HOST,)):
        self._lab, self._released = lab, threading.Event()
        super().__init__(lab, self._serve, names)
        lab.on_close(self.release)

    def _serve(self, request):
        request.read_body()
        if not request.path.startswith("/stream"):
            return request.reply("ok")
        request.begin()
        request.chunk("first\n")
        self._released.wait()
        request.chunk("last\n")
        request.chunk("")

    def download(self, name, *words):
        """A curl in the workload, which has had the first line."""
        url = f"https://{HOST}/stream/{name}"
        process = self._lab.workload.start("curl", "-sN", *words, url, stdout=-1)
        assert process.stdout.readline() == b"first\n"
        return process

    def release(self, *downloads):
        """Those that are given must arrive whole."""
        self._released.set()
        for process in downloads:
            assert (process.stdout.read(), process.wait(30)) == (b"last\n", 0)
