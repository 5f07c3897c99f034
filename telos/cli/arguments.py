"""The command line's grammar. It imports nothing heavy, so `--help` is instant."""

import argparse
from typing import NoReturn

from telos.gate.codes import Code
from telos.gate.errors import Invalid

_EXIT = "exit status: 0 ready, 1 blocked, 2 wrong usage or an invalid file, 3 unknown"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Invalid(Code.USAGE, self.prog, [message], f"see `{self.prog} --help`")


def parser() -> Parser:
    top = Parser(
        prog="telos", description="Is this change ready to merge? A gate for code that AI agents write.", epilog=_EXIT
    )
    top.add_argument("--version", action="store_true", help="print the version")
    top.add_argument("--json", action="store_true", help="print one JSON object, whatever the outcome")
    commands = top.add_subparsers(dest="command", metavar="COMMAND")

    def command(
        name: str, summary: str, *, base: bool = True, under: "argparse._SubParsersAction[Parser]" = commands
    ) -> Parser:
        sub = under.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".", epilog=_EXIT)
        sub.add_argument(
            "--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON object, whatever the outcome"
        )
        if base:
            sub.add_argument(
                "--base",
                metavar="REF",
                help="the branch to merge into (default: the pull request's target, else the default branch)",
            )
        return sub

    def commission(name: str, summary: str) -> Parser:
        sub = command(name, summary)
        sub.add_argument("idea", nargs="?", metavar="IDEA", help="what you want, in words")
        sub.add_argument("--plan", metavar="FILE", help="a plan in TOML or JSON")
        sub.add_argument("--run", metavar="RUN", help="go on with this run")
        sub.add_argument(
            "--doc", action="append", default=[], metavar="FILE", help="a document that planners and reviewers must see"
        )
        sub.add_argument(
            "--constraint", action="append", default=[], metavar="TEXT", help="a rule that the plan must keep"
        )
        sub.add_argument(
            "--protect", action="append", default=[], metavar="PATTERN", help="paths that the plan must leave alone"
        )
        return sub

    sub = command("check", "judge this branch, with no set-up, no key and nothing written")
    sub.add_argument("--rev", metavar="REV", help="judge this commit instead of HEAD")
    sub = command("demo", "build an example with scripted seats, then see a cheat blocked", base=False)
    sub.add_argument("folder", nargs="?", metavar="FOLDER", help="a new folder to work in (default: a temporary one)")
    sub = command("init", "make this machine's keys and write telos.toml", base=False)
    sub.add_argument("--owner", metavar="KEYFILE", help="the SSH public key of the first owner")
    sub.add_argument("--ci", choices=("github", "gitlab"), help="also write the workflow that runs the gate there")
    command("doctor", "check the keys, the seats, the sandbox and the tests")
    sub = commission("propose", "plan and review a change, and stop at the decision")
    sub.add_argument("--out", metavar="FILE", help="write the plan here, to edit and propose again")
    sub = commission("build", "plan, review and build a change, onto a new branch")
    sub.add_argument(
        "--worker", metavar="CMD", help="claude, codex, gemini, or a shell line: does each task, in the sandbox"
    )
    sub.add_argument("--jobs", type=int, default=8, metavar="N", help="tasks in hand at once (default: 8)")
    sub = command("certify", "judge this branch's commits, and commit the evidence on top")
    sub.add_argument("--goal", metavar="TEXT", help="what the change is for (default: its commits' subjects)")
    sub.add_argument("--rev", metavar="REV", help="judge this commit without checking it out; needs --out")
    sub.add_argument("--out", metavar="FILE", help="commit nothing, and write the evidence here as a bundle")
    sub = command("verify", "check a branch's evidence and run its tests, as CI does")
    sub.add_argument("--rev", metavar="REV", help="judge this commit instead of the files on disk")
    for name in ("check", "build", "certify", "verify"):
        commands.choices[name].add_argument(
            "--executor", metavar="ADDRESS", help="run the tests on this Dask scheduler's workers (tls://HOST:PORT)"
        )
    sub = command("status", "show the runs, the holds and what awaits a person", base=False)
    sub.add_argument("run", nargs="?", metavar="RUN")
    sub.add_argument("--standing", action="store_true", help="show each seat's record")
    for name in ("approve", "reject"):
        sub = command(name, f"{name} requests, signing with your SSH key")
        sub.add_argument("requests", nargs="+", metavar="REQUEST", help="a request's hash, or its start")
        sub.add_argument("--reason", required=True, metavar="TEXT")
        sub.add_argument(
            "--key", metavar="FILE", help="your SSH key (default: the one in ~/.ssh that the policy lists)"
        )
    tasks = command("task", "take work from a run, as an outside agent", base=False).add_subparsers(
        dest="action", required=True
    )
    command("list", "list the tasks of the open runs, and who holds them", base=False, under=tasks).add_argument(
        "run", nargs="?", metavar="RUN"
    )
    for name, summary in (
        ("claim", "lease a task and get its checkout and brief; claim again to renew"),
        ("submit", "test the work in a claim's checkout, and settle it"),
        ("release", "give a claim up"),
        ("ask", "put a question to a person"),
    ):
        sub = command(name, summary, base=False, under=tasks)
        sub.add_argument("run", metavar="RUN")
        sub.add_argument("task", metavar="TASK")
        sub.add_argument("--as", dest="holder", required=True, metavar="NAME", help="the agent's name")
        if name == "claim":
            sub.add_argument(
                "--minutes", type=float, default=60, metavar="N", help="how long the lease lasts (default: 60)"
            )
        elif name == "ask":
            sub.add_argument("question", metavar="QUESTION")
    sub = command("work", "keep claiming and building what a seat may do", base=False)
    sub.add_argument("--as", dest="holder", required=True, metavar="SEAT")
    sub.add_argument("--worker", metavar="CMD", help="the command that works, if the policy has no such seat")
    sub.add_argument("--once", action="store_true", help="do one pass and stop, as for cron")
    sub.add_argument("--per-hour", type=int, default=60, metavar="N", help="the most tasks in an hour (default: 60)")
    sub.add_argument(
        "--idle", type=float, default=60, metavar="SECONDS", help="stop after this long with no work (default: 60)"
    )
    command("merge", "verify a branch's merge into the base, and move the base to it").add_argument(
        "branch", metavar="BRANCH"
    )
    sub = command("halt", "stop all work in this clone, signing as an owner")
    sub.add_argument("--reason", required=True, metavar="TEXT")
    sub.add_argument("--lift", action="store_true", help="let work go on again")
    sub.add_argument("--key", metavar="FILE", help="your SSH key")
    command("mcp", "serve telos and its seats as tools, over standard input and output", base=False)
    sub = command("forge", "build a product from a short spec; alone, list the patterns")
    sub.add_argument("pattern", nargs="?", metavar="NAME", help="a pattern's name, or a pattern's folder")
    sub.add_argument("--spec", metavar="FILE", help="the product's spec, in TOML or JSON")
    sub.add_argument("--example", action="store_true", help="print an example spec")
    sub.add_argument("--into", metavar="FOLDER", help="where the product goes (default: the spec's name)")
    sub.add_argument("--worker", metavar="CMD", help="as for `build`")
    sub = command("export", "write a run as a bundle that anyone can replay")
    sub.add_argument("run", metavar="RUN")
    sub.add_argument("--out", required=True, metavar="FILE", help="a file, or a folder that exists")
    sub.add_argument(
        "--format", choices=("bundle", "in-toto"), default="bundle", help="in-toto: a signed DSSE statement"
    )
    sub = command("replay", "derive a bundle's every record again, with no key and no model", base=False)
    sub.add_argument("path", metavar="PATH")
    sub = command("report", "write a run, or all runs, as one HTML page", base=False)
    sub.add_argument("run", nargs="?", metavar="RUN")
    sub.add_argument("--out", required=True, metavar="FILE")
    sub = command("prune", "remove merged runs from the checkout, and their transcripts")
    sub.add_argument("--older-than", type=float, default=0, metavar="DAYS", help="keep the runs younger than this")
    signer = command("signer", "change who may sign", base=False).add_subparsers(dest="action", required=True)
    sub = command("add", "add a signer to telos.toml", base=False, under=signer)
    sub.add_argument("name", metavar="NAME")
    sub.add_argument("key", metavar="KEY", help="an SSH public key or its file, or a controller's ed25519: key")
    sub.add_argument(
        "--role", choices=("owner", "reviewer", "controller"), default="reviewer", help="(default: reviewer)"
    )
    sub = command("rotate", "make a new signing key for this machine, with no gap", base=False, under=signer)
    sub.add_argument("--days", type=int, default=14, metavar="N", help="how long the old key stays valid (default: 14)")
    for name in ("check", "doctor", "propose", "build", "certify", "verify", "work", "merge", "forge", "replay", "mcp"):
        _add_host_port(commands.choices[name])
    _add_host_port(tasks.choices["submit"])
    return top


def _add_host_port(command: Parser) -> None:
    summary = "a port of this machine that a setup or a worker may reach; repeat it for more"
    command.add_argument(
        "--host-port", dest="host_ports", type=int, action="append", default=[], metavar="N", help=summary
    )
