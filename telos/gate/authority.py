"""What the policy lets each seat do, and how many must agree."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from telos.merkle_dag.paths import matcher
from telos.merkle_dag.tree import tree_hash

from .codes import Code
from .facts import Facts
from .ledger.evidence import Run
from .policy import RISK_CLASSES, Action, Policy, Quorum, is_current
from .requests import People, Request
from .review.packets import Council
from .review.risk import risk_in
from .verdict import Finding

# The worker of a run that certifies finished work. It is no seat, so grants do not speak of it.
AUTHOR = "author"


def denial(policy: Policy, name: str, action: Action, paths: Iterable[str], at: float) -> str | None:
    """Why `name` may not do that to these paths at that time, or None if it may.

    A name that has grants may do only what they allow. A name that has none may plan and review. It may also build,
    but only while the policy has no grants at all.
    """
    own = [grant for grant in policy.grants if grant.seat == name]
    if not own and (not policy.grants or action != "build"):
        return None
    try:
        fitting = [matcher(grant.paths) for grant in own if action in grant.actions and is_current(grant.until, at)]
        outside = [path for path in paths if not any(fits(_as_a_file(path)) for fits in fitting)]
    except Exception as error:
        return f"the grants of {name} could not be checked: {error}"
    if outside:
        return f"{name} has no current grant to {action} {', '.join(outside[:5])}"
    return None


def _as_a_file(path: str) -> str:
    """A folder is granted only if any file in it would be, so it is tried as a file that no pattern can name."""
    if path.endswith("/"):
        return path + "\0"
    return path


def people_at(policy: Policy, facts: Facts) -> People:
    """The people, under a policy that has lost the keys past their last day."""
    if facts.now is None:
        return People(policy, facts.answers)
    return People(policy.as_of(facts.now), facts.answers)


def undated_findings(policy: Policy, runs: Iterable[Run], facts: Facts) -> Iterator[Finding]:
    """Without the time, nothing can be said of what a key with a last day signed, be it an approval or a rejection."""
    if facts.now is not None:
        return
    used = {answer.key for answer in facts.answers}
    for run in runs:
        used |= run.history.signers
    for name, signer in policy.signers.items():
        if signer.until and signer.identity in used:
            message = f"the key of {name} signs until {signer.until}, and the facts do not give the time"
            yield Finding(Code.TIME_UNAVAILABLE, message, "give `Facts` the time as `now`, in seconds since 1970")


def grant_findings(council: Council) -> Iterator[Finding]:
    """The planners and the required reviewers had the grants for this plan when it was made."""
    policy, history = council.policy, council.history
    if not policy.grants:
        return
    acts: set[tuple[str, Action]] = {(draft.call.seat, "plan") for draft in history.drafts}
    acts |= {(seat, "review") for seat in policy.council.required if policy.is_model(seat)}
    for name, action in sorted(acts):
        if cause := denial(policy, name, action, council.plan.paths, history.records[history.plans[-1][0]].at):
            yield Finding(Code.NOT_AUTHORIZED, cause, "have an owner widen the grant, or narrow the plan")


def builder_findings(policy: Policy, run: Run) -> Iterator[Finding]:
    if not policy.grants or run.plan.is_from_diff:
        return
    for settled in run.settlements.values():
        at = run.history.records[run.history.settled[settled.effective][0]].at
        if cause := denial(policy, settled.worker, "build", (artifact.path for artifact in settled.artifacts), at):
            yield Finding(Code.NOT_AUTHORIZED, cause, "have a seat with that grant build it", settled.task)


def quorum(council: Council) -> Quorum:
    """The highest numbers that the policy asks for at the plan's risk class or below."""
    policy = council.policy
    rules = policy.quorum
    if any(rule.risk != RISK_CLASSES[0] for rule in rules):
        rank = RISK_CLASSES.index(risk_in(policy, council.plan, council.history))
        rules = tuple(rule for rule in rules if RISK_CLASSES.index(rule.risk) <= rank)
    return Quorum(
        providers=max((r.providers for r in rules), default=0), people=max((r.people for r in rules), default=1)
    )


def in_quorum(people: People, councils: Iterable[Council]) -> People:
    return replace(people, needed=max((quorum(council).people for council in councils), default=1))


def missing_providers(council: Council) -> tuple[int, list[str]]:
    """How many more providers must approve, and the seats that have yet to answer and could."""
    policy, needed = council.policy, quorum(council).providers
    if not needed:
        return 0, []
    at = council.history.records[council.history.plans[-1][0]].at
    seats = [
        s for s in policy.reviewers if policy.is_model(s) and not denial(policy, s, "review", council.plan.paths, at)
    ]
    against = {packet.call.seat for _, packet in council.said("review") if not packet.judgment.approves}
    provider = {name: (seat.provider, seat.base_url) for name in seats if (seat := policy.seat(name))}
    approving = {provider[name] for name in seats if name not in against and council.has_answered(name)}
    return max(0, needed - len(approving)), [s for s in seats if s not in against and provider[s] not in approving]


def merge_findings(people: People, runs: Iterable[Run]) -> Iterator[Finding]:
    """From the policy's risk class up, a person signs for the whole of what each run changes."""
    floor = people.policy.merge.person_from
    if floor is None:
        return
    for run in runs:
        risk = risk_in(people.policy, run.plan, run.history)
        if RISK_CLASSES.index(risk) >= RISK_CLASSES.index(floor):
            listed = "\n".join(sorted(artifact.path for artifact in run.artifacts))
            request = Request("merge", tree_hash(run.artifacts), "", f"{run.plan.goal}\n{listed}")
            yield from people.ask(request, f"a change of {risk} risk needs a person's signature to merge")
