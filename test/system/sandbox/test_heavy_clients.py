"""Debian's Java, Maven and Chromium in `postern run`."""

import hashlib
import shutil
from pathlib import Path

import pytest
from support import need_root, skip
from support.origin import Origin
from support.policies import HOST
from support.sandbox import Box, allowing


@pytest.fixture(params=["scoped", "sealed"])
def box(request, lab):
    need_root("becoming an ordinary user")
    made = Box(lab)
    made.flags = ("--containment", request.param)
    return made


def need(program):
    if not shutil.which(program, path="/usr/bin"):
        skip(f"needs {program}, from the `system` line of packages.txt")


FETCH = """class Fetch { public static void main(String[] words) throws Exception {
  System.out.write(new java.net.URI(words[0]).toURL().openStream().readAllBytes());
  System.out.println(" " + System.getProperty("user.home").equals(System.getenv("HOME")));
}}"""
PARENT = "<groupId>test</groupId><artifactId>parent</artifactId><version>1</version>"


def pom(inside):
    return f"<project><modelVersion>4.0.0</modelVersion>{inside}</project>"


def test_java_and_maven_trust_the_ca_and_have_a_home(box):
    need("mvn")
    parent = pom(f"{PARENT}<packaging>pom</packaging>")
    files = {"": "ok", "pom": parent, "sha1": hashlib.sha1(parent.encode()).hexdigest()}
    Origin(box.lab, lambda request: request.reply(files[Path(request.path).suffix[1:]]))
    repository = f"<repository><id>central</id><url>https://{HOST}/</url></repository>"
    child = f"<parent>{PARENT}<relativePath/></parent><artifactId>app</artifactId>"
    box.write(box.project / "pom.xml", pom(f"{child}<repositories>{repository}</repositories>"))
    box.write(box.project / "Fetch.java", FETCH)
    fetch = f"java Fetch.java https://{HOST}/"
    assert "PKIX path building failed" in box.run("sh", "-c", fetch).stderr

    script = f"""{fetch} && mvn -B -q validate >&2 && ls ~/.m2/repository/test/parent &&
        keytool -list -cacerts -storepass changeit > /dev/null"""
    result = box.sh(script, policy=allowing("/**"))
    assert (result.returncode, result.stdout) == (0, "ok true\n1\n"), result.stderr


def test_chromium_trusts_the_ca_and_is_online(box):
    need("chromium")
    page = "<script>document.write('online=' + navigator.onLine)</script>"
    Origin(box.lab, lambda request: request.reply(page, headers={"Content-Type": "text/html"}))
    browse = f"chromium --headless --disable-gpu --dump-dom https://{HOST}/"
    assert "online=true" in box.must("sh", "-c", f"{browse} --ignore-certificate-errors")
    assert "online=true" in box.output(browse, policy=allowing("/**"))
