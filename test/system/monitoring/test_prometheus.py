"""deploy/monitoring, with Debian's Prometheus in the place of the image's."""

import json
import re
import subprocess

import yaml
from support import skip
from support.clients import curl
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy

from lab.machine import ENGINES
from lab.namespace import wait_for
from lab.network import GATEWAY
from lab.postern import ROOT

MONITORING = ROOT / "deploy/monitoring"
SERVICES = yaml.safe_load((MONITORING / "compose.yaml").read_text())["services"]
PANELS = json.loads((MONITORING / "grafana/dashboards/postern.json").read_text())["panels"]
VARIABLES = {"$workload": ".*", "$__range": "1h", "$__rate_interval": "1m", "$__interval": "1m"}

PORTS = (9090, 9901)  # Prometheus's, and the admin listener's.
ROUTE = {"name": "local", "endpoint": f"https://{HOST}", "protocols": ["openai_chat_completions"]}
CONFIG = {
    "credentials": {"TOKEN": {"from": {"env": "TOKEN"}, "endpoints": [{"host": HOST}]}},
    "inference": {"routes": [ROUTE]},
}
POLICY = policy(
    endpoint(rules=[allow("GET")]),
    endpoint("other.test"),
    # Even a policy that names the host does not lead there.
    *(endpoint(name, port) for name in ("gateway.test", "loopback.test") for port in PORTS),
)


def unpacked(program):
    path = ENGINES / "usr/bin" / program
    if not path.exists():
        skip("needs Prometheus, which ./dev test --system unpacks when it is run as root")
    return path


class Prometheus:
    """Has the Compose file's flags and mounts, with two seconds for each of its 15-second steps."""

    def __init__(self, lab):
        self._lab = lab
        service = SERVICES["prometheus"]
        assert service["network_mode"] == "host"
        root = lab.folder / "prometheus"
        for source, target, *_ in (volume.split(":") for volume in service["volumes"]):
            if source.startswith("./"):
                place = root / target.lstrip("/")
                place.parent.mkdir(parents=True, exist_ok=True)
                text = (MONITORING / source).read_text()
                place.write_text(text.replace("15s", "2s").replace("30s", "4s"))
        flags = [flag.replace("=/", f"={root}/") for flag in service["command"]]
        lab.host.start(unpacked("prometheus"), *flags)
        wait_for(lambda: self.get("/-/ready").status == 200, "Prometheus", 120)

    def get(self, path, *words):
        return curl(self._lab, *words, f"http://127.0.0.1:9090{path}", where=self._lab.host)

    def values(self, query):
        answer = self.get("/api/v1/query", "--data-urlencode", f"query={query}").json()
        assert answer["status"] == "success", (query, answer)
        return [float(one["value"][1]) for one in answer["data"]["result"]]

    def wait(self, query):
        return wait_for(lambda: self.values(query), query, 60)


def answer_as_a_model(request):
    request.read_body()
    usage = {"usage": {"prompt_tokens": 3, "completion_tokens": 4}}
    request.reply(json.dumps(usage), headers={"Content-Type": "application/json"})


def promtool(*words, **options):
    command = [unpacked("promtool"), *words]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def test_compose_accepts_the_file_and_grafana_keeps_to_loopback():
    command = ["docker-compose", "-f", MONITORING / "compose.yaml", "config"]
    text = subprocess.check_output(command, env={"PATH": "/usr/bin", "GRAFANA_PASSWORD": "x"})
    services = yaml.safe_load(text)["services"]
    assert services["grafana"]["environment"]["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"
    assert not any("ports" in one or "networks" in one for one in services.values())


def test_promtool_passes_the_configuration_and_tests_every_alert():
    cases = ROOT / "test/system/monitoring/alerts.yml"
    promtool("check", "config", MONITORING / "prometheus.yml")
    promtool("test", "rules", cases)
    alerts = re.findall(r"- alert: (\w+)", (MONITORING / "rules.yml").read_text())
    assert set(alerts) == set(re.findall(r"alertname: (\w+)\n +exp_alerts", cases.read_text()))


def test_prometheus_scrapes_what_agents_cannot_and_the_dashboard_shows_it(lab, serve):
    Origin(lab, answer_as_a_model)
    lab.name("other.test", "inference.local")  # The origin's certificate has neither name.
    lab.name("gateway.test", address=GATEWAY)
    lab.name("loopback.test", address="127.0.0.1")
    postern = serve(POLICY, config=CONFIG, env={"TOKEN": "a-secret-of-some-length"})
    prometheus = Prometheus(lab)
    prometheus.wait('up{job="postern"} == 1')
    assert prometheus.values("ALERTS") == []

    token = ("-H", "Authorization: Bearer postern-secret-TOKEN")
    chat = ("--json", '{"model": "small", "messages": [{"role": "user", "content": "hello"}]}')
    assert curl(lab, *token, f"https://{HOST}/").status == 200
    assert curl(lab, *chat, "https://inference.local/v1/chat/completions").status == 200
    assert curl(lab, "https://other.test/").reason == "upstream_tls"
    assert curl(lab, *token, "https://other.test/").reason == "credential_misuse"
    for port in PORTS:
        assert curl(lab, f"http://{GATEWAY}:{port}/metrics").reason == "host_not_allowed"
        assert curl(lab, f"http://gateway.test:{port}/metrics").reason == "upstream_connect"
        way = ("--connect-to", f"::{GATEWAY}:", f"http://loopback.test:{port}/metrics")
        assert curl(lab, *way).reason == "address_not_allowed"

    prometheus.wait("sum(postern_denials_total) == 5")
    prometheus.wait('postern_inference_tokens_total{direction="output", model="small"} == 4')
    prometheus.wait('ALERTS{alertname="PosternCredentialMisuse", alertstate="firing"}')
    promtool("check", "metrics", input=postern.admin("/metrics"))
    rules = prometheus.get("/api/v1/rules").json()["data"]["groups"][0]["rules"]
    assert {rule["health"] for rule in rules} == {"ok"}

    shown = {}
    for panel in PANELS:
        for target in panel["targets"]:
            query = re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], target["expr"])
            shown[panel["title"]] = prometheus.wait(query.removesuffix(" or vector(0)"))
    assert (PANELS[0]["title"], shown["Credential misuse"]) == ("Denials", [1])
    assert shown["CA expires in"][0] > 9 * 365 * 86400
