"""The variables with which `postern env` gives git a placeholder."""

import support
from support.git import GitOrigin, Repository
from support.policies import endpoint, policy

GIT = "git.example.test"


def test_a_repositorys_placeholder_is_not_given_to_its_neighbours(lab, serve):
    origin = GitOrigin(lab, names=(GIT,))
    for name in ("app", "app-docs", "apple", "app.github.io"):
        origin.create(f"acme/{name}.git")
    places = [{"host": GIT, "path": f"/acme/{name}/**"} for name in ("app", "app.git")]
    credential = {"from": {"env": "TOKEN"}, "endpoints": places}
    postern = serve(
        policy(endpoint(GIT, protocol="rest", access="full")),
        config={"credentials": {"TOKEN": credential}},
        env={"TOKEN": "decoy-token"},
    )

    printed = support.postern("env", "--config", postern.config).stdout
    variables = "\n".join(line for line in printed.splitlines() if "GIT_CONFIG_" in line)

    def is_authorized(remote):
        origin.requests.clear()
        script = f"{variables}\ngit ls-remote {remote}"
        assert "main" in lab.workload.must("sh", "-c", script, cwd=Repository(lab).folder)
        return any(request.headers["Authorization"] for request in origin.requests)

    for start in (f"https://{GIT}/", f"git@{GIT}:", f"ssh://git@{GIT}/"):
        assert is_authorized(f"{start}acme/app") and is_authorized(f"{start}acme/app.git")
        for name in ("app-docs", "apple.git", "app.github.io"):
            assert not is_authorized(f"{start}acme/{name}")
