"""`postern init`, with a shell standing in for the agent."""

import re
from pathlib import Path

from support.origin import Origin

from lab.network import OTHER_ORIGIN

SHELL = Path("/usr/bin/dash").read_bytes()
CALL_MODEL = """curl -s -w ' %{http_code}\\n' -H "x-api-key: $ANTHROPIC_API_KEY" \
    https://api.anthropic.com/v1/messages -d '{"model": "m"}'"""


def fake_tools(box, *agents):
    """The agents are shells, and the package managers have nothing to say."""
    for name in ("npm", "pip"):
        box.write(box.home / "bin" / name, "#!/bin/sh\nexit 1", 0o755)
    for name in agents:
        box.write(box.home / "bin" / name, SHELL, 0o755)


def written_by(report):
    """The policy's file and the configuration's."""
    return [Path(path) for path in re.findall(r"/\S+\.yaml", report)]


def init(box, *flags, **options):
    return written_by(box.must("postern", "init", *flags, **options))


def anthropic(box):
    def answer(request):
        request.read_body()
        request.reply("{}", headers={"Content-Type": "application/json"})

    return Origin(box.lab, answer, names=("api.anthropic.com",), address=OTHER_ORIGIN)
