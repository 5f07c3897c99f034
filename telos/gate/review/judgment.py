"""What a seat says, and the packet that the wiring puts around it."""

from typing import Literal

from msgspec import field

from telos.gate.policy import RiskClass
from telos.merkle_dag.hashing import Shape, digest

Stage = Literal["review", "breakout"]
EvidenceKind = Literal[
    "test-fails", "artifact-hash", "plan-hash", "provenance", "signature", "schema", "path-policy",
    "file-exists", "file-missing", "file-contains", "file-lacks", "json-equals",
]  # fmt: skip


class ConcernEvidence(Shape, frozen=True):
    """A fault that the controller can reproduce. It is never a script."""

    kind: EvidenceKind
    path: str = ""
    value: str = ""
    pointer: str = ""


class Concern(Shape, frozen=True):
    """`scope` is a task's id, a path, or `plan`. `prove` asks for a test of something."""

    scope: str
    claim: str
    severity: Literal["low", "medium", "high"] = "medium"
    kind: Literal["consideration", "hold", "evidence"] = field(default="consideration", name="class")
    evidence: ConcernEvidence | None = None
    prove: str | None = None

    @property
    def id(self) -> str:
        return digest("concern", [self.scope, self.claim, self.kind, self.evidence, self.prove])


class Judgment(Shape, frozen=True):
    """All that a model supplies to a review."""

    decision: Literal["approve", "revise", "reject"]
    rationale: str
    concerns: tuple[Concern, ...]
    required_edits: tuple[str, ...] = ()
    hard_stops: tuple[str, ...] = ()
    risk: RiskClass | None = None

    @property
    def approves(self) -> bool:
        return self.decision == "approve" and not self.required_edits

    @property
    def raised(self) -> list[Concern]:
        return [*self.concerns, *(Concern("plan", stop, "high", "hold") for stop in self.hard_stops if stop.strip())]


class Call(Shape, frozen=True):
    """The provenance of one answer. `request` and `response` are the hashes of the transcript."""

    seat: str
    provider: str
    model: str
    response_id: str
    request: str
    response: str
    input_tokens: int = 0
    output_tokens: int = 0
    # In dollars, as priced when the call was made.
    cost: float | None = None
    # The hash of the seat's charter, if it has one.
    charter: str = ""


class Sent(Shape, frozen=True):
    """One item of a manifest. A large item is sent in several `pieces`."""

    kind: Literal["request", "plan", "test", "document", "code", "diff", "concern"]
    name: str
    hash: str
    piece: int = 0
    pieces: int = 1


class Packet(Shape, frozen=True):
    """A judgment, bound to a run, a plan and, in a breakout, the tree hash of the `work`."""

    run: str
    plan: str
    stage: Stage
    nonce: str
    manifest: str
    call: Call
    judgment: Judgment
    work: str = ""
    # The paths of the new tests that a breakout offered.
    offered: tuple[str, ...] = ()
