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


def test_the_index_leads_to_every_page():
    index = (ROOT / "docs/README.md").read_text()
    pages = [f"{page.parent.name}/{page.name}" for page in ROOT.glob("docs/*/*.md")]
    assert pages and not [page for page in pages if f"]({page})" not in index]
