"""`postern undo` brings back what a run destroyed, and loses nothing itself."""

import os
import random
import shlex

import pytest
from support.worktree import REPOSITORY, contents, host, listed

STATE = "git for-each-ref; git stash list; git status -s --ignored; git fsck; git log --all"


@pytest.mark.parametrize("containment", ["scoped", "sealed"])
def test_every_file_commit_and_stash_comes_back(box, containment):
    host(box, REPOSITORY + """
        git tag -am Tag v1; git gc -q; git checkout -qb unpushed; echo 3 > c; git add c
        git commit -qm Unpushed; for n in 1 2; do echo $n > b; git stash -q; done
        echo staged > b; git add b; echo unstaged >> b; echo KEY=1 > .env; chmod 600 .env
        echo '* text eol=lf' > .gitattributes; printf 'a\\r\\nb\\r\\n' > crlf
        mkdir -m 750 empty build; echo small > build/out; ln -s /absent link; mkfifo fifo
        git init -q nested; git -C nested commit -q --allow-empty -m Nested""")
    state, before = host(box, STATE), contents(box.project)
    script = "git clean -qffdx; git reset -q --hard; git stash clear; rm -rf .git/objects .git/refs"
    result = box.sh(script, "--containment", containment)
    assert "of git's objects; postern undo 1" in result.stderr
    assert box.run("git", "log").returncode != 0
    destroyed = contents(box.project)

    assert "Undid run 1" in box.must("postern", "undo")
    assert contents(box.project) == before
    assert host(box, STATE) == state and state.count("stash@") == 2
    assert host(box, f"find . {box.state} -type f -links +1") == ""
    box.must("postern", "undo")
    assert contents(box.project) == destroyed


def test_later_edits_and_commits_come_back_with_the_second_undo(box):
    host(box, REPOSITORY)
    before = contents(box.project, skip=["objects"])
    box.output("echo agent > b; git commit -qam Agent; git branch extra")
    host(box, "echo mine >> b; git commit -qam Mine; echo new > mine")
    state, edited = host(box, STATE), contents(box.project)
    assert "2 files changed after the run" in box.must("postern", "undo", cwd=box.project / "src")
    assert contents(box.project, skip=["objects"]) == before
    assert "nothing to put back" in box.must("postern", "undo", "1")
    box.must("postern", "undo")
    assert contents(box.project) == edited and host(box, STATE) == state


NAMES = [
    *("a", "b", "A", "a.b", "a b", " ", "-rf", "*", "\\", '"q"', "new\nline", "\x1b[2J", "\udcff"),
    *("é", "e\u0301", "x" * 255, ".git", ".GIT", ".gitignore", ".gitattributes", "a.lock", ":(x)"),
]
MODES = [0o644, 0o755, 0o600, 0o444, 0o500, 0o000, 0o777, 0o1777, 0o4755]


def random_script(chance, steps):
    """A step that makes no sense where it lands just fails."""
    names = chance.sample(NAMES, 7)
    used = []

    def path():
        if not used or chance.random() < 0.45:
            parent = chance.choice(used) + "/" if used and chance.random() < 0.6 else "./"
            used.append(parent + chance.choice(names))
            return shlex.quote(used[-1])
        return shlex.quote(chance.choice(used))

    kinds = [
        lambda: f"[ -p {(file := path())} ] || printf '{chance.random()}\\r\\n\\0' >> {file}",
        lambda: f"touch {path()}",
        lambda: f"mkdir -p {path()}",
        lambda: f"mkdir -p {path()}",
        lambda: f"mv -fT {path()} {path()}",
        lambda: f"rm -rf {path()}",
        lambda: f"chmod {chance.choice(MODES):o} {path()}",
        lambda: f"ln -sfT {chance.choice([path(), '/absent', 'loop'])} {path()}",
        lambda: f"ln -fT {path()} {path()}",
        lambda: f"mkfifo {path()}",
    ]
    return ["\n".join(chance.choice(kinds)() for _ in range(count)) + "\ntrue" for count in steps]


def test_random_changes_are_undone_and_redone(box):
    """POSTERN_UNDO_SEEDS asks for more."""
    for seed in range(int(os.environ.get("POSTERN_UNDO_SEEDS", 6))):
        folder = box.folder(box.home / f"seed-{seed}")
        start, run, later = random_script(random.Random(seed), (70, 50, 10))
        if seed % 2:
            host(box, REPOSITORY, cwd=folder)
            start, run, later = (f"cd src\n{script}" for script in (start, run, later))
        box.run("sh", "-c", start, cwd=folder, errors="replace")
        before = contents(folder)
        box.output(f"exec 2> /dev/null; touch made; {run}", cwd=folder)
        box.run("sh", "-c", later, cwd=folder, errors="replace")
        after = contents(folder)
        assert before != after
        assert box.must("postern", "diff", cwd=folder).replace("\n", "").isprintable(), seed
        for expected in (before, after):
            box.must("postern", "undo", cwd=folder)
            assert contents(folder) == expected, seed


def test_nothing_of_the_repositorys_is_run_and_no_link_is_followed(box):
    ran = box.shared / "ran"
    tool = box.write(box.project / "bin/git", f"#!/bin/sh\ntouch {ran}\ncat", 0o755)
    outside = box.write(box.shared / "outside/a", "outside").parent
    host(box, REPOSITORY + f"""
        echo '* filter=x diff=x' > .gitattributes; head -c 6000000 /dev/zero > large.bin
        for key in core.fsmonitor core.pager filter.x.clean filter.x.smudge diff.x.textconv \
            diff.external; do git config $key {tool}; git config --global $key {tool}; done
        for hook in reference-transaction post-checkout post-index-change; do
            cp {tool} .git/hooks/$hook; done""")
    env = {"PATH": f"{tool.parent}:{box.env['PATH']}", "GIT_EXTERNAL_DIFF": str(tool)}
    before, untouched = contents(box.project), contents(outside)
    box.output(f"rm -r src; ln -s {outside} src; echo changed > b")
    host(box, f"rm .gitignore; ln {outside}/a .gitignore")
    assert "+changed" in box.must("postern", "diff", env=env)
    box.must("postern", "undo", env=env)
    assert contents(box.project) == before and contents(outside) == untouched
    assert not ran.exists()
    host(box, "git status")
    assert ran.exists()


def test_another_worktree_keeps_its_branch_and_index(box):
    other = box.home / "other"
    host(box, REPOSITORY + f"git worktree add -qb theirs {other}; git branch gone; git gc -q")
    flags = ("--write", box.project / ".git")
    for ours, theirs in ((box.project, other), (other, box.project)):
        branch = host(box, "git branch --show-current", cwd=theirs)
        start = host(box, "git rev-parse HEAD; git status -s", cwd=ours)
        box.output("echo x >> b; git commit -qam Agent; git branch agent", *flags, cwd=ours)
        work = f"""echo y >> b; git commit -qam Theirs; git branch from-{branch}
            git pack-refs --all; git branch -qD gone; echo z > b; git add b"""
        host(box, work, cwd=theirs)
        show = f"git rev-parse HEAD from-{branch}; git status -s; git reflog {branch}; git fsck"
        state = host(box, show + " --no-dangling", cwd=theirs)
        assert f"refs/heads/{branch} stays" in box.must("postern", "undo", cwd=ours)
        assert host(box, show + " --no-dangling", cwd=theirs) == state
        assert host(box, "git rev-parse HEAD; git status -s", cwd=ours) == start
        assert host(box, "git branch --list agent gone; git branch gone") == ""

    states = [host(box, STATE, cwd=folder) for folder in (box.project, other)]
    script = f"cd {box.project}/.git; rm -rf objects refs packed-refs worktrees index"
    box.sh(script, *flags, cwd=other)
    assert box.run("git", "status", cwd=other).returncode != 0
    box.must("postern", "undo", cwd=other)
    assert [host(box, STATE, cwd=folder) for folder in (box.project, other)] == states


def test_worktrees_that_the_run_made_go_and_the_users_stay(box):
    far = box.home / "far"
    nested = box.folder(box.project / "nested")
    host(box, REPOSITORY + f"git worktree add -qb far {far}", cwd=nested)
    host(box, REPOSITORY.replace("git add .", "git add b src"))
    box.output("git worktree add -qb inside inside; git worktree add -qb private /tmp/private")
    host(box, "git worktree add -qb mine mine")
    work = {folder: "git rev-parse HEAD; git status -s" for folder in (far, box.project / "mine")}
    states = [host(box, f"echo x > b; git commit -qam X; {work[at]}", cwd=at) for at in work]
    box.must("postern", "undo")
    assert [host(box, work[at], cwd=at) for at in work] == states
    assert host(box, "git branch --format '%(refname:short)'").split() == ["main", "mine"]
    assert len(host(box, "git worktree list").splitlines()) == 2
    assert not (box.project / "inside").exists()


def test_an_undo_that_is_killed_can_be_run_again(box):
    host(box, REPOSITORY + "for n in $(seq 20); do echo $n > file$n; done")
    before = contents(box.project)
    box.output("rm -rf file* src .git/objects; echo new > new; echo changed > b")
    after = contents(box.project)
    kill = "strace -o /dev/null -e inject=fchownat:signal=KILL:when={} postern undo"
    for step in (3, 9, 12):
        assert box.run(*kill.format(step).split()).returncode != 0
        assert contents(box.project) not in (before, after)
    host(box, "echo between > between")
    answer = box.must("postern", "undo")
    assert contents(box.project) == before
    box.must("postern", "undo")
    assert contents(box.project) == after
    box.must("postern", "undo", answer.split("are kept: postern undo ")[1].split()[0])
    assert (box.project / "between").read_text() == "between\n"


def test_what_is_too_large_is_named_and_never_deleted(box):
    host(box, REPOSITORY + """
        mkdir -p node_modules build; echo small > build/small; echo small > small.bin
        (cd node_modules; touch $(seq 1100)); truncate -s 6M large.bin tracked.bin
        git add -f tracked.bin; truncate -s 300M video""")
    result = box.sh("rm small.bin tracked.bin video build/small; cd build; touch $(seq 1100)")
    assert "cannot bring it back: large.bin, node_modules, video\n" in result.stderr
    assert "what the checkpoint does not keep: video\n" in result.stderr
    assert listed(box, "runs")[0]["not_kept"] == ["large.bin", "node_modules", "video"]
    host(box, "truncate -s 300M b; : > .gitignore")
    answer = box.must("postern", "undo")
    assert "video was not kept" in answer and "renamed to b.before-undo-1" in answer
    found = host(box, "cat b small.bin build/small; stat -c %s *e*.bin b.*; ls node_m* | wc -l")
    assert found.split() == ["two", "small", "small", *["6291456"] * 2, "314572800", "1100"]
    assert box.sh("true").stderr.endswith("back: b.before-undo-1\n")


def test_the_store_is_out_of_reach_and_holds_nothing_hidden(box):
    secret = box.write(box.project / "keys/token", "decoy-token")
    config = {"credentials": {"T": {"from": {"file": secret}, "endpoints": [{"host": "a.test"}]}}}
    state = box.project / "state"
    script = "echo x > new; ! ls state/runs && ! rm -r state"
    box.output(script, "--state-dir", state, config=config)
    assert [one["path"] for one in listed(box, "diff", "--state-dir", state)] == ["new"]
    secret.write_text("decoy-renewed")
    box.must("postern", "undo", "--state-dir", state)
    assert secret.read_text() == "decoy-renewed" and not (box.project / "new").exists()
    stored = host(box, "git -C state/runs/*/blobs.git cat-file --batch --batch-all-objects")
    assert "\nx" in stored and "decoy" not in stored


def test_a_project_in_no_repository_finds_the_run_in_its_subfolder(box):
    file = box.write(box.project / "sub/file", "x")
    box.write(box.home / "bin/npm", "#!/bin/sh\nexit 1", 0o755)
    box.must("postern", "init")
    box.output("rm file", cwd=file.parent)
    box.must("postern", "undo")
    assert file.read_text() == "x"


def test_root_gives_files_back_to_their_owners(box):
    box.write(box.project / "folder/file", "x")
    before = contents(box.project)
    as_root = {"user": 0, "group": 0, "env": {"HOME": str(box.lab.folder)}}
    box.output("true", **as_root)
    host(box, "rm -r folder")
    box.must("postern", "undo", **as_root)
    assert contents(box.project) == before
