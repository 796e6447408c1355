"""Ordinary work with git in a sandbox."""

from support.repository import IDENTITY, ask, converse, end, host, until
from support.sandbox import guards_files

DAY = """set -e
git remote add origin "$REMOTE"; git push -q -u origin main
git checkout -qb topic; echo b > b; git add b; git commit -qm two; git push -q -u origin topic
git branch -m topic renamed; git config pull.rebase true; git config user.name 'A "B" #c'
git remote add spare https://git.example.test/a.git; git remote rename spare other
git worktree add -q trees/one -b one; git -C trees/one commit -q --allow-empty -m three
git worktree add -q trees/two -b two; git worktree remove trees/two
git submodule -q add "$LIB" lib; git commit -qm lib; git mv lib src/lib; git commit -qm move
git clone -q "$LIB" copy; git -C copy config user.name X; rm -rf copy
git rebase -q --exec true HEAD~1 2>/dev/null
echo c >> top; git stash -q; git stash pop -q; git gc -q"""
STATE = """git config --local --list | sort; git status --short; git log --all --format=%s | sort
git -C trees/one status --short --branch; git -C src/lib config --local --list | sort"""


def test_a_days_work_leaves_what_it_leaves_outside(repo):
    box, control = repo, repo.home / "control"
    remote, lib = box.shared / "remote.git", box.shared / "lib"
    host(box, f"git clone -q . {lib}; cp -a . {control}; git init -q --bare {remote}")
    env = {"REMOTE": str(remote), "LIB": str(lib)}
    host(box, DAY, cwd=control, env=env)
    host(box, f"rm -rf {remote}; git init -q --bare {remote}")
    flags = ("--write", remote, "--read", lib, "--env", "REMOTE", "--env", "LIB")
    result = box.sh(DAY, *flags, env=env)
    assert (result.returncode, result.stderr) == (0, "")
    assert host(box, STATE) == host(box, STATE, cwd=control)
    assert "branch.renamed.remote=origin" in host(box, STATE)

    again = "set -e; git submodule -q deinit -f src/lib; git submodule -q update --init"
    result = box.sh(again + "; git worktree remove trees/one", "--read", lib)
    assert (result.returncode, result.stderr) == (0, "")
    commit = "git commit -q --allow-empty -m inner; git status --short"
    assert box.output(commit, cwd=box.project / "src/lib") == ""
    assert host(box, "git -C src/lib log -1 --format=%s") == "inner"
    assert not list(box.state.glob("git-*"))


def test_a_subfolder_and_a_linked_worktree_are_in_their_repository(repo):
    box, tree = repo, repo.home / "tree"
    host(box, f"git worktree add -q {tree}; git worktree add -q {box.home}/other")
    work = "echo b > b; git add -A; git commit -qm two; git config pull.ff only; git status -s"
    for folder in (box.project / "src", tree):
        assert box.output(f"set -e; git worktree prune; {work}", cwd=folder) == ""
        assert host(box, "git show --format= --name-status", cwd=folder) in ("A\tsrc/b", "A\tb")
    assert len(host(box, "git worktree list").splitlines()) == 3
    assert host(box, "git config pull.ff") == "only"
    escapes = {
        "top": f"echo >> {box.project}/top",
        "hook": f"echo > {box.project}/.git/hooks/pre-commit",
        "pointer": f"echo > {tree}/.git",
    }
    assert box.succeeding(escapes, cwd=tree) == set()
    assert box.succeeding(escapes, cwd=box.project / "src") == set()

    # What a sandbox could write in its own folder opens no other repository.
    for git_dir in (".git", ".git/worktrees/tree"):
        box.write(box.shared / ".git", f"gitdir: {box.project / git_dir}\n")
        host(box, "git log", cwd=box.shared)
        assert box.succeeding({"read": f"cat {box.project}/.git/HEAD"}, cwd=box.shared) == set()


def test_worktrees_share_a_project_unless_one_has_its_own(repo):
    box, tree, old = repo, repo.home / "tree", repo.home / "old"
    host(box, f"git worktree add -q {tree}; git worktree add -q {old}")
    for folder, name in ((box.project, "shared"), (old, "own")):
        project = box.home / ".config/postern/projects" / str(folder)[1:].replace("/", "+")
        box.write(project / "postern.yaml", f"sandbox: {{env: [WHICH={name}]}}\n")
    box.output("echo kept > ~/note")
    assert box.output("echo $WHICH; cat ~/note", cwd=tree / "src") == "shared\nkept"
    assert box.output("echo $WHICH; ls ~", cwd=old) == "own"


def test_a_merge_changes_a_tracked_hook_and_that_is_reported(repo):
    box = repo
    box.write(box.project / "hooks/pre-commit", "#!/bin/sh\n", 0o755)
    box.write(box.project / "check", "#!/bin/sh\n", 0o755)
    host(
        box,
        """git add .; git commit -qm hook; git config core.hooksPath hooks; git checkout -qb new
        echo true >> hooks/pre-commit; git commit -qam change; git checkout -q main
        ln -s ../../check .git/hooks/pre-push""",
    )
    assert box.sh("git commit -q --allow-empty -m nothing").stderr == ""
    result = box.sh("git merge -q --no-edit new && git status --short && echo false >> check")
    assert (result.returncode, result.stdout) == (0, "")
    assert (box.project / "hooks/pre-commit").read_text() == "#!/bin/sh\ntrue\n"
    assert "app/hooks/pre-commit has changed" in result.stderr
    assert ".git/hooks/pre-push has changed" in result.stderr


@guards_files
def test_the_users_settings_come_along_without_credentials(repo):
    box = repo
    box.write(box.home / ".config/git/ignore", "*.log\n")
    box.write(box.home / "attributes", "*.bin -diff\n")
    box.write(box.home / "more", "[alias]\nst = status --short\n")
    box.write(box.home / "work", "[user]\nemail = work@example.test\n")
    box.output("true")
    settings = """[include]\npath = more\n[includeIf "gitdir:~/app/"]\npath = work
        [core]\nattributesFile = ~/attributes\npager = ~/bin/absent\n[commit]\ngpgSign = true
        [github]\ntoken = SECRET\n[http]\nextraHeader = Authorization: Bearer SECRET
        [credential]\nhelper = "!echo password=SECRET"\n[sendemail]\nsmtpPass = SECRET
        [url "https://me:SECRET@git.example.test/"]\ninsteadOf = https://git.example.test/
        [alias]\nup = push https://SECRET@git.example.test/a\n"""
    box.write(box.home / ".gitconfig", IDENTITY + settings)
    look = "touch a.log new; git st; git check-attr diff a.bin; git config user.email"
    assert box.output(look) == host(box, look) == "?? new\na.bin: diff: unset\nwork@example.test"
    assert "SECRET" in host(box, "git config --list")
    everything = box.output(
        "git commit -q --allow-empty -m unsigned && git config --list; grep -rs SECRET /run; env"
    )
    assert "alias.st" in everything
    assert "SECRET" not in everything and "absent" not in everything


def test_the_host_and_two_sandboxes_each_keep_their_changes(repo):
    box = repo
    first, second = converse(box), converse(box)
    ask(first, "git config pull.ff only")
    ask(second, "git remote add fork https://git.example.test/fork")
    host(box, "git config alias.hi '!echo hello'")
    for sandbox in (first, second):
        assert ask(sandbox, until("test -L .git/config && git hi >/dev/null 2>&1")) == "yes"
    # The alias is kept, and pointed out: the summary is of the files, whoever has changed them.
    summary = "postern: warning: run {} changed what the host may run by itself: .git/config\n"
    assert end(second) == summary.format(2)
    assert ask(first, until("git remote | grep -q fork")) == "yes"
    assert ask(first, "test -L .git/config && echo covered") == "covered"
    assert end(first) == summary.format(1)
    assert host(box, "git hi; git remote; git config pull.ff") == "hello\nfork\nonly"


def test_a_new_repository_keeps_the_hooks_of_git_lfs_and_no_imitation(repo):
    box, hooks = repo, repo.project / "new/.git/hooks"
    result = box.sh("""set -e; git init -q new; cd new; git lfs install --skip-repo; git lfs update
        sed 's/This repository/$(id)/' .git/hooks/post-merge > ../odd; chmod +x ../odd
        mv ../odd .git/hooks/post-merge; ln .git/hooks/post-commit ../other-name""")
    assert result.returncode == 0 and result.stderr.count("was renamed") == 2, result.stderr
    kept = {hook.name for hook in hooks.iterdir() if not hook.suffix}
    assert kept == {"pre-push", "post-checkout"}
