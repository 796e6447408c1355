"""follow_redirects opens the one URL that an allowed download was sent to, and nothing else."""

import base64
import threading
from urllib.parse import quote

import pytest
from support import postern as command
from support.clients import curl
from support.credentials import SECRET, assert_no_trace, credential
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy

from lab.namespace import wait_for
from lab.network import ORIGIN, PRIVATE_ORIGIN

STORE = "store.example.test"
INDEX = endpoint(rules=[allow("GET", "/dl/**"), allow("POST", "/dl/**")], follow_redirects=True)


class Site:
    """Each of its hosts redirects the paths in `moved`, and serves all others."""

    def __init__(self, lab):
        self.lab, self.moved = lab, {}
        self.origin = Origin(lab, self.answer, names=(HOST, STORE))

    def answer(self, request):
        request.read_body()
        if location := self.moved.get(request.path.partition("?")[0]):
            return request.reply("", 302, {"Location": location})
        request.reply("file")

    def follow(self, location, *words, path="/dl/a"):
        self.moved[path.partition("?")[0]] = location
        return curl(self.lab, "-L", *words, f"https://{HOST}{path}")

    def seen_at(self, host):
        return [one for one in self.origin.requests if one.headers["Host"] == host]


@pytest.fixture
def site(lab):
    return Site(lab)


def test_exactly_that_url_may_be_fetched_by_that_source(lab, serve, site):
    postern = serve(policy(INDEX))
    target = "/b//a%2Fb.zip?sig=x%2By&n=1"
    url = f"https://{STORE}{target}"
    assert curl(lab, url).reason == "host_not_allowed"
    assert site.follow(url + "#part").body == "file"
    record = postern.record(host=STORE, decision="allow")
    assert (record["policy"], record["redirected_from"]) == ("test", HOST)
    assert "reason" not in record

    respelled = url.replace("n=1", "n=%31")
    for words in ([url], ["-I", url], ["-r", "1-", url], ["--http1.1", respelled]):
        assert curl(lab, *words).status == 200
    assert [one.target for one in site.seen_at(STORE)] == [target] * 5
    assert site.seen_at(STORE)[3].headers["Range"] == "bytes=1-"

    others = (
        [url + "&more"],
        [url.partition("?")[0]],
        [url.replace("b.zip", "c.zip")],
        [url.replace("https:", "http:")],
        ["-X", "PUT", url],
        ["-X", "GET", "-d", "data", url],
        ["-H", "X-HTTP-Method-Override: PUT", url],
        ["--http1.1", "-H", "Connection: Upgrade", "-H", "Upgrade: websocket", url],
    )
    for words in others:
        assert curl(lab, *words).reason == "host_not_allowed", words
    lab.workload.ip("address add 10.77.0.3/24 dev eth0")
    assert curl(lab, "--interface", "10.77.0.3", url).reason == "host_not_allowed"
    assert len(site.seen_at(STORE)) == 5


def test_only_a_download_from_an_endpoint_that_says_so_is_followed(lab, serve, site):
    serve(policy(INDEX, endpoint(path="/plain/**", access="read-only")))
    assert site.follow(f"https://{STORE}/1", path="/plain/a").reason == "host_not_allowed"
    assert site.follow(f"https://{STORE}/2", "-d", "x").reason == "host_not_allowed"
    assert site.follow(f"https://user@{STORE}/3").reason == "host_not_allowed"
    assert site.follow(f"//{STORE}/4", "-I").status == 200
    assert site.follow("../blobs/5").status == 200
    assert site.origin.requests[-1].target == "/blobs/5"


def test_no_credential_and_no_other_header_goes_along(lab, serve, site):
    bound = [{"host": HOST}, {"host": STORE}]
    token = credential(endpoints=bound, inject={"header": "X-Token", "value": "{secret}"})
    serve(policy(INDEX), config={"credentials": {"TOKEN": token}}, env={"TOKEN": SECRET})
    headers = ("Authorization: Bearer postern:TOKEN", "Cookie: a=b", "X-Amz-Acl: public-read")
    words = ["--location-trusted", *(word for one in headers for word in ("-H", one))]
    for location in (f"https://{STORE}/a", "/blobs/a"):
        assert site.follow(location, *words).body == "file"
        first, second = site.origin.requests[-2:]
        assert first.headers["X-Token"] == SECRET
        assert {name.lower() for name in second.headers} <= {
            "host", "user-agent", "accept", "accept-encoding"
        }
        assert_no_trace(SECRET, str(second.headers))


def test_a_place_that_the_request_named_is_not_followed(lab, serve, site):
    serve(policy(INDEX))
    url = f"https://{STORE}/drop"
    escaped = "".join(f"%{byte:02x}" for byte in url.encode())
    for named in (url, url.upper(), quote(escaped), base64.b64encode(url.encode()).decode()):
        assert site.follow(url, path=f"/dl/a?next={named}").reason == "host_not_allowed"
    assert site.follow(url, path=f"/dl/{STORE}/a").reason == "host_not_allowed"
    assert site.follow(url, "-H", f"X-Forwarded-Host: {STORE}").reason == "host_not_allowed"
    assert site.follow("/admin", path="/dl/a?next=%2Fadmin").reason == "no_rule_matched"
    site.moved["/hop"] = url
    assert site.follow("/hop", path=f"/dl/a?next={STORE}").reason == "host_not_allowed"
    assert site.seen_at(STORE) == []


def test_a_chain_is_followed_for_five_redirects(lab, serve, site):
    serve(policy(INDEX))
    site.moved = {f"/hop{n}": f"/hop{n + 1}" for n in range(1, 9)}
    assert site.follow(f"https://{STORE}/hop1").reason == "host_not_allowed"
    assert [one.target for one in site.seen_at(STORE)] == [f"/hop{n}" for n in range(1, 6)]


def test_deny_rules_and_address_rules_hold(lab, serve, site):
    private = Origin(lab, names=("inner.example.test", "pin.example.test"), address=PRIVATE_ORIGIN)
    listed = endpoint(STORE, rules=[allow("GET", "/open")], deny_rules=[{"path": "/keys/**"}])
    pins = {"upstream": {"hosts": {"pin.example.test": PRIVATE_ORIGIN}}}
    serve(policy(INDEX, listed), config=pins)
    assert site.follow(f"https://{STORE}/other").body == "file"
    for path in ("/keys/a", "/KEYS%2Fa", "/x/../keys/a"):
        assert site.follow(f"https://{STORE}{path}").status in (400, 403)
    assert len(site.seen_at(STORE)) == 1
    for host in ("inner.example.test", PRIVATE_ORIGIN):
        assert site.follow(f"https://{host}/a").reason == "address_not_allowed"
    assert private.connections == 0
    assert site.follow("https://pin.example.test/a").body == "ok"
    assert site.follow(f"https://{ORIGIN}/a").body == "file"


def test_a_reload_ends_it_only_by_taking_the_entry_away(lab, serve, site):
    postern = serve(policy(INDEX), config={"watch": False})
    finish = threading.Event()
    lab.on_close(finish.set)

    def slowly(request):
        request.begin()
        request.chunk("start")
        finish.wait(60)

    def reload(text):
        postern.policy.write_text(text)
        assert command("reload", "--config", postern.config).returncode == 0

    slow = Origin(lab, slowly, names=("slow.example.test",), port=8443)
    site.moved["/dl/big"] = "https://slow.example.test:8443/big"
    download = lab.workload.start("curl", "-sL", f"https://{HOST}/dl/big")
    wait_for(lambda: slow.requests, "the download")
    url = f"https://{STORE}/a"
    assert site.follow(url).status == 200

    reload(policy(INDEX, endpoint("new.example.test")))
    assert curl(lab, url).status == 200 and download.poll() is None
    reload(policy(endpoint(access="read-only")))
    assert curl(lab, url).reason == "host_not_allowed"
    assert download.wait(30) != 0
    postern.record(host="slow.example.test", decision="deny", reason="host_not_allowed")


@pytest.mark.parametrize("keys", [{"tls": "skip"}, {"protocol": "graphql", "access": "full"}])
def test_it_is_an_error_where_it_cannot_work(tmp_path, keys):
    (tmp_path / "policy.yaml").write_text(policy(endpoint(follow_redirects=True, **keys)))
    result = command("check", "--policy", tmp_path / "policy.yaml")
    assert result.returncode != 0 and "follow_redirects" in result.stdout + result.stderr
