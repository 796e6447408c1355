"""Runs every linter, and fails if one does: ./dev lint [--fix] [--quick].

--quick leaves out clang-tidy, which takes minutes where its results are not cached.
"""

import subprocess
import sys
from pathlib import Path

from tools import check_includes, tidy


def files(*patterns: str) -> list[str]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns]
    names = subprocess.check_output(listing, text=True).splitlines()
    return [name for name in names if Path(name).exists()]


def passes(*command: str) -> bool:
    return subprocess.run(command).returncode == 0


def check_page(fixes: bool) -> dict[str, bool]:
    """The console's page."""
    page, tools = "console/page", "tools/javascript"
    programs = f"{tools}/node_modules/.bin"
    formatting = ["--print-width=100", "--log-level=warn", "--write" if fixes else "--check"]
    return {
        "prettier": passes(f"{programs}/prettier", *formatting, page),
        "eslint": passes(f"{programs}/eslint", "--config", f"{tools}/eslint.config.js", page),
        "tsc": passes(f"{programs}/tsc", "--project", tools),
    }


def main(options: list[str]) -> int:
    cpp = files("*.cpp", "*.hpp", "*.c", "*.h")
    typed = [name for name in files("*.py") if not name.startswith("test/") or "/lab/" in name]
    formatting = ["-i"] if "--fix" in options else ["--dry-run", "--Werror"]
    results = {
        "clang-format": passes("clang-format-19", *formatting, *cpp),
        "includes": check_includes.check(cpp),
        "flake8": passes(sys.executable, "-m", "flake8", *files("*.py")),
        "mypy": passes(sys.executable, "-m", "mypy", "--no-error-summary", *typed),
        "shellcheck": passes("shellcheck", "dev", ".ci/run", *files("*.sh")),
        **check_page("--fix" in options),
    }
    if "--quick" not in options:
        results["clang-tidy"] = tidy.check(Path("build/sanitized"), cpp)
    for name, passed in results.items():
        print(f"{name}: {'ok' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
