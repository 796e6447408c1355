"""What `postern env` makes git do with a remote."""

import base64
import os
import subprocess
from pathlib import Path

import pytest
from support import postern


@pytest.mark.parametrize(
    "bound, remote, way",
    [
        ("/acme/**", "acme/app.git", "url"),
        ("/acme/**", "acme-labs/app.git", "untouched"),
        ("/acme/app/**", "acme/app", "header"),
        ("/acme/app/**", "acme/app-docs", "https only"),
        ("/app.git/**", "app.git", "header"),
    ],
)
def test_remotes_under_the_bound_path_get_the_placeholder(bound, remote, way):
    place = f"{{host: git.example.test, path: '{bound}'}}"
    Path("c.yaml").write_text(f"credentials: {{T: {{from: {{env: T}}, endpoints: [{place}]}}}}")
    printed = postern("env", "--config=c.yaml", "--state-dir=state", "--format=dotenv")
    variables = dict(line.split("=", 1) for line in printed.stdout.splitlines())

    def git(*words):
        options = {"env": os.environ | variables, "text": True, "capture_output": True}
        return subprocess.run(["git", *words], **options).stdout.strip()

    url = git("ls-remote", "--get-url", f"git@git.example.test:{remote}")
    header = git("config", "--get-urlmatch", "http.extraHeader", url)
    login = "x-access-token:postern-secret-T"
    in_header = "Authorization: Basic " + base64.b64encode(login.encode()).decode()
    assert (url, header) == {
        "url": (f"https://{login}@git.example.test/{remote}", ""),
        "header": (f"https://git.example.test/{remote}", in_header),
        "https only": (f"https://git.example.test/{remote}", ""),
        "untouched": (f"git@git.example.test:{remote}", ""),
    }[way]
