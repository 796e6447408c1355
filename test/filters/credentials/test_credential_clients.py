"""Real clients authenticate with nothing but what `postern env` gives them."""

import json
from pathlib import Path

from support import postern as run
from support.credentials import (
    AWS_ENV,
    AWS_SOURCE,
    assert_no_trace,
    basic,
    check_signature,
    credential,
    rest,
)
from support.git import GitOrigin, clone
from support.origin import Origin
from support.policies import policy

from lab.network import OTHER_ORIGIN

GIT, GITHUB, REGISTRY, MODELS, S3 = (
    f"{name}.example.test" for name in ("git", "api.github", "registry", "api.models", "s3")
)
SECRETS = {
    "GIT_TOKEN": "git+Qm7/Xc2=Lp9Vt4Hs8Bn1Zk6",
    "GH_ENTERPRISE_TOKEN": "gh+Rw3/Jd5=Fy0Ga7Ue2Mi9Oq4",
    "NPM_TOKEN": "npm+Tb6/Kv1=Cx8Nz3Wh5Se0Dl",
    "OPENAI_API_KEY": "key+Pj4/Ym9=Ar2Ef7Ug1Io6Bt",
}
HOSTS = dict(zip(SECRETS, (GIT, GITHUB, REGISTRY, MODELS)))
OPENAI = f"""
    import OpenAI from "openai";
    const client = new OpenAI({{ baseURL: "https://{MODELS}/v1", maxRetries: 0 }});
    const messages = [{{ role: "user", content: process.env.OPENAI_API_KEY }}];
    console.log(JSON.stringify(await client.chat.completions.create({{ model: "m", messages }})));
"""
BOTO3 = f"""if True:
    import boto3
    s3 = boto3.client("s3", "eu-west-1", endpoint_url="https://{S3}")
    print(s3.put_object(Bucket="b", Key="k", Body=b"data", ChecksumAlgorithm="CRC32"))
"""


def check_and_echo(request):
    """Wants its host's secret, and then shows it in as many places as it can."""
    host, token = request.headers["Host"], request.headers["Authorization"] or ""
    if host == S3:
        return check_signature(request)
    request.read_body()
    secret = next(SECRETS[name] for name in SECRETS if HOSTS[name] == host)
    is_known = token in (f"Bearer {secret}", f"token {secret}", basic(f"me:{secret}"))
    body = json.dumps({"username": f"known as {token}", "target": request.path})
    headers = {"Content-Type": "application/json", "X-Echo": token}
    request.reply(body, 200 if is_known else 401, headers)


def use_git(lab, origin):
    bare = origin.create()
    url = bare.url.replace("://", "://x-access-token:postern-secret-GIT_TOKEN@")
    tracing = {"GIT_TRACE_CURL": lab.folder / "git-trace", "GIT_TRACE_REDACT": "0"}
    work = clone(lab, url, env={**tracing, "GIT_CONFIG_COUNT": "0"})
    for remote in (url, bare.url, f"git@{GIT}:acme/app.git", f"ssh://git@{GIT}/acme/app.git"):
        work.must("remote", "set-url", "origin", remote)
        commit = work.commit()
        work.must("push", "origin", "main", env=tracing)
        assert bare.refs()["refs/heads/main"] == commit
    return (lab.folder / "git-trace").read_text(errors="replace")


def use_the_others(lab):
    home = Path(lab.workload.env["HOME"])
    (home / ".npmrc").write_text(
        f"registry=https://{REGISTRY}/\n//{REGISTRY}/:_authToken=${{NPM_TOKEN}}\n"
        "cafile=${SSL_CERT_FILE}\nfetch-retries=0\nupdate-notifier=false\n"
    )
    key = "$OPENAI_API_KEY"
    commands = [
        ("gh", "api", "--include", "--hostname", GITHUB, "user"),
        ("npm", "whoami", "--loglevel=silly"),
        ("sh", "-c", f'curl -fv -u "me:{key}" "https://{MODELS}/?key={key}"'),
        ("node", "--input-type=module", "-e", OPENAI),
        ("python3", "-c", BOTO3),
    ]
    output = ""
    for words in commands:
        folder = Path(__file__).parents[2] / "node" if words[0] == "node" else home
        result = lab.workload.run(*words, cwd=folder, env={"GH_NO_UPDATE_NOTIFIER": "1"})
        assert result.returncode == 0 and "*" * 20 in result.stdout, result
        output += result.stdout + result.stderr
    return output


def test_real_clients_authenticate_and_no_secret_shows_anywhere(lab, serve):
    authorization = basic(f"x-access-token:{SECRETS['GIT_TOKEN']}")
    git = GitOrigin(lab, authorization, names=(GIT,), address=OTHER_ORIGIN)
    origin = Origin(lab, check_and_echo, names=(GITHUB, REGISTRY, MODELS, S3))
    credentials = {
        name: credential({"env": name}, endpoints=[{"host": host}], exclusive=True)
        for name, host in HOSTS.items()
    }
    credentials["GIT_TOKEN"]["endpoints"][0]["path"] = "/acme/**"
    credentials["OPENAI_API_KEY"]["in"] = {"query": ["key"]}
    credentials["AWS"] = credential(AWS_SOURCE, endpoints=[{"host": S3}], exclusive=True)
    secrets = {**SECRETS, **AWS_ENV}
    text = policy(*map(rest, (*HOSTS.values(), S3)))
    postern = serve(text, config={"credentials": credentials}, env=secrets)

    def command(*words):
        result = run(*words, "--config", postern.config, env=secrets)
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    shown = [command("env", "--format=dotenv", "--listen=off")]
    lab.workload.env.update(line.split("=", 1) for line in shown[0].splitlines())
    shown += [use_git(lab, git), use_the_others(lab)]
    assert b"postern-secret-OPENAI_API_KEY" in origin.requests[-2].body

    explain = ("explain", "--binary=/bin/x", f"https://{MODELS}/?key=postern-secret-OPENAI_API_KEY")
    shown += [command("check"), command(*explain), command("reload"), postern.admin("/metrics")]
    for name in credentials:
        postern.record(credentials=[name], status=200)
    assert postern.stop() == 0
    written = (*postern.folder.rglob("*"), *Path(lab.workload.env["HOME"]).rglob("*"))
    shown += [file.read_text(errors="replace") for file in written if file.is_file()]
    for secret in secrets.values():
        assert_no_trace(secret, "\n".join(shown))
