"""The guides that need only postern. test/system has the others."""

import pytest
from support import need_root
from support.backends import answer
from support.guides import reader_at
from support.origin import Origin
from support.projects import fake_tools
from support.sandbox import Box

from lab.network import OTHER_ORIGIN


@pytest.fixture
def box(lab):
    need_root("becoming an ordinary user")
    made = Box(lab)
    made.env["SSL_CERT_FILE"] = str(made.origin_ca)
    made.site = Origin(lab, names=("api.github.com", "example.com"))
    fake_tools(made)
    return made


def test_first_policy(box):
    reader_at(box).follow("first-policy.md")
    assert [seen.method for seen in box.site.requests] == ["GET"]


def test_private_data(box):
    reader_at(box).follow("private-data.md")
    assert [seen.target for seen in box.site.requests] == ["/", "/"]


def test_model_calls(box):
    provider = Origin(box.lab, answer, names=("api.openai.com",), address=OTHER_ORIGIN)
    reader_at(box).follow("model-calls.md")
    keys = [seen.headers["Authorization"] for seen in provider.requests]
    assert keys == ["Bearer your-own-key"] * 2


def test_refusals(box):
    reader_at(box).follow("refusals.md")
    assert [seen.target for seen in box.site.requests] == ["/guide", "/docs/install"]
