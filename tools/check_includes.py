"""Holds the source to its layers, and keeps slow libraries out of headers."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

# What each folder may include, beside itself and all that those may.
LAYERS: dict[str, list[str]] = {
    "base": [],
    "policy": ["base"],
    "certs": ["base"],
    "config": ["policy"],
    "filters": ["config"],
    "advisor": ["filters"],
    "sandbox": ["config"],
    "proxy": ["certs", "advisor", "sandbox"],
    "guest": ["proxy"],
    "console": ["proxy"],
    "cli": ["console"],
}
# Folders whose own files know nothing of their subfolders, but for these.
ROOTS: dict[str, set[str]] = {"filters": {"filters/http"}, "base": set()}
NOT_IN_HEADERS = (
    "boost/asio",
    "boost/beast",
    "boost/json",
    "simdjson",
    "yaml-cpp",
    "spdlog",
    "CLI/",
)


def below(layer: str) -> set[str]:
    return {layer}.union(*map(below, LAYERS[layer]))


def folder_of(name: str) -> str:
    """Two levels at most."""
    return "/".join(name.split("/")[:-1][:2])


def fault_in(name: str, included: str) -> str | None:
    layer, other = name.split("/")[0], included.split("/")[0]
    if other in LAYERS and other not in below(layer):
        return f"{layer}/ may not include {other}/"
    own, theirs = folder_of(name), folder_of(included)
    if own in ROOTS and other == layer and theirs not in {own, *ROOTS[own]}:
        return f"the root of {own}/ may not include {theirs}/"
    if name.endswith(".hpp") and included.startswith(NOT_IN_HEADERS):
        return f"{included} is slow to compile, and belongs in a .cpp file"
    return None


def cycle_in(includes: list[tuple[str, str]]) -> str | None:
    graph: dict[str, set[str]] = defaultdict(set)
    for name, included in includes:
        if included.split("/")[0] in LAYERS and folder_of(name) != folder_of(included):
            graph[folder_of(name)].add(folder_of(included))
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return "these folders include each other: " + " <- ".join(error.args[1])
    return None


def check(names: list[str]) -> bool:
    includes = [
        (name, included)
        for name in names
        if name.split("/")[0] in LAYERS
        for included in re.findall(r'^#include ["<](.+)[">]', Path(name).read_text(), re.MULTILINE)
    ]
    faults = [f"{name}: {fault}" for name, one in includes if (fault := fault_in(name, one))]
    if cycle := cycle_in(includes):
        faults.append(cycle)
    for fault in faults:
        print(fault)
    return not faults
