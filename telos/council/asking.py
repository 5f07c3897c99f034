"""Asks a seat, a bounded number of times, and keeps the answer so that it is never paid for twice."""

import time
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

import msgspec

from telos.connectors import faults, router
from telos.connectors.protocol import NoAnswer, Question, Reply
from telos.gate.codes import Code
from telos.gate.errors import Unavailable
from telos.gate.policy import Seat
from telos.gate.review.judgment import Call
from telos.gate.review.packets import is_placeholder
from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed, checked, parse, schema_of
from telos.merkle_dag.hashing import canonical, digest, short
from telos.verifier.project import Project
from telos.workspace.storage.home import locked, write_whole
from telos.workspace.storage.keys import redacted, without_own_secrets
from telos.workspace.storage.store import Journal

from .metering import Meter
from .prompts import data, prompt

T = TypeVar("T")


def unavailable(seat: str, cause: str, remedy: str) -> Unavailable:
    return Unavailable(Code.SEAT_UNAVAILABLE, f"the seat {seat} gave no answer: {cause}", remedy)


class _Kept(msgspec.Struct, array_like=True):
    """A reply, the hash of the request that drew it, and what all the attempts at it cost."""

    request: str
    reply: Reply
    cost: float | None = None


@dataclass(frozen=True)
class Asker:
    project: Project
    journal: Journal

    def seat(self, name: str) -> Seat:
        return self.project.policy.seat(name) or Seat()

    def require(self, name: str) -> None:
        if variable := router.missing_key(self.seat(name)):
            raise unavailable(
                name, f"{variable} is not set", f"set {variable}, or take {name} off the council in telos.toml"
            )

    def ask(self, name: str, role: str, shared: str, own: str, shape: type[T]) -> tuple[T, Call]:
        """Reuses a stored answer that the ledger does not have yet. Once it is recorded, the seat is asked anew."""
        # A worker's brief has the charter already.
        if role != "work" and (charter := self.project.charter(name)):
            own = f"{prompt('standing', charter=charter)}\n\n{own}"
        question = Question(role, redacted(shared), redacted(own), schema_of(shape))
        for turn in count():
            kept = self.journal.folder / "replies" / short(digest("cache", [name, self.seat(name), question, turn]))
            if not kept.exists():
                write_whole(kept, canonical(self._obtain(name, question, shape, kept.name)))
            request, reply, cost = msgspec.structs.astuple(msgspec.json.decode(kept.read_bytes(), type=_Kept))
            if not self.journal.history.response_ids[reply.response_id]:
                break
        response = self.journal.keep(reply.text.encode())
        provenance = (self.seat(name).provider or "", reply.model[:200], reply.response_id)
        usage = (reply.input_tokens, reply.output_tokens, cost)
        call = Call(name, *provenance, request, response, *usage, self.project.charter_hash(name))
        return understood(reply.text, shape), call

    def _obtain(self, name: str, question: Question, shape: type[T], turn: str) -> _Kept:
        self.require(name)
        own = question.own
        subject = f"seat {name}"
        meter = Meter(self.project, self.journal.history.run)
        for attempt in range(1, limits.ASKS + 1):
            activity = question.role
            if attempt > 1:
                activity += f", try {attempt}"
            self.project.progress(subject, activity, False)
            try:
                reply = meter.ask(name, question)
                reply = msgspec.structs.replace(reply, text=without_own_secrets(reply.text))
                understood(reply.text, shape)
                self._claim_id(reply.response_id, turn)
            except Malformed as error:
                correction = prompt("again", problems=data("faults", "\n".join(error.problems)[:2000]))
                question = msgspec.structs.replace(question, own=f"{own}\n\n{correction}")
                fault = NoAnswer(
                    f"its answer does not fit the schema: {str(error)[:500]}", "try again, or use another model", 0
                )
            except NoAnswer as error:
                fault = error
            else:
                self.project.progress(subject, f"{question.role} answered", True)
                request = self.journal.keep(canonical({"role": question.role, "prompt": question.prompt}))
                return _Kept(request, reply, meter.cost)
            if fault.wait is None or attempt == limits.ASKS:
                break
            time.sleep(faults.pause_after(fault, attempt))
        self.project.progress(subject, "no answer", True)
        raise unavailable(name, fault.cause, fault.remedy)

    def _claim_id(self, response_id: str, turn: str) -> None:
        remedy = "use a server that gives each response an id of its own"
        if is_placeholder(response_id) or len(response_id) > 500 or not response_id.isprintable():
            raise NoAnswer("it gave no real response id", remedy, 0)
        claim = self.journal.folder / "response-ids" / short(digest("cache", response_id))
        with locked(self.journal.folder):
            if self.journal.history.response_ids[response_id] or (claim.exists() and claim.read_text() != turn):
                raise NoAnswer(f"its response id {response_id!r} was used before in this run", remedy, 0)
            write_whole(claim, turn.encode())


def understood(text: str, shape: type[T]) -> T:
    return checked(_without_nulls(parse(text.encode(errors="replace"), toml=False, limit=limits.REPLY_BYTES)), shape)


def _without_nulls(value: Any) -> Any:
    """Strict schemas make a model spell out every field, and null is how it leaves one out."""
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return [_without_nulls(inner) for inner in value]
    return value
