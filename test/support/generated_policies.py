"""Seeded policies, changes to them, and requests, over a world small enough for them to meet."""

import copy
import fnmatch
import json

HOSTS = ["a.example.test", "b.example.test", "a.b.example.test", "10.1.2.3"]
HOST_PATTERNS = [HOSTS[0]] * 6 + HOSTS[1:] + ["*.example.test", "**.example.test"]
PORTS = [443, 443, 443, 80, 6443]
BINARIES = ["/usr/bin/curl", "/usr/bin/python3", "/opt/agent"]
BINARY_PATTERNS = BINARIES + ["/usr/bin/*", "/**", "/**"]
PUSH = "/r/git-receive-pack"
PATHS = ["/", "/a", "/a/", "/A/b", "/a/b", "/a/c", "/a/b/c", "/a%2Fb", "/b", "/rpc", "/rpc/", PUSH]
PATH_PATTERNS = ["/**", "/**", "/a", "/a/*", "/a/**", "/a/b", "/{a,b}", "/**/c", "/[ab]", "/r/**"]
SELECTORS = ["/a/**", "/rpc", "/rpc", "/a/*", "/{a,rpc}", "/r/**"]
METHODS = ["GET", "GET", "POST", "POST", "PUT", "DELETE", "OPTIONS"]
NAMES = ["get", "get_one", "put", "drop"]
NAME_PATTERNS = NAMES + ["get*", "*", "{get,put}"]
REFS = ["refs/heads/main", "refs/heads/x/y", "refs/tags/v"]
TAINTS = ["private", "untrusted"]
PROTOCOLS = ["rest"] * 6 + ["graphql", "mcp", "json-rpc", "websocket"] * 2 + ["none", "tcp", "skip"]
HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "a2tra2tra2tra2tra2traw==",
}


def some(random, items, most=2):
    return sorted(set(random.choices(items, k=random.randint(1, most))))


def maybe(random, chance, **keys):
    return keys if random.random() < chance else {}


def rule(random, protocol):
    name = random.choice(NAME_PATTERNS)
    arguments = maybe(random, 0.25, arguments={"k": random.choice(NAME_PATTERNS)})
    if protocol == "graphql":
        kind = random.choice(["query", "mutation", "*"])
        return {"operation_type": kind, **maybe(random, 0.6, fields=[name]), **arguments}
    if protocol == "json-rpc":
        return {"method": random.choice(NAMES + ["*"]), **arguments}
    if protocol == "mcp":
        others = [{"method": "ping"}, {"method": "resources/read", "uri": f"file:///{name}"}]
        return random.choice([{"method": "tools/call", "tool": name, **arguments}] * 3 + others)
    methods = ["GET", "WEBSOCKET_TEXT"] if protocol == "websocket" else METHODS
    return {
        "method": random.choice(methods + ["*"]),
        "path": random.choice(PATH_PATTERNS),
        **maybe(random, 0.2, query={"k": name}),
    }


def endpoint(random):
    protocol = random.choice(PROTOCOLS)
    made = {"host": random.choice(HOST_PATTERNS), "ports": some(random, PORTS)}
    made |= maybe(random, 0.06, allowed_ips=[random.choice(["10.0.0.0/8", "10.9.0.0/16"])])
    if protocol == "none":
        made |= maybe(random, 0.4, path=random.choice(SELECTORS))
    if protocol in ("none", "skip", "tcp"):
        return made | {"none": {}, "skip": {"tls": "skip"}, "tcp": {"protocol": "tcp"}}[protocol]
    made |= {"protocol": protocol, "enforcement": "audit" if random.random() < 0.08 else "enforce"}
    made |= maybe(random, 0.3 if protocol == "rest" else 0.8, path=random.choice(SELECTORS))
    if protocol not in ("mcp", "json-rpc") and random.random() < 0.4:
        made["access"] = random.choice(["read-only", "read-write", "full"])
    else:
        made["rules"] = [{"allow": rule(random, protocol)} for _ in range(random.randint(1, 3))]
    made |= maybe(random, 0.4, deny_rules=[rule(random, protocol)])
    made |= maybe(random, 0.15, ask_rules=[rule(random, protocol)])
    if protocol == "mcp":
        made |= maybe(random, 0.3, mcp={"allow_all_known_mcp_methods": True})
    if protocol == "rest":
        refs = [random.choice(REFS + ["refs/heads/**"])]
        made |= maybe(random, 0.25, git={"push": {"refs": refs, "delete": random.random() < 0.5}})
        made |= maybe(random, 0.1, allow_encoded_slash=True)
        made |= maybe(random, 0.1, follow_redirects=True)
    return made


def entry(random):
    return {
        "binaries": some(random, BINARY_PATTERNS),
        "endpoints": [endpoint(random) for _ in range(random.randint(1, 2))],
        **maybe(random, 0.15, taints=some(random, TAINTS, 1)),
        **maybe(random, 0.4, tolerates=some(random, TAINTS)),
    }


def policy(random):
    entries = {f"e{number}": entry(random) for number in range(random.randint(1, 3))}
    return {"network_policies": entries, **maybe(random, 0.08, taints=["private"])}


def crowded(random, old):
    """With so many endpoints on one host that they are looked up by path."""
    place = {"host": HOSTS[0], "ports": [443], "protocol": "rest", "access": "read-only"}
    endpoints = [place | {"path": f"/crowd/{number}"} for number in range(17)]
    crowd = {"binaries": some(random, BINARY_PATTERNS), "endpoints": endpoints}
    return old | {"network_policies": old["network_policies"] | {"crowd": crowd}}


def ceiling(random):
    """Most have a wide entry, since few requests would pass two policies otherwise."""
    place = {"host": "**.example.test", "ports": [80, 443], "protocol": "rest", "access": "full"}
    wide = entry(random) | {"binaries": ["/**"], "endpoints": [place]}
    return {"network_policies": {"top": entry(random), **maybe(random, 0.7, wide=wide)}}


def credentials(random):
    bound = {"host": random.choice(HOSTS[:3]), **maybe(random, 0.5, path="/a/**")}
    token = {"from": {"env": "TOKEN"}, "endpoints": [bound], "exclusive": random.random() < 0.7}
    return {"TOKEN": token}


def changed(random, old):
    """With one small change, which may widen it, narrow it or both."""
    new = copy.deepcopy(old)
    entries = new["network_policies"]
    key = random.choice(list(entries))
    place = random.choice(entries[key]["endpoints"])
    kind = random.randrange(8)
    if kind == 0:
        entries["added"] = entry(random)
    elif kind == 1:
        del entries[key]
    elif kind == 2:
        name = random.choice(["binaries", "tolerates", "taints"])
        entries[key][name] = entry(random).get(name, [])
    elif kind == 3 and "enforcement" in place:
        place.setdefault("deny_rules", []).append(rule(random, place["protocol"]))
    elif kind == 4 and "rules" in place:
        random.choice(place["rules"])["allow"] = rule(random, place["protocol"])
    else:
        other = endpoint(random)
        while other.get("protocol") != place.get("protocol"):
            other = endpoint(random)
        name = random.choice(sorted((place | other).keys() - {"protocol"}))
        for each in ["access", "rules"] if name in ("access", "rules") else [name]:
            place.pop(each, None)
            place |= {each: other[each]} if each in other else {}
    return new


def narrowed(random, old):
    """With one more deny rule, and other names for its entries."""
    entries = {f"new-{key}": copy.deepcopy(one) for key, one in old["network_policies"].items()}
    place = random.choice(random.choice(list(entries.values()))["endpoints"])
    if "enforcement" in place:
        place.setdefault("deny_rules", []).append(rule(random, place["protocol"]))
    return old | {"network_policies": entries}


def _content(random, protocol):
    name, value = random.choice(NAMES), random.choice(NAMES)
    post = {"method": "POST", "headers": {"Content-Type": "application/json"}}
    call = {"jsonrpc": "2.0", "id": 1}
    if protocol == "graphql":
        document = f'{random.choice(["query", "mutation"])} {{ {name}(k: "{value}") }}'
        return post | {"body": json.dumps({"query": document})}
    if protocol == "json-rpc":
        return post | {"body": json.dumps(call | {"method": name, "params": {"k": value}})}
    if protocol == "mcp":
        tool = {"method": "tools/call", "params": {"name": name, "arguments": {"k": value}}}
        resource = {"method": "resources/read", "params": {"uri": f"file:///{name}"}}
        message = random.choice([tool, tool, resource, {"method": "ping"}, {"result": {}}])
        return post | {"body": json.dumps(call | message)}
    if protocol == "websocket":
        return random.choice([{"headers": HANDSHAKE}, {"method": "WEBSOCKET_TEXT", "body": "x"}])
    return {"method": random.choice(METHODS)}


def _fitting(random, names, pattern):
    """Usually one that fits."""
    fitting = fnmatch.filter(names, pattern) if random.random() < 0.85 else []
    return random.choice(fitting or names)


def request(random, policies):
    """It is aimed at an endpoint of one of them, and may miss."""
    entries = [one for policy in policies for one in policy["network_policies"].values()]
    aim = random.choice(entries)
    place = random.choice(aim["endpoints"])
    path = _fitting(random, PATHS + ["/rpc", PUSH], place.get("path", "*"))
    content = _content(random, random.choice([place.get("protocol")] * 4 + ["rest"]))
    if path == PUSH and random.random() < 0.7:
        line = f"{'1' * 40} {random.choice('02') * 40} {random.choice(REFS)}\n"
        content = {"method": "POST", "body": f"{len(line) + 4:04x}{line}0000"}
    port, host = random.choice(place["ports"] * 8 + PORTS), _fitting(random, HOSTS, place["host"])
    query = f"?k={random.choice(NAMES)}" if random.random() < 0.3 else ""
    return {
        "binary": _fitting(random, BINARIES, random.choice(aim["binaries"] or ["*"])),
        "url": f"{'http' if port == 80 else 'https'}://{host}:{port}{path}{query}",
        **maybe(random, 0.3, ancestors=some(random, BINARIES)),
        **maybe(random, 0.15, taints=some(random, TAINTS)),
        **content,
    }
