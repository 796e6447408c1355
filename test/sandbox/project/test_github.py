"""gh, git and git-lfs, starting from `postern init --repo`."""

import base64
import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from support import postern, skip
from support.git import clone
from support.github import (
    APP_ID, ASSETS, CODELOAD, LFS_POINTER, OTHER_ID, TOKEN, GitHub, node_id,
)

CLONE = "git clone -q git@github.com:acme/app.git .\n"
COMMIT = "git commit -q --allow-empty -m Work\n"


def current_gh():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "postern"
    if not (cache / "gh/bin/gh").exists():
        skip("needs a current gh, which ./dev installs where there is micromamba")
    return cache / "gh/bin/gh"


@pytest.fixture
def github(box):
    """The user is logged in."""
    box.write(box.home / "bin/npm", "#!/bin/sh\nexit 1", 0o755)
    box.write(box.home / ".gitconfig", "[user]\nname = Some One\nemail = one@example.test")
    box.env["GH_TOKEN"] = TOKEN
    return GitHub(box.lab)


def init(box, name="acme/app"):
    result = box.run("postern", "init", "--repo", name, env={"SSL_CERT_FILE": box.origin_ca})
    assert result.returncode == 0, result.stderr
    return result.stderr


def without_refusals(box, script):
    result = box.sh("set -ex\n" + script)
    assert result.returncode == 0 and "refused" not in result.stderr, result.stderr
    return result.stdout


def api(query):
    return f"gh api graphql -f query={shlex.quote(query)}"


@pytest.mark.parametrize("version", ["debian", "current"])
def test_the_everyday_gh_commands_work(box, github, version):
    if version == "current":
        shutil.copy(current_gh(), box.home / "bin/gh")
    assert "acme" not in init(box, "Acme/app").lower()
    output = without_refusals(box, CLONE + "git checkout -qb fix\n" + COMMIT + """
        git push -qu origin fix
        gh auth status 2>&1
        gh pr create --title 'Mend it' --body Text --label bug
        gh pr view; gh pr view 2 --comments; gh pr list; gh pr status; gh pr checks
        gh pr comment 2 --body 'On the pull request'
        gh issue list; gh issue list --label bug; gh issue view 1 -R ACME/App --comments
        gh issue view 1; gh issue comment 1 --body 'On the issue' -R acme/APP
        gh api --paginate repos/aCme/aPp/issues --jq '.[].title'
        gh release download -p tool.bin; cat tool.bin
        gh api repos/acme/app/tarball/v1; gh release download --archive tar.gz -O source.tgz
        # On a terminal gh asks more, and looks for its own update.
        GH_PAGER=cat script -qec 'gh pr list' /dev/null
    """)
    for text in ("someone", "pull/2", "Mend it", "unit-tests", "It is broken", "second page"):
        assert text in output
    assert f"from {ASSETS}" in output and f"from {CODELOAD}" in output and TOKEN not in output
    names = [name for name, _ in github.mutations]
    assert names == ["createPullRequest", "updatePullRequest", "addComment", "addComment"]

    ours, theirs = github.pulls[0]["id"], node_id("PR", OTHER_ID, 900_000_002)
    search = "{search(type: ISSUE, first: 1, query: %s) {issueCount}}"
    app = '{repository(owner: "acme", name: "app") {%s}}'
    refused = [
        "gh pr merge 2 --merge",
        "gh api -X PUT repos/acme/app/pulls/2/merge",
        "gh api -X PATCH repos/acme/app/git/refs/heads/main -f sha=1",
        "gh api -X PUT repos/acme/app/contents/README -f content=eA==",
        "gh api repos/acme/app-docs",
        "gh api repos/acme/app -H 'Authorization: token stranger'",
        f"gh api repositories/{OTHER_ID}/issues",
        "gh issue list -R acme/other",
        api('mutation {deleteRef(input: {refId: "REF_1"}) {clientMutationId}}'),
        api('mutation {addComment(input: {subjectId: "%s"}) {clientMutationId}}' % theirs),
        api('mutation {createPullRequest(input: {repositoryId: "R_1"}) {clientMutationId}}'),
        api('mutation {updatePullRequest(input: {pullRequestId: "%s", state: CLOSED}) {a}}' % ours),
        api('{node(id: "%s") {id}}' % theirs),
        api("{viewer {repositories(first: 9) {nodes {name}}}}"),
        api(app % 'owner {repository(name: "other") {description}}'),
        api(app % "owner {...Mine}" + " fragment Mine on User {a: issues {nodes {body}}}"),
        *(
            api(search % json.dumps(text))
            for text in (
                "secret",
                "repo:acme/app REPO:acme/other",
                "repo:acme/app org:acme",
                "secret OR repo:acme/app",
                'secret -"a repo:acme/app b"',
            )
        ),
    ]
    refusals = {str(n): f"{one} 2>&1 | grep 'postern: '" for n, one in enumerate(refused)}
    seen = box.succeeding(refusals)
    assert [one for n, one in enumerate(refused) if str(n) not in seen] == []
    assert len(github.mutations) == len(names)


def test_git_changes_only_its_own_branches_and_downloads_work(box, github):
    seed = clone(box.lab, github.app.folder)
    seed.commit("large.bin", LFS_POINTER.encode())
    seed.commit(".gitattributes", b"large.bin filter=lfs\n")
    seed.must("push", "--no-verify", "origin", "main", "main:theirs")
    init(box)
    earlier = box.begin("echo started; read go; git push origin HEAD~:refs/heads/shared --force")
    output = without_refusals(box, CLONE + COMMIT + """
        cat large.bin; git push -q origin HEAD:refs/heads/mine HEAD:refs/heads/shared
        curl -fsSL https://github.com/acme/app/archive/refs/heads/main.tar.gz
        curl -fsSL https://github.com/ACME/app/releases/download/v1/tool.bin
    """)
    assert output.splitlines() == ["large file", f"from {CODELOAD}", f"from {ASSETS}"]

    _, complaint = earlier.communicate("go\n", timeout=60)
    assert earlier.returncode == 0 and "forced update" in complaint, complaint

    seed.must("pull", "origin", "mine")
    seed.commit("review")
    seed.must("push", "--no-verify", "origin", "HEAD:mine")
    before = github.app.refs()
    pushes = {
        "main": "git push --force origin HEAD~2:main",
        "theirs": "git push origin HEAD:theirs",
        "deletion": "git push origin :theirs",
        "tag": "git push origin HEAD:refs/tags/v1",
        "mine": "git push --force https://github.com/ACME/App HEAD~1:refs/heads/mine",
        "storage": f"curl -f https://{ASSETS}/asset/{OTHER_ID}/1",
    }
    assert box.succeeding(pushes) == {"mine"}
    assert github.app.refs() == {**before, "refs/heads/mine": before["refs/heads/main"]}


def test_older_and_unknown_forms_of_ids(box, github):
    def may_comment(repository):
        subject = node_id("I", repository, 900_000_001)
        comment = api('mutation {addComment(input: {subjectId: "%s"}) {a}}' % subject)
        return box.sh(comment).returncode == 0

    github.node_id = base64.b64encode(b"010:Repository%d" % APP_ID).decode()
    assert "ids" not in init(box)
    assert may_comment(APP_ID) and not may_comment(OTHER_ID)
    github.node_id = "R_another-form"
    assert "comments and edits by id are refused" in init(box)
    assert not may_comment(OTHER_ID)


def test_a_repository_that_gh_cannot_see_is_completed_later(box, github):
    box.env["GH_TOKEN"] = "gho_expired"
    problem = init(box)
    assert "gh cannot see acme/app" in problem and "postern init --repo acme/app" in problem
    box.env["GH_TOKEN"] = TOKEN
    comment = "gh issue comment 1 --body Text"
    assert box.succeeding({"clone": CLONE, "list": "gh issue list", "comment": comment}) == {
        "clone",
        "list",
    }

    assert "cannot see" not in init(box)
    assert "gh cannot see acme/app-docs" in init(box, "acme/app-docs")
    without_refusals(box, f"""{comment}; gh api repositories/{APP_ID}/issues
        gh issue list -R acme/app-docs; git ls-remote git@github.com:acme/app-docs.git""")
    [config] = (box.home / ".config").rglob("postern.yaml")
    checked = postern("check", "--config", config)
    assert (checked.returncode, checked.stderr) == (0, "")
