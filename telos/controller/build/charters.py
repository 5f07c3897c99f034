"""What a brief adds for a standing worker: its charter, its own recent record, and people's answers to questions."""

from collections.abc import Iterator

from telos.council.prompts import data
from telos.gate.ledger.events import Failed, Settled
from telos.proposal.run import OpenRun

_RECENT = 10


def charter_lines(run: OpenRun, worker: str) -> Iterator[str]:
    charter = run.project.charter(worker)
    if not charter:
        return
    yield f"Your charter, from this repository's owners:\n{charter}"
    if rows := list(_earlier_attempts(run, worker)):
        yield data("your recent attempts in other runs", "\n".join(rows[-_RECENT:]))


def _earlier_attempts(run: OpenRun, worker: str) -> Iterator[str]:
    for journal in run.project.store.journals():
        history = journal.history
        if history.run == run.history.run:
            continue
        for _, _, event in history.records:
            if isinstance(event, Failed) and event.worker == worker:
                yield f"run {history.run}, task {event.task}: {event.code}"
            elif isinstance(event, Settled) and event.worker == worker:
                yield f"run {history.run}, task {event.task}: settled"


def answered_questions(run: OpenRun, task: str) -> Iterator[str]:
    for asked in run.history.questions:
        if asked.task != task:
            continue
        for name, answer in run.people.latest(asked.request(run.history.run)).items():
            yield data(f"a question, and {name}'s answer", f"{asked.question}\n{answer.decision}: {answer.reason}")
