"""Works out the command that a verdict's `Next:` line suggests."""

import shlex
from argparse import Namespace

from telos.gate.codes import Code
from telos.gate.verdict import Verdict
from telos.merkle_dag.hashing import short


def next_step(verdict: Verdict, again: str, when_ready: str = "") -> str:
    """`again` is the command that judges the work once more."""
    if verdict.merge_status in ("ready", None):
        if verdict.assurance or verdict.decision:
            return when_ready
        return ""
    if any(finding.code == Code.QUESTION for finding in verdict.findings):
        return f"`{again} --answer TEXT`"
    if all(finding.awaits_person for finding in verdict.findings):
        requests = [short(finding.request or "") for finding in verdict.findings]
        return f"`telos approve {' '.join(requests[:50])} --reason TEXT`, then `{again}`"
    if verdict.merge_status == "error" or not again:
        return ""
    return f"mend the above, then `{again}`"


def same_command(args: Namespace) -> str:
    """The command that was run, with the options that say what to judge and where."""
    command = f"telos {args.command}"
    for name in ("base", "rev", "out", "executor", "suite", "setup"):
        if value := getattr(args, name, None):
            command += f" --{name} {shlex.quote(value)}"
    if getattr(args, "worktree", False):
        command += " --worktree"
    return command + port_options(args)


def resume_command(verdict: Verdict, args: Namespace) -> str:
    """The command that goes on with the verdict's run, if it has one."""
    if not verdict.run:
        return ""
    return f"telos build --run {verdict.run}{port_options(args)}"


def port_options(args: Namespace) -> str:
    return "".join(f" --host-port {port}" for port in args.host_ports)
