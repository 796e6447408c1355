"""`postern run`, started by an ordinary user."""

import json
import shlex
import subprocess

import pytest
from support.policies import HOST

from lab.desk import Desk
from lab.postern import is_sanitized

guards_files = pytest.mark.skipif(
    is_sanitized("tsan"),
    reason="TSan gives the guard a second thread, and then it cannot join a user namespace",
)


def allowing(*binaries, host=HOST):
    endpoint = {"host": host, "port": 443, "protocol": "rest", "access": "full"}
    return {"network_policies": {"test": {"endpoints": [endpoint], "binaries": list(binaries)}}}


def python(code):
    """A shell command."""
    return f"python3 -c {shlex.quote(code)}"


class Box(Desk):
    """`policy` and `config` are mappings, which become files beside the home."""

    flags = ()

    def words(self, *flags, policy=None, config=None):
        words = ["postern", "run", *self.flags, "--upstream-ca", self.origin_ca, *flags]
        for name, content in (("policy", policy), ("config", config)):
            if content is not None:
                text = json.dumps(content, default=str)
                words += [f"--{name}", self.write(self.shared / f"{name}.yaml", text)]
        return [*words, "--"]

    def sh(self, script, *flags, policy=None, config=None, **options):
        words = self.words(*flags, policy=policy, config=config)
        result = self.run(*words, "sh", "-c", script, **options)
        assert "Sanitizer" not in result.stderr
        return result

    def output(self, script, *flags, **options):
        result = self.sh(script, *flags, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    def succeeding(self, actions, *flags, **options):
        """Runs each of the named commands in one sandbox. Gives the names of those that worked."""
        lines = (f"({command}) >&2 && echo {name}" for name, command in actions.items())
        result = self.sh("\n".join([*lines, "exit 0"]), *flags, **options)
        print(result.stderr)
        assert result.returncode == 0
        return set(result.stdout.split())

    def begin(self, script, *flags, policy=None, config=None, **options):
        """Starts the script, and waits for its first line."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        words = self.words(*flags, policy=policy, config=config)
        process = self.start(*words, "sh", "-c", script, text=True, bufsize=1, **pipes, **options)
        assert process.stdout.readline(), process.stderr.read()
        return process
