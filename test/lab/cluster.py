"""One Kubernetes node on a lab's machine, with the real control plane, kubelet and kube-proxy.

    controllers = Controllers(lab)    # Before the machine boots.
    cluster = Cluster(lab, Machine(lab, nameserver), controllers, nameserver)

The kubelet and kube-proxy would change settings that no namespace covers. They are shown read-only
copies, and `kernel_settings` lets a test check that the real ones are as they were.
"""

import contextlib
import errno
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from lab.machine import ENGINES, Machine
from lab.namespace import wait_for
from lab.network import Lab

PROGRAMS = ENGINES.parent / "kubernetes"
NODE, POD_GATEWAY = "10.99.0.1", "10.244.0.1"
PODS, SERVICES = "10.244.0.0/24", "10.96.0.0/24"
REGISTRY = "registry.example.test"
STATE = "/var/lib/cluster"
CONTROLLERS = {"cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "blkio", "pids"}
KUBELET_WANTS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}

KUBEADM = [
    {
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": NODE},
        "nodeRegistration": {"name": "lab"},
    },
    {
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "kubernetesVersion": "v1.34.3",
        "certificatesDir": f"{STATE}/pki",
        "encryptionAlgorithm": "ECDSA-P256",
        "networking": {"serviceSubnet": SERVICES},
    },
]
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "protectKernelDefaults": True,
    "oomScoreAdj": 0,
    "failCgroupV1": False,
    "failSwapOn": False,
    "clusterDomain": "cluster.local",
    "clusterDNS": [NODE],
    "authentication": {"x509": {"clientCAFile": f"{STATE}/pki/ca.crt"}},
    "authorization": {"mode": "AlwaysAllow"},
    "evictionHard": {"memory.available": "50Mi"},
    "imageGCHighThresholdPercent": 100,
}
BRIDGE = {
    "type": "bridge",
    "bridge": "cni0",
    "isDefaultGateway": True,
    "hairpinMode": True,
    "ipam": {"type": "host-local", "subnet": PODS},
}
CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{REGISTRY}/pause:1"
  disable_apparmor = true
  restrict_oom_score_adj = true
  cni = {{bin_dir = "/opt/kubernetes/lib/cni", conf_dir = "{STATE}/cni"}}
"""
COREFILE = """.:53 {{
  bind {node}
  kubernetes cluster.local {{
    kubeconfig {state}/super-admin.conf kubernetes-super-admin@kubernetes
    ttl 1
  }}
  forward . {nameserver}
}}
"""

API_SERVER = f"""kube-apiserver --advertise-address={NODE} --service-cluster-ip-range={SERVICES}
  --etcd-servers=http://127.0.0.1:2379 --allow-privileged --authorization-mode=Node,RBAC
  --tls-cert-file=pki/apiserver.crt --tls-private-key-file=pki/apiserver.key
  --client-ca-file=pki/ca.crt --kubelet-preferred-address-types=InternalIP
  --kubelet-client-certificate=pki/apiserver-kubelet-client.crt
  --kubelet-client-key=pki/apiserver-kubelet-client.key
  --service-account-issuer=https://kubernetes.default.svc
  --service-account-key-file=pki/sa.pub --service-account-signing-key-file=pki/sa.key"""
ALONE = "--kubeconfig=super-admin.conf --leader-elect=false --secure-port=0"
API_CLIENTS = [
    f"""kube-controller-manager {ALONE} --root-ca-file=pki/ca.crt
      --service-account-private-key-file=pki/sa.key""",
    f"kube-scheduler {ALONE}",
    f"kubelet --config=kubelet.json --kubeconfig=kubelet.conf --node-ip={NODE}",
    # The size of the conntrack table is the whole machine's. Zero leaves a setting alone.
    f"""kube-proxy --kubeconfig=super-admin.conf --proxy-mode=nftables --cluster-cidr={PODS}
      --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0
      --conntrack-tcp-timeout-close-wait=0 --oom-score-adj=0""",
    "coredns -conf Corefile",
]


def kernel_settings() -> dict[str, str]:
    """The real values of what Kubernetes likes to set."""
    files = [Path("/proc/sys", name) for name in (*KUBELET_WANTS, "net/netfilter/nf_conntrack_max")]
    files.append(Path("/sys/module/nf_conntrack/parameters/hashsize"))
    return {str(file): file.read_text() for file in files if file.exists()}


def v1_hierarchies() -> list[str]:
    """Those with a controller that the kubelet uses, named as `mount -o` takes them."""
    names = [line.split(":")[1] for line in Path("/proc/self/cgroup").read_text().splitlines()]
    return [name for name in names if CONTROLLERS & set(name.split(","))]


class Controllers:
    """Holds this process in a cgroup of its own in each v1 hierarchy, until the lab closes."""

    def __init__(self, lab: Lab) -> None:
        self.hierarchies = v1_hierarchies()
        for hierarchy in self.hierarchies:
            self._enter(lab, hierarchy)

    def _enter(self, lab: Lab, hierarchy: str) -> None:
        home = Path(tempfile.mkdtemp(prefix="controller-", dir=lab.folder))
        mount = f"unshare --cgroup mount -t cgroup -o {hierarchy} none".split()
        subprocess.run([*mount, home], check=True)
        lab.on_close(lambda: subprocess.run(["umount", "--lazy", home], check=True))
        own = Path(tempfile.mkdtemp(prefix="postern-lab-", dir=home))
        own.chmod(0o755)
        lab.on_close(lambda: wait_for(lambda: self._try_to_remove(own), "empty cgroups"))
        for name in ("cpuset.cpus", "cpuset.mems"):
            if (home / name).exists():
                (own / name).write_text((home / name).read_text())
        (own / "cgroup.procs").write_text("0")

    @staticmethod
    def _try_to_remove(own: Path) -> bool:
        for pid in (own / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                (own.parent / "cgroup.procs").write_text(pid)
        try:
            for folder in sorted(own.glob("**"), key=lambda one: -len(one.parts)):
                folder.rmdir()
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
        return not own.exists()


class Cluster:
    """The machine's user gets `kubectl` and `helm`, as the cluster's administrator."""

    def __init__(self, lab: Lab, machine: Machine, controllers: Controllers, dns: str) -> None:
        self._machine = machine
        self._shield_the_kernel()
        self._mount(controllers)
        self._configure(dns)
        lab.host.ip(f"route add {SERVICES} dev up0")
        self.start("etcd --data-dir=etcd")
        self.start(API_SERVER)
        self.start("containerd --config=containerd.toml")
        self._await("sudo ctr version")
        machine.must(
            "tar -C /usr/bin -c catatonit | sudo podman import -q"
            """ -c 'ENTRYPOINT ["/catatonit", "-P"]' - pause"""
        )
        self.push("pause")
        self._await("kubectl get --raw /readyz")
        for command in API_CLIENTS:
            self.start(command)
        self._await("kubectl wait --for=condition=Ready node/lab && kubectl get sa default")

    def start(self, command: str) -> None:
        """A daemon of the node's. Its output goes to STATE/PROGRAM.log."""
        words = command.split()
        self._as_root(
            f"cd {STATE}; PATH=/opt/kubernetes/bin:$PATH\n"
            f"setsid {' '.join(words)} >{words[0]}.log 2>&1 </dev/null &"
        )

    def push(self, image: str, tag: str = "1") -> None:
        """Gives the node one of Podman's images as REGISTRY/IMAGE:TAG, so nothing is pulled."""
        name = f"{REGISTRY}/{image}:{tag}"
        self._as_root(
            f"podman tag localhost/{image} {name}\n"
            f"podman save -q {name} | ctr --namespace k8s.io images import -"
        )

    def get(self, what: str) -> Any:
        return json.loads(self._machine.must(f"kubectl get -o json {what}"))

    def _as_root(self, script: str) -> None:
        self._machine.must("sudo bash -e -o pipefail", input=script)

    def _await(self, script: str) -> None:
        self._machine.must(f"until {script}; do sleep 0.5; done")

    def _shield_the_kernel(self) -> None:
        script = f"""
            for folder in {STATE} /var/lib/kubelet /var/lib/cni /var/log; do
              mount --mkdir -t tmpfs -o mode=755 tmpfs $folder
            done
            mount --mkdir --bind -o ro {PROGRAMS} /opt/kubernetes
            ln -s /opt/kubernetes/bin/{{kubectl,kubeadm,helm}} /usr/local/bin
            for folder in /proc/sys/{{fs,kernel,vm}}; do mount --bind -o ro $folder $folder; done
            mount -o remount,bind,ro /sys
            mount --bind /dev/null /dev/kmsg
        """
        for name, value in KUBELET_WANTS.items():
            copy = f"{STATE}/{name.replace('/', '.')}"
            script += f"echo {value} >{copy}; mount --bind {copy} /proc/sys/{name}\n"
        self._as_root(script)

    def _mount(self, controllers: Controllers) -> None:
        """runc and the kubelet use the first cgroup mount that they find, so no other may stay."""
        script = """
            findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET | xargs umount --lazy
            mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
            cd /sys/fs/cgroup
        """
        for hierarchy in controllers.hierarchies:
            script += f"mount --mkdir -t cgroup -o {hierarchy} cgroup {hierarchy}\n"
            for name in set(hierarchy.split(",")) - {hierarchy}:
                script += f"ln -s {hierarchy} {name}\n"
        self._as_root(script)

    def _configure(self, nameserver: str) -> None:
        state = self._machine.path(STATE)
        (state / "cni").mkdir()
        for name, text in {
            "kubeadm.yaml": "\n---\n".join(map(json.dumps, KUBEADM)),
            "kubelet.json": json.dumps(KUBELET),
            "containerd.toml": CONTAINERD,
            "cni/pods.conflist": json.dumps(
                {"cniVersion": "1.0.0", "name": "pods", "plugins": [BRIDGE]}
            ),
            "Corefile": COREFILE.format(node=NODE, state=STATE, nameserver=nameserver),
        }.items():
            (state / name).write_text(text)
        self._as_root(
            f"""
            cd {STATE}
            kubeadm init phase certs all --config kubeadm.yaml
            kubeadm init phase kubeconfig all --config kubeadm.yaml --kubeconfig-dir .
            install -d -o dev ~dev/.kube
            install -o dev -m 600 super-admin.conf ~dev/.kube/config
            """
        )
