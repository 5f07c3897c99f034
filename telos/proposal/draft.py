"""The shape of a planner's answer."""

from collections.abc import Collection
from typing import Annotated, Literal

import msgspec

from telos.gate.ledger.events import Objection
from telos.languages.registry import RUNNERS
from telos.merkle_dag import limits
from telos.merkle_dag.hashing import Shape, short
from telos.merkle_dag.plan import Ask, Command, Obligation, PlanSource, Task
from telos.workspace.storage.keys import redacted

from .run import OpenRun

_QUESTIONS = 10


class DraftFile(Shape, frozen=True):
    path: str
    content: str
    executable: bool = False
    append: bool = False


class DraftSuite(Shape, frozen=True):
    runner: Annotated[str, msgspec.Meta(extra_json_schema={"enum": sorted(RUNNERS)})]
    command: Command
    cwd: str = ""


class Closing(Shape, frozen=True):
    id: str
    state: Literal["resolved", "superseded", "withdrawn"]


class Draft(Shape, frozen=True):
    """A planner's answer: a plan, what it wants to see first, or what it must ask the user."""

    read: tuple[str, ...] = ()
    search: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()
    goal: str = ""
    asks: tuple[Ask, ...] = ()
    tasks: tuple[Task, ...] = ()
    files: tuple[DraftFile, ...] = ()
    retires: tuple[str, ...] = ()
    suites: tuple[DraftSuite, ...] = ()
    obligations: tuple[Obligation, ...] = ()
    objections: tuple[Objection, ...] = ()
    closed: tuple[Closing, ...] = ()
    reason: str = ""


def closings(answer: Draft, standing: Collection[str]) -> dict[str, Literal["resolved", "superseded", "withdrawn"]]:
    """What the answer says of the open objections, which it may name by their short ids."""
    return {i: closing.state for closing in answer.closed for i in standing if closing.id in (i, short(i))}


def drafted_source(run: OpenRun, answer: Draft) -> PlanSource:
    fields = {
        name: value for name, value in msgspec.to_builtins(answer).items() if name in PlanSource.__struct_fields__
    }
    return msgspec.convert({"goal": run.history.opened.title, "tasks": (), **fields}, PlanSource)


def questions_of(answer: Draft) -> tuple[str, ...]:
    return tuple(for_the_ledger(each) for each in answer.questions[:_QUESTIONS] if each.strip())


def for_the_ledger(text: str) -> str:
    return redacted(text).strip()[: limits.QUESTION_CHARS].encode(errors="replace").decode()
