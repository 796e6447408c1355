"""The person who answers a server's questions."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

from support import postern as command

from lab.namespace import wait_for
from lab.postern import BINARY


class Person:
    def __init__(self, lab, postern):
        self._lab, self._flags = lab, ("--config", postern.config)

    def run(self, *words):
        return command(*words, *self._flags)

    def must(self, *words):
        result = self.run(*words)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def listed(self, state, **wanted):
        lines = map(json.loads, self.must("approvals", "--json").splitlines())
        return [one for one in lines if {"state": state, **wanted}.items() <= one.items()]

    def question(self, **wanted):
        """Waits for the one that has these values."""
        [found] = wait_for(lambda: self.listed("pending", **wanted), f"a question with {wanted}")
        return found

    def held(self, **wanted):
        def found():
            return [one for one in self.listed("pending", **wanted) if "held_until" in one]

        return wait_for(found, f"a held request with {wanted}")[0]

    def watch(self):
        """Starts `approvals --follow`, and waits until it is watching."""
        self.must("allow", "sign-of-life.example.test")
        words = (BINARY, "approvals", "--follow", "--json", *self._flags)
        process = self._lab.host.start(*words, stdout=subprocess.PIPE, text=True)
        assert process.stdout.readline()
        return process


def meanwhile(work, *arguments, **options):
    """A future."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work, *arguments, **options)
    pool.shutdown(wait=False)
    return future
