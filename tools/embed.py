"""Writes a C++ file with a function, named after it, that gives the content of other files.

python3 tools/embed.py FILE OUTPUT.cpp             the file's bytes
python3 tools/embed.py FOLDER OUTPUT.cpp DEPFILE   the name and text of each of its *.yaml
"""

import sys
from pathlib import Path


def embed_file(source: Path, target: Path) -> None:
    numbers = ",".join(map(str, source.read_bytes()))
    target.write_text(
        "#include <span>\n"
        f"namespace postern {{ std::span<const unsigned char> {target.stem}() {{\n"
        f"  alignas(8) static constexpr unsigned char bytes[] = {{{numbers}}};\n"
        "  return bytes;\n"
        "} }\n"
    )


def literal(content: bytes) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in content) + '"'


def embed_folder(folder: Path, target: Path, depfile: Path) -> None:
    files = sorted(folder.glob("[!.]*.yaml"))
    pairs = "".join(
        f"    {{{literal(file.stem.encode())}, {literal(file.read_bytes())}}},\n" for file in files
    )
    target.write_text(
        "#include <map>\n#include <string_view>\n"
        f"namespace postern {{ std::map<std::string_view, std::string_view> {target.stem}() {{\n"
        f"  return {{\n{pairs}  }};\n"
        "} }\n"
    )
    # The folder is listed too, since its time changes when a file is added.
    inputs = " ".join(str(path).replace(" ", "\\ ") for path in [folder, *files])
    depfile.write_text(f"{target}: {inputs}\n")


if __name__ == "__main__":
    paths = [Path(word) for word in sys.argv[1:]]
    if paths[0].is_dir():
        embed_folder(*paths)
    else:
        embed_file(*paths)
