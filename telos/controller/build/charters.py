"""What a brief adds for a standing worker: its charter, its own recent record, and people's answers to questions."""

from collections.abc import Iterator

from telos.council.prompts import data
from telos.gate.ledger.events import Failed, Settled
from telos.proposal.run import OpenRun

_RECENT = 10


def charter_lines(run: OpenRun, worker: str) -> Iterator[str]:
    if charter := run.project.charter(worker):
        yield f"Your charter, from this repository's owners:\n{charter}"
        earlier = (
            journal.history for journal in run.project.store.journals() if journal.history.run != run.history.run
        )
        rows = [
            f"run {history.run}, task {event.task}: {event.code if isinstance(event, Failed) else 'settled'}"
            for history in earlier
            for _, _, event in history.records
            if isinstance(event, Failed | Settled) and event.worker == worker
        ]
        yield from [data("your recent attempts in other runs", "\n".join(rows[-_RECENT:]))] if rows else ()


def answered_questions(run: OpenRun, task: str) -> Iterator[str]:
    for asked in (asked for asked in run.history.questions if asked.task == task):
        for name, answer in run.people.latest(asked.request(run.history.run)).items():
            yield data(f"a question, and {name}'s answer", f"{asked.question}\n{answer.decision}: {answer.reason}")
