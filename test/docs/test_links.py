"""The manual points only at what exists."""

import re

from lab.postern import ROOT

READMES = [ROOT / folder / "README.md" for folder in (".", "bench", "test/vectors")]
PAGES = [*READMES, *ROOT.glob("docs/**/*.md")]


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    links = [
        (page, (page.parent / path if path else page), anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())
    ]
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert links and not broken


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.+?)\)", (ROOT / "README.md").read_text(), re.M)
    assert sorted(listed) == sorted(f"{p.parent.name}/{p.name}" for p in ROOT.glob("docs/*/*.md"))


def test_each_promise_names_a_test_that_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/inside/threat-model.md").read_text()))
    source = "".join(file.read_text() for file in ROOT.glob("test/**/test_*.py"))
    assert named and named <= set(re.findall(r"^def (test_\w+)", source, re.MULTILINE))
