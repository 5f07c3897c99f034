"""The breakout: a seat that did not write the code tries to break it, and may offer a test."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from telos.council import teams
from telos.council.asking import unavailable, understood
from telos.gate.decide import refusal
from telos.gate.errors import Unavailable
from telos.gate.review.breakout import Breakout, breakout
from telos.gate.review.judgment import Packet
from telos.gate.verdict import Finding
from telos.languages.outlines import asserts_something
from telos.merkle_dag.compiler import compile_plan
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.lineage import hashed
from telos.merkle_dag.paths import folders_of, path_problem
from telos.merkle_dag.plan import FileSource, Plan
from telos.merkle_dag.tree import tree_hash

from .disposal import dispose
from .frozen_files import formatted
from .plans import source_of
from .review_round import ReviewRound, pause_at_cap
from .reviewer import Attack, OfferedTest
from .run import OpenRun


def attack(run: OpenRun) -> tuple[Breakout, list[OfferedTest]]:
    """Asks one seat after another until one passes or stops the work, or offers tests."""
    work = run.history.artifacts(run.plan)
    subject = tree_hash(work)
    tree = run.tree_with(work)
    review_round = ReviewRound(run, "breakout", work)
    order = teams.ranked(run.project.policy, "breakout")
    asked: set[str] = set()
    absent: dict[str, Unavailable] = {}
    required = run.project.policy.council.required
    while True:
        dispose(run, "breakout", subject, tree)
        result = breakout(run.council, run.people)
        offers = [test for packet in result.against for test in _offered(run, packet)]
        is_decided = bool(result.seat or result.findings or offers)
        seat = _next_seat(result.eligible, asked, order, required)
        if is_decided or seat is None:
            break
        asked.add(seat)
        absent |= review_round.hear([seat], {})
        pause_at_cap(absent)
    if result.is_required and not is_decided:
        raise next(reversed(absent.values()), unavailable("for the breakout", "none is left to ask", "run this again"))
    run.notes += _notes(result, absent.values(), required)
    return result, offers


def objections_of(result: Breakout) -> Sequence[Finding]:
    """What the breakout holds against the work: its findings, or else the refusals that come with a test."""
    return result.findings or [refusal(packet) for packet in result.against if packet.offered]


def _next_seat(eligible: Iterable[str], asked: set[str], order: list[str], required: Sequence[str]) -> str | None:
    """The best seat that has not been asked. An advisory seat can only be the first one asked."""
    rank = {seat: index for index, seat in enumerate(order)}
    for seat in sorted(set(eligible) - asked, key=lambda seat: rank.get(seat, len(order))):
        if seat in required or (not asked and seat in order):
            return seat
    return None


def _notes(result: Breakout, absences: Iterable[Unavailable], required: Sequence[str]) -> Iterator[str]:
    """Reports the absences and the advisory refusals that did not stop the work."""
    for error in absences:
        if result.seat:
            yield f"{error.message} (another seat was asked)"
        else:
            yield f"{error.message} (it is advisory)"
    for packet in result.against:
        if not packet.offered and packet.call.seat not in required:
            yield f"{refusal(packet).message} (it is advisory)"


def _offered(run: OpenRun, packet: Packet) -> Sequence[OfferedTest]:
    if not packet.offered:
        return ()
    return understood(run.journal.kept(packet.call.response).decode(), Attack).tests


def with_tests(run: OpenRun, offers: Sequence[OfferedTest]) -> Plan | None:
    """The run's plan with the offered tests frozen into it, or None if they make no valid plan."""
    objects = run.project.objects
    plan = run.plan
    built = run.tree_with(run.history.artifacts(plan))
    offered = {offer.path for offer in offers}

    def is_new_test(offer: OfferedTest) -> bool:
        if path_problem(offer.path) or offer.path.endswith("/") or objects.locate(built, offer.path):
            return False
        displaces = any(objects.find(built, f[:-1]) or f[:-1] in offered for f in folders_of(offer.path))
        return not displaces and asserts_something(offer.path, offer.content, "")

    fresh = {offer.path: offer for offer in offers if is_new_test(offer)}
    if not fresh:
        return None
    files = plan.files | {
        path: objects.hashed(objects.write(o.content.encode(), as_path=path)) for path, o in fresh.items()
    }
    added: dict[str, list[str]] = {task.id: [] for task in plan.tasks}
    for path, offer in fresh.items():
        # A test that names no task of the plan goes to the last task.
        added.get(offer.task, added[plan.tasks[-1].id]).append(path)
    tasks = [replace(task, tests=(*task.tests, *added[task.id])) for task in plan.tasks]
    if plan.is_from_diff:
        return hashed(replace(plan, files=files), tasks)
    source = replace(
        source_of(objects, plan, contents=False), tasks=tuple(tasks), files=tuple(FileSource(p, "") for p in files)
    )
    try:
        return formatted(run.linting, run.start, compile_plan(source, files))
    except Malformed:
        return None
