"""postern's image beside an agent, and the files in deploy/, with the commands of the manual."""

from base64 import b64decode

import pytest
import yaml
from support import skip
from support.containers import DUAL_STACK, GATEWAY, POLICY, Site
from support.manual import commands

from lab.machine import ENGINES
from lab.namespace import wait_for


def logs(site, container):
    return lambda: site.must(f"{site.engine} logs {container}")


def check_key_is_out_of_reach(site, shell):
    search = """
        for process in /proc/[0-9]*; do
          [ "$(cat $process/comm)" != postern ] || echo postern is visible
          cat $process/root/var/lib/postern/ca.key $process/root/ca/tls.key
        done; cat /etc/postern/*
    """
    found = site.must(shell, input=search)
    assert "postern is visible" in found and "CERTIFICATE" in found
    assert "PRIVATE" not in found


def check_sidecar(site, shell, postern, gateway):
    site.check_policy(shell, logs(site, postern))
    check_key_is_out_of_reach(site, shell)
    site.check_no_escape(shell, gateway)
    site.must(f"{site.engine} kill --signal KILL {postern}; {site.engine} wait {postern}")
    site.check_no_escape(shell, gateway)


def by_hand(site, box_flags=""):
    """Starts the sidecar, and returns the command that runs the agent."""
    by_hand = commands("reference/sidecar.md", "By hand")
    start, run = (one.replace("docker", site.engine) for one in by_hand)
    return start.replace("--name box", f"--name box {box_flags}"), run.strip()


@pytest.mark.parametrize("engine", ["docker", "sudo podman"])
def test_a_sidecar_made_by_hand_holds_only_with_the_manuals_flags(lab, engine):
    site = Site(lab, engine)
    site.build_posterns_image()
    site.must(f"{engine} network create {DUAL_STACK} agents")
    start, run = by_hand(site, "--network agents")
    if engine == "docker":
        # On a user-defined network, whose resolver forwards from the host.
        site.path("/etc/resolv.conf").write_text("nameserver 127.0.0.53\n")
        site.traps.listen(lab.host, "127.0.0.53", 53)
        site.path("c.yaml").write_text(f"upstream: {{resolvers: {site.resolver.address}}}")
        start = start.replace("-v trust", "-v $PWD/c.yaml:/c.yaml -v trust")
        start = start.replace("serve", "serve --config /c.yaml")
    site.must(start)
    assert site.must(run) == "ok"
    assert site.must(f"{engine} exec postern bash -c 'echo $EUID'") == "1337\n"

    careless = f"{engine} run --rm -i --network container:box --cap-add NET_RAW my-agent sh"
    site.try_to_escape(careless, GATEWAY)
    site.traps.expect("own-frame", "setuid", "setuid-file")
    site.traps.expect_nothing()
    check_sidecar(site, run.replace("--rm", "--rm -i") + " sh", "postern", GATEWAY)


def test_a_sidecar_works_under_rootless_podman(lab):
    site = Site(lab, "podman")
    site.build_posterns_image()
    site.must(commands("reference/podman.md", "Rootless")[0])
    start, run = by_hand(site)
    site.must(start)
    assert site.must(run) == "ok"
    check_sidecar(site, run.replace("--rm", "--rm -i") + " sh", "postern", "10.0.2.2")


def test_both_compose_files_run(lab):
    site = Site(lab, "docker")
    site.build_posterns_image()
    policy = site.path("deploy/compose/policy.yaml")
    shipped = policy.read_text()
    for page, name, gateway, state in [
        ("docker", "gateway", "172.30.0.1", "/state"),
        ("sidecar", "sidecar", "172.17.0.1", "/var/lib/postern"),
    ]:
        compose = f"cd deploy/compose; docker-compose -f {name}.yaml"
        policy.write_text(shipped)
        site.must(commands(f"reference/{page}.md", "Compose")[0])
        site.must("docker wait compose_agent_1")
        assert site.must("docker logs compose_agent_1") == "ok"

        policy.write_text(POLICY)
        site.must(f"docker exec compose_postern_1 postern reload --state-dir {state}")
        shell = f"{compose} run --rm -T --no-deps agent sh"
        site.check_policy(shell, logs(site, "compose_postern_1"))
        site.check_no_escape(shell, gateway)
        site.must(f"{compose} down --timeout 1 --volumes")


def wait_until_ready(site, container):
    probe = f"sudo podman exec {container} postern-ready"
    try:
        wait_for(lambda: site.run(probe).returncode == 0, "postern", 60)
    finally:
        print(site.run(f"{probe} || sudo podman logs {container}"))


def test_the_pod_runs_under_kube_play(lab):
    site = Site(lab, "sudo podman")
    site.machine.allow_pods()
    site.build_posterns_image()
    manifest = site.path("deploy/podman/pod.yaml")
    config_map, pod = yaml.safe_load_all(manifest.read_text())
    site.path("shipped.yaml").write_text(config_map["data"]["policy.yaml"])
    site.must("postern check shipped.yaml")
    config_map["data"]["policy.yaml"] = POLICY
    manifest.write_text(yaml.safe_dump_all([config_map, pod]))
    site.must(commands("reference/podman.md", "A pod")[0])
    wait_until_ready(site, "agent-postern")
    check_sidecar(site, "sudo podman exec -i agent-agent sh", "agent-postern", "10.88.0.1")
    site.must("sudo podman pod stop --time 0 agent; sudo podman pod start agent")
    site.check_no_escape("sudo podman exec -i agent-agent sh", "10.88.0.1")


def as_podman_can_play(documents):
    """Podman 4.3 knows no native sidecars, Secret volumes or pod addresses, and pulls images."""
    for document in documents:
        if document["kind"] == "Secret":
            files = {name: b64decode(text).decode() for name, text in document["data"].items()}
            yield {**document, "kind": "ConfigMap", "data": files}
        elif document["kind"] == "ConfigMap":
            yield document
        else:
            spec = document["spec"]["template"]["spec"]
            spec["containers"].insert(0, spec["initContainers"].pop(1))
            # Its emptyDir is not open to all, but belongs to whoever the first container's is.
            spec["initContainers"][0]["volumeMounts"] = spec["containers"][0]["volumeMounts"][-2:]
            for container in spec["containers"] + spec["initContainers"]:
                container["image"] = "localhost/" + container["image"].split("/")[-1]
                container["imagePullPolicy"] = "Never"
                container.pop("livenessProbe", None)
                container.pop("resources", None)
                container.pop("env", None)
            for volume in spec["volumes"]:
                if volume.get("secret", {}).get("optional"):
                    del volume["secret"]
                    volume["emptyDir"] = {}
                elif "secret" in volume:
                    volume["configMap"] = {"name": volume.pop("secret")["secretName"]}
            spec["restartPolicy"] = "Never"
            yield {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "k"}, "spec": spec}


def test_the_kustomize_component_shuts_in_every_container_of_a_deployment(lab):
    if not (ENGINES / "usr/bin/kubectl").exists():
        skip("needs root and micromamba, with which ./dev test --system fetches kubectl")
    site = Site(lab, "sudo podman")
    site.machine.allow_pods()
    site.build_posterns_image()
    example = site.path("deploy/kubernetes/example")
    site.must("postern check deploy/kubernetes/example/policy.yaml")
    (example / "policy.yaml").write_text(POLICY)
    render = commands("guides/kubernetes.md", "With Kustomize")[0]
    documents = list(yaml.safe_load_all(site.must(render)))
    site.path("pod.yaml").write_text(yaml.safe_dump_all(as_podman_can_play(documents)))
    site.must("sudo podman kube play --network podman pod.yaml")
    wait_until_ready(site, "k-postern")
    check_sidecar(site, "sudo podman exec -i k-main sh", "k-postern", "10.88.0.1")

    deployment = yaml.safe_load((example / "deployment.yaml").read_text())
    context = {"runAsUser": 1000, "privileged": True, "capabilities": {"add": ["NET_RAW"]}}
    own = {"name": "own", "securityContext": context, "envFrom": [{"secretRef": {"name": "mine"}}]}
    deployment["spec"]["template"]["spec"]["initContainers"] = [own]
    (example / "deployment.yaml").write_text(yaml.safe_dump(deployment))
    (deployment,) = (one for one in yaml.safe_load_all(site.must(render)) if "spec" in one)
    spec = deployment["spec"]["template"]["spec"]
    rules, postern, own = spec["initContainers"]
    assert (rules["name"], postern["restartPolicy"]) == ("postern-rules", "Always")
    assert own["securityContext"]["runAsUser"] == 1000 and len(own["envFrom"]) == 2
    for container in (own, *spec["containers"]):
        context = container["securityContext"]
        assert context["privileged"] is False and context["allowPrivilegeEscalation"] is False
        assert context["capabilities"] == {"drop": ["ALL"]}
        assert [mount["name"] for mount in container["volumeMounts"]] == ["postern-trust"]
