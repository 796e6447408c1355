"""The page's filter is compiled, linked with the rest of postern as it is, and tried."""

import shlex
import subprocess

from support.manual import blocks

import lab.postern
from lab.postern import BINARY, ROOT

PAGE = "inside/adding-a-filter.md"


def commands_of_the_build():
    listing = ["ninja", "-C", BINARY.parent, "-t", "commands", "postern"]
    return subprocess.check_output(listing, text=True).splitlines()


def build_with_the_filter(folder):
    before, added = (line.strip(" +',") for line in blocks(PAGE, "diff")[0].splitlines())
    assert f"\n  '{before}',\n" in (ROOT / "filters/meson.build").read_text()
    assert blocks(PAGE, "meson") == [f"sources += files('{added}.cpp')\n"]
    source = folder / f"{added}.cpp"
    source.write_text(blocks(PAGE, "cpp")[0])

    commands = commands_of_the_build()
    registry = next(one for one in commands if one.endswith("filters/registry.cpp"))
    words = shlex.split(registry.replace(f"FILTER({before})", f"FILTER({before}) FILTER({added})"))
    compiler = words[: words.index("-MD")]
    objects = []
    for file in (source, ROOT / "filters/registry.cpp"):
        objects.append(folder / f"{file.stem}.o")
        command = [*compiler, "-Werror", "-c", file, "-o", objects[-1]]
        subprocess.run(command, cwd=BINARY.parent, check=True)
    link = shlex.split(commands[-1])
    output = link.index("-o") + 1
    link[output : output + 1] = [folder / "postern", *objects]
    subprocess.run(link, cwd=BINARY.parent, check=True)
    return folder / "postern"


def test_the_example_compiles_and_does_what_the_page_says(request, tmp_path, monkeypatch):
    program = build_with_the_filter(tmp_path)
    _, command, *expected, _ = blocks(PAGE, "console")[0].splitlines()
    words = [program, *shlex.split(command)[2:]]
    shown = subprocess.run(words, cwd=ROOT, capture_output=True, text=True).stdout
    assert shown.splitlines()[: len(expected)] == expected

    monkeypatch.setattr(lab.postern, "BINARY", program)
    names = {}
    exec(blocks(PAGE, "python")[0], names)
    names["test_no_cookie_passes_either_way"](*map(request.getfixturevalue, ("lab", "serve")))
