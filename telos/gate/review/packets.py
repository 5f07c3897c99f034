"""Which packets count: signed, from a real and distinct call, cold, and covering all that was to be reviewed."""

import hmac
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

from telos.gate.ledger.events import Reviewed
from telos.gate.ledger.evidence import Run
from telos.gate.ledger.history import History
from telos.gate.policy import Policy
from telos.merkle_dag.hashing import packet_hmac
from telos.merkle_dag.plan import Plan

from .judgment import Packet, Sent, Stage

DOCUMENT = "document:"
REQUEST = "idea"
# From this version of the rules on, a review counts only if the seat was shown the request.
_SHOWS_THE_REQUEST = 3
_PLACEHOLDER = re.compile(
    r"(?i)((msg|resp|chatcmpl|response)[-_]?)?"
    r"(none|null|nil|n/?a|unknown|undefined|placeholder|todo|tbd|id|string|test|fake|dummy|mock|x+|0{4,}[-0]*|[-_.?]*|<.*>|\{.*\})"
)


def request_sent(history: History) -> tuple[Sent, ...]:
    """The item of a manifest for the user's request, if the run began with one."""
    if REQUEST not in history.opened.inputs:
        return ()
    return (Sent("request", "request", history.opened.inputs[REQUEST]),)


def is_placeholder(response_id: str) -> bool:
    return _PLACEHOLDER.fullmatch(response_id.strip()) is not None


@dataclass(frozen=True)
class Council:
    """The packets about one plan. `secrets` holds the seats' secrets that are at hand, which in CI is none."""

    policy: Policy
    plan: Plan
    history: History
    secrets: Mapping[str, bytes]

    def said(self, stage: Stage, work: str = "") -> list[tuple[int, Packet]]:
        """Every packet on the subject, whether or not it counts. Any of them can stop the plan."""
        own = [(seq, review.packet) for seq, review in self.history.reviews]
        every = [*((0, packet) for packet in self.history.refusals), *own]
        return [(seq, p) for seq, p in every if (p.plan, p.stage, p.work) == (self.plan.hash, stage, work)]

    def fault(self, review: Reviewed) -> str | None:
        packet, call = review.packet, review.packet.call
        seat, secret = self.policy.seat(call.seat), self.secrets.get(call.seat)
        if packet.run != self.history.run:
            return "it was made for another run"
        if seat is None or seat.provider != call.provider:
            return "the policy's seat has another provider"
        if secret and not hmac.compare_digest(packet_hmac(secret, packet).encode(), review.hmac.encode()):
            return "its HMAC does not match the seat's secret"
        if packet.manifest not in self.history.manifests:
            return "the ledger does not say what the seat was sent"
        if is_placeholder(call.response_id) or not call.model.strip():
            return "it has no response id or no model"
        # This also keeps a review cold: a call that made the plan cannot be one that reviews it.
        if call.provider != "rules" and self.history.response_ids[call.response_id] > 1:
            return "its response id was used twice in the run"
        return None

    def valid(self, seat: str, stage: Stage, work: str = "", after: int = 0) -> list[Packet]:
        return [
            packet
            for seq, review in self.history.reviews
            if seq > after
            and ((packet := review.packet).call.seat, packet.plan, packet.stage, packet.work)
            == (seat, self.plan.hash, stage, work)
            and self.fault(review) is None
        ]

    def has_covered(
        self, seat: str, packets: Iterable[Packet], changed: Iterable[str], withheld: Container[str] = ()
    ) -> bool:
        """Whether the packets' manifests hold, between them, every piece of all that the seat had to see."""
        pieces: dict[tuple[str, str, str, int], set[int]] = defaultdict(set)
        for packet in packets:
            for sent in self.history.manifests[packet.manifest]:
                pieces[sent.kind, sent.name, sent.hash, sent.pieces].add(sent.piece)
        whole = {key[:3] for key, seen in pieces.items() if seen == set(range(key[3]))}
        needed = {("plan", "plan", self.plan.hash)}
        if not self.policy.is_model(seat):
            return needed <= whole
        needed |= {("test", path, entry.hash) for path, entry in self.plan.files.items() if path not in withheld}
        needed |= {
            ("document", name.removeprefix(DOCUMENT), hashed)
            for name, hashed in self.history.opened.inputs.items()
            if name.startswith(DOCUMENT)
        }
        if self.history.opened.rules >= _SHOWS_THE_REQUEST:
            needed |= {(sent.kind, sent.name, sent.hash) for sent in request_sent(self.history)}
        return needed <= whole and set(changed) <= {name for kind, name, _ in whole if kind == "diff"}

    def has_answered(self, seat: str, after: int = 0) -> bool:
        changed = []
        if self.plan.is_from_diff:
            changed = [path for task in self.plan.tasks for path in task.writes]
        return self.has_covered(seat, self.valid(seat, "review", after=after), changed)

    def model_reviewers(self) -> tuple[str, ...]:
        return tuple(seat for seat in self.policy.reviewers if self.policy.is_model(seat) and self.has_answered(seat))


def council_of(policy: Policy, run: Run) -> Council:
    return Council(policy, run.plan, run.history, run.secrets)
