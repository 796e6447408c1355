"""What `postern env` makes git do with a remote."""

import os
import subprocess
from pathlib import Path

import pytest
from support import postern


@pytest.mark.parametrize(
    "bound, remote, is_rewritten",
    [
        ("/acme/**", "acme/app.git", True),
        ("/acme/**", "acme-labs/app.git", False),
        ("/acme/app/**", "acme/app", True),
        ("/app.git/**", "app.git", True),
    ],
)
def test_remotes_under_the_bound_path_get_the_placeholder(bound, remote, is_rewritten):
    place = f"{{host: git.example.test, path: '{bound}'}}"
    Path("c.yaml").write_text(f"credentials: {{T: {{from: {{env: T}}, endpoints: [{place}]}}}}")
    printed = postern("env", "--config=c.yaml", "--state-dir=state", "--format=dotenv")
    variables = dict(line.split("=", 1) for line in printed.stdout.splitlines())
    url = subprocess.check_output(
        ["git", "ls-remote", "--get-url", f"git@git.example.test:{remote}"],
        env=os.environ | variables,
        text=True,
    )
    with_placeholder = f"https://x-access-token:postern-secret-T@git.example.test/{remote}\n"
    assert url == (with_placeholder if is_rewritten else f"git@git.example.test:{remote}\n")
