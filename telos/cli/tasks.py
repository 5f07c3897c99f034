"""`telos task …`."""

from argparse import Namespace

from telos.controller.agents import task as claiming

from .output import conclude, print_json, say
from .text import one_line, quoted


def task(args: Namespace) -> int:
    if args.action == "list":
        tasks = claiming.list_tasks(args.run)
        if args.json:
            print_json({"format": 1, "merge_status": None, "tasks": tasks, "findings": []})
        else:
            rows = (
                f"{t.run} {t.id}: {t.state}{f' by {t.holder}' if t.holder else ''}; writes {', '.join(t.writes)}"
                for t in tasks
            )
            say(map(one_line, rows) if tasks else ["No authorized run is open. `telos propose` starts one."])
        return 0
    names = (args.run, args.task, args.holder)
    submit = f"`telos task submit {args.run} {args.task} --as {args.holder}`"
    if args.action == "claim":
        verdict = claiming.claim(*names, minutes=args.minutes)
        if isinstance(verdict, claiming.Claim):
            return conclude(
                verdict, args.json, before=quoted(verdict.brief), next_step=f"work in {verdict.checkout}, then {submit}"
            )
        return conclude(verdict, args.json)
    if args.action == "submit":
        verdict = claiming.submit(*names, host_ports=args.host_ports)
        return conclude(
            verdict,
            args.json,
            next_step=""
            if verdict.findings
            else f"`telos task list`; when all are settled, `telos build --run {args.run}`",
        )
    return conclude(
        claiming.release(*names) if args.action == "release" else claiming.ask(*names, args.question), args.json
    )
