"""GitLab. A job's own token cannot read approvals or write a note, so it takes an access token."""

import base64
import os
from datetime import datetime
from functools import cached_property
from urllib.parse import quote

import msgspec

from .protocol import MARKER, OVERTAKEN, Review, variable
from .rest import Api, HostFault

TOKEN = "TELOS_GITLAB_TOKEN"
_DEVELOPER = 30
_APPROVED = "approved this merge request"


class _User(msgspec.Struct):
    id: int
    username: str
    bot: bool = False
    access_level: int = 0


class _MergeRequest(msgspec.Struct):
    author: _User
    sha: str | None = None


class _Approval(msgspec.Struct):
    user: _User
    # An older GitLab tells the time only in a system note.
    approved_at: datetime | None = None


class _Approvals(msgspec.Struct):
    approved_by: list[_Approval]


class _Reviewer(msgspec.Struct):
    user: _User
    state: str = ""


class _Version(msgspec.Struct):
    head_commit_sha: str
    created_at: datetime


class _Note(msgspec.Struct):
    id: int
    body: str
    author: _User
    created_at: datetime
    system: bool = False


class GitLab:
    name = "gitlab"
    base = ""

    def __init__(self) -> None:
        self._token = os.environ.get(TOKEN, "").strip()
        login = {}
        if self._token:
            login = {"PRIVATE-TOKEN": self._token}
        self._api = Api(variable("CI_API_V4_URL").rstrip("/"), login)
        # In a fork's pipeline, the job's own project is the fork.
        self._project = f"/projects/{os.environ.get('CI_MERGE_REQUEST_PROJECT_ID') or variable('CI_PROJECT_ID')}"
        self._request = f"{self._project}/merge_requests/{variable('CI_MERGE_REQUEST_IID')}"
        self.target = variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
        self.head = os.environ.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or variable("CI_COMMIT_SHA")
        job_login = f"gitlab-ci-token:{os.environ.get('CI_JOB_TOKEN', '')}"
        self.git_login = (base64.b64encode(job_login.encode()).decode(), os.environ.get("CI_SERVER_URL", self._api.url))
        self._ids: dict[str, int] = {}

    def reviews(self) -> list[Review]:
        """GitLab does not say when changes were requested, so such a request counts as later than any approval."""
        approvals = self._api.get(f"{self._request}/approvals", _Approvals).approved_by
        if not approvals:
            return []
        author = self._api.get(self._request, _MergeRequest).author
        reviewers = self._api.listed(f"{self._request}/reviewers", _Reviewer)
        objecting = [each.user for each in reviewers if each.state == "requested_changes"]
        self._ids = {user.username: user.id for user in (*(each.user for each in approvals), *objecting)}
        found = [Review(each.user.username, True, self._commit_seen(each)) for each in approvals]
        found += [Review(user.username, False) for user in objecting]
        return [review for review in found if review.login != author.username and not self._is_bot(review.login)]

    def _commit_seen(self, approval: _Approval) -> str:
        """An approval names no commit, so it is taken for the last one that was pushed before it."""
        notes = (note for note in self._notes if note.system and note.author.id == approval.user.id)
        at = approval.approved_at or max((note.created_at for note in notes if note.body == _APPROVED), default=None)
        if at is None:
            raise HostFault(f"it does not say when {approval.user.username} approved")
        versions = self._api.listed(f"{self._request}/versions", _Version)
        earlier = sorted(
            (version.created_at, version.head_commit_sha) for version in versions if version.created_at < at
        )
        if not earlier:
            return ""
        return earlier[-1][1]

    @cached_property
    def _notes(self) -> list[_Note]:
        return self._api.listed(f"{self._request}/notes", _Note)

    def _is_bot(self, login: str) -> bool:
        return self._api.get(f"/users/{self._ids[login]}", _User).bot

    def can_write(self, login: str) -> bool:
        member = self._api.find(f"{self._project}/members/all/{self._ids[login]}", _User)
        return member is not None and member.access_level >= _DEVELOPER

    def is_among(self, login: str, owner: str) -> bool:
        """A name with no slash may be a person's or a top group's."""
        if login.lower() == owner.lower():
            return True
        if "/" not in owner and self._api.get(f"/users?username={quote(owner)}", list[_User]):
            return False
        members = self._api.listed(f"/groups/{quote(owner, safe='')}/members", _User)
        return any(member.id == self._ids[login] for member in members)

    def link(self, path: str, line: int, last_line: int) -> str:
        project = os.environ.get("CI_MERGE_REQUEST_PROJECT_URL") or os.environ.get("CI_PROJECT_URL", "")
        return f"{project}/-/blob/{self.head}/{quote(path, errors='replace')}#L{line}-{last_line}"

    def comment(self, text: str) -> None:
        if not self._token:
            raise HostFault(f"{TOKEN} is not set")
        if self._api.get(self._request, _MergeRequest).sha not in (None, self.head):
            raise HostFault(OVERTAKEN)
        me = self._api.get("/user", _User)
        own = next((note for note in self._notes if note.author.id == me.id and note.body.startswith(MARKER)), None)
        if own is None:
            self._api.send("POST", f"{self._request}/notes", {"body": text})
        elif own.body != text:
            self._api.send("PUT", f"{self._request}/notes/{own.id}", {"body": text})
