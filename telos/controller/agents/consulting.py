"""Puts a question or a plan to seats outside any run. Nothing is recorded, and no answer authorizes anything."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec.structs import asdict, replace

from telos.connectors.wire import Schema, wire_schema
from telos.controller import runs
from telos.controller.certify.pipeline import rehearsal
from telos.council import prompts
from telos.council.asking import Asker
from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.ledger.events import Opened
from telos.gate.review.judgment import Call, Packet
from telos.gate.verdict import Verdict, status_of
from telos.merkle_dag import limits
from telos.merkle_dag.documents import parse
from telos.proposal.plans import load_plan, rule_findings
from telos.proposal.review import review
from telos.proposal.review_round import ReviewRound
from telos.proposal.run import OpenRun
from telos.verifier.change import Change
from telos.verifier.opening import Where, open_project, silent
from telos.verifier.outcome import as_verdict
from telos.workspace.git import refs

_FREE_TEXT = {"type": "object", "properties": {"answer": {"type": "string"}}}


class Answered(Verdict, frozen=True, kw_only=True):
    """`id`, `model`, `output` and `usage` are what a command seat prints, so another telos can route a seat here."""

    id: str
    model: str
    output: Any
    usage: dict[str, int]
    provenance: Call


class Heard(Verdict, frozen=True, kw_only=True):
    reviews: tuple[Packet, ...]


@as_verdict
def ask_seat(seat: str, prompt: str, schema: Schema | None = None, role: str = "ask", *, where: Where = ".") -> Verdict:
    """Gives an `Answered`, whose output fits `schema`."""
    shape = _shape_of(schema or _FREE_TEXT)
    with open_project(where, None, silent, writes=False, needs_policy=False) as real:
        project, keys = rehearsal(real)
        opened = Opened("idea", "A question", os.urandom(16).hex(), project.base, project.base, {}, "", ())
        asker = Asker(project, project.store.open_run(keys.seed, opened, kept={}))
        most = asker.seat(seat).prompt_chars
        if not prompt.strip() or len(prompt) > most:
            raise Invalid(Code.USAGE, "the prompt", [f"it must have 1 to {most:,} characters"], "mend it")
        own = "Answer in the JSON form that is asked for."
        # For this role `Asker` expects the charter to be in the worker's brief, but a caller's prompt lacks it.
        if role == "work" and (charter := project.charter(seat)):
            own = f"{prompts.prompt('standing', charter=charter)}\n\n{own}"
        _, call = asker.ask(seat, role, prompt, own, shape)
        # The text is read again because the checked answer has lost its nulls.
        output = parse(asker.journal.kept(call.response), toml=False, limit=limits.REPLY_BYTES)
    usage = {"input_tokens": call.input_tokens, "output_tokens": call.output_tokens}
    return Answered(
        merge_status=None, id=call.response_id, model=call.model, output=output, usage=usage, provenance=call
    )


def _shape_of(schema: Schema) -> Any:
    """A type that stands for a caller's schema. The wire form has no references, so checking it fetches nothing."""
    remedy = "give the JSON Schema of an object with named, typed properties"
    try:
        wire = wire_schema(schema)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Invalid(Code.USAGE, "the schema", [f"it cannot be sent to a model: {error}"[:300]], remedy) from None
    if wire.get("type") != "object":
        raise Invalid(Code.USAGE, "the schema", ["it is not that of an object"], remedy)
    return Annotated[dict[str, Any], msgspec.Meta(extra_json_schema=_nulls_optional(wire))]


def _nulls_optional(node: Schema) -> Schema:
    """Makes the fields that may be null optional, because `Asker` drops an answer's nulls before it checks it."""
    if "properties" in node:
        fields = {name: _nulls_optional(field) for name, field in node["properties"].items()}
        needed = [name for name, f in fields.items() if all(c.get("type") != "null" for c in f.get("anyOf", [f]))]
        return node | {"properties": fields, "required": needed}
    if "anyOf" in node:
        return node | {"anyOf": [_nulls_optional(choice) for choice in node["anyOf"]]}
    if "items" in node:
        return node | {"items": _nulls_optional(node["items"])}
    return node


@as_verdict
def checkpoint(plan: Path, *, where: Where = ".") -> Verdict:
    """What the rules say of a plan. It calls no model, and decides nothing."""
    with _rehearsed(where, plan) as run:
        findings = rule_findings(run.project.objects, run.start, run.plan)
        ReviewRound(run, "review").hear_rules("agy", findings)
        verdict = Verdict(merge_status=None, plan_hash=run.plan.hash, findings=tuple(findings))
        if findings:
            verdict = replace(verdict, merge_status=status_of(findings))
        return _heard(run, verdict)


@as_verdict
def council_review(plan: Path, *, where: Where = ".") -> Verdict:
    """The cold review that `propose` would give a plan."""
    with _rehearsed(where, plan) as run:
        return _heard(run, runs.stopped(run, review(run).findings))


@contextmanager
def _rehearsed(where: Where, plan: Path) -> Iterator[OpenRun]:
    with open_project(where, None, silent, writes=False, needs_policy=False) as real:
        project, keys = rehearsal(real)
        head = refs.revision(project.git, "HEAD")
        compiled = load_plan(project.objects, project.code_of(head), plan)
        yield runs.attach(project, runs.start(Change.of(project, head), keys, head, compiled, {}), keys)


def _heard(run: OpenRun, verdict: Verdict) -> Heard:
    notes = (*verdict.notes, "nothing was recorded; only `propose` makes a run that can be built")
    packets = tuple(event.packet for _, event in run.history.reviews)
    return Heard(**asdict(replace(verdict, run=None, notes=notes)), reviews=packets)
