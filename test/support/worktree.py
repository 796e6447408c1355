"""A user's repository in a Box, and what is in a folder, for comparing."""

import json
import os
import stat

REPOSITORY = """
    git config --global user.name Some; git config --global user.email one@example.test
    git init -qb main; mkdir src; echo one > src/a; echo two > b
    printf '.env\\nbuild/\\n*.bin\\n' > .gitignore; git add .; git commit -qm First
"""


def host(box, script, **options):
    """Runs it as the user, outside the sandbox."""
    return box.must("sh", "-ec", script, **options).strip()


def listed(box, *words, **options):
    text = box.must("postern", *words, "--json", **options)
    return [json.loads(line) for line in text.split("\n") if line]


def contents(folder, skip=()):
    """Each path's type, mode, owner and content. It follows no link."""
    found = {".": os.lstat(folder).st_mode}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in skip]
        for name in folders + [name for name in files if name not in skip]:
            path = os.path.join(parent, name)
            status, content = os.lstat(path), None
            if stat.S_ISLNK(status.st_mode):
                content = os.readlink(path)
            elif stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    content = file.read()
            found[os.path.relpath(path, folder)] = (status.st_mode, status.st_uid, content)
    return found
