"""Writes a C++ file with a function, named after it, that gives the content of other files.

python3 tools/embed.py FILE OUTPUT.cpp             the file's bytes
python3 tools/embed.py FOLDER OUTPUT.cpp DEPFILE   the name and text of each of its *.yaml
python3 tools/embed.py FOLDER OUTPUT.cpp DEPFILE SUFFIX...   the same for those, with whole names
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


def embed_folder(folder: Path, target: Path, depfile: Path, suffixes: list[str]) -> None:
    files = sorted(file for end in suffixes or [".yaml"] for file in folder.glob(f"[!.]*{end}"))
    contents = {file.name if suffixes else file.stem: file.read_bytes() for file in files}
    pairs = "".join(
        f"    {{{literal(name.encode())}, {literal(text)}}},\n" for name, text in contents.items()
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
    paths = [Path(word) for word in sys.argv[1:4]]
    if paths[0].is_dir():
        embed_folder(paths[0], paths[1], paths[2], sys.argv[4:])
    else:
        embed_file(*paths)
