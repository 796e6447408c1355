"""Real coding agents, as a user installs them, and scripted models for them to talk to."""

import fcntl
import hashlib
import json
import os
import pty
import select
import shutil
import struct
import subprocess
import termios
import time
from pathlib import Path

import pyte
from support import skip
from support.backends import INPUT_TOKENS, OUTPUT_TOKENS, USAGE, event
from support.origin import Origin

from lab.desk import USER
from lab.network import OTHER_ORIGIN

PROMPT = "Do the chores"
LAST_WORDS = "Chores are finished"
COMMAND = "echo $((6 * 7)) > ran.txt"
NOTES, BEFORE, AFTER = "notes.txt", "to do", "all done"


def installed_agents():
    """The npm prefix into which ./dev has installed test/agents/package.json."""
    listing = Path(__file__).parent.parent / "agents/package.json"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "postern"
    prefix = cache / f"agents-{hashlib.sha256(listing.read_bytes()).hexdigest()[:16]}"
    if not (prefix / "installed").exists():
        skip("needs the agents, which ./dev test --system installs")
    return prefix


def bind(box, source, target):
    """Shows a file or folder in the user's home, without copying it."""
    box.folder(target) if source.is_dir() else box.write(target, "")
    subprocess.run(["mount", "--bind", "-o", "ro", source, target], check=True)
    return target


def install_under_nvm(box, version="v22.1.0"):
    """Node and every agent, laid out as by nvm and `npm install -g`, and first on the PATH."""
    agents, prefix = installed_agents(), box.home / ".nvm/versions/node" / version
    bind(box, agents / "lib/node_modules", prefix / "lib/node_modules")
    bind(box, Path(shutil.which("node")).resolve(), prefix / "bin/node")
    for link in (agents / "bin").iterdir():
        (prefix / "bin" / link.name).symlink_to(os.readlink(link))
    box.env["PATH"] = f"{prefix}/bin:{box.env['PATH']}"
    return prefix


def start_project(box):
    box.write(box.project / NOTES, BEFORE + "\n")
    box.must("git", "init", "-q")


def assert_chores_are_done(box):
    assert (box.project / "ran.txt").read_text() == "42\n"
    assert (box.project / NOTES).read_text() == AFTER + "\n"


def records(box):
    """The audit records of every run so far."""
    logs = sorted((box.state / "logs").rglob("*.jsonl"))
    return [json.loads(line) for log in logs for line in log.read_text().splitlines()]


def assert_tokens_are_counted(box, at_least=3):
    calls = [one for one in records(box) if "output_tokens" in one]
    counted = [(one["input_tokens"], one["output_tokens"]) for one in calls]
    assert counted.count((INPUT_TOKENS, OUTPUT_TOKENS)) >= at_least, counted


def chores(tools, folder):
    """The calls that run a command and edit a file, with whichever tools the agent offers."""
    path = f"{folder}/{NOTES}"
    shell = {"command": COMMAND, "description": "Count"}
    if "Bash" in tools:
        change = {"file_path": path, "old_string": BEFORE, "new_string": AFTER}
        return [("Bash", shell), ("Read", {"file_path": path}), ("Edit", change)]
    patch = f"*** Begin Patch\n*** Update File: {NOTES}\n@@\n-{BEFORE}\n+{AFTER}\n*** End Patch\n"
    if "bash" in tools and "apply_patch" in tools:
        return [("bash", shell), ("apply_patch", {"patchText": patch})]
    if "bash" in tools:
        change = {"filePath": path, "oldString": BEFORE, "newString": AFTER}
        return [("bash", shell), ("read", {"filePath": path}), ("edit", change)]
    if "exec_command" in tools:
        return [("exec_command", {"cmd": COMMAND}), ("apply_patch", patch)]
    if "exec" in tools:
        scripts = (f"exec_command({json.dumps({'cmd': COMMAND})})", f"apply_patch({patch!r})")
        return [("exec", f"text(await tools.{script})") for script in scripts]
    return []


def next_chore(tools, done, folder):
    """A tool's name and its arguments; after the last, None."""
    names = {one.get("name") for tool in tools for one in (tool, *tool.get("tools", []))}
    return next(iter(chores(names, folder)[done:]), None)


def messages_events(call, folder):
    blocks = [b for m in call["messages"] if isinstance(m["content"], list) for b in m["content"]]
    done = sum(block["type"] == "tool_result" for block in blocks)
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
    if chore := next_chore(call.get("tools", []), done, folder):
        block = {"type": "tool_use", "id": f"toolu_{done}", "name": chore[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(chore[1])}
    start = {"id": f"msg_{done}", "type": "message", "role": "assistant", "model": call["model"]}
    stop = {"stop_reason": "tool_use" if chore else "end_turn"}
    return [
        {"type": "message_start", "message": {**start, "content": [], "usage": USAGE}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def responses_events(call, folder):
    done = sum(item.get("type", "").endswith("_call_output") for item in call["input"])
    tools = [tool for holder in (call, *call["input"]) for tool in holder.get("tools") or []]
    item = {"id": f"item_{done}", "status": "completed"}
    place, deltas = {"output_index": 0, "content_index": 0, "item_id": item["id"]}, []
    if chore := next_chore(tools, done, folder):
        item |= {"call_id": f"call_{done}", "name": chore[0]}
        if isinstance(chore[1], str):
            item |= {"type": "custom_tool_call", "input": chore[1]}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(chore[1])}
    else:
        text = {"type": "output_text", "text": LAST_WORDS, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [text]}
        deltas = [{"type": "response.output_text.delta", **place, "delta": LAST_WORDS}]
    start = {"id": f"resp_{done}", "created_at": 1, "model": call["model"]}
    usage = {**USAGE, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    return [
        {"type": "response.created", "response": start},
        {"type": "response.output_item.added", **place, "item": {**item, "content": []}},
        *deltas,
        {"type": "response.output_item.done", **place, "item": item},
        {"type": "response.completed", "response": {**start, "output": [item], "usage": usage}},
    ]


def play_model(request, folder):
    """Answers a Messages or Responses call with the next chore, and anything else with 404."""
    body = request.read_body()
    apis = {"messages": messages_events, "responses": responses_events}
    api = apis.get(request.path.partition("?")[0].rpartition("/")[2])
    if api is None or request.command != "POST":
        return request.reply("{}", 404, {"Content-Type": "application/json"})
    events = api(json.loads(body), folder)
    request.reply("".join(map(event, events)), 200, {"Content-Type": "text/event-stream"})


class Provider(Origin):
    """Serves under the providers' real names. `script` takes a request and the project's folder."""

    def __init__(self, box, names=("api.anthropic.com", "api.openai.com"), script=play_model):
        super().__init__(
            box.lab, lambda request: script(request, box.project), names, address=OTHER_ORIGIN
        )

    def model_calls(self):
        return [seen for seen in self.requests if seen.body and b'"model"' in seen.body]


class Screen:
    """A command of the user's on a pseudo-terminal, and what a terminal would show of it."""

    ROWS, COLUMNS = 60, 140

    def __init__(self, box, *command, **options):
        self.terminal, inner = pty.openpty()
        box.lab.on_close(lambda: os.close(self.terminal))
        os.fchown(inner, USER, USER)
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", self.ROWS, self.COLUMNS, 0, 0))
        self.screen = pyte.Screen(self.COLUMNS, self.ROWS)
        self.screen.write_process_input = self.type
        self.stream = pyte.ByteStream(self.screen)
        self.output = b""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
        options["env"] = {"TERM": "xterm-256color", "LANG": "C.UTF-8", **options.get("env", {})}
        self.process = box.start(*command, preexec_fn=self._take_terminal, **streams, **options)
        os.close(inner)

    @staticmethod
    def _take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    def text(self):
        rows = (self.screen.buffer[row] for row in range(self.ROWS))
        lines = ("".join(row[at].data for at in range(self.COLUMNS)).rstrip() for row in rows)
        return "\n".join(filter(None, lines))

    def resize(self, rows, columns):
        fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def _read(self, seconds):
        """False once the command has closed the terminal."""
        if not select.select([self.terminal], [], [], seconds)[0]:
            return True
        try:
            data = os.read(self.terminal, 1 << 16)
        except OSError:
            return False
        self.output += data
        for at in range(len(data)):
            try:
                self.stream.feed(data[at : at + 1])
            except (TypeError, ValueError):
                self.stream = pyte.ByteStream(self.screen)  # A sequence that pyte does not know.
        return True

    def wait_until(self, condition, keys="", timeout=120):
        """Types `keys` once a second meanwhile: an agent that is busy drawing may drop a key."""
        deadline, next_keys = time.monotonic() + timeout, 0
        while not condition():
            assert time.monotonic() < deadline, self.text()
            if keys and time.monotonic() > next_keys:
                self.type(keys)
                next_keys = time.monotonic() + 1
            assert self._read(0.1) or self.process.wait(30) is None or condition(), self.text()

    def wait_for(self, words, keys=""):
        self.wait_until(lambda: words in self.text(), keys)

    def say(self, words, until):
        """Types a line, and sends it. Waits for the text `until`."""
        self.type(words)
        self.wait_for(words)
        self.wait_for(until, keys="\r")

    def leave(self, command="/exit"):
        """Gives all that was ever written to the terminal."""
        self.type(command)
        self.wait_for(command)
        self.wait_until(lambda: self.process.poll() is not None, keys="\r")
        while select.select([self.terminal], [], [], 0)[0] and self._read(0):
            pass
        assert self.process.returncode == 0, self.text()
        return self.output.decode(errors="replace")
