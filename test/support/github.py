"""GitHub's layout under its real names, with the private acme/app and the public acme/app-docs."""

import base64
import hashlib
import json
import re
import struct

from support.git import GitOrigin
from support.graphql import execute

TOKEN = "gho_decoy0123456789"
APP_ID, OTHER_ID = 212613049, 212613050
API, CODELOAD = "api.github.com", "codeload.github.com"
ASSETS, LFS = "release-assets.githubusercontent.com", "github-cloud.githubusercontent.com"
LARGE_FILE = b"large file\n"
LFS_POINTER = (
    "version https://git-lfs.github.com/spec/v1\n"
    f"oid sha256:{hashlib.sha256(LARGE_FILE).hexdigest()}\nsize {len(LARGE_FILE)}\n"
)
WHEN = "2024-01-01T00:00:00Z"


def node_id(kind, *numbers):
    packed = bytes([0x91 + len(numbers), 0])
    packed += b"".join(struct.pack(">BI", 0xCE, number) for number in numbers)
    return f"{kind}_{base64.urlsafe_b64encode(packed).decode().rstrip('=')}"


def page(*nodes):
    return {"nodes": list(nodes), "totalCount": len(nodes), "pageInfo": {"hasNextPage": False}}


def item(kind, number, title, **more):
    prefix, path = ("I", "issues") if kind == "Issue" else ("PR", "pull")
    return {
        "__typename": kind,
        "id": node_id(prefix, APP_ID, 900_000_000 + number),
        "number": number,
        "title": title,
        "body": "Text",
        "state": "OPEN",
        "url": f"https://github.com/acme/app/{path}/{number}",
        "author": {"login": "someone"},
        "createdAt": WHEN,
        "updatedAt": WHEN,
        "comments": page(),
        **more,
    }


class GitHub(GitOrigin):
    """`mutations` has the name and input of each that was run."""

    def __init__(self, lab):
        super().__init__(lab, names=("github.com", API, CODELOAD, ASSETS, LFS))
        self.app, self.docs = self.create("acme/app.git"), self.create("acme/app-docs.git")
        self.node_id = node_id("R", APP_ID)
        self.issue, self.pulls, self.mutations = item("Issue", 1, "It is broken"), [], []

    def _answer(self, request):
        host, given = request.headers["Host"], request.headers["Authorization"] or ""
        path = request.path.partition("?")[0]
        path = re.sub("(?i)/acme/app(\\.git)?(?=/|$)", "/acme/app", path)
        basic = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        if host in (CODELOAD, ASSETS, LFS):
            status = 400 if given and (host != CODELOAD or TOKEN not in given) else 200
            name = {"Content-Disposition": "attachment; filename=download"}
            request.reply(LARGE_FILE if host == LFS else f"from {host}\n", status, name)
        elif path.startswith("/acme/app-docs") and not given:
            super()._answer(request)
        elif re.match("/acme/app/(archive|releases)/", path):
            self._redirect(request, CODELOAD if "archive" in path else ASSETS)
        elif given.partition(" ")[2] not in (TOKEN, basic):
            request.read_body()
            request.reply("{}", 401, {"WWW-Authenticate": 'Basic realm="GitHub"'})
        elif host == API:
            self._api(request, path)
        elif "/info/lfs/" in path:
            self._lfs(request)
        else:
            request.path = re.sub("(?i)^/acme/app(\\.git)?/", "/acme/app.git/", request.path)
            super()._answer(request)

    def _redirect(self, request, host):
        path = "/acme/app/legacy.tar.gz/v1" if host == CODELOAD else f"/asset/{APP_ID}/1"
        request.reply("", 302, {"Location": f"https://{host}{path}?token=signed"})

    def _lfs(self, request):
        asked = json.loads(request.read_body())
        download = {"href": f"https://{LFS}/alambic/media/1/object?X-Amz-Signature=1"}
        actions = {"download": download} if asked.get("operation") == "download" else {}
        objects = [{**one, "actions": actions} for one in asked.get("objects", [])]
        answer = json.dumps({"objects": objects, "ours": [], "theirs": []})
        request.reply(answer, headers={"Content-Type": "application/vnd.git-lfs+json"})

    def _api(self, request, path):
        body, base = request.read_body(), f"https://{API}/repos/acme/app"
        headers = {"Content-Type": "application/json", "X-Oauth-Scopes": "repo, read:org"}
        if path == "/repos/acme/app/issues":
            headers["Link"] = f'<https://{API}/repositories/{APP_ID}/issues?page=2>; rel="next"'
        if re.match("/repos/acme/app/(tarball|releases/assets)/", path):
            return self._redirect(request, CODELOAD if "tarball" in path else ASSETS)
        asset = {"name": "tool.bin", "url": f"{base}/releases/assets/1"}
        release = {"tag_name": "v1", "assets": [asset], "tarball_url": f"{base}/tarball/v1"}
        answer = {
            "/": {},
            "/graphql": body and {"data": execute(json.loads(body), self._root_fields())},
            "/repos/acme/app": {"id": APP_ID, "node_id": self.node_id},
            "/repos/acme/app/issues": [{"title": "first page"}],
            f"/repositories/{APP_ID}/issues": [{"title": "second page"}],
            "/repos/acme/app/releases/latest": release,
        }.get(path)
        request.reply(json.dumps(answer), 404 if answer is None else 200, headers)

    def _root_fields(self):
        def numbered(number):
            return [self.issue, *self.pulls][number - 1]

        def mutation(name, answer):
            return lambda input: self.mutations.append((name, input)) or answer(input)

        repository = {
            "id": self.node_id,
            "name": "app",
            "owner": {"login": "acme"},
            "hasIssuesEnabled": True,
            "viewerPermission": "WRITE",
            "defaultBranchRef": {"name": "main"},
            "issues": page(self.issue),
            "labels": page({"id": "LA_1", "name": "bug"}),
            "label": {"id": "LA_1", "name": "bug"},
            "pullRequests": page(*self.pulls),
            **dict.fromkeys(("issue", "pullRequest", "issueOrPullRequest"), numbered),
        }
        comment = {"commentEdge": {"node": {"url": "https://github.com/acme/app#comment"}}}
        mutations = {
            "createPullRequest": self._create_pull,
            "addComment": lambda _: comment,
            **dict.fromkeys(("updatePullRequest", "mergePullRequest", "deleteRef"), lambda _: {}),
        }
        return {
            "viewer": {"login": "someone"},
            "__type": {"fields": []},
            "repository": repository,
            "search": {**page(self.issue), "issueCount": 1},
            "node": lambda id: {one["id"]: one for one in (self.issue, *self.pulls)}.get(id),
            **{name: mutation(name, answer) for name, answer in mutations.items()},
        }

    def _create_pull(self, given):
        check = {"name": "unit-tests", "status": "COMPLETED", "conclusion": "SUCCESS"}
        rollup = {"contexts": page({"__typename": "CheckRun", **check})}
        pull = item(
            "PullRequest",
            len(self.pulls) + 2,
            given["title"],
            headRefName=given["headRefName"],
            baseRefName=given["baseRefName"],
            headRepositoryOwner={"login": "acme"},
            mergeStateStatus="CLEAN",
            commits=page({"commit": {"oid": "0" * 40, "statusCheckRollup": rollup}}),
        )
        self.pulls.append(pull)
        return {"pullRequest": pull}
