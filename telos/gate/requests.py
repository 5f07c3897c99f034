"""What a person is asked, and whether they have answered."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from telos.merkle_dag.hashing import Shape, digest, short

from .codes import Code
from .policy import FILE, Policy
from .screens import Mark, masked
from .verdict import Finding

Kind = Literal[
    "tests", "proof", "stalemate", "protected", "setup", "waiver", "secret", "text", "merge", "question", "halt",
    "code",
]  # fmt: skip
_FOR_REVIEWERS = ("tests", "proof", "stalemate", "text", "merge", "question", "code")
_SHOWN_AS_A_DIFF = ("tests", "protected", "proof")
_WHO = {"owner": "an owner", "reviewer": "a reviewer or an owner"}
_SHOWN_CHARS = 40_000


class Request(Shape, frozen=True):
    """Its hash is what a person signs, so it holds the exact lines and nothing that an unrelated commit changes."""

    kind: Kind
    subject: str
    before: str
    after: str

    @property
    def hash(self) -> str:
        return digest("request", self)

    @property
    def role(self) -> Literal["owner", "reviewer"]:
        """Who may answer it, beside an owner."""
        if self.kind in _FOR_REVIEWERS:
            return "reviewer"
        return "owner"


class Answer(Shape, frozen=True):
    """What a person signs with their SSH `key`."""

    format: Literal[1]
    request: str
    decision: Literal["approve", "reject"]
    reason: str
    key: str
    at: float


@dataclass(frozen=True)
class People:
    """The policy's people, and the answers whose signatures hold."""

    policy: Policy
    answers: Iterable[Answer]
    # The requests that were found answered, so that a verdict can say which answers it rests on.
    answered: set[str] = field(default_factory=set)
    # How many people must approve.
    needed: int = 1

    def latest(self, request: Request) -> dict[str, Answer]:
        keys = self.policy.keys("owner", request.role) | self.policy.accounts("owner", request.role)
        identity = request.hash
        own = [answer for answer in self.answers if answer.request == identity and answer.key in keys]
        self.answered.update(answer.request for answer in own)
        return {keys[answer.key]: answer for answer in sorted(own, key=lambda a: (a.at, a.decision))}

    def approved(self, request: Request) -> bool:
        decisions = [answer.decision for answer in self.latest(request).values()]
        return len(decisions) >= self.needed and "reject" not in decisions

    def ask(
        self,
        request: Request,
        why: str,
        *,
        path: str | None = None,
        failure: str = "",
        code: Code = Code.APPROVAL_REQUIRED,
    ) -> Iterator[Finding]:
        """The finding that stands until the request is approved."""
        if self.approved(request):
            return
        role, remedy = request.role, self._remedy(request)
        if self.needed > 1:
            remedy += f" ({self.needed} people must)"
        for name, answer in self.latest(request).items():
            if answer.decision == "reject":
                code, why, remedy = (
                    Code.NOT_AUTHORIZED,
                    f"{why}; {name} rejected it: {answer.reason}",
                    "change those lines",
                )
        yield Finding(code, why, remedy, path=path, request=request.hash, role=role, output=_shown(request, failure))

    def _remedy(self, request: Request) -> str:
        command = f"`telos approve {short(request.hash)} --reason TEXT`"
        if self.policy.keys("owner", request.role):
            return f"{_WHO[request.role]} runs {command}"
        if self.policy.accounts("owner", request.role):
            return f"{_WHO[request.role]} approves the pull request"
        return (
            "the policy names no owner, so only an approving review of a pull request answers it. To answer here, "
            "run `telos signer add NAME ~/.ssh/id_ed25519.pub --role owner` "
            f"(or `telos init --owner` with that file), commit {FILE} straight to the base, then run {command}"
        )


def _shown(request: Request, failure: str) -> str:
    parts = {"before": request.before, "after": request.after, "failure": failure}
    if request.kind in _SHOWN_AS_A_DIFF:
        parts = _as_a_diff(request) | {"failure": failure}
    elif request.before and not request.after:
        parts["after"] = "(nothing)"
    shown = "\n".join(f"--- {title}\n{text.rstrip()}" for title, text in parts.items() if text)
    shown = masked(shown)
    rest = len(shown) - _SHOWN_CHARS
    if rest <= 0:
        return shown
    return f"{shown[:_SHOWN_CHARS]}\n[{rest:,} more characters: read them with `git diff`]"


def _as_a_diff(request: Request) -> dict[str, str]:
    """Every line of the request, marked as kept, removed or added. One about tests starts with their ids."""
    from difflib import SequenceMatcher

    tests, before = "", request.before
    if request.kind == "tests":
        tests, _, before = request.before.partition("\n\n")
    old, new = before.splitlines(keepends=True), request.after.splitlines(keepends=True)
    rows = []
    for kind, old_start, old_end, start, end in SequenceMatcher(None, _ended(old), _ended(new)).get_opcodes():
        if kind == "equal":
            rows += [f" {line}" for line in new[start:end]]
        else:
            rows += [*(f"-{line}" for line in old[old_start:old_end]), *(f"+{line}" for line in new[start:end])]
    return {"tests": tests, "change": "".join(_ended(rows))}


def _ended(lines: list[str]) -> list[str]:
    return [line.removesuffix("\n") + "\n" for line in lines]


def screen_findings(people: People, found: Mapping[str, Sequence[Mark]]) -> Iterator[Finding]:
    """A person can vouch for what was meant: a key made for a test, say."""
    for path, marks in found.items():
        for code in dict.fromkeys(mark.code for mark in marks):
            own = [mark for mark in marks if mark.code == code]
            lines = "\n".join(f"{mark.shown} {short(mark.identity)}" for mark in own)
            kind: Kind = "text"
            mending = "remove it"
            if code == Code.SECRET_FOUND:
                kind, mending = "secret", "remove it from the branch's history, and revoke it"
            request = Request(kind, path, digest("input", [mark.identity for mark in own]), lines)
            for finding in people.ask(request, f"line {own[0].line} holds {own[0].what}", path=path, code=code):
                yield replace(finding, remedy=f"{mending}; or if it is meant, {finding.remedy}", output=lines)
