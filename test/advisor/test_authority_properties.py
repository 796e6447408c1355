"""postern authority against the real chain, on generated policies."""

import collections
import json
import os
import re
from pathlib import Path
from random import Random

from support import generated_policies as generated
from support import postern

# For a longer search: POSTERN_SEEDS=1000:3000
SEEDS = range(*map(int, os.environ.get("POSTERN_SEEDS", "0:36").split(":")))
REQUESTS = 80


def ways(policy, *flags):
    """None if the policy is not valid, as when endpoints that overlap disagree."""
    result = postern("authority", "--json", "--config", "config", "--policy", policy, *flags)
    if result.returncode == 2:
        assert ": error: " in result.stderr, result.stderr
        return None
    found = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == int(bool(flags and found)), result.stderr
    return found


def failing(cases):
    Path("cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    result = postern("test", "--config", "config", "cases.jsonl")
    assert result.returncode in (0, 1), result.stderr
    return set(re.findall(r"^FAIL (\S+)", result.stdout, re.M))


def save(name, policy):
    Path(name).write_text(json.dumps(policy))
    return name


def check_seed(seed, counts):
    random = Random(seed)
    listed = {}
    while listed.get("old") is None:
        old = generated.policy(random)
        old = generated.crowded(random, old) if seed % 4 == 0 else old
        top = generated.ceiling(random) if seed % 3 == 0 else None
        config = generated.maybe(random, 0.3, credentials=generated.credentials(random))
        save("config", config | ({"ceiling": save("top", top)} if top else {}))
        listed["old"] = ways(save("old", old))
    while listed.get("new") is None:
        new = generated.changed(random, old)
        listed["new"] = ways(save("new", new), "--since", "old")
    story = f"seed {seed}\nold: {json.dumps(old)}\nnew: {json.dumps(new)}"
    story += f"\nceiling: {json.dumps(top)}\nconfiguration: {json.dumps(config)}"
    assert not ways(save("less", generated.narrowed(random, old)), "--since", "old"), story

    cases = []
    for name, found in listed.items():
        for way in found:
            counts["decided" if way["witness"] else "undecided"] += 1
            counts[way["cause"]] += 1
            if way["witness"]:
                cases.append(way["witness"] | {"id": "witness", "policy": name})
                cases.append(cases[-1] | {"id": "tainted-witness", "taints": way["taints"]})
    requests = [generated.request(random, (old, new)) for _ in range(REQUESTS)]
    for name in listed:
        each = {"policy": name, "expect": "deny"}
        cases += [one | each | {"id": f"{name}{n}"} for n, one in enumerate(requests)]
    failed = failing(cases)
    assert not failed & {"witness", "tainted-witness"}, story

    passing = {name: {n for n in range(REQUESTS) if f"{name}{n}" in failed} for name in listed}
    assert listed["old"] or not passing["old"], story
    if gained := passing["new"] - passing["old"]:
        counts["widened"] += 1
        assert listed["new"], f"{story}\nnewly passes: {requests[min(gained)]}"
    if lost := passing["old"] - passing["new"]:
        counts["widened"] += 1
        assert ways("old", "--since", "new"), f"{story}\nonly the old passes: {requests[min(lost)]}"
    counts["silent"] += not listed["new"]


def test_witnesses_pass_and_since_misses_nothing():
    counts = collections.Counter()
    for seed in SEEDS:
        check_seed(seed, counts)
    print(counts)
    # The generator reaches each outcome, and nearly every way is decided.
    assert min(counts["widened"], counts["silent"]) >= len(SEEDS) / 10
    assert all(counts[cause] for cause in ("wildcard_host", "uninspected", "audit_mode"))
    assert counts["undecided"] <= counts["decided"] / 20
