import json

from support.agents import BEFORE, NOTES, Provider, install_under_nvm
from support.guides import reader_at
from support.projects import fake_tools


def test_the_guide_with_claude_code(box):
    provider = Provider(box)
    install_under_nvm(box)
    fake_tools(box)
    box.env["SSL_CERT_FILE"] = str(box.origin_ca)
    box.write(box.home / ".ssh/id_ed25519", "decoy")
    settings = {"permissions": {"allow": ["Bash", "Edit"]}}
    box.write(box.home / ".claude/settings.json", json.dumps(settings))
    reader_at(box).follow("laptop.md")
    assert {call.headers["x-api-key"] for call in provider.model_calls()} == {"your-own-key"}
    assert (box.project / NOTES).read_text() == BEFORE + "\n"
