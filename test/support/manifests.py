"""Short ways to write Kubernetes objects, and what must be true of a confined pod."""

import functools

TEMPLATES = {
    "Pod": ("v1", []),
    "PodTemplate": ("v1", ["template"]),
    "ReplicationController": ("v1", ["spec", "template"]),
    "Deployment": ("apps/v1", ["spec", "template"]),
    "StatefulSet": ("apps/v1", ["spec", "template"]),
    "DaemonSet": ("apps/v1", ["spec", "template"]),
    "ReplicaSet": ("apps/v1", ["spec", "template"]),
    "Job": ("batch/v1", ["spec", "template"]),
    "CronJob": ("batch/v1", ["spec", "jobTemplate", "spec", "template"]),
}
LABEL = {"postern": "enabled"}


def container(name="main", **keys):
    return {"name": name, "image": "registry.example.test/my-agent:1", **keys}


def workload(kind="Pod", name="agent", labels=None, **spec):
    version, keys = TEMPLATES[kind]
    made = {"apiVersion": version, "kind": kind, "metadata": {"name": name}}
    if labels:
        made["metadata"]["labels"] = dict(labels)
    pod = functools.reduce(lambda parent, key: parent.setdefault(key, {}), keys, made)
    pod["spec"] = {"containers": [container()], **spec}
    return made


def pod_of(made):
    return functools.reduce(dict.get, TEMPLATES[made["kind"]][1], made)


def in_container(**context):
    return {"containers": [container(securityContext=context)]}


def check_confined(spec):
    rules, sidecar, *others = spec["initContainers"]
    assert rules["args"][:4] == ["redirect", "install", "--sidecar", "1337"]
    assert sidecar["args"][:2] == ["serve", "--sidecar"] and sidecar["restartPolicy"] == "Always"
    assert "command" not in rules and "command" not in sidecar
    assert spec["shareProcessNamespace"] is True
    for own in (*others, *spec["containers"], *spec.get("ephemeralContainers", [])):
        context = {**spec.get("securityContext", {}), **own["securityContext"]}
        assert context["runAsUser"] != 1337 and "ALL" in context["capabilities"]["drop"]
        assert context["privileged"] is False and context["allowPrivilegeEscalation"] is False
        ours = [one for one in own["volumeMounts"] if one["name"].startswith("postern")]
        assert ours == [{"name": "postern-trust", "mountPath": "/etc/postern", "readOnly": True}]


def from_secret(name):
    return {"name": "A", "valueFrom": {"secretKeyRef": {"name": name, "key": "a"}}}


def projected(secret):
    return {"name": "a", "projected": {"sources": [{"secret": {"name": secret}}]}}


def mounting(volume, path="/a"):
    return {"containers": [container(volumeMounts=[{"name": volume, "mountPath": path}])]}


def with_volume(**source):
    return {"volumes": [{"name": "a", **source}]}


def with_container(**keys):
    return {"containers": [container(**keys)]}


STEERING_LOOKUPS = [
    ("hostAliases", {"hostAliases": [{"ip": "192.0.2.1", "hostnames": ["a.example.test"]}]}),
    ("dnsConfig.nameservers", {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["192.0.2.1"]}}),
    ("dnsConfig.searches", {"dnsConfig": {"searches": ["example.test"]}}),
]
ELSEWHERE = {"host": "a.example.test", "port": 80}
WITH_THE_CA = {"driver": "a", "nodePublishSecretRef": {"name": "postern-ca"}}
FROM_THE_STATE = {"fileKeyRef": {"volumeName": "postern-state", "path": "a", "key": "a"}}

# Each with a word of its refusal.
UNCONFINABLE = [
    ("hostNetwork", {"hostNetwork": True}),
    ("hostPID", {"hostPID": True}),
    ("hostIPC", {"hostIPC": True}),
    ("sidecar's user", {"securityContext": {"runAsUser": 1337}}),
    ("sidecar's user", in_container(runAsUser=1337)),
    ("sidecar's user", {"initContainers": [container("a", securityContext={"runAsUser": 1337})]}),
    ("privileged", in_container(privileged=True)),
    ("NET_RAW", in_container(capabilities={"add": ["NET_RAW"]})),
    ("hostPath", {"volumes": [{"name": "a", "hostPath": {"path": "/var/empty"}}]}),
    ("postern-ca", {"volumes": [{"name": "a", "secret": {"secretName": "postern-ca"}}]}),
    ("postern-ca", {"volumes": [projected("postern-ca")]}),
    ("postern-ca", {"containers": [container(env=[from_secret("postern-ca")])]}),
    ("postern-state", mounting("postern-state")),
    ("/etc/postern", {**mounting("a", "/etc//postern/"), "volumes": [{"name": "a"}]}),
    *STEERING_LOOKUPS,
    ("single word", {"dnsConfig": {"options": [{"name": "rotate\nsearch example.test"}]}}),
    ("livenessProbe", with_container(livenessProbe={"tcpSocket": ELSEWHERE})),
    ("postStart", with_container(lifecycle={"postStart": {"httpGet": ELSEWHERE}})),
    ("hostPort", with_container(ports=[{"containerPort": 53, "hostPort": 53}])),
    ("nfs", with_volume(nfs={"server": "a.example.test", "path": "/"})),
    ("postern-ca", with_volume(csi=WITH_THE_CA)),
    ("postern-config", with_volume(configMap={"name": "postern-config"})),
    ("postern-state", with_container(env=[{"name": "A", "valueFrom": FROM_THE_STATE}])),
    ("name that postern needs", {"containers": [container("postern")]}),
]
