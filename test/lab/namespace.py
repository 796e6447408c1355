"""Network namespaces, and the processes and sockets in them."""

import contextlib
import ctypes
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

CLONE_NEWNS = 0x00020000
CLONE_NEWNET = 0x40000000

T = TypeVar("T")
Word = str | int | os.PathLike[str]

_libc = ctypes.CDLL(None, use_errno=True)


def call_libc(name: str, *arguments: int) -> None:
    if getattr(_libc, name)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def wait_for(condition: Callable[[], T | None], what: str, seconds: float = 30) -> T:
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return value


@contextlib.contextmanager
def _returning() -> Iterator[None]:
    with open("/proc/thread-self/ns/net") as home:
        try:
            yield
        finally:
            call_libc("setns", home.fileno(), CLONE_NEWNET)


class Namespace:
    """A new network namespace. Closing it ends the processes that were started in it."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = dict(env)
        with _returning():
            call_libc("unshare", CLONE_NEWNET)
            self._handle = open("/proc/thread-self/ns/net")
            # Like a container, it always has a process, by which others can find it.
            self._processes: list[subprocess.Popen[Any]] = [
                subprocess.Popen(["sleep", "infinity"])
            ]
        self.pid = self._processes[0].pid

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets, threads and processes that are made in the block belong to the namespace."""
        with _returning():
            call_libc("setns", self._handle.fileno(), CLONE_NEWNET)
            yield

    def start(
        self, *command: Word, env: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.Popen[Any]:
        """`env` is added to the namespace's own. Other options are those of Popen."""
        with self.entered():
            process = subprocess.Popen(
                [str(word) for word in command], env={**self.env, **(env or {})}, **options
            )
        self._processes.append(process)
        return process

    def run(
        self, *command: Word, env: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.CompletedProcess[Any]:
        """The same for subprocess.run, with text output captured and a time limit."""
        options = {"capture_output": True, "text": True, "timeout": 120, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        with self.entered():
            return subprocess.run(
                [str(word) for word in command], env={**self.env, **(env or {})}, **options
            )

    def must(self, *command: Word, **options: Any) -> str:
        """The output of a command that has to succeed."""
        result = self.run(*command, **options)
        if result.returncode != 0:
            raise RuntimeError(f"{result.args} failed: {result.stdout}{result.stderr}")
        return str(result.stdout)

    def ip(self, *commands: str) -> None:
        self.must("ip", "-batch", "-", input="\n".join(commands))

    def close(self) -> None:
        for process in reversed(self._processes):
            process.kill()
            process.wait()
        self._handle.close()
