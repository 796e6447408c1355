"""A user's repository, in which git runs both on the host and in a sandbox."""

IDENTITY = "[user]\nname = Some One\nemail = one@example.test\n[init]\ndefaultBranch = main\n"


def host(box, script, **options):
    return box.must("sh", "-ec", script, **options).strip()


def ask(process, script):
    """Has a sandbox that `converse` started run one line. Gives what that printed."""
    process.stdin.write(f"{script}\n")
    lines = iter(process.stdout.readline, "")
    return "".join(iter(lambda: next(lines), "done\n")).strip()


def converse(box, *flags, **options):
    script = 'echo; while read -r line; do (eval "$line") </dev/null 2>&1; echo done; done'
    return box.begin(script, *flags, **options)


def end(process):
    """Gives its warnings."""
    errors = process.communicate(timeout=30)[1]
    assert process.returncode == 0, errors
    return errors


def until(condition):
    """A shell command that waits, and says whether it came true."""
    return f"timeout 20 sh -c 'until {condition}; do sleep 0.01; done' && echo yes"
