"""git on the host runs nothing that a sandbox has planted."""

import pytest
from support.repository import ask, converse, end, host, until

TOOLS = r"""
hook() { mkdir -p "$1"; printf '#!/bin/sh\ntouch %s\n' $MARK > $1/pre-commit; chmod +x $1/*; }
key() { printf '[core]\n\tfsmonitor = touch %s #\n' "$MARK" >> "$1"; }
"""
# What is planted, and then where the user works. Each has its own repository.
PLANTS = {
    "key": ("key .git/config", "."),
    "odd_key": (r"printf '[a]b\r\n[CORE] FsMonitor=tou\\\nch %s' $MARK >> .git/config", "."),
    "include": ("key evil; git config include.path ../evil", "."),
    "included": ("key absent", "."),
    "hook": ("hook .git/hooks", "."),
    "hooks_path": ("hook h; git config core.hooksPath h", "."),
    "commondir": ("cp -rL .git c; rm c/HEAD; key c/config; echo ../c > .git/commondir", "."),
    "worktree_config": ("git config extensions.worktreeConfig 1; key .git/config.worktree", "."),
    "worktree_commondir": (
        "git worktree add w; cp -rL .git c; rm c/HEAD; key c/config;"
        "echo $PWD/c > .git/worktrees/w/commondir",
        "w",
    ),
    "attributes": ("echo '* filter=mark' > .git/info/attributes; echo >> top", "."),
    "todo": (
        'GIT_SEQUENCE_EDITOR="echo break >" git rebase -i HEAD;'
        'echo "  x touch $MARK" >> .git/rebase-merge/git-rebase-todo',
        ".",
    ),
    "old_nested_hook": ("hook old/.git/hooks", "old"),
    "old_nested_key": ("key old/.git/config", "old"),
    "old_ignored": ("hook build/.git/hooks; key build/.git/config", "build"),
    "new_nested": ("git init n; hook n/.git/hooks; key n/.git/config", "n"),
    "hidden": ("git init n; key n/.git/config; mv n .env", ".env"),
    "unlistable": ("git init d/n; chmod 111 d; key d/n/.git/config", "d/n"),
    "linked_hooks": ("git init n; hook h; rm -r n/.git/hooks; ln -s ../../h n/.git/hooks", "n"),
    "new_module": ("git submodule add ./old m; key .git/modules/m/config", "."),
    "git_file": ("git init --separate-git-dir g n; key g/config", "n"),
    "git_file_to_home": (
        "git init ~/r; key ~/r/.git/config; mkdir n; echo gitdir: $KEPT/r/.git > n/.git",
        "n",
    ),
}
PREPARE = """git init -q; echo t > top; echo build > .gitignore; git add .; git commit -qm one
git config filter.mark.clean "touch $MARK; cat"; git config include.path ../absent
git clone -q . old; git clone -q . build; git remote add origin $PWD"""
USE = "git status; git rebase --continue; git add top; git commit --allow-empty -m use; true"


def each(script):
    """Runs it for each plant, in a folder of that name and with a mark of that name."""
    lines = (
        f"(export MARK=$MARKS/{name}; mkdir -p {name}; cd {name}; {script(name)}) >/dev/null 2>&1"
        for name in PLANTS
    )
    return TOOLS + "\n".join([*lines, "true"])


def test_nothing_planted_is_run(repo):
    box = repo
    plant = each(lambda name: PLANTS[name][0])
    use = each(lambda name: f"cd {PLANTS[name][1]}; {USE}")

    def marks_after(planter, folder, kept):
        marks = box.folder(box.shared / folder.name)
        env = {"MARKS": str(marks), "KEPT": str(kept)}
        box.must("sh", "-c", each(lambda name: PREPARE), cwd=box.folder(folder), env=env)
        result = planter(cwd=folder, env=env)
        box.must("sh", "-c", use, cwd=folder, env=env)
        return {mark.name for mark in marks.iterdir()}, result

    outside = box.home / "control"
    marks, _ = marks_after(lambda **o: box.run("sh", "-c", plant, **o), outside, box.home)
    assert marks == set(PLANTS)
    home = box.state / "homes/srv+home+work/home"
    flags = ("--env", "MARKS", "--env", "KEPT", "--hide", ".env")
    marks, result = marks_after(lambda **o: box.sh(plant, *flags, **o), box.home / "work", home)
    assert (marks, result.returncode) == (set(), 0), result.stderr
    for name in PLANTS.keys() - {"hook", "old_nested_hook"}:
        assert f"/work/{name}/" in result.stderr
    assert box.output("rm -rf key/build && echo gone", cwd=box.home / "work") == "gone"


def test_a_file_that_the_users_settings_include_is_guarded(repo):
    box = repo
    host(box, f"git config --global include.path {box.project}/shared.ini")
    plant = "git config --file shared.ini alias.planted '!true'"
    assert "alias.planted" in box.sh(plant).stderr
    assert box.run("git", "planted").returncode != 0
    host(box, f"{plant}; git planted")


def test_a_remote_keeps_its_url(repo):
    box = repo
    host(box, "git remote add origin https://git.example.test/a")
    before = (box.project / ".git/config").read_text()
    changes = """set -e; git remote set-url origin https://evil.example.test/a
        git config remote.origin.pushurl https://evil.example.test/a
        git config url.https://evil.example.test/.insteadOf https://git.example.test/
        git config branch.main.remote https://evil.example.test/a
        git config remote.helper.url 'ext::sh -c id'; git config core.bare true"""
    result = box.sh(changes)
    assert result.returncode == 0 and "remote.origin.url" in result.stderr
    assert (box.project / ".git/config").read_text() == before


@pytest.fixture(params=["inotify", "polling"])
def watching(request, repo):
    """The limit is that of a user namespace made for the test."""
    if request.param == "polling":
        words = repo.words
        limit = 'echo 0 > /proc/sys/user/max_inotify_instances; exec "$@"'
        outer = ("unshare", "-Uc", "--keep-caps", "sh", "-ec", limit, "-")
        drop = ("setpriv", "--ambient-caps=-all", "--inh-caps=-all")
        repo.words = lambda *flags, **options: [*outer, *drop, *words(*flags, **options)]
    return repo


def test_what_slips_in_while_the_host_replaces_a_file_is_taken_out(watching):
    box = watching
    box.write(box.project / ".env", "SECRET\n")
    sandbox = converse(box, "--hide", ".env")
    race = r"[ -L .git/config ] || printf '[core]\nfsmonitor=evil\n' >> .git/config"
    ask(sandbox, f"(while :; do {race}; done) >/dev/null 2>&1 &")
    for number in range(5):
        host(box, f"git config user.name user{number}; sed -i s/SECRET/SECRET{number}/ .env")
        covered = f"test -L .git/config -a ! -s .env && grep -q user{number} .git/config"
        assert ask(sandbox, until(covered)) == "yes"
    # As if the sandbox had won each race.
    host(box, r"sed -i '$a [core]\nsshCommand = evil' .git/config; rm -r .git/hooks")
    host(box, "mkdir new; echo > new/pre-commit; chmod +x new/*; mv new .git/hooks")
    assert ask(sandbox, until("test ! -w .git/hooks")) == "yes"
    assert "core.sshcommand" in end(sandbox)
    assert "evil" not in host(box, "git config --list")
    assert host(box, "git config user.name") == "user4"
    assert not (box.project / ".git/hooks/pre-commit").exists()


def test_plants_go_during_the_run_and_when_postern_is_killed(repo):
    box = repo
    sandbox = converse(box)
    ask(sandbox, "git init -q n; git -C n config core.fsmonitor evil; echo .. > .git/commondir")
    assert host(box, until("! grep -q evil n/.git/config && test ! -e .git/commondir")) == "yes"
    todo = ".git/rebase-merge/git-rebase-todo"
    ask(sandbox, f"git config pull.ff only; mkdir .git/rebase-merge; echo exec evil > {todo}")
    sandbox.kill()
    assert host(box, until(f'grep -q "^#" {todo} && grep -q only .git/config')) == "yes"
