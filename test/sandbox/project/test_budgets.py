"""Each project has its own budget, which all its runs share."""

import json
import time

import pytest
from support.backends import Backend, route

CALL = "curl -so /dev/null -w '%{http_code} ' -d {} https://inference.local/v1/chat/completions;"


@pytest.fixture
def backend(box):
    return Backend(box.lab)


def budget(per="24h", **keys):
    return {"inference": {"routes": [route()], "budget": {"per": per, **keys}}}


def test_projects_do_not_spend_or_renew_each_others_budgets(box, backend):
    other = box.folder(box.home / "other \udcff")
    assert box.output(CALL * 3, config=budget(calls=2)) == "200 200 429"
    assert box.output(CALL * 3, config=budget(calls=2), cwd=other) == "200 200 429"
    assert box.output(CALL, config=budget(calls=2), cwd=other) == "429"
    for folder in (other, box.project):
        assert box.output(CALL, config=budget("1ms", calls=2), cwd=folder) == "200"
        assert box.output(CALL, config=budget(calls=2)) == "429"


@pytest.mark.parametrize("limit", [{"calls": 20}, {"tokens": 18 * 20}])
def test_runs_at_once_do_not_overshoot_by_a_call(box, backend, limit):
    runs = [box.begin(f"echo; read go; {CALL * 5}", config=budget(**limit)) for _ in range(12)]
    for run in runs:
        print("go", file=run.stdin, flush=True)
    statuses = [word for run in runs for word in run.communicate(timeout=120)[0].split()]
    statuses += box.output(CALL * 21, config=budget(**limit)).split()
    assert statuses.count("200") == len(backend.requests) == 20 and set(statuses) == {"200", "429"}


def test_what_runs_spent_under_release_0_1_0_stays_spent(box, backend):
    spent = {"since_ms": int(time.time() * 1000), "tokens": 0, "calls": 1}
    state = box.folder(box.home / "state")
    box.write(state / "budgets.json", json.dumps({"version": 1, "workloads": {"default": spent}}))
    assert box.output(CALL * 2, "--state-dir", state, config=budget(calls=2)) == "200 429"


def test_runs_of_a_project_share_its_quotas(box, backend):
    config = {**budget(calls=99), "quotas": [{"requests": 5, "per": "1h", "each": "source"}]}
    runs = [box.begin(f"echo; read go; {CALL * 4}", config=config) for _ in range(2)]
    for run in runs:
        print("go", file=run.stdin, flush=True)
    statuses = [word for run in runs for word in run.communicate(timeout=120)[0].split()]
    assert sorted(statuses) == ["200"] * 5 + ["429"] * 3
    assert box.output(CALL, config=config) == "429"
    assert box.output(CALL, config=config, cwd=box.folder(box.home / "other")) == "200"
