"""All that a ledger can record."""

from typing import Literal

from msgspec import field

from telos.gate.codes import Code
from telos.gate.policy import RiskClass
from telos.gate.requests import Request
from telos.gate.review.judgment import Call, Concern, Packet, Sent, Stage
from telos.gate.verdict import Decision, Finding, Lines, MergeStatus
from telos.merkle_dag.hashing import Shape, digest
from telos.merkle_dag.tree import Artifact, ObjectId

# The version of the rules. It rises with each release whose rules can refuse what the last one passed.
RULES = 3

RunKind = Literal["idea", "plan", "certify"]
Disposition = Literal[
    "verified", "dismissed", "waived", "superseded", "verification-required", "expired-unresolved", "unresolved"
]  # fmt: skip


class _Event(Shape, frozen=True, tag_field="type"):
    """Each kind of record gives its own tag, which is part of the stored format and outlives any renaming."""


class Opened(_Event, frozen=True, tag="opened"):
    """The first record. `base` is the merge base and `start` the commit that the work began from."""

    kind: RunKind
    title: str
    nonce: str
    base: ObjectId
    start: ObjectId
    # The hashes of the idea, the documents, the constraints and the policy, as given.
    inputs: dict[str, str]
    previous: str = ""
    protected: tuple[str, ...] = ()
    # The version of the rules that the run was opened under.
    rules: int = 1


class Objection(Shape, frozen=True):
    scope: str
    claim: str
    evidence: str = ""

    @property
    def id(self) -> str:
        return digest("objection", [self.scope, self.claim, self.evidence])


class Drafted(_Event, frozen=True, tag="drafted"):
    """A planning call. With a `candidate`, the seat answered for the plan of that hash."""

    call: Call
    candidate: str = ""
    workshop: bool = False
    raised: tuple[Objection, ...] = ()
    closed: dict[str, Literal["resolved", "superseded", "withdrawn"]] = field(default_factory=dict)
    # The earlier calls of the same turn, in which the seat read the code or gave an invalid plan.
    lookups: tuple[Call, ...] = ()
    # What it asks the user, in the place of a plan.
    questions: tuple[str, ...] = ()
    # Why it revised the plan.
    reason: str = ""


class Clarified(_Event, frozen=True, tag="clarified"):
    """The user's answer. If it is a plain yes, `accepted` are the things asked that the plan may leave out."""

    question: str
    answer: str
    accepted: tuple[str, ...] = ()


class Planned(_Event, frozen=True, tag="planned"):
    """From here on, this is the run's plan. `proofs` lists its tests and checks.

    A plan that only adds tests has a `fallback`: the plan to return to if the review refuses those tests.
    """

    plan: str
    frozen: tuple[Artifact, ...] = ()
    proofs: tuple[str, ...] = ()
    fallback: str = ""


class Tracked(Shape, frozen=True):
    """A concern and where it stands. `since` is the number of the record that last changed that."""

    concern: Concern
    seat: str
    model: str
    stage: Stage
    state: Disposition | Literal["open"] = "open"
    since: int = 0
    # Set for a hold: the paths that it is about, and its terms.
    paths: tuple[str, ...] = ()
    risk: RiskClass | None = None
    until: float = 0
    second_reviewer: bool = False


class Carried(_Event, frozen=True, tag="carried"):
    """What this controller's earlier runs said of the current plan, or of the paths that it writes."""

    concerns: tuple[Tracked, ...] = ()
    refusals: tuple[Packet, ...] = ()


class Briefed(_Event, frozen=True, tag="briefed"):
    """What reviewers were sent, in a record of its own. A packet names it by hash."""

    manifest: tuple[Sent, ...]


class Reviewed(_Event, frozen=True, tag="reviewed"):
    """`manifest` is what the seat was sent, unless an earlier record has that. In `lookups` it read the code."""

    packet: Packet
    hmac: str
    manifest: tuple[Sent, ...] = ()
    lookups: tuple[Call, ...] = ()


class Held(_Event, frozen=True, tag="held"):
    concern: str
    paths: tuple[str, ...]
    risk: RiskClass
    until: float
    team: str = ""
    second_reviewer: bool = False


class Disposed(_Event, frozen=True, tag="disposed"):
    """`subject` is the plan, or in a breakout the work, that the concern was checked against."""

    concern: str
    state: Disposition
    subject: str
    detail: str = ""
    risk: RiskClass | None = None
    team: str = ""


class Decided(_Event, frozen=True, tag="decided"):
    plan: str
    decision: Decision


class Claimed(_Event, frozen=True, tag="claimed"):
    """A lease on a task, or its renewal. With no `until` it is a build's, and lasts while that build lives."""

    task: str
    holder: str
    until: float | None = None
    # The hash of the holder's charter, if it has one.
    charter: str = ""


class Released(_Event, frozen=True, tag="released"):
    task: str
    holder: str


class Asked(_Event, frozen=True, tag="asked"):
    """A worker's question to a person."""

    task: str
    holder: str
    question: str

    def request(self, run: str) -> Request:
        return Request("question", f"{run} {self.task}", "", f"{self.holder} asks: {self.question}")


class Failed(_Event, frozen=True, tag="failed"):
    """An attempt that did not settle, or a settlement withdrawn. `log` is the hash of what the worker is told."""

    task: str
    effective: str
    worker: str
    code: Code
    log: str
    calls: tuple[Call, ...] = ()


class Settled(_Event, frozen=True, tag="settled"):
    task: str
    effective: str
    worker: str
    artifacts: tuple[Artifact, ...]
    # Some of the task's tests that failed before the work.
    failed_before: tuple[str, ...] = ()
    calls: tuple[Call, ...] = ()


class Judged(_Event, frozen=True, tag="judged"):
    """How a command ended. It is a record for people and for replay; no verdict rests on it."""

    status: MergeStatus | None
    findings: tuple[Finding, ...] = ()
    # The base's tip at the time.
    base: ObjectId | None = None
    lines: Lines | None = None


class Closed(_Event, frozen=True, tag="closed"):
    """The last record, so that a cut-off tail shows."""

    plan: str


Event = (
    Opened | Drafted | Planned | Carried | Briefed | Reviewed | Held | Disposed | Decided | Failed | Settled | Judged
    | Claimed | Released | Asked | Clarified | Closed
)  # fmt: skip
