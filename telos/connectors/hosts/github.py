"""GitHub and GitHub Enterprise Server."""

import base64
import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import msgspec

from telos.gate.codes import Code
from telos.gate.errors import Invalid

from .protocol import MARKER, OVERTAKEN, Review, variable
from .rest import Api, HostFault

_QUEUED = re.compile(r"/pr-(\d+)-[0-9a-f]+$")
# A comment or a draft leaves a person's last review standing.
_DECIDING = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")


class _Account(msgspec.Struct):
    login: str
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot" or self.login.endswith("[bot]")


class _End(msgspec.Struct):
    sha: str = ""
    ref: str = ""


class _Pull(msgspec.Struct):
    base: _End
    head: _End
    number: int = 0
    user: _Account | None = None


class _Group(msgspec.Struct):
    base_ref: str
    base_sha: str
    head_sha: str
    head_ref: str = ""


class _Trigger(msgspec.Struct):
    number: int = 0
    pull_request: _Pull | None = None
    merge_group: _Group | None = None


class _Submitted(msgspec.Struct):
    state: str
    # Either is null once the account or the commit is gone.
    user: _Account | None = None
    commit_id: str | None = None


class _Access(msgspec.Struct):
    permission: str


class _Comment(msgspec.Struct):
    id: int
    body: str = ""
    user: _Account | None = None


class GitHub:
    name = "github"

    def __init__(self) -> None:
        token = os.environ.get("GITHUB_TOKEN", "").strip()
        login = {}
        if token:
            login = {"Authorization": f"Bearer {token}"}
        self._api = Api(variable("GITHUB_API_URL").rstrip("/"), login)
        self._repository = variable("GITHUB_REPOSITORY")
        self._server = os.environ.get("GITHUB_SERVER_URL") or self._api.url.removesuffix("/api/v3").replace(
            "api.", "", 1
        )
        self.git_login = (base64.b64encode(f"x-access-token:{token}".encode()).decode(), self._server)
        trigger = _trigger()
        self._pull, group = trigger.pull_request, trigger.merge_group
        self.base = ""
        if self._pull:
            self._number = self._pull.number or trigger.number
            self.target, self.head = self._pull.base.ref, self._pull.head.sha
        elif group and (queued := _QUEUED.search(group.head_ref)):
            self._number = int(queued[1])
            self.target, self.base, self.head = (
                group.base_ref.removeprefix("refs/heads/"),
                group.base_sha,
                group.head_sha,
            )
        else:
            raise Invalid(
                Code.USAGE, "--pull-request", ["this event has no pull request"], "run the job for pull requests"
            )
        self._repos = f"/repos/{self._repository}"
        self._members: dict[str, set[str]] = {}

    def reviews(self) -> list[Review]:
        """They are read from the API, since a job that is run again still has its old event."""
        last: dict[str, _Submitted] = {}
        for review in self._api.listed(f"{self._repos}/pulls/{self._number}/reviews", _Submitted):
            if review.user and not review.user.is_bot and review.state in _DECIDING:
                last.pop(review.user.login, None)
                last[review.user.login] = review
        standing = {login: review for login, review in last.items() if review.state != "DISMISSED"}
        others = ((login, review) for login, review in standing.items() if login.lower() != self._author)
        return [Review(login, review.state == "APPROVED", review.commit_id or "") for login, review in others]

    @cached_property
    def _author(self) -> str:
        author = self._pull and self._pull.user
        author = author or self._api.get(f"{self._repos}/pulls/{self._number}", _Pull).user
        if author is None:
            raise HostFault("it does not say who opened the pull request")
        return author.login.lower()

    def can_write(self, login: str) -> bool:
        """The API gives the role `maintain` as `write`, and `triage` as `read`."""
        access = self._api.find(f"{self._repos}/collaborators/{quote(login)}/permission", _Access)
        return access is not None and access.permission in ("admin", "write")

    def is_among(self, login: str, owner: str) -> bool:
        """A token that cannot see a team is told that a person is not in it, so the members are listed instead."""
        organization, slash, team = owner.partition("/")
        if not slash:
            return login.lower() == owner.lower()
        if owner not in self._members:
            members = self._api.listed(f"/orgs/{quote(organization)}/teams/{quote(team, safe='')}/members", _Account)
            self._members[owner] = {member.login.lower() for member in members}
        return login.lower() in self._members[owner]

    def link(self, path: str, line: int, last_line: int) -> str:
        file = f"{self._server}/{self._repository}/blob/{self.head}/{quote(path, errors='replace')}"
        if last_line > line:
            return f"{file}#L{line}-L{last_line}"
        return f"{file}#L{line}"

    def comment(self, text: str) -> None:
        """A merge queue judges another commit than the pull request's, so it leaves the comment alone."""
        if self._pull is None:
            return
        if self._api.get(f"{self._repos}/pulls/{self._number}", _Pull).head.sha != self.head:
            raise HostFault(OVERTAKEN)
        comments = self._api.listed(f"{self._repos}/issues/{self._number}/comments", _Comment)
        own = next((each for each in comments if each.body.startswith(MARKER) and self._is_own(each)), None)
        if own is None:
            self._api.send("POST", f"{self._repos}/issues/{self._number}/comments", {"body": text})
        elif own.body != text:
            self._api.send("PATCH", f"{self._repos}/issues/comments/{own.id}", {"body": text})

    def _is_own(self, comment: _Comment) -> bool:
        """Anyone can write the marker, and could edit their comment again afterwards."""
        if comment.user is None:
            return False
        return comment.user.is_bot or comment.user.login == self._own_login

    @cached_property
    def _own_login(self) -> str:
        """Only a person's token has one."""
        with suppress(HostFault):
            return self._api.get("/user", _Account).login
        return ""


def _trigger() -> _Trigger:
    try:
        return msgspec.json.decode(Path(variable("GITHUB_EVENT_PATH")).read_bytes(), type=_Trigger)
    except (OSError, msgspec.DecodeError) as error:
        raise Invalid(Code.USAGE, "GITHUB_EVENT_PATH", [str(error)], "run it in a pull request's CI job") from None
