"""Writes the parts of the manual that have another source: ./dev docs.

A table that follows `<!-- from docs/tables/FILE.yaml: NAME -->` comes from that file, which tests
read too. So does the YAML example before it, if the table has one. The page of commands comes from
the binary's --help.
"""

import functools
import re
from pathlib import Path
from typing import Any

import yaml

from lab.postern import BINARY, ROOT
from tools.from_help import Command, read_commands

MARK = re.compile(
    r"^(<!-- from docs/tables/(\w+)\.yaml: (\w+) -->\n\n)(?:```yaml\n[^`]*```\n\n)?(?:\|.*\n)*",
    re.MULTILINE,
)
COMMANDS_MARK = "<!-- the rest is from postern --help -->\n"


@functools.cache
def tables(source: str) -> dict[str, Any]:
    return dict(yaml.safe_load((ROOT / f"docs/tables/{source}.yaml").read_text()))


def names_in(source: str) -> set[str]:
    rows = (row for table in tables(source).values() for row in table["rows"])
    return {name for row in rows for name in row.get("names", [])}


def markdown(titles: list[str], rows: list[list[str]]) -> str:
    lines = ["|" + "".join(f" {one} |" if one else " |" for one in row) for row in [titles, *rows]]
    return "\n".join([lines[0], "|---" * len(titles) + "|", *lines[1:], ""])


def table_for(mark: re.Match[str]) -> str:
    def cell(value: str | list[str]) -> str:
        return ", ".join(f"`{name}`" for name in value) if isinstance(value, list) else value

    table = tables(mark[2])[mark[3]]
    rows = [[cell(row.get(key, "")) for key in table["columns"]] for row in table["rows"]]
    example = f"```yaml\n{table['example']}```\n\n" if "example" in table else ""
    return mark[1] + example + markdown(list(table["columns"].values()), rows)


def section_for(command: Command) -> str:
    rows = [
        [f"`{' '.join(filter(None, [', '.join(one.names), one.value]))}`", one.help]
        for one in command.positionals + command.options
        if "--help" not in one.names
    ]
    escaped = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    flags = "\n" + markdown(["Takes", "Meaning"], escaped) if rows else ""
    return f"\n## {command.name}\n\n{command.summary}.\n\n```sh\n{command.example}\n```\n{flags}"


def as_it_should_be(page: Path) -> str:
    text, mark, _ = MARK.sub(table_for, page.read_text()).partition(COMMANDS_MARK)
    return text + mark + "".join(map(section_for, read_commands(str(BINARY)) if mark else []))


if __name__ == "__main__":
    for each in ROOT.glob("docs/**/*.md"):
        each.write_text(as_it_should_be(each))
