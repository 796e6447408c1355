import pytest

from lab.console import Console


@pytest.fixture
def console(lab):
    """Starts one. The test fails unless it ends cleanly."""
    started = []

    def start(*flags, **options):
        started.append(Console(lab, *flags, **options))
        return started[-1]

    yield start
    assert [one.stop() for one in started] == [0] * len(started)
