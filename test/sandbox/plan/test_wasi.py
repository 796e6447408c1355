"""WASI programs that Clang builds."""

import os
import subprocess
from pathlib import Path

import pytest
from support import skip
from support.agents import bind

WASMER = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "postern/wasmer/bin/wasmer")
# Reads or writes each file that it is given, and prints those for which that works.
TOOL = r"""#include <stdio.h>
#include <stdlib.h>
int main(int count, char** words) {
  for (int at = 1; at < count; at++) {
    FILE* file = fopen(words[at] + 2, words[at][1] == 'r' ? "r" : "w");
    if (!file) continue;
    int works = words[at][1] == 'r' ? fgetc(file) != EOF : fputs("new", file) >= 0;
    if (fclose(file) == 0 && works) puts(words[at]);
  }
  puts(getenv("GIVEN") ?: "none");
  puts(getenv("KEPT") ?: "none");
  return 3;
}"""


def build_tool(box):
    tool = box.folder(box.shared / "tools") / "tool.wasm"
    compiler = ["clang-19", "--target=wasm32-wasi", "-x", "c", "-", "-o", tool]
    subprocess.run(compiler, input=TOOL, text=True, check=True)
    tool.chmod(0o644)
    return tool


@pytest.mark.parametrize("containment", ["scoped", "sealed"])
def test_a_module_gets_only_the_granted_folders(box, containment):
    if not WASMER.exists():
        skip("needs wasmer, which ./dev test installs where there is micromamba")
    prefix = bind(box, WASMER.parent.parent, box.home / "runtime")
    box.env |= {"PATH": f"{prefix}/bin:{box.env['PATH']}", "KEPT": "decoy"}
    tool = build_tool(box)
    notes = box.write(box.shared / "notes/today", "notes")
    key = box.write(box.home / ".ssh/key", "decoy")
    box.write(box.project / "input", "text")
    (box.project / "link").symlink_to(key)
    allowed = ["-rinput", f"-w{box.project}/output", f"-r{notes}"]
    refused = [f"-w{notes}", f"-r{key}", "-rlink", "-r../.ssh/key", "-r/etc/passwd"]
    flags = ("--containment", containment, "--read", notes.parent, "--env", "GIVEN=yes")
    result = box.run(*box.words(*flags), tool, *allowed, *refused)
    assert result.stdout.split() == [*allowed, "yes", "none"], result.stderr
    assert result.returncode == 3 and notes.read_text() == "notes"
    assert (box.project / "output").read_text() == "new" and "relative path" in result.stderr
    control = box.run(*box.words("--read", key.parent), tool, f"-r{key}")
    assert control.stdout.startswith(f"-r{key}")


def test_wasmtime_is_given_the_folders_and_only_the_names_of_variables(box):
    box.write(box.home / "bin/wasmtime", '#!/bin/sh\nprintf "%s\\n" "$@"', 0o755)
    tool = build_tool(box)
    words = box.must(*box.words("--env", "GIVEN=decoy"), tool, "--help").splitlines()
    assert words[:3] == ["run", f"--dir={box.project}::{box.project}", f"--dir={box.project}::."]
    assert words[-2:] == [str(tool), "--help"] and "--env=GIVEN" in words


def test_a_missing_runtime_and_a_file_that_is_no_module_are_named(box):
    result = box.run(*box.words(), build_tool(box))
    assert result.returncode == 125 and "install wasmtime or wasmer" in result.stderr
    result = box.run(*box.words(), box.write(box.project / "text.wasm", "text").name)
    assert result.returncode == 125 and "not a WebAssembly module" in result.stderr
