"""Follows a guide as its reader would: saves its files, types its commands, compares the output.

A `yaml` block is saved under the name in its first line. In a `console` block, `$ ` starts a
command, and the lines after it are what a terminal shows. `...` stands for any text. Ids, times and
durations may differ, and the page's id in a later command stands for the one that was shown.
"""

import re
import subprocess

from lab.namespace import wait_for
from lab.postern import ROOT

ID = r"\b[0-9a-f]{8}(?:[0-9a-f]{4,8})?\b"
TIME = r"\d{4}-?\d\d-?\d\d[ T]\d\d:?\d\d(?::?\d\d)?(?:Z-\d+)?|\b\d+(?:\.\d+)? (?:s|ms)\b|\b\d{5,}\b"


def steps_of(page):
    """Each is a file's name and text, or None, a command and its output."""
    text = (ROOT / "docs/guides" / page).read_text()
    for kind, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        assert kind in ("yaml", "console"), f"nothing would test this {kind} block"
        if kind == "yaml":
            yield block.splitlines()[0].removeprefix("# "), block, None
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            yield None, *step.split("\n", 1)


def pattern_for(shown):
    parts = re.split(rf"(\.\.\.|{TIME}|{ID})", shown.strip())
    ids = [part for part in parts[1::2] if re.fullmatch(ID, part)]

    def varying(part):
        return r"[\s\S]*?" if part == "..." else f"({ID})" if part in ids else f"(?:{TIME})"

    pieces = (varying(part) if at % 2 else re.escape(part) for at, part in enumerate(parts))
    return "".join(pieces), ids


class Reader:
    """`run` and `start` take a shell script. The page has /home/me for `home`."""

    def __init__(self, lab, run, start, home):
        self._lab, self._run, self._start, self._home = lab, run, start, home
        self._settings = ""
        self._ids = {"/home/me": str(home)}
        self.transcript = []

    def follow(self, page, replacing=None):
        self._ids |= replacing or {}
        wrong = []
        for name, text, shown in steps_of(page):
            if name:
                self._run(f"cat > {name}", input=text)
            elif not self._type(text, shown):
                wrong.append(text)
        transcript = "".join(f"$ {command}\n{said}\n" for command, said in self.transcript)
        assert not wrong, f"the page shows other output for {wrong}:\n{transcript}"

    def _type(self, command, shown):
        script = re.sub("|".join(self._ids), lambda old: self._ids[old[0]], command)
        pattern, ids = pattern_for(shown)
        if command.startswith(("export ", "eval ")):
            self._settings += script + "\n"
        said = self._serve(script, pattern) if script.endswith("&") else self._wait(script)
        self.transcript.append((command, said))
        found = re.fullmatch(pattern, said)
        self._ids |= dict(zip(ids, found.groups())) if found else {}
        return found

    def _plain(self, output):
        lines = output.replace(str(self._home), "/home/me").splitlines()
        return "\n".join(line.rstrip() for line in lines).strip()

    def _wait(self, script):
        return self._plain(self._run(f"exec 2>&1\n{self._settings}{script}").stdout)

    def _serve(self, script, pattern):
        log = self._lab.folder / f"guide-{len(self.transcript)}.log"
        with open(log, "w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self._start(f"{self._settings}exec {script[:-1]}", **streams)

        def said():
            text = self._plain(log.read_text())
            return text if re.fullmatch(pattern, text) else None

        return wait_for(said, f"the output of {script}")


def reader_at(box):
    def run(script, **options):
        return box.run("bash", "-c", script, **options)

    def start(script, **options):
        return box.start("bash", "-c", script, **options)

    return Reader(box.lab, run, start, box.home)
