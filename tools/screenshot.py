"""Takes the README's picture of the console: ./dev screenshot [FOLDER].

With a folder, it puts there instead every screen: empty and full, light and dark, wide and narrow.
All that they show is done by real sandboxes in a sealed lab, with a shell script for an agent.
"""

import itertools
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from support.backends import Backend, route
from support.git import GitOrigin
from support.origin import Origin

from lab.browser import Browser, chromium
from lab.console import Console
from lab.desk import USER, Desk
from lab.namespace import wait_for
from lab.network import OTHER_ORIGIN, Lab
from lab.postern import ROOT

SCREENS = ("approvals", "traffic", "runs", "authority")
HOSTS = [f"{name}.example.test" for name in ("api", "docs", "registry", "crm", "desk", "status")]
POLICY = """
network_policies:
  tracker:
    binaries: ["/**"]
    endpoints:
      - host: api.example.test
        port: 443
        protocol: rest
        rules: [allow: {method: GET, path: /repos/acme/**}, allow: {method: PUT, path: /repos/**}]
        ask_rules: [{method: PUT, path: /repos/*/*/pulls/*/merge}]
  packages:
    binaries: ["/**"]
    endpoints: [{host: registry.example.test, port: 443, protocol: rest, access: read-only}]
  git:
    binaries: ["/**"]
    endpoints: [{host: git.example.test, port: 443, protocol: rest, access: read-write}]
"""
CONFIG: dict[str, object] = {
    "credentials": {"TRACKER_TOKEN": {"from": {"env": "KEY"}, "endpoints": [{"host": HOSTS[0]}]}},
    "inference": {"routes": [route()], "budget": {"tokens": 500, "per": "24h"}},
    "one_party_hosts": ["registry.example.test", "git.example.test", "crm.example.test"],
    "approvals": {"hold": "5m"},
}
TOOLS = """
get() { curl -s -o /dev/null "$@"; }
api() { get -H "Authorization: Bearer $TRACKER_TOKEN" "$@"; }
think() { get https://inference.local/v1/messages -d "{\\"model\\": \\"$1\\"}"; }
"""
CART = """export function total(items, discount) {
  const sum = items.reduce((all, item) => all + item.price * item.count, 0);
  return sum - discount;
}
"""
FIX = """
think large-model; api https://api.example.test/repos/acme/shop/issues/41
for name in decimal.js vitest zod; do get https://registry.example.test/$name; done
think large-model; think small-model; get https://status.example.test/v2/summary
sed -i 's/return sum - discount/return Math.max(sum - discount, 0)/' cart.js
printf 'test("never below zero", () => {\\n  expect(total([], 5)).toBe(0);\\n});\\n' > cart.test.js
git add . && git commit -qm Fix
git push -q https://git.example.test/acme/shop.git HEAD:refs/heads/fix-41
"""
SHIP = """
think large-model; api https://api.example.test/repos/acme/shop/pulls/42
echo; read go
get https://docs.example.test/guide/rounding &
read go
api -X PUT https://api.example.test/repos/acme/shop/pulls/42/merge -d '{"method": "squash"}'
"""
SUPPORT = """
get https://docs.example.test/refunds; get https://crm.example.test/customers/1842
get https://desk.example.test/api/tickets/77; get https://docs.example.test/search/ada-lovelace
"""


class Scene:
    def __init__(self, lab: Lab) -> None:
        self.desk = desk = Desk(lab)
        desk.env["KEY"] = "made-up-key-0123456789"
        # So that an answer is by a name, and not by a number. The mount is the lab's alone.
        line = f"you:x:{USER}:{USER}::{desk.home}:/bin/sh\n"
        users = desk.write(desk.shared / "passwd", Path("/etc/passwd").read_text() + line)
        subprocess.run(["mount", "--bind", users, "/etc/passwd"], check=True)
        Origin(lab, names=HOSTS)
        GitOrigin(lab, names=("git.example.test",), address=OTHER_ORIGIN).create("acme/shop.git")
        Backend(lab)
        desk.write(desk.home / ".gitconfig", "[user]\nname = A\nemail = a@example.test\n")
        desk.write(desk.home / "bin/claude", Path("/usr/bin/dash").read_bytes(), 0o755)

    def project(self, name: str, policy: str) -> Path:
        desk = self.desk
        file = desk.write(desk.home / f"{name}.policy.yaml", policy)
        config = dict(CONFIG, policy=str(file), upstream={"ca": str(desk.origin_ca)})
        desk.write(desk.home / f"{name}.yaml", json.dumps(config))
        return desk.folder(desk.home / name)

    def agent(self, project: Path, task: str, script: str) -> subprocess.Popen[str]:
        self.desk.write(project / task, TOOLS + script)
        words = f"postern run --config ../{project.name}.yaml -- claude {shlex.quote(task)}"
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        return self.desk.start(*shlex.split(words), cwd=project, text=True, bufsize=1, **pipes)

    def play(self, browser: Browser, console: Console) -> None:
        desk = self.desk
        browser.open("about:blank")
        console.stop()  # So that no request is held yet.
        support = self.project("support", (ROOT / "config/examples/support-agent.yaml").read_text())
        shop = self.project("shop", POLICY)
        desk.write(shop / "cart.js", CART)
        desk.must("sh", "-c", "git init -q && git add . && git commit -qm Start", cwd=shop)
        self.agent(support, "answer-ticket-77", SUPPORT).wait()
        self.agent(shop, "fix-issue-41", FIX).wait()
        for line in desk.must("postern", "approvals", "--json", cwd=support).splitlines():
            desk.must("postern", "deny", json.loads(line)["id"], cwd=support)
        for line in desk.must("postern", "approvals", "--json", cwd=shop).splitlines():
            desk.must("postern", "allow", json.loads(line)["id"], "--for", "8h", cwd=shop)
        desk.must("postern", "allow", "https://cdn.example.test/fonts/**", cwd=shop)
        running = self.agent(shop, "ship-the-fix", SHIP)
        assert running.stdout and running.stdin and running.stdout.readline()
        browser.open(Console(desk.lab, desk=desk).url)
        browser.find("#connection", "Live")
        for text in ("rounding", "merge"):
            running.stdin.write("\n")
            browser.find(".question.held", text)


def settle(browser: Browser) -> None:
    wait_for(lambda: not browser.all("fieldset:disabled"), "the buttons")
    wait_for(lambda: not browser.run("return document.getAnimations().length"), "transitions")


def show_full(browser: Browser, screen: str) -> None:
    browser.go(screen)
    if screen == "approvals":
        browser.find(".question .tag.anyone")
    elif screen == "traffic":
        browser.run("arguments[0].click()", browser.find(".row.refused summary", "summary"))
        browser.find(".row .allow")
    elif screen == "runs":
        browser.press("fix-issue-41")
        browser.find(".hunks")
    else:
        browser.find(".flow")
        choice = browser.find("select")
        choice.send_keys("support")
        browser.find("#taints li")


def take_all(browser: Browser, folder: Path, name: str) -> None:
    for (width, height), theme in itertools.product([(1280, 800), (420, 800)], ["light", "dark"]):
        browser.resize(width, height, theme)
        settle(browser)
        browser.driver.save_screenshot(str(folder / f"{name}-{width}-{theme}.png"))
    browser.resize(1280, 800)


def main(words: list[str]) -> None:
    every = Path(words[0]) if words else None
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        scene = Scene(lab)
        with chromium(lab) as browser:
            console = Console(lab, desk=scene.desk)
            browser.resize(1280, 800)
            browser.open(console.url)
            for screen in SCREENS if every else ():
                browser.go(screen)
                browser.find(f"#{screen} .empty")
                take_all(browser, every or ROOT, f"{screen}-empty")
            scene.play(browser, console)
            browser.resize(1240, 640, scale=1.5)
            show_full(browser, "approvals")
            settle(browser)
            browser.driver.save_screenshot(str((every or ROOT / "docs") / "console.png"))
            browser.resize(1280, 800)
            for screen in SCREENS if every else ():
                show_full(browser, screen)
                take_all(browser, every or ROOT, f"{screen}-full")
                if screen == "runs":
                    browser.press("Undo…")
                    take_all(browser, every or ROOT, "undo")
            if errors := browser.errors():
                sys.exit("\n".join(errors))


if __name__ == "__main__":
    main(sys.argv[1:])
