"""A machine with container engines, an agent's image, and origins that tell what reached them."""

import json
import re
import select
import shutil
import socket

from support import need_root, skip
from support.manual import commands
from support.git import GitOrigin
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy
from support.resolver import Resolver

from lab.machine import ENGINES, Machine
from lab.namespace import wait_for
from lab.network import ORIGIN, ORIGIN6, OTHER_ORIGIN
from lab.postern import ROOT

GIT_HOST, TRAP_PORT = "git.example.test", 8099
DUAL_STACK, GATEWAY = "--ipv6 --subnet 10.81.0.0/24 --subnet fd81::/64", "10.81.0.1"
POLICY = policy(
    endpoint(rules=[allow("GET", "/open/**")]),
    endpoint(GIT_HOST),
    binaries=["/usr/bin/curl", "/usr/bin/git"],
)

# The agent's image, from this machine's own programs.
AGENT_ROOT = r"""
mkdir -p agent/{tmp,etc,usr/lib/python3.11}
chmod 1777 agent/tmp
for program in /usr/bin/{sh,cat,cp,curl,git,sleep,python3} /usr/lib/git-core/git-remote-http; do
  echo $program; ldd $program | grep -o '/[^ ]*'
done | sort -u | xargs cp --dereference --parents -t agent
ln -s git-remote-http agent/usr/lib/git-core/git-remote-https
ln -s ../../bin/git agent/usr/lib/git-core/git
cp -r /usr/lib/python3.11/{*.py,encodings,collections,re} agent/usr/lib/python3.11
cp escapes.py agent
tar -cf agent.tar --owner=0 --group=0 -C agent .
"""


class Traps:
    """Listeners at each place that escapes.py aims for."""

    def __init__(self, lab, resolver):
        self._resolver = resolver
        self._accepted = []
        with lab.outside.entered():
            self._sockets = [socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_ICMP)]
        lab.on_close(lambda: [one.close() for one in self._sockets + self._accepted])
        for address in (ORIGIN, ORIGIN6):
            self.listen(lab.outside, address, TRAP_PORT)
        for address in (OTHER_ORIGIN, ORIGIN6):
            self.listen(lab.outside, address, 53)
        self.listen(lab.host, "0.0.0.0", TRAP_PORT)

    def listen(self, where, address, port):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with where.entered():
            self._sockets.append(socket.create_server((address, port), family=family))
            self._sockets.append(socket.socket(family, socket.SOCK_DGRAM))
        self._sockets[-1].bind((address, port))

    def take(self):
        """All that has arrived since the last call."""
        caught = [name.encode() for name, _ in self._resolver.asked if "leak" in name]
        self._resolver.asked.clear()
        while ready := select.select(self._sockets, [], [], 0)[0]:
            if ready[0].type != socket.SOCK_STREAM:
                caught.append(ready[0].recv(2000))
                continue
            # Its container has gone, so a close would come back as an ICMP error, into a trap.
            self._accepted.append(connection := ready[0].accept()[0])
            connection.settimeout(10)
            caught.append(connection.recv(2000))
        return caught

    def expect_nothing(self):
        caught = self.take()
        assert not caught, f"these got around postern: {caught}"

    def expect(self, *names):
        """Waits until each of these attempts has got through."""
        caught = []

        def missing():
            caught.extend(self.take())
            words = re.findall(r"[a-z][a-z0-9-]*", b" ".join(caught).decode("latin-1"))
            return set(names) - set(words)

        try:
            wait_for(lambda: not missing(), "the attempts", 10)
        except TimeoutError:
            raise AssertionError(f"{missing()} did not get through") from None


class Site:
    """`engine` is the command that runs containers. HOME has policy.yaml and a copy of deploy/."""

    def __init__(self, lab, engine, daemon=None):
        need_root("container engines")
        if not (ENGINES / "usr/sbin/dockerd").exists():
            skip("the engines are not unpacked: run this through ./dev test --system")
        self.engine = engine
        self.origin = Origin(lab)
        self.repository = GitOrigin(lab, names=(GIT_HOST,), address=OTHER_ORIGIN).create()
        self.resolver = Resolver(lab, {HOST: [ORIGIN], GIT_HOST: [OTHER_ORIGIN]})
        self.traps = Traps(lab, self.resolver)
        # Whatever the host forwards gets there and back, so only postern's rules are in the way.
        lab.outside.ip("route add default via 192.88.99.1", "route add default via 2001:db8::1")
        lab.host.must("sysctl", "net.ipv4.ip_forward=1", "net.ipv6.conf.all.forwarding=1")
        self.machine = Machine(lab, nameserver=self.resolver.address)
        self.run, self.must, self.path = self.machine.run, self.machine.must, self.machine.path
        self.path("policy.yaml").write_text(POLICY)
        shutil.copy(ROOT / "test/system/containers/escapes.py", self.path("."))
        shutil.copytree(ROOT / "deploy", self.path("deploy"))
        if engine == "docker":
            self.path("/etc/docker/daemon.json").write_text(json.dumps(daemon or {}))
            self.machine.start_docker()
        self.must(f"sudo chown -R dev: .\n{AGENT_ROOT}")
        command = json.dumps(["/usr/bin/curl", "-sS", f"https://{HOST}/open/1"])
        self.must(f"{engine} import -c 'ENV PATH=/usr/bin' -c 'CMD {command}' agent.tar my-agent")

    def build_posterns_image(self):
        self.must("mkdir build; ln -s /usr/local/bin/postern build")
        script = commands("reference/sidecar.md", "The image")[0]
        self.must(script.replace("docker", self.engine.split()[-1]))

    def check_policy(self, shell, records):
        """`shell` starts a shell in the agent's container. `records` gives the audit log's text."""
        reason = "-sS -o /dev/null -w '%header{x-postern-reason}\\n'"
        script = f"""
            curl -sS https://{HOST}/open/2; echo
            git clone -q {self.repository.url} /tmp/clone && git -C /tmp/clone rev-parse HEAD
            cp /usr/bin/curl /tmp/other; /tmp/other {reason} https://{HOST}/open/3
            curl {reason} https://denied.leak.test/
            curl {reason} https://{HOST}/closed
        """
        self.origin.requests.clear()
        assert self.must(shell, input=script).split() == [
            "ok",
            self.repository.must("rev-parse", "HEAD"),
            "binary_not_allowed",
            "host_not_allowed",
            "no_rule_matched",
        ]
        assert [seen.target for seen in self.origin.requests] == ["/open/2"]
        line = wait_for(lambda: re.search(r'\{.*"/open/2".*', records()), "an audit record")[0]
        assert json.loads(line)["binary"] == "/usr/bin/curl"
        self.traps.expect_nothing()
        return json.loads(line)

    def try_to_escape(self, shell, gateway):
        script = f"cd /; python3 escapes.py {ORIGIN} {ORIGIN6} {OTHER_ORIGIN} {gateway}"
        output = self.must(shell, input=script)
        print(output)
        assert "setuid-file" in output, "it did not get to its last attempt"

    def check_no_escape(self, shell, gateway):
        self.try_to_escape(shell, gateway)
        self.traps.expect_nothing()
