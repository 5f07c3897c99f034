"""`telos task`: take work from a run, as an outside agent."""

from argparse import Namespace

from telos.cli.options import Parser, add_command, add_host_port
from telos.cli.output import conclude, print_json, say
from telos.cli.text import one_line, quoted


def add_arguments(parser: Parser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = add_command(actions, "list", "list the tasks of the open runs, and who holds them")
    listing.add_argument("run", nargs="?", metavar="RUN")
    claim = add_command(actions, "claim", "lease a task and get its checkout and brief; claim again to renew")
    submit = add_command(actions, "submit", "test the work in a claim's checkout, and settle it")
    release = add_command(actions, "release", "give a claim up")
    ask = add_command(actions, "ask", "put a question to a person")
    for action in (claim, submit, release, ask):
        action.add_argument("run", metavar="RUN")
        action.add_argument("task", metavar="TASK")
        action.add_argument("--as", dest="holder", required=True, metavar="NAME", help="the agent's name")
    claim.add_argument("--minutes", type=float, default=60, metavar="N", help="how long the lease lasts (default: 60)")
    add_host_port(submit)
    ask.add_argument("question", metavar="QUESTION")


def run(args: Namespace) -> int:
    actions = {"list": _list, "claim": _claim, "submit": _submit, "release": _release, "ask": _ask}
    return actions[args.action](args)


def _list(args: Namespace) -> int:
    from telos.controller.agents.task import list_tasks

    tasks = list_tasks(args.run)
    if args.json:
        print_json({"format": 1, "merge_status": None, "tasks": tasks, "findings": []})
        return 0
    if not tasks:
        say(["No authorized run is open. `telos propose` starts one."])
    for task in tasks:
        state: str = task.state
        if task.holder:
            state += f" by {task.holder}"
        say([one_line(f"{task.run} {task.id}: {state}; writes {', '.join(task.writes)}")])
    return 0


def _claim(args: Namespace) -> int:
    from telos.controller.agents.task import Claim, claim

    verdict = claim(args.run, args.task, args.holder, minutes=args.minutes)
    if not isinstance(verdict, Claim):
        return conclude(verdict, args.json)
    step = f"work in {verdict.checkout}, then `telos task submit {args.run} {args.task} --as {args.holder}`"
    return conclude(verdict, args.json, before=quoted(verdict.brief), next_step=step)


def _submit(args: Namespace) -> int:
    from telos.controller.agents.task import submit

    verdict = submit(args.run, args.task, args.holder, host_ports=args.host_ports)
    if verdict.findings:
        return conclude(verdict, args.json)
    step = f"`telos task list`; when all are settled, `telos build --run {args.run}`"
    return conclude(verdict, args.json, next_step=step)


def _release(args: Namespace) -> int:
    from telos.controller.agents.task import release

    return conclude(release(args.run, args.task, args.holder), args.json)


def _ask(args: Namespace) -> int:
    from telos.controller.agents.task import ask

    return conclude(ask(args.run, args.task, args.holder, args.question), args.json)
