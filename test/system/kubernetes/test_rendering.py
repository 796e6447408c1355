"""The Kustomize component and the chart, rendered without a cluster."""

import json
import shutil
import subprocess

import pytest
import yaml
from support import postern, skip
from support.manifests import LABEL, STEERING_LOOKUPS, TEMPLATES, container, pod_of, workload

from lab.cluster import PROGRAMS
from lab.postern import BINARY, ROOT
from tools.kustomize_component import files_for

COMPONENT = ROOT / "deploy/kubernetes/component"


def render(program, *words):
    """The objects, or else the complaint."""
    if not (PROGRAMS / "bin" / program).exists():
        skip("needs micromamba, with which ./dev test --system fetches Kubernetes")
    result = subprocess.run([PROGRAMS / "bin" / program, *words], capture_output=True, text=True)
    return result.stderr if result.returncode else list(yaml.safe_load_all(result.stdout))


@pytest.fixture
def kustomize(tmp_path):
    shutil.copytree(COMPONENT, tmp_path / "component")
    (tmp_path / "kustomization.yaml").write_text("resources: [all.yaml]\ncomponents: [component]\n")

    def build(*objects):
        (tmp_path / "all.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
        return render("kubectl", "kustomize", tmp_path)

    return build


@pytest.fixture
def helm(tmp_path):
    def template(**values):
        (tmp_path / "values.json").write_text(json.dumps({"image": "postern:1", **values}))
        chart = ROOT / "deploy/helm/postern"
        return render("helm", "template", "postern", chart, "-f", tmp_path / "values.json")

    return template


def test_the_component_is_what_its_generator_writes():
    for name, text in files_for(str(BINARY)).items():
        assert (COMPONENT / name).read_text() == text, "see tools/kustomize_component.py"


def test_the_component_does_what_inject_does_to_every_kind(kustomize):
    own = {"securityContext": {"runAsUser": 0}, "initContainers": [container("first")]}
    own["dnsConfig"] = {"options": [{"name": "ndots", "value": "2"}]}
    labelled = [workload(kind, "plain", LABEL) for kind in TEMPLATES]
    for kind in TEMPLATES:
        labelled.append(workload(kind, "by-template", **own))
        pod_of(labelled[-1]).setdefault("metadata", {})["labels"] = LABEL
    refused = {"hostNetwork": True, **STEERING_LOOKUPS[0][1]}
    others = [workload(kind, "other", **refused) for kind in TEMPLATES]
    built = kustomize(*labelled, *others)
    assert isinstance(built, list), built
    (config,) = (one["metadata"]["name"] for one in built if one["kind"] == "ConfigMap")
    injected = postern("inject", input=json.dumps(labelled)).stdout
    injected = injected.replace('{"name": "postern-config"}', json.dumps({"name": config}))
    by_name = {(one["kind"], one["metadata"]["name"]): one for one in built}
    for one in json.loads(injected) + others:
        assert by_name[one["kind"], one["metadata"]["name"]] == one


def test_the_component_refuses_what_it_can_see(kustomize):
    assert "with hostNetwork" in kustomize(workload("CronJob", labels=LABEL, hostNetwork=True))
    user = {"runAsUser": 1337}
    assert "with runAsUser 1337" in kustomize(workload(labels=LABEL, securityContext=user))
    volumes = [{"name": f"v{number}", "emptyDir": {}} for number in range(30)]
    assert isinstance(kustomize(workload(labels=LABEL, volumes=volumes[:26])), list)
    for some in (volumes[:2], volumes):
        all_of_them = [*some, {"name": "socket", "hostPath": {"path": "/var/empty"}}]
        assert "with a hostPath" in kustomize(workload(labels=LABEL, volumes=all_of_them))
    for word, spec in STEERING_LOOKUPS:
        assert f"with {word}" in kustomize(workload("Job", labels=LABEL, **spec))


def test_inject_finds_what_the_component_cannot_refuse(kustomize, tmp_path):
    with open(tmp_path / "kustomization.yaml", "a") as overlay:
        overlay.write("secretGenerator: [{name: postern-ca, literals: [a=b]}]\n")
    volumes = [{"name": "mine", "secret": {"secretName": "postern-ca"}}]
    built = kustomize(workload("Job", labels=LABEL, volumes=volumes))
    result = postern("inject", input=json.dumps(built))
    assert result.returncode == 2 and "reads the Secret 'postern-ca-" in result.stderr


def test_the_charts_files_are_ones_that_postern_takes(helm, tmp_path):
    aws = {"aws": {"access_key_id": {"env": "A"}, "secret_access_key": {"env": "B"}}}
    places = {"endpoints": [{"host": "api.example.test"}]}
    credentials = {
        "1st-key": {"secret": {"name": "keys", "key": "first"}, **places},
        "S3": {"from": aws, **places},
    }
    text = "# {{ .Release.Name }}\n---\nversion: 1\n"
    team = {"namespaces": ["a", "123"], "policy": text, "credentials": credentials}
    limits = {"limits": {"max_connections": 1000000}}
    objects = helm(teams={"red": team}, config=limits, monitoring={"operator": True})
    assert {"PodMonitor", "PrometheusRule"} < {one["kind"] for one in objects}
    data = {
        one["metadata"]["name"]: one["data"]
        for one in objects
        if one["metadata"].get("namespace") == "123"
    }
    assert data["postern-policy"] == {"policy.yaml": text}
    (tmp_path / "postern.yaml").write_text(data["postern-config"]["postern.yaml"])
    result = postern("env", "--sidecar", "--format=dotenv", "--config", tmp_path / "postern.yaml")
    printed = dict(line.split("=", 1) for line in result.stdout.splitlines())
    given = {key: value for key, value in data["postern-env"].items() if "GIT_CONFIG" not in key}
    assert given == printed, result.stderr


def test_the_chart_names_a_mistake_in_its_values(helm):
    team = {"policy": {}, "namespaces": ["a"]}
    for values, word in [
        ({"image": ""}, "image"),
        ({"defaultUser": 1337}, "defaultUser"),
        ({"teams": {"red": {**team, "polcy": {}}}}, "polcy"),
        ({"teams": {"red": team, "blue": team}}, "belongs to both"),
        ({"ca": {"cert": "x"}}, "go together"),
    ]:
        assert word in helm(**values)
    issued = helm(webhook={"certificate": {"issuerRef": {"name": "mine"}}})
    assert "Certificate" in [one["kind"] for one in issued] and "caBundle" not in str(issued)
