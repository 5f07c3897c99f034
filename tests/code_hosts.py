"""A local server that answers as GitHub's and GitLab's REST APIs do, for one pull request by `amy`."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "the-job-token-of-some-length"
# A page is this small so that every list has several.
PAGE = 2
USERS = ["amy", "ana", "bob", "eve", "robot[bot]", "telos-note-writer"]


def github_user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def gitlab_user(login):
    return {"id": USERS.index(login), "username": login}


class CodeHost(ThreadingHTTPServer):
    """`reviews` are (login, state, commit) in GitHub's words, and `pushes` the commits in their order."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reviews, self.pushes, self.comments, self.asked, self.reruns = [], [], [], [], []
        self.writers, self.teams = {"amy", "ana", "bob", "robot[bot]"}, {"org/core": ["bob", "eve", "ana"]}
        self.is_read_only = False
        # Each is the status and the headers of one reply, given before any real one.
        self.faults = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def variables(self, host, folder, head):
        if head not in self.pushes:
            self.pushes.append(head)
        if host == "gitlab":
            return {
                "CI_API_V4_URL": f"{self.url}/api/v4", "CI_MERGE_REQUEST_PROJECT_ID": "3", "CI_MERGE_REQUEST_IID": "7",
                "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main", "CI_COMMIT_SHA": head, "TELOS_GITLAB_TOKEN": TOKEN,
                "CI_MERGE_REQUEST_PROJECT_URL": "https://host.example/org/repo",
            }  # fmt: skip
        pull = {"number": 7, "user": github_user("amy"), "base": {"ref": "main"}, "head": {"sha": head}}
        (folder / "event.json").write_text(json.dumps({"pull_request": pull}))
        return {
            "GITHUB_API_URL": self.url, "GITHUB_REPOSITORY": "org/repo", "GITHUB_TOKEN": TOKEN,
            "GITHUB_EVENT_PATH": str(folder / "event.json"), "GITHUB_SERVER_URL": "https://host.example",
        }  # fmt: skip

    def github(self, path):
        if path.endswith("/pulls/7") and self.pushes:
            return {"user": github_user("amy"), "base": {"ref": "main"}, "head": {"sha": self.pushes[-1]}}
        if path.endswith("/pulls/7/reviews"):
            return [{"user": github_user(who), "state": state, "commit_id": at} for who, state, at in self.reviews]
        if found := re.search(r"/collaborators/(.+)/permission", path):
            return {"permission": "write" if found[1] in self.writers else "read"}
        if found := re.fullmatch(r"/orgs/(.+)/teams/(.+)/members", path):
            members = self.teams.get(f"{found[1]}/{found[2]}")
            return members and list(map(github_user, members))
        if path.endswith("/issues/7/comments"):
            return [{"id": n, "user": github_user(who), "body": body} for n, (who, body) in enumerate(self.comments)]
        if path.endswith("/workflows/telos.yml/runs"):
            return {"workflow_runs": [{"id": 55, "status": "completed"}]}
        return None

    def gitlab(self, path):
        last = {who: (state, at) for who, state, at in self.reviews if state != "COMMENTED"}
        answers = {
            "/user": gitlab_user("telos-note-writer"),
            "/users": [],
            "/projects/3/merge_requests/7": {"author": gitlab_user("amy"), "sha": self.pushes[-1]},
            "approvals": {"approved_by": [{"user": gitlab_user(who)} for who in last if last[who][0] == "APPROVED"]},
            "reviewers": [
                {"user": gitlab_user(who), "state": "requested_changes"} for who in last if last[who][0] == "CHANGES_REQUESTED"
            ],
            "versions": [{"head_commit_sha": at, "created_at": self.time_of(at, 0)} for at in reversed(self.pushes)],
            "notes": [
                {"id": n, "author": gitlab_user(who), "body": body, "created_at": "2027-01-01T00:00:00Z"}
                for n, (who, body) in enumerate(self.comments)
            ] + [
                {"id": 99, "author": gitlab_user(who), "body": "approved this merge request", "system": True, "created_at": self.time_of(at, 30)}
                for who, state, at in self.reviews if state == "APPROVED"
            ],
            **{f"/users/{n}": gitlab_user(who) | {"bot": "[bot]" in who} for n, who in enumerate(USERS)},
            **{f"/projects/3/members/all/{USERS.index(who)}": gitlab_user(who) | {"access_level": 30} for who in self.writers},
            **{f"/groups/{team}/members": list(map(gitlab_user, members)) for team, members in self.teams.items()},
        }  # fmt: skip
        return answers.get(path.removeprefix("/projects/3/merge_requests/7/"))

    def time_of(self, commit, second):
        return f"2027-01-01T10:{self.pushes.index(commit):02}:{second:02}.000Z"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *words):
        self.server.asked.append(self.path)

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def is_refused(self):
        if self.server.faults:
            status, headers = self.server.faults.pop(0)
            self.reply(status, {"message": "no"}, headers)
        elif TOKEN not in (self.headers["PRIVATE-TOKEN"] or self.headers["Authorization"] or ""):
            self.reply(401, {"message": "Bad credentials"})
        else:
            return False
        return True

    def do_GET(self):
        if self.is_refused():
            return
        parts = urlsplit(self.path)
        path = unquote(parts.path)
        found = self.server.gitlab(path.removeprefix("/api/v4")) if "/api/v4" in path else self.server.github(path)
        headers = {}
        if isinstance(found, list):
            page = int(parse_qs(parts.query).get("page", [1])[0])
            if found[page * PAGE :]:
                headers["Link"] = f'<{self.server.url}{parts.path}?page={page + 1}>; rel="next"'
            found = found[(page - 1) * PAGE : page * PAGE]
        self.reply(404 if found is None else 200, found, headers)

    def do_POST(self):
        if self.is_refused():
            return
        if self.server.is_read_only:
            self.reply(403, {"message": "Resource not accessible by integration"})
            return
        if self.path.endswith("/rerun"):
            self.server.reruns.append(self.path)
        else:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
            comment = ("telos-note-writer" if "/api/v4" in self.path else "robot[bot]", body)
            if self.command == "POST":
                self.server.comments.append(comment)
            else:
                self.server.comments[int(self.path.rpartition("/")[2])] = comment
        self.reply(201, {})

    do_PATCH = do_PUT = do_POST
