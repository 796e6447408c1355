"""Each screen's jobs, in Chromium, against real sandboxes and servers."""

import json
import signal
import subprocess

import pytest
from selenium.webdriver import ActionChains, Keys
from support.backends import Backend, route
from support.git import GIT_ENV, GitOrigin
from support.origin import Origin
from support.policies import HOST, allow, endpoint

from lab.console import Console
from lab.namespace import wait_for
from lab.network import OTHER_ORIGIN

DOCS, CRM, GIT = (f"{name}.example.test" for name in ("docs", "crm", "git"))
READING = endpoint(rules=[allow("GET", "/open/**")])
MARKUP = "<img src=x onerror=alert(1)>"


def entries(**endpoints):
    made = {key: {"endpoints": [one], "binaries": ["/**"]} for key, one in endpoints.items()}
    return {"network_policies": made}


@pytest.fixture(scope="module", autouse=True)
def origin(lab):
    return Origin(lab, names=(HOST, DOCS, CRM))


class Agent:
    """A shell in a sandbox."""

    def __init__(self, box, policy=None, config=None):
        self.process = box.begin("echo; sh", policy=policy or entries(api=READING), config=config)

    def ask(self, url, flags=""):
        """It does not wait for the answer."""
        report = "-w '\\n%{http_code} %header{x-postern-reason}\\n'"
        print(f"curl -s {report} {flags} 'https://{url}' | tail -n 1 &", file=self.process.stdin)

    def answer(self):
        return self.process.stdout.readline().strip()

    def fetch(self, url, flags=""):
        self.ask(url, flags)
        return self.answer()


def card(page, text):
    """Once it has all that it will show."""
    found = page.find(".question:not(.ended)", text)
    wait_for(lambda: not page.all("dd", "…", found), "the preview")
    return found


def test_each_empty_screen_says_what_to_do_and_the_keyboard_reaches_it(page):
    for key, screen in zip("2341", ("traffic", "runs", "authority", "approvals")):
        ActionChains(page.driver).send_keys(key).perform()
        page.find(f"#{screen} .empty code", "postern ")
    colours = set()
    for theme in ("light", "dark"):
        page.resize(400, 700, theme)
        colours.add(page.run("return getComputedStyle(document.documentElement).backgroundColor"))
        assert page.run("return document.documentElement.scrollWidth") <= 400
    assert len(colours) == 2


def test_answering_questions(page, box):
    box.env["KEY"] = "made-up-0123456789"
    credential = {"from": {"env": "KEY"}, "endpoints": [{"host": HOST}]}
    agent = Agent(box, config={"credentials": {"API_KEY": credential}})
    agent.ask(f"{HOST}/mail", '-d hello -H "Authorization: Bearer $API_KEY"')
    asked = card(page, "/mail")
    for fact in ("/usr/bin/curl", "POST", "hello", "API_KEY", "held, ", "to anyone"):
        page.find(".question", fact)
    assert page.driver.title == "(1) postern"
    page.press("Allow once", asked)
    assert agent.answer() == "200"

    agent.ask(f"{HOST}/mail", "-d again")
    reason = page.find("input:enabled[placeholder]", within=card(page, "again"))
    reason.send_keys("use the draft folder", Keys.ENTER)
    assert agent.answer() == "403 approval_denied"
    page.find(".ended", "Denied.")

    agent.ask(f"{HOST}/status")
    page.press("Always", card(page, "/status"))
    assert agent.answer() == "200" and "/status" in (box.shared / "policy.yaml").read_text()

    page.go("approvals?again")
    agent.ask(f"{DOCS}/guide")
    asked = card(page, "/guide")
    page.find("select:enabled", within=asked).send_keys("8")
    page.find("input:enabled[type=checkbox]", within=asked).click()
    page.find("dd", f"GET {DOCS}/**", asked)
    page.find("details", "/**", asked)
    page.press("Allow for", asked)
    assert agent.answer() == "200" == agent.fetch(f"{DOCS}/other")
    grant = page.find(".grant", f"{DOCS}/**")
    assert "7 h 59 min left" in grant.text or "8 h left" in grant.text
    wait_for(lambda: page.driver.title == "postern", "the question's end")
    page.press("Revoke", grant)
    wait_for(lambda: not page.all(".grant", DOCS), "the grant's end")
    agent.ask(f"{DOCS}/other")
    card(page, "/other")


def test_nothing_slides_under_the_pointer(page, box):
    agent = Agent(box)
    agent.ask(f"{DOCS}/first")
    first = card(page, "/first")
    button = page.find("button:enabled", "Allow for", first)
    ActionChains(page.driver).move_to_element(button).perform()
    place = first.rect
    # Whatever a new card has under the pointer is pressed in the instant that it appears.
    page.run(
        """new MutationObserver(([{addedNodes: [card]}]) => {
             const button = card.querySelector("button.primary");
             window.wasDisabled = button.matches(":disabled");
             button.dispatchEvent(new PointerEvent("pointerdown", {bubbles: true}));
             button.dispatchEvent(new MouseEvent("click", {bubbles: true, detail: 1}));
           }).observe(document.getElementById("questions"), {childList: true})"""
    )
    agent.ask(f"{DOCS}/second")
    second = card(page, "/second")
    assert page.run("return window.wasDisabled") is True
    assert first.rect == place and second.rect["y"] > place["y"]

    below = second.rect
    box.must("postern", "deny", first.get_attribute("data-id"))
    page.find(".ended", "was answered elsewhere")
    assert (first.rect, second.rect) == (place, below)
    ActionChains(page.driver).click().perform()
    listed = map(json.loads, box.must("postern", "approvals", "--json").splitlines())
    assert [(one["state"], one["path"]) for one in listed] == [("pending", "/second")]


def test_the_browser_notifies_of_a_question_whose_text_stays_text(page, box, console):
    granting = {"origin": f"http://{console.address}", "permissions": ["notifications"]}
    page.driver.execute_cdp_cmd("Browser.grantPermissions", granting)
    page.run(
        """window.Notification = class extends Notification {
             constructor(title, options) { super(title, options); window.told = this.body; } }"""
    )
    page.go("runs")
    Agent(box).ask(f"{HOST}/note", f"-d '{MARKUP}\u202egpj.exe'")
    assert f"POST {HOST}/note" in wait_for(lambda: page.run("return window.told"), "a notification")
    page.go("approvals")
    text = card(page, MARKUP).text
    assert "\u202e" not in text and ("U+202E" in text or "\\xe2\\x80\\xae" in text)
    assert not page.all("main img")


def test_the_traffic_of_a_server_that_starts_later(page, box):
    page.go("traffic")
    box.write(box.project / "policy.yaml", json.dumps(entries(api=READING), indent=1))
    flags = "--policy policy.yaml --state-dir own --audit-log log --admin off --identity proc"
    words = ("postern", "serve", *flags.split(), "--upstream-ca", box.origin_ca)
    server = box.start(*words, stderr=subprocess.PIPE, text=True)
    assert any("ready:" in line for line in server.stderr)

    def fetch(path, *more):
        through = ("-x", "127.0.0.1:3128", "--cacert", "own/ca.crt")
        return box.must("curl", "-s", *through, *more, f"https://{HOST}{path}")

    fetch("/open/one")
    page.find(".row.allowed", "/open/one").click()
    page.find(".details", "/usr/bin/curl")
    assert "policy.yaml:" in page.find(".why dd", "GET /open/**").text
    page.find(".row[open] > summary").click()

    page.press("Pause")
    refusal = box.start("curl", "-s", "-x127.0.0.1:3128", "-k", f"https://{HOST}/opem/two")
    wait_for(lambda: page.driver.title == "(1) postern", "a question")
    refusal.kill()
    fetch("/open/three")
    assert len(page.all(".row", "/ope")) == 1
    page.press("Resume")
    page.find(".row", "/open/three")
    page.find(".chart figcaption", "2 allowed")

    page.find("input[type=search]").send_keys("OPEM")
    wait_for(lambda: not page.all(".row.allowed"), "the search")
    assert page.driver.current_url.endswith("#traffic?q=OPEM")
    page.driver.refresh()
    row = page.find(".row:is(.refused, .failed)", "/opem/two")
    assert not page.all(".row.allowed")
    page.find("summary", within=row).send_keys(Keys.ENTER)
    page.find(".why dd", "the path differs")
    card(page, "/opem/two")
    page.press("Allow for", row)
    page.find(".ended", "Allowed for 1 h")
    assert fetch("/opem/two") == "ok"

    with open(box.project / "log", "a") as log:
        record = {"time": "2100-01-01T00:00:00Z", "decision": "deny", "host": MARKUP + "\x1b\u2066"}
        print("no record", json.dumps({**record, "ancestors": 7, "port": {}}), sep="\n", file=log)
    page.go("traffic?outcome=refused")
    page.find(".warning", "1 damaged line")
    page.find(".row", f"{MARKUP}‹U+001B›‹U+2066›").click()
    page.find(".details")
    assert not page.all("main img")


def test_a_run_its_diff_and_its_undo(page, box, lab):
    GitOrigin(lab, names=(GIT,), address=OTHER_ORIGIN).create()
    Backend(lab)
    box.env.update(GIT_ENV)
    box.write(box.project / "notes", "one\ntwo\n")
    box.must("sh", "-c", "git init -q && git add . && git commit -qm Start")
    script = f"""
        git push -q https://{GIT}/acme/app.git HEAD:refs/heads/topic
        curl -s https://inference.local/v1/messages -d '{{"model": "small"}}'
        printf 'one\\n{MARKUP}\u202e\\n' > notes; seq 100000 > huge; touch '<b>\u202e'"""
    config = {"inference": {"routes": [route()], "budget": {"tokens": 100, "per": "1h"}}}
    policy = entries(git=endpoint(GIT, protocol="rest", access="full"))
    box.output(script, policy=policy, config=config)
    page.go("runs")
    for fact in ("git push", "took", GIT, "refs/heads/topic to", "11 in, 7 out", "18 spent"):
        page.find("#run", fact)
    page.find(".hunks .deleted", "two")
    page.find(".hunks .added", f"{MARKUP}‹U+202E›")
    page.find(".file summary", "<b>\\xe2\\x80\\xae")
    page.find(".file summary", "huge").click()
    page.find(".file .note", "is cut here")
    assert page.run("return document.querySelectorAll('tr').length") < 2000
    assert not page.all("main img")

    page.press("Undo…")
    page.press("Cancel")
    assert (box.project / "huge").exists()
    page.press("Undo…")
    page.press("Undo run 1")
    page.find("dialog", "Undid run 1")
    assert (box.project / "notes").read_text() == "one\ntwo\n"
    assert not (box.project / "huge").exists()
    page.press("Close")
    page.find("button.run", "postern undo 1")


def test_the_ways_out_and_the_taint_that_closes_them(page, box):
    policy = entries(crm=endpoint(CRM, access="read-only"), docs=endpoint(DOCS, access="full"))
    policy["network_policies"]["crm"]["taints"] = ["private"]
    agent = Agent(box, policy)
    page.go("authority")
    page.find(".node", "Hosts that taint it")
    assert "Cure:" in page.find(".node[data-tone=anyone]", DOCS).text
    page.find(".links path")
    assert not page.all(".way.closed") and not page.all("#taints li")

    assert agent.fetch(f"{CRM}/customers/7") == "200"
    page.find(".way.closed", DOCS)
    page.find(".way:not(.closed)", "survives private")
    page.find("#taints a", f"{CRM}/customers/7").click()
    page.find(".row.allowed", "/customers/7")


def test_a_lost_connection_is_shown_and_heals(page, box, lab, console):
    console.process.send_signal(signal.SIGSTOP)
    page.find("#banner", "The connection is lost")
    console.process.send_signal(signal.SIGCONT)
    page.find("#connection", "Live")
    assert not page.all("#banner")

    console.stop()
    page.find("#banner")
    again = Console(lab, "--listen", console.address, desk=box)
    page.find("#locked", "Each start has a new token")
    page.driver.get(again.url)
    page.find("#approvals .empty")


def test_a_dev_server_on_the_same_host_gets_nothing(page, box, lab, console):
    assert console.token not in page.driver.current_url and not page.driver.get_cookies()
    html = f"<iframe src='{console.url}' onload='window.framed = true'></iframe>"
    site = Origin(
        lab,
        lambda request: request.reply(html, headers={"Content-Type": "text/html"}),
        **{"names": (), "port": 3000, "tls": False, "address": "127.0.0.1", "where": lab.host},
    )
    page.open("http://127.0.0.1:3000/")
    wait_for(lambda: page.run("return window.framed"), "the frame")
    assert not any(console.token in str(seen.headers) for seen in site.requests)
    assert page.run("return localStorage.length") == 0
    attempt = """return fetch(arguments[0], {headers: {Authorization: arguments[1]}})
                   .then(() => "read", () => "refused")"""
    url = f"http://{console.address}/api/approvals"
    assert page.run(attempt, url, f"Bearer {console.token}") == "refused"
    page.driver.switch_to.frame(0)
    assert not page.all("#top")
    page.driver.switch_to.default_content()
    page.errors()  # Those refusals.
