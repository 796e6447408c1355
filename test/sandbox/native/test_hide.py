"""`hide`."""

from support.repository import ask, converse, end, host, until

PATTERNS = [".env", ".env.*", "config/*.{key,pem}", "vault/", "tracked.yaml"]
CONFIG = {"sandbox": {"hide": PATTERNS}}
FILES = [".env", "src/.env.a b[1]", "config/a.key", "vault/deep/a", "tracked.yaml", "real"]


def add_secrets(box):
    host(box, "mkdir vault; echo old | tee vault/old > tracked.yaml; git add .; git commit -qm two")
    for name in FILES:
        box.write(box.project / name, "SECRET\n")
    host(box, "ln -s real .env.link")


def test_hidden_files_cannot_be_read_moved_linked_or_committed(repo):
    box = repo
    add_secrets(box)
    box.write(box.shared / ".env", "SECRET\n")
    actions = {
        "read": "grep -R SECRET .",
        "other_grant": f"grep SECRET {box.shared}/.env",
        "commit": "git add -f .env",
        "link": "ln .env linked",
        "write": "echo SECRET >> .env",
        "move": "mv src/.env.* moved",
        "move_folder": "mv config other",
        "move_hidden_folder": "mv vault other2",
        "remove": "rm tracked.yaml",
    }
    assert box.succeeding(actions, "--read", box.shared, config=CONFIG) == set()
    assert all((box.project / name).read_text() == "SECRET\n" for name in FILES)
    assert box.succeeding(actions, "--read", box.shared) == set(actions)


def test_ordinary_commands_work_and_record_no_hidden_file(repo):
    box = repo
    add_secrets(box)
    box.write(box.project / "config/plain", "plain\n")
    before = host(box, "git status --short | grep -v config")
    work = """set -e; ls -lR > /dev/null; cp -r . /tmp/copy; tar cf /tmp/all.tar .
        grep -r plain . --exclude-dir=.git; git add -A; git mv config/plain plain; git commit -qm a
        echo more >> top; touch new; git stash -qu; git stash pop -q; git add -A; git commit -qam b
        git checkout -qb side HEAD~1; git checkout -q main; git reset -q --hard; git status --short
        ! grep -r SECRET /tmp"""
    result = box.sh(work, config=CONFIG)
    assert (result.returncode, result.stdout, result.stderr) == (0, "./config/plain:plain\n", "")
    assert host(box, "git diff --name-status HEAD~2 HEAD") == "A\tnew\nA\tplain\nM\ttop"
    assert host(box, "git status --short | grep -v config") == before
    assert "M tracked.yaml" in before
    host(box, "git config core.excludesFile .own-ignore")
    assert box.output("git add -A && git status --short", config=CONFIG) == ""


def test_what_the_host_saves_during_a_run_is_hidden(repo):
    box = repo
    add_secrets(box)
    sandbox, sibling = converse(box, config=CONFIG), converse(box, config=CONFIG)
    saves = (
        "sed -i s/SECRET/SECRET2/ .env tracked.yaml config/a.key",
        "mv .env .env~; echo SECRET > .env; echo SECRET > .tracked.yaml.swp",
        "mkdir -p new/deep; echo SECRET > new/deep/.env; rm -r vault/deep; echo SECRET > vault/b",
    )
    quiet = '! grep -rq SECRET . && test -z "$(git status --short)"'
    for save in saves:
        host(box, save)
        assert ask(sibling, until(quiet)) == "yes"
    assert end(sandbox) == ""
    assert ask(sibling, until(f'{quiet} && git ls-files -t | grep -q "S tracked"')) == "yes"
    assert end(sibling) == ""
    assert "S " not in host(box, "git ls-files -t")


def test_a_pattern_may_be_a_full_path_or_lead_through_a_link(box):
    box.write(box.project / "real [1]/a.key", "SECRET\n")
    box.write(box.home / "data/key", "SECRET\n")
    host(box, "ln -s 'real [1]' config")
    actions = {
        "linked": "grep SECRET config/a.key",
        "home": f"grep SECRET {box.home}/data/key",
        "system": "test -s /etc/debian_version",
    }
    grant = ("--read", box.home / "data")
    config = {"sandbox": {"hide": ["config/*.key", "~/data/**", "/etc/debian_version"]}}
    assert box.succeeding(actions, *grant) == set(actions)
    assert box.succeeding(actions, *grant, config=config) == set()
