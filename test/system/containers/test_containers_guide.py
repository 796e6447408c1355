import pytest
from support.containers import Site
from support.guides import Reader

from lab.machine import HOME


@pytest.mark.parametrize("engine", ["docker", "sudo podman"])
def test_the_guide(lab, engine):
    site = Site(lab, engine)

    def run(script, **options):
        result = site.run(script, **options)
        # Podman's DNS server says this on a machine without a system log.
        result.stdout = result.stdout.replace("failed to connect to syslog: Initialization", "")
        return result

    reader = Reader(lab, run, site.machine.spawn, HOME)
    reader.follow("containers.md", {"docker run": f"{engine} run", "docker net": f"{engine} net"})
    [seen] = site.origin.requests
    assert seen.headers["Authorization"] == "Bearer the-real-token"
