import contextlib

import pytest
from support import need_root
from support.sandbox import Box

from lab.browser import chromium
from lab.console import Console
from lab.network import Lab


class Visitor(Box):
    """A user with a new home, whose processes end with the test although the lab goes on."""

    def __init__(self, lab, cleanups):
        super().__init__(lab)
        self._cleanups = cleanups

    def start(self, *command, **options):
        process = super().start(*command, **options)
        self._cleanups.callback(process.wait)
        self._cleanups.callback(process.kill)
        return process


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The browser is slow to start, and cannot move to another lab."""
    need_root("becoming an ordinary user")
    with Lab(tmp_path_factory.mktemp("lab")) as made:
        yield made


@pytest.fixture(scope="module")
def browser(lab):
    with chromium(lab) as made:
        yield made


@pytest.fixture
def box(lab):
    with contextlib.ExitStack() as cleanups:
        yield Visitor(lab, cleanups)


@pytest.fixture
def console(lab, box):
    return Console(lab, desk=box)


@pytest.fixture
def page(browser, console):
    """The browser, on a new console. The test fails if a script has thrown."""
    browser.resize(1280, 1400)
    browser.errors()
    browser.open(console.url)
    browser.find("#connection", "Live")
    yield browser
    print(browser.find("body").text[:4000])
    assert not browser.errors()
