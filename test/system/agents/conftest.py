import pytest
from support import need_root
from support.agents import start_project
from support.sandbox import Box


@pytest.fixture
def box(lab):
    """An ordinary user, with a project that has chores to do."""
    need_root("becoming an ordinary user")
    made = Box(lab)
    start_project(made)
    return made
