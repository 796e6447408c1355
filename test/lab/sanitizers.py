"""The pytest plugin of ./dev sanitize. A report from any postern process fails the run."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from lab.postern import BINARY, ROOT, SANITIZER_OPTIONS, is_sanitized

REPORTS = "POSTERN_REPORTS"


def pytest_configure(config: pytest.Config) -> None:
    if bytes(SANITIZER_OPTIONS) not in BINARY.read_bytes():
        raise pytest.UsageError(f"{BINARY} was not built in that folder with a sanitizer")
    if REPORTS in os.environ:
        return  # This is one of several processes that share the tests.
    reports = os.environ[REPORTS] = tempfile.mkdtemp(prefix="postern-reports-")
    config.add_cleanup(lambda: shutil.rmtree(reports))
    os.chmod(reports, 0o1777)  # Some tests run postern as another user.
    options = [f"log_path={reports}/report", "exitcode=86"]
    if is_sanitized("tsan"):
        options.append(f"suppressions='{ROOT}/test/thread.supp'")
    SANITIZER_OPTIONS.write_text("\n".join(options))
    config.add_cleanup(SANITIZER_OPTIONS.unlink)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """A test that cannot run under a sanitizer is left to ./dev test, and is not a skip here."""

    def is_impossible(item: pytest.Item) -> bool:
        reasons = [mark.kwargs["reason"] for mark in item.iter_markers("skipif") if mark.args[0]]
        return any(re.search("San|sanitizer", reason) for reason in reasons)

    config.hook.pytest_deselected(items=[item for item in items if is_impossible(item)])
    items[:] = [item for item in items if not is_impossible(item)]


def take_reports() -> str:
    texts = []
    for report in Path(os.environ[REPORTS]).iterdir():
        with contextlib.suppress(FileNotFoundError):
            texts.append(report.read_text(errors="replace"))
            report.unlink()
    return "\n".join(texts)


@pytest.fixture(autouse=True)
def no_report() -> Iterator[None]:
    """It ends after the test's other fixtures, and so after the processes that they stop."""
    yield
    if reports := take_reports():
        pytest.fail(reports, pytrace=False)


def pytest_sessionfinish(session: pytest.Session) -> None:
    if not hasattr(session.config, "workerinput") and (reports := take_reports()):
        print(f"\nAfter the last test:\n{reports}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
