"""The breakout: a seat that did not write the code tries to break it, and may offer a test."""

from collections.abc import Sequence

from msgspec.structs import replace

from telos.council import teams
from telos.council.asking import unavailable, understood
from telos.gate.decide import refusal
from telos.gate.errors import Unavailable
from telos.gate.review.breakout import Breakout, breakout
from telos.gate.review.judgment import Packet
from telos.languages.outlines import asserts_something
from telos.merkle_dag.compiler import compile_plan
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.lineage import hashed
from telos.merkle_dag.paths import folders_of, path_problem
from telos.merkle_dag.plan import FileSource, Plan
from telos.merkle_dag.tree import tree_hash

from .disposal import dispose
from .plans import source_of
from .review_round import Attack, OfferedTest, ReviewRound, pause_at_cap
from .run import OpenRun


def attack(run: OpenRun) -> tuple[Breakout, list[OfferedTest]]:
    """Asks one seat after another until one passes or stops the work, or offers tests."""
    work = run.history.artifacts(run.plan)
    subject, tree, review_round = tree_hash(work), run.tree_with(work), ReviewRound(run, "breakout", work)
    order, asked = teams.ranked(run.project.policy, "breakout"), set[str]()
    absent: dict[str, Unavailable] = {}
    required = run.project.policy.council.required
    while True:
        dispose(run, "breakout", subject, tree)
        result = breakout(run.council, run.people)
        offers = [test for packet in result.against for test in _offered(run, packet)]
        waiting = sorted(
            set(result.eligible) - asked, key=lambda seat: order.index(seat) if seat in order else len(order)
        )
        # Once one advisory seat has had its try, the job falls to a required one.
        waiting = [seat for seat in waiting if seat in required or (not asked and seat in order)]
        if result.seat or result.findings or offers or not waiting:
            break
        asked.add(waiting[0])
        absent |= review_round.hear(waiting[:1], {})
        pause_at_cap(absent)
    if result.is_required and not (result.seat or result.findings or offers):
        raise next(reversed(absent.values()), unavailable("for the breakout", "none is left to ask", "run this again"))
    aside = "another seat was asked" if result.seat else "it is advisory"
    run.notes += [f"{error.message} ({aside})" for error in absent.values()]
    unproven = (packet for packet in result.against if not packet.offered and packet.call.seat not in required)
    run.notes += [f"{refusal(packet).message} (it is advisory)" for packet in unproven]
    return result, offers


def _offered(run: OpenRun, packet: Packet) -> Sequence[OfferedTest]:
    return understood(run.journal.kept(packet.call.response).decode(), Attack).tests if packet.offered else ()


def with_tests(run: OpenRun, offers: Sequence[OfferedTest]) -> Plan | None:
    """The run's plan with the offered tests frozen into it, or None if they make no valid plan."""
    objects, plan = run.project.objects, run.plan
    built = run.tree_with(run.history.artifacts(plan))
    ids = [task.id for task in plan.tasks]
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
    tasks = [
        replace(
            task,
            tests=(*task.tests, *(p for p, o in fresh.items() if task.id == (o.task if o.task in ids else ids[-1]))),
        )
        for task in plan.tasks
    ]
    if plan.is_from_diff:
        return hashed(replace(plan, files=files), tasks)
    source = replace(
        source_of(objects, plan, contents=False), tasks=tuple(tasks), files=tuple(FileSource(p, "") for p in files)
    )
    try:
        return compile_plan(source, files)
    except Malformed:
        return None
