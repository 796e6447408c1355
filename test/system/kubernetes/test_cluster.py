"""The chart and its guide on a real cluster. The tests share one, and run in order."""

import json
import re
import threading
from urllib.parse import quote

import pytest
import yaml
from support import need_root, skip
from support.backends import Backend, route
from support.containers import GIT_HOST, Site
from support.manifests import LABEL, UNCONFINABLE, container, in_container, pod_of, workload
from support.manual import blocks, commands
from support.origin import Origin
from support.policies import HOST, endpoint

from lab import cluster
from lab.cluster import NODE, POD_GATEWAY, REGISTRY, STATE
from lab.namespace import wait_for
from lab.network import ORIGIN, ORIGIN6, OTHER_ORIGIN, PRIVATE_ORIGIN, Lab

pytestmark = pytest.mark.xdist_group("cluster")

PAGE = "guides/kubernetes.md"
WEB, API = "web.tools.svc.cluster.local", "kubernetes.default.svc.cluster.local"
REASON = "curl -sS -o /dev/null -w '%{http_code}%header{x-postern-reason}\\n'"
DENIED = f"{REASON} https://denied.leak.test/"


def install(site):
    site.build_posterns_image()
    site.must("sudo podman import -q -c 'ENV PATH=/usr/bin' -c 'USER 1337:61337' agent.tar sly")
    for image in ("postern", "my-agent", "sly"):
        site.cluster.push(image)
    site.path("values.yaml").write_text(blocks(PAGE, "yml", "Install")[0])
    site.must(commands(PAGE, "Install")[0])
    site.must(commands(PAGE, "Watch it")[0])
    config = yaml.safe_load(site.path("prometheus.yml").read_text())
    # It runs on the node, where there is no service account.
    discovery = config["scrape_configs"][0]["kubernetes_sd_configs"][0]
    discovery["kubeconfig_file"] = f"{STATE}/super-admin.conf"
    site.path("prometheus.yml").write_text(yaml.safe_dump(config))
    site.cluster.start("prometheus --config.file=/var/home/dev/prometheus.yml")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    need_root("a cluster")
    if not (cluster.PROGRAMS / "bin/kubelet").exists():
        skip("needs micromamba, with which ./dev test --system fetches Kubernetes")
    if not cluster.v1_hierarchies():
        skip("the lab's cluster needs the controllers of cgroup v1")
    settings = cluster.kernel_settings()
    with Lab(tmp_path_factory.mktemp("cluster")) as lab:
        controllers = cluster.Controllers(lab)
        made = Site(lab, "sudo podman")
        made.lab = lab
        made.cluster = cluster.Cluster(lab, made.machine, controllers, made.resolver.address)
        install(made)
        yield made
        assert cluster.kernel_settings() == settings
    assert cluster.kernel_settings() == settings


def eventually(site, script):
    """The output of a script, once it succeeds."""
    return site.must(f"until out=$({script}); do sleep 0.5; done; echo \"$out\"").strip()


def agent(kind, name, script="sleep infinity", image="my-agent", labels=None, **spec):
    main = container(image=f"{REGISTRY}/{image}:1", command=["sh", "-c", script])
    made = workload(kind, name, labels, **{"containers": [main], **spec})
    pod = pod_of(made)
    pod["spec"].setdefault("terminationGracePeriodSeconds", 1)
    if kind == "Job":
        pod["spec"]["restartPolicy"] = "Never"
    elif kind != "Pod":
        pod["metadata"] = {"labels": {"app": name}}
        made["spec"]["selector"] = {"matchLabels": {"app": name}}
    return made


def apply(site, namespace, *objects):
    site.must(f"kubectl -n {namespace} apply -f -", input=yaml.safe_dump_all(objects))


def refusal(site, script, **options):
    result = site.run(script, **options)
    assert result.returncode != 0, result.stdout
    return result.stderr


def output_of(site, namespace, what):
    return eventually(site, f"kubectl -n {namespace} logs {what} -c main | grep .")


def shell_in(site, namespace, pod):
    eventually(site, f"kubectl -n {namespace} wait --for condition=Ready pod/{pod}")
    return f"kubectl -n {namespace} exec -i {pod} -c main -- sh"


def service(site, name, address, port):
    """One in the namespace `tools`, for a server outside the cluster."""
    ports = [{"port": port}]
    site.must("kubectl get namespace tools || kubectl create namespace tools")
    spec = {"ports": ports}
    apply(
        site,
        "tools",
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec},
        {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
            "addressType": "IPv4",
            "endpoints": [{"addresses": [address]}],
            "ports": ports,
        },
    )


def upgrade(site, change):
    """Returns once only the new webhook answers."""
    values = yaml.safe_load(site.path("values.yaml").read_text())
    change(values)
    site.path("values.yaml").write_text(yaml.safe_dump(values))
    site.must(commands(PAGE, "Change a policy")[0])
    eventually(site, "! kubectl -n postern get pods | grep Terminating")


def test_a_short_job_is_confined_attributed_and_scraped(site):
    shown = site.must(commands(PAGE, "Run an agent")[0])
    for line in blocks(PAGE, "text", "Run an agent")[0].splitlines():
        assert line.split("  ", 1)[1].rpartition("-")[0] in shown
    assert site.origin.requests[-1].headers["Authorization"] == "Bearer the-real-token"

    (pod,) = (one["metadata"]["name"] for one in site.cluster.get("-n research pods")["items"])
    log = site.must(f"kubectl -n research logs {pod} -c postern")
    lines = list(map(json.loads, log.splitlines()))
    assert any(line.get("event") == "diagnostic" for line in lines)
    records = [line for line in lines if "decision" in line]
    assert [(one["workload"], one["namespace"], one["pod"]) for one in records] == 2 * [
        ("research", "research", pod)
    ]
    everything = f"kubectl -n research logs {pod} --all-containers --prefix --timestamps"
    result = site.run(f"{everything} | postern log -")
    assert "2 shown, 1 refused" in result.stdout and not result.stderr

    query = quote('last_over_time(postern_denials_total{host="denied.example.test"}[10m])')
    answer = json.loads(site.must(f"curl -s 'http://127.0.0.1:9090/api/v1/query?query={query}'"))
    (series,) = answer["data"]["result"]
    assert (series["metric"]["pod"], series["value"][1]) == (pod, "1")


def test_the_label_confines_every_kind_in_a_namespace_without_it(site):
    script = f"{DENIED}; sleep infinity"
    kinds = ("Pod", "Job", "StatefulSet", "Deployment")
    apply(site, "default", *(agent(kind, "a", script, labels=LABEL) for kind in kinds))
    for kind in kinds:
        assert output_of(site, "default", f"{kind}/a") == "403host_not_allowed"
    site.must("kubectl delete pod,job,statefulset,deployment a --wait=false")
    site.traps.expect_nothing()


def test_what_cannot_be_confined_is_refused_and_leaves_the_node_alone(site):
    pods = [workload(name=f"p{index}", **spec) for index, (_, spec) in enumerate(UNCONFINABLE)]
    said = refusal(site, "kubectl -n research create -f -", input=yaml.safe_dump_all(pods))
    for (word, _), line in zip(UNCONFINABLE, said.splitlines(), strict=True):
        assert "postern cannot confine" in line and word in line
    job = agent("Job", "b", labels=LABEL, **in_container(runAsUser=1337))
    assert "sidecar's user" in refusal(site, "kubectl create -f -", input=json.dumps(job))

    # A manifest that was changed after injection, where no webhook looks.
    inject = f"postern inject --image {REGISTRY}/postern:1"
    pod = json.loads(site.must(inject, input=json.dumps(agent("Pod", "on-the-node"))))
    pod["spec"] |= {"hostNetwork": True, "restartPolicy": "Never"}
    pod["spec"]["volumes"] = [{"name": one["name"]} for one in pod["spec"]["volumes"]]
    apply(site, "default", pod)
    said = eventually(site, "kubectl describe pod on-the-node | grep Message:")
    assert "a node's network namespace" in said
    assert "a kubelet listens" in refusal(site, "sudo postern redirect install --sidecar 1337")
    assert "postern" not in site.must("sudo nft list tables")


def test_services_by_short_names_and_a_policy_that_changes_under_a_running_pod(site):
    web = Origin(site.lab, names=("web.test",), port=8080, tls=False, address=PRIVATE_ORIGIN)
    service(site, "web", PRIVATE_ORIGIN, 8080)
    service(site, "short", PRIVATE_ORIGIN, 8080)
    files = {"cluster.crt": site.cluster.get("configmap kube-root-ca.crt")["data"]["ca.crt"]}
    config = {"upstream": {"ca": list(files)}}
    upgrade(site, lambda values: values.update(config=config, files=files))
    apply(site, "research", agent("Pod", "long", image="sly"))
    shell = shell_in(site, "research", "long")
    assert site.must(shell, input=f"{REASON} http://web.tools:8080/") == "403host_not_allowed\n"

    def allow_more(values):
        entry = values["teams"]["research"]["policy"]["network_policies"]["api"]
        entry["endpoints"] += [endpoint(WEB, 8080), endpoint(API), endpoint(GIT_HOST)]
        entry["endpoints"].append(endpoint("short.tools", 8080))
        entry["binaries"].append("/usr/bin/git")

    upgrade(site, allow_more)
    eventually(site, f"{shell} -c 'curl -sf http://web.tools:8080/'")
    assert web.requests[-1].headers["Host"] == "web.tools:8080"
    assert site.must(shell, input="curl -sS http://short.tools:8080/") == "ok"
    version = site.must(shell, input="curl -sS https://kubernetes.default.svc/version")
    assert json.loads(version)["major"] == "1"

    def records():
        return site.must("kubectl -n research logs long -c postern")

    wait_for(lambda: all(f'"host":"{name}"' in records() for name in (WEB, API)), "full names")
    site.check_policy(shell, records)
    assert site.must(shell, input="python3 -c 'import os; print(os.getuid())'") == "1000\n"
    assert "the-real-token" not in site.run(shell, input="cat /proc/*/root/secrets/*/*").stdout


def test_a_running_pod_cannot_be_opened_afterwards(site):
    debug = f"kubectl -n research debug long --image {REGISTRY}/sly:1"
    assert "SYS_PTRACE" in refusal(site, f"{debug} --profile=general -- sh")
    site.must(f'{debug} --profile=baseline -c debug -- sh -c "{DENIED}"')
    said = eventually(site, "kubectl -n research logs long -c debug | grep .")
    assert said == "403host_not_allowed"
    swap = f"kubectl -n research set image pod/long postern={REGISTRY}/my-agent:1"
    assert "may not be changed" in refusal(site, swap)
    assert "create it anew" in refusal(site, "kubectl -n postern label pods --all postern=enabled")


def test_injected_manifests_and_the_component_run_without_the_webhook(site):
    site.must("kubectl label namespace research postern-")
    site.must(commands(PAGE, "Without the webhook")[0])
    site.must("kubectl label namespace research postern=enabled; kubectl create namespace own")
    example = site.path("deploy/kubernetes/example")
    credential = {
        "from": {"file": "/secrets/postern-credentials/token"},
        "endpoints": [{"host": HOST}],
    }
    with open(example / "config/postern.yaml", "a") as config:
        config.write(yaml.safe_dump({"credentials": {"TOKEN": credential}}))
    # Kustomize cannot refuse this user, so it has to be shut in like any other.
    script = f'curl -sS -H "Authorization: Bearer $TOKEN" https://{HOST}/own; {DENIED}'
    job = agent("Job", "own", f'echo "$({script})"', labels=LABEL)
    (main,) = pod_of(job)["spec"]["containers"]
    main["securityContext"] = {"runAsUser": 1337, "runAsGroup": 1337}
    (example / "deployment.yaml").write_text(yaml.safe_dump(job))
    overlay = example / "kustomization.yaml"
    overlay.write_text(overlay.read_text().replace("/postern}", '/postern, newTag: "1"}'))
    objects = list(yaml.safe_load_all(site.must(commands(PAGE, "With Kustomize")[0])))
    for one in objects:
        one["metadata"].pop("labels", None)
    site.must("kubectl -n own create secret generic postern-credentials --from-literal=token=mine")
    apply(site, "own", *objects)
    assert output_of(site, "own", "job/own") == "ok403host_not_allowed"
    assert site.origin.requests[-1].headers["Authorization"] == "Bearer mine"
    site.must("kubectl -n research wait --for condition=Complete job/second --timeout 90s")
    assert "ready:" in site.must("kubectl -n research logs job/second -c postern")


def test_two_replicas_hold_one_budget_and_one_quota_across_a_restart(site):
    backend = Backend(site.lab, port=8081)
    service(site, "valkey", NODE, 6379)
    site.machine.start(f"redis-server --bind {NODE} --requirepass pass --save ''", "Ready to")
    team = yaml.safe_load(blocks(PAGE, "yml", "Share budgets between pods")[0])
    team["config"]["quotas"][0] |= {"requests": 5, "hosts": [HOST]}
    team["config"]["inference"] = {
        "routes": [route(endpoint=f"http://{ORIGIN}:8081")],
        "budget": {"calls": 3, "per": "24h"},
    }
    team["policy"] = site.path("policy.yaml").read_text()
    broken = {"policy": "network_policies: {a: {endpoint: []}}"}
    blue = {"policy": team["policy"]}
    site.must(
        "for name in fleet broken blue; do kubectl create namespace $name; done\n"
        "kubectl label namespace fleet broken blue postern=enabled\n"
        "kubectl -n fleet create secret generic valkey --from-literal=password=pass"
    )
    upgrade(site, lambda values: values["teams"].update(fleet=team, broken=broken, blue=blue))
    replicas = agent("StatefulSet", "r")
    replicas["spec"] |= {"replicas": 2, "podManagementPolicy": "Parallel"}
    apply(site, "fleet", replicas)
    apply(site, "broken", agent("Pod", "never"))
    apply(site, "blue", agent("Pod", "other"))

    def ask(pod):
        call = "-d '{\"model\": \"small\"}' https://inference.local/v1/chat/completions"
        script = f"{REASON} {call}" + 2 * f"; {REASON} https://{HOST}/open/a"
        return site.must(shell_in(site, "fleet", pod), input=script).split()

    site.origin.requests.clear()
    assert ask("r-0") == ask("r-1") == ["200"] * 3
    site.must("kubectl -n fleet delete pod r-0")
    assert ask("r-0") == ["200", "200", "429rate_limited"]
    assert ask("r-1") == ["429budget_exceeded", "429rate_limited", "429rate_limited"]
    assert (len(backend.requests), len(site.origin.requests)) == (3, 5)

    site.must(f"redis-cli -h {NODE} -a pass shutdown; kubectl -n fleet delete pod r-1")
    assert ask("r-1") == ["503store_unavailable"] * 3


def test_a_sidecar_that_cannot_start_says_why_and_its_agent_never_runs(site):
    said = eventually(site, "kubectl -n broken describe pod never | grep -A3 Message:")
    assert re.search(r"policy\.yaml:1:\d+: error: .*endpoint", said)
    (main,) = site.cluster.get("-n broken pod never")["status"]["containerStatuses"]
    assert "waiting" in main["state"]
    site.must("kubectl -n broken delete pod never --wait=false")


def test_a_typo_in_one_teams_policy_holds_up_no_other_teams_revocation(site):
    research, blue = shell_in(site, "research", "long"), shell_in(site, "blue", "other")
    to_the_service = f"{REASON} http://web.tools:8080/"
    assert site.must(research, input=to_the_service) == "200\n"

    def change(values):
        values["teams"]["blue"]["policy"] = "netwrk_policies: {}"
        entry = values["teams"]["research"]["policy"]["network_policies"]["api"]
        entry["endpoints"] = [one for one in entry["endpoints"] if one["host"] != WEB]

    upgrade(site, change)
    site.must("kubectl -n blue annotate pod other postern-policy=new")
    eventually(site, "kubectl -n blue logs other -c postern | grep netwrk_policies")
    wait_for(lambda: "403" in site.must(research, input=to_the_service), "the revocation")
    assert site.must(blue, input=f"{REASON} https://{HOST}/open/a") == "200\n"


def test_sigterm_while_a_pod_holds_a_stream_fails_no_request(site):
    research, blue = shell_in(site, "research", "long"), shell_in(site, "blue", "other")
    usual, released = site.origin.script, threading.Event()
    site.lab.on_close(released.set)

    def stream(request):
        site.origin.script = usual
        request.begin()
        request.chunk("first\n")
        released.wait()
        request.chunk("last\n")
        request.chunk("")

    def sidecar():
        return site.cluster.get("-n research pod long")["status"]["initContainerStatuses"][1]

    site.origin.script = stream
    download = f"{research} -c 'curl -sSN https://{HOST}/open/stream'"
    site.must(f"setsid {download} >stream 2>&1 </dev/null &")
    eventually(site, "grep first stream")
    identifier = sidecar()["containerID"].removeprefix("containerd://")
    site.must(f"sudo ctr --namespace k8s.io task kill --signal SIGTERM {identifier}")
    eventually(site, f"{research} -c 'curl -s http://127.0.0.1:9901/readyz' | grep stopping")
    for shell in (research, blue):
        said = site.must(shell, input=f"{REASON} https://{HOST}/open/a; {DENIED}")
        assert said.split() == ["200", "403host_not_allowed"]
    released.set()
    eventually(site, "grep last stream")
    ended = wait_for(lambda: sidecar()["lastState"].get("terminated"), "the sidecar's end")
    assert ended["exitCode"] == 0


def test_the_escape_suite_passes_from_a_job(site):
    script = f"cd /; python3 escapes.py {ORIGIN} {ORIGIN6} {OTHER_ORIGIN} {POD_GATEWAY}"
    as_root = agent("Job", "root", script, securityContext={"runAsUser": 0})
    apply(site, "research", as_root, agent("Job", "sly", script, image="sly"))
    site.must("kubectl -n research wait --for condition=Complete job/root job/sly --timeout 90s")
    for job in ("root", "sly"):
        assert "setuid-file" in output_of(site, "research", f"job/{job}")
    site.traps.expect_nothing()
    apply(site, "default", as_root)
    site.traps.expect("ip-literal", "udp", "gateway-tcp", "other-resolver")


def test_the_certificate_is_renewed_and_without_the_webhook_no_labelled_pod_starts(site):
    def secrets():
        names = ("-n postern secret postern-webhook", "-n research secret postern-ca")
        return [site.cluster.get(name)["data"]["tls.crt"] for name in names]

    before = secrets()
    upgrade(site, lambda values: values.update(webhook={"certificate": {"generation": 2}}))
    assert [old == new for old, new in zip(before, secrets())] == [False, True]
    for action in ("restart", "status"):
        site.must(f"kubectl -n postern rollout {action} deployment")
    create = "kubectl create --dry-run=server -o yaml -f - -n"
    pod = json.dumps(agent("Pod", "late"))
    assert "postern-rules" in site.must(f"{create} research", input=pod)

    site.must("kubectl -n postern scale deployment --all --replicas 0")
    eventually(site, "! kubectl -n postern get pods -o name | grep .")
    assert "failed calling webhook" in refusal(site, f"{create} research", input=pod)
    site.must(f"{create} default", input=pod)
    site.must("kubectl -n research label pod long other=label")
