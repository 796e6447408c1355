"""The manual page and the completions, in man and the real shells."""

import os
import pty
import re
import select
import subprocess
import sys

import pytest
from support import postern

from lab.namespace import wait_for
from lab.postern import BINARY, ROOT

# What is typed before the tab, and what it becomes.
TYPED = {
    "postern redi": "postern redirect",
    "postern redirect ins": "postern redirect install",
    "postern serve --upstream-c": "postern serve --upstream-ca",
    "postern serve --identity pr": "postern serve --identity proc",
    "postern env --format dot": "postern env --format dotenv",
    "postern check my-pol": "postern check my-policy.yaml",
    "postern serve --policy my-pol": "postern serve --policy my-policy.yaml",
}
SHELLS = {
    "bash": ("bash --norc", "source _postern"),
    "zsh": ("zsh -f", "fpath=($PWD $fpath); autoload compinit; compinit -u -D"),
    "fish": ("fish --no-config", "source _postern"),
}


def generated(kind):
    tool = ROOT / "tools/from_help.py"
    return subprocess.check_output([sys.executable, tool, kind, BINARY], text=True)


def test_the_manual_page_has_every_command_with_its_flags_and_an_example():
    man = ["groff", "-man", "-Tascii", "-ww", "-P-cbou", "-rLL=400n"]
    page = subprocess.run(man, input=generated("man"), capture_output=True, text=True)
    assert page.stderr == ""
    sections = dict(re.findall(r"^   postern (\w+)(.*?)(?=^ {0,3}\w)", page.stdout, re.M | re.S))
    assert list(sections) == re.findall(r"^  ([a-z]+) ", postern("--help").stdout, re.M)
    for name, section in sections.items():
        options, example = postern(name, "--help").stdout.split("Example:")
        assert f"postern {name}" in example and example.strip() in section
        for flag in set(re.findall(r"^  (?:-\w,)?(--\S+)", options, re.M)) - {"--help"}:
            assert re.search(rf"^ {{7}}(-\w, )?{flag}\b", section, re.M), (name, flag)


@pytest.mark.parametrize("shell", SHELLS)
def test_a_tab_completes_commands_flags_words_and_files(shell, tmp_path):
    command, load = SHELLS[shell]
    (tmp_path / "my-policy.yaml").touch()
    (tmp_path / "_postern").write_text(generated(shell))
    (tmp_path / "postern").write_text('#!/bin/sh\necho postern "$@" >>completed\n')
    (tmp_path / "postern").chmod(0o755)
    completed = tmp_path / "completed"
    completed.touch()
    keyboard, terminal = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", *command.split()],
        **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
        env={"PATH": f"{tmp_path}:/usr/bin", "HOME": str(tmp_path), "TERM": "xterm"},
        cwd=tmp_path,
    )

    def is_done():
        while select.select([keyboard], [], [], 0)[0]:
            os.read(keyboard, 65536)
        return completed.read_text().count("\n") == len(TYPED)

    try:
        os.write(keyboard, (f"{load}\n" + "".join(f"{line}\t\n" for line in TYPED)).encode())
        wait_for(is_done, shell)
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)
    assert completed.read_text().splitlines() == list(TYPED.values())
