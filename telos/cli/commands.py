"""One function for each command. Each imports what it needs, and returns the exit status."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from telos.gate.codes import Code
from telos.gate.verdict import Verdict
from telos.merkle_dag.hashing import short

from .output import EXIT, conclude, finding_lines, print_json, say
from .progress import shown_progress
from .text import harmless, one_line


def _next(verdict: Verdict, again: str, when_ready: str) -> str:
    if verdict.merge_status in ("ready", None):
        return when_ready if verdict.assurance or verdict.decision else ""
    if all(finding.awaits_person for finding in verdict.findings):
        requests = [short(finding.request or "") for finding in verdict.findings]
        return f"`telos approve {' '.join(requests[:50])} --reason TEXT`, then `{again}`"
    return "" if verdict.merge_status == "error" or not again else f"mend the above, then `{again}`"


def _judged(verdict: Verdict, args: Namespace, when_ready: str) -> int:
    from .annotations import announce

    announce(verdict)
    repeated = ("base", "rev", "out", "executor")
    options = (f" --{name} {value}" for name in repeated if (value := getattr(args, name, None)))
    again = f"telos {args.command}{''.join(options)}{_port_options(args)}"
    return conclude(verdict, args.json, next_step=_next(verdict, again, when_ready))


def _port_options(args: Namespace) -> str:
    return "".join(f" --host-port {port}" for port in args.host_ports)


def check(args: Namespace) -> int:
    from telos.controller.certify.certify import check

    with shown_progress() as progress:
        verdict = check(
            base=args.base, rev=args.rev, executor=args.executor, host_ports=args.host_ports, progress=progress
        )
    ready = "`telos certify` signs this as evidence for CI (after `telos init`, once)"
    return _judged(verdict, args, ready)


def certify(args: Namespace) -> int:
    from telos.controller.certify.certify import certify

    with shown_progress() as progress:
        verdict = certify(
            base=args.base,
            goal=args.goal,
            rev=args.rev,
            out=args.out,
            executor=args.executor,
            host_ports=args.host_ports,
            progress=progress,
        )
    ready = "" if args.out else "push the branch; `telos verify` checks it in CI"
    return _judged(verdict, args, ready)


def verify(args: Namespace) -> int:
    from telos.verifier.verify import verify

    with shown_progress() as progress:
        verdict = verify(
            base=args.base, rev=args.rev, executor=args.executor, host_ports=args.host_ports, progress=progress
        )
    return _judged(verdict, args, "")


def _commission(args: Namespace) -> dict[str, Any]:
    from telos.controller.build.build import Terms

    terms = Terms(tuple(args.doc), tuple(args.constraint), tuple(args.protect))
    return {"idea": args.idea, "plan": args.plan, "run": args.run, "terms": terms, "base": args.base}


def _again(verdict: Verdict, args: Namespace) -> str:
    """A plan that is at fault needs a new run. Anything else can go on in this one."""
    is_plan_at_fault = verdict.decision in ("revise", "blocked") or any(
        f.code == Code.VACUOUS_TEST for f in verdict.findings
    )
    if is_plan_at_fault and args.plan:
        return f"telos {args.command} --plan {args.plan}{_port_options(args)}"
    return f"telos build --run {verdict.run}{_port_options(args)}" if verdict.run else ""


def _team_lines(verdict: Verdict) -> Iterator[str]:
    from telos.forge.forging import Forged

    if not isinstance(verdict, Forged):
        return
    for packet in verdict.market:
        state = "not certified"
        if packet.certified:
            state = "certified"
        yield one_line(f"team {packet.team}: {state}; attempts: {packet.attempts}; judged by {packet.judged_by}")


def build(args: Namespace) -> int:
    from telos.controller.build.build import build
    from telos.forge.forging import with_packets

    with shown_progress() as progress:
        verdict = build(
            **_commission(args),
            worker=args.worker,
            jobs=args.jobs,
            executor=args.executor,
            host_ports=args.host_ports,
            progress=progress,
        )
    verdict = with_packets(verdict)
    ready = f"the change is on the branch {verdict.branch}; push it, or `telos merge {verdict.branch}`"
    step = _next(verdict, _again(verdict, args), ready)
    return conclude(verdict, args.json, before=_team_lines(verdict), next_step=step)


def propose(args: Namespace) -> int:
    from telos.controller.build.build import propose
    from telos.controller.build.propose import proposal_of

    from .views import judgments, plan_tree

    with shown_progress() as progress:
        verdict = propose(**_commission(args), host_ports=args.host_ports, progress=progress)
    lines: list[str] = []
    extra: dict[str, object] = {}
    if verdict.run and verdict.plan_hash:
        proposal = proposal_of(Path(), verdict.run, Path(args.out) if args.out else None)
        lines = [
            *plan_tree(proposal.plan),
            *(one_line(f"changed: {row}") for row in proposal.changes),
            *judgments(proposal.history, proposal.plan),
        ]
        extra = {"changes": proposal.changes, "reviews": [review.packet for _, review in proposal.history.reviews]}
    ready = f"`telos build --run {verdict.run}` builds exactly this plan; `--out FILE` writes it out to edit"
    return conclude(verdict, args.json, before=lines, next_step=_next(verdict, _again(verdict, args), ready), **extra)


def status(args: Namespace) -> int:
    from telos.controller.history.status import status

    from .views import status_lines

    found = status(run=args.run, standing=args.standing)
    if args.json:
        print_json(found)
    else:
        say(status_lines(found, in_full=bool(args.run)))
    return 0


def _answer(args: Namespace, decision: Literal["approve", "reject"]) -> int:
    import msgspec

    from telos.controller.people.approve import answer

    verdict = answer(args.requests, decision, args.reason, key=args.key, base=args.base)
    if verdict.merge_status:
        return conclude(verdict, args.json)
    signed = [line for line in finding_lines(verdict.findings) if not line.startswith("    remedy")]
    shown = ["You signed for:", *(line.replace(Code.APPROVAL_REQUIRED, decision, 1) for line in signed)]
    again = f"`telos status {verdict.run}` names the command that goes on" if verdict.run else "`telos certify`"
    answered = [finding.request for finding in verdict.findings]
    return conclude(
        msgspec.structs.replace(verdict, findings=()), args.json, before=shown, next_step=again, answered=answered
    )


def approve(args: Namespace) -> int:
    return _answer(args, "approve")


def reject(args: Namespace) -> int:
    return _answer(args, "reject")


def _told(args: Namespace, notes: list[str], next_step: str) -> int:
    return conclude(Verdict(merge_status=None, notes=tuple(notes)), args.json, next_step=next_step)


def init(args: Namespace) -> int:
    from telos.controller.setup.init import init

    return _told(
        args,
        init(owner=args.owner, ci=args.ci),
        "commit the new files straight to the default branch, then run `telos doctor`",
    )


def signer(args: Namespace) -> int:
    from telos.controller.setup.init import add_signer, rotate

    step = "commit telos.toml: straight to the base if it has no owner yet, else on a branch for one to approve"
    return _told(
        args,
        rotate(".", args.days) if args.action == "rotate" else add_signer(".", args.name, args.key, args.role),
        step,
    )


def doctor(args: Namespace) -> int:
    from telos.controller.setup.doctor import doctor

    verdict = doctor(base=args.base, host_ports=args.host_ports)
    if args.json:
        return conclude(verdict, True)
    last = (
        "Next: mend the above, then `telos doctor`"
        if verdict.findings
        else "All works. Next: `telos check` on a branch"
    )
    say([*map(one_line, verdict.notes), *finding_lines(verdict.findings), last])
    return EXIT[verdict.merge_status]


def export(args: Namespace) -> int:
    from telos.controller.history.export import export

    return conclude(export(args.run, args.out, form=args.format, base=args.base), args.json)


def replay(args: Namespace) -> int:
    import msgspec

    from telos.controller.history.replay import replay

    verdict = replay(args.path, host_ports=args.host_ports)
    if args.json or verdict.merge_status:
        return conclude(verdict, args.json)
    return conclude(msgspec.structs.replace(verdict, decision=None), False)


def report(args: Namespace) -> int:
    from .report import write_report

    write_report(Path(), args.run, Path(args.out))
    return _told(args, [f"wrote {args.out}"], "")


def prune(args: Namespace) -> int:
    from telos.controller.history.prune import prune

    return conclude(prune(base=args.base, older_than=args.older_than), args.json)


def merge(args: Namespace) -> int:
    from telos.controller.certify.merge import merge

    with shown_progress() as progress:
        verdict = merge(args.branch, base=args.base, host_ports=args.host_ports, progress=progress)
    return conclude(verdict, args.json, next_step=_next(verdict, f"telos merge {args.branch}", ""))


def halt(args: Namespace) -> int:
    from telos.controller.people.halt import halt

    return conclude(halt(args.reason, lift=args.lift, key=args.key, base=args.base), args.json)


def task(args: Namespace) -> int:
    from .tasks import task

    return task(args)


def work(args: Namespace) -> int:
    from telos.controller.agents.work import work

    with shown_progress() as progress:
        verdict = work(
            args.holder,
            worker=args.worker,
            once=args.once,
            per_hour=args.per_hour,
            idle=args.idle,
            host_ports=args.host_ports,
            progress=progress,
        )
    return conclude(verdict, args.json)


def mcp(args: Namespace) -> int:
    from .serving import serve

    serve(Path(), tuple(args.host_ports))
    return 0


def forge(args: Namespace) -> int:
    from telos.forge import catalogue
    from telos.forge.forging import forge
    from telos.gate.errors import Invalid

    if args.pattern is None or args.example:
        listed = {name: catalogue.load(name).summary for name in catalogue.built_in()}
        example = catalogue.load(args.pattern).example if args.pattern else None
        if args.json:
            return conclude(Verdict(merge_status=None), True, patterns=listed, example=example)
        rows = [
            *(f"{name:<11} {summary}" for name, summary in listed.items()),
            "Next: `telos forge NAME --example > spec.toml`",
        ]
        say(harmless(example).splitlines() if example else rows)
        return 0
    if not args.spec:
        raise Invalid(
            Code.USAGE, "telos forge", ["it needs `--spec FILE`"], f"start from `telos forge {args.pattern} --example`"
        )
    with shown_progress() as progress:
        verdict = forge(
            args.pattern,
            args.spec,
            into=args.into,
            worker=args.worker,
            base=args.base,
            host_ports=args.host_ports,
            progress=progress,
        )
    ready = f"the product is on the branch {verdict.branch}; push it, or `telos merge {verdict.branch}`"
    again = f"telos build --run {verdict.run}{_port_options(args)}" if verdict.run else ""
    return conclude(verdict, args.json, before=_team_lines(verdict), next_step=_next(verdict, again, ready))


def demo(args: Namespace) -> int:
    from .demo import run_demo

    return run_demo(Path(args.folder) if args.folder else None, args.json)
