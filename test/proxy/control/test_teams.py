"""One team's refused files hold up no other team, and nothing that the operator takes from it."""

import pytest
from support import postern as command
from support.clients import curl
from support.faults import NEIGHBOUR, Neighbour
from support.origin import Origin
from support.policies import HOST, allow, endpoint, policy

from lab.network import WORKLOAD

SOURCES = {"red": WORKLOAD, "blue": NEIGHBOUR}
TYPO = "netwrk_policies: {}"


class Teams:
    """Each has shared.yaml and a folder of its own. A file allows the paths that it is given."""

    def __init__(self, lab, serve):
        self._lab = lab
        self.origin = Origin(lab, names=(HOST, "other.example.test"))
        Neighbour(lab)
        self.config = {"watch": False, "identity": "off", "workloads": {}}
        self.write("shared.yaml", "/shared")
        for name, source in SOURCES.items():
            (lab.folder / name).mkdir()
            self.write(f"{name}/main.yaml", f"/{name}")
            files = [lab.folder / "shared.yaml", lab.folder / name]
            self.config["workloads"][name] = {"sources": source, "policy": files}
        self.red = self.config["workloads"]["red"]
        self.postern = serve("version: 1\n", config=self.config)

    def write(self, file, *paths):
        text = policy(endpoint(rules=[allow("GET", path) for path in paths]))
        (self._lab.folder / file).write_text(text.replace(" test:", f" {file.replace('/', '-')}:"))

    def reload(self):
        self.postern.configure(self.config)
        return command("reload", "--config", self.postern.config)

    def get(self, team, path, *words, host=HOST):
        return curl(self._lab, "--interface", SOURCES[team], *words, f"https://{host}{path}")

    def allowed(self, team, *paths):
        return [path for path in paths if self.get(team, path).status == 200]


@pytest.fixture
def teams(lab, serve):
    return Teams(lab, serve)


def test_a_typo_keeps_one_teams_files_and_the_others_are_applied(lab, teams):
    postern = teams.postern
    (lab.folder / "red/main.yaml").write_text(TYPO)
    teams.write("red/more.yaml", "/more")
    teams.write("blue/main.yaml", "/new")
    for _ in range(2):
        result = teams.reload()
        assert result.returncode == 1 and "red/main.yaml:1:1" in result.stderr
        assert result.stderr.splitlines()[-1].startswith("reloaded, except for the workload red,")
        assert teams.allowed("red", "/red", "/more", "/shared") == ["/red", "/shared"]
    assert teams.allowed("blue", "/blue", "/new") == ["/new"]
    record = postern.record(event="reload")
    assert (record["result"], record["stale_workloads"]) == ("failure", ["red"])
    assert [postern.metric("postern_workload_stale", workload=name) for name in SOURCES] == [1, 0]
    assert postern.metric("postern_last_reload_successful") == 0

    teams.write("shared.yaml", "/narrower")
    assert teams.reload().returncode == 1
    assert teams.allowed("red", "/red", "/shared") == ["/red"]

    teams.write("red/main.yaml", "/mended")
    assert teams.reload().returncode == 0
    assert teams.allowed("red", "/red", "/mended", "/more") == ["/mended", "/more"]
    assert postern.metric("postern_workload_stale") == 0
    assert postern.metric("postern_last_reload_successful") == 1


def test_a_stale_workload_loses_what_the_configuration_takes_from_it(lab, teams):
    teams.red["learn"] = True
    assert teams.reload().returncode == 0 and teams.allowed("red", "/any") == ["/any"]
    (lab.folder / "red/main.yaml").write_text(TYPO)
    teams.red.update(learn=False, policy=[lab.folder / "red"])
    assert teams.reload().returncode == 1
    assert teams.allowed("red", "/any", "/shared", "/red") == ["/red"]

    teams.red["policy"].append(lab.folder / "added.yaml")
    assert teams.reload().returncode == 1 and teams.allowed("red", "/red") == ["/red"]
    teams.red["policy"] = [lab.folder / "shared.yaml", lab.folder / "instead.yaml"]
    assert teams.reload().returncode == 1 and teams.allowed("red", "/red", "/shared") == []

    # The operator's own typo changes nothing.
    teams.write("blue/main.yaml", "/new")
    teams.red["polcy"] = []
    assert "not reloaded" in teams.reload().stderr
    assert teams.allowed("blue", "/blue", "/new") == ["/blue"]


def test_a_credential_that_cannot_be_fetched_holds_up_only_its_workload(lab, teams):
    (lab.folder / "token").write_text("first-secret-value")
    token = {"from": {"file": lab.folder / "token"}, "endpoints": [{"host": HOST}]}
    token["inject"] = {"header": "x-key"}
    teams.config["credentials"] = {"TOKEN": token}
    teams.red["credentials"] = ["TOKEN"]
    assert teams.reload().returncode == 0

    def sent():
        assert teams.get("red", "/red").status == 200
        return teams.origin.requests[-1].headers["x-key"]

    token["from"] = {"file": lab.folder / "later"}
    teams.write("blue/main.yaml", "/new")
    teams.write("red/main.yaml", "/red", "/more")
    result = teams.reload()
    assert result.returncode == 1 and "the credential TOKEN has no value" in result.stderr
    assert "the workload red" in result.stderr and teams.allowed("red", "/more") == []
    assert sent() == "first-secret-value" and teams.allowed("blue", "/blue", "/new") == ["/new"]

    # The old value goes to no host that was named for the new one.
    token["endpoints"].append({"host": "other.example.test"})
    assert teams.reload().returncode == 1
    assert teams.get("red", "/red").reason == "credential_unavailable"

    (lab.folder / "later").write_text("second-secret-value")
    assert teams.reload().returncode == 0 and sent() == "second-secret-value"
    (lab.folder / "red/main.yaml").write_text(TYPO)
    del teams.red["credentials"]
    assert teams.reload().returncode == 1 and sent() is None
