"""Speaks the agents' stop-hook protocols. Each reads anything but JSON and status 0 as something else."""

import json
import sys
from pathlib import Path

import msgspec

from telos.controller.hooks.install import is_installed
from telos.controller.hooks.run import stop
from telos.gate.errors import TelosError
from telos.gate.verdict import Finding, Verdict

from .output import sentence
from .reading_list import headline
from .text import count, one_line, quoted

_FINDINGS = 4
_OUTPUT_LINES = 12
_LINE_CHARS = 200


class _Stop(msgspec.Struct):
    """What an agent says when it stops. The last four fields are Cursor's."""

    session_id: str | None = None
    cwd: str | None = None
    stop_hook_active: bool | None = None
    conversation_id: str | None = None
    status: str | None = None
    loop_count: int | None = None
    workspace_roots: list[str] = []


def answer(agent: str) -> int:
    try:
        back, message = _decide(agent, msgspec.json.decode(sys.stdin.buffer.read() or b"{}", type=_Stop))
    except TelosError as error:
        back, message = "", f"telos did not judge the work: {error.message}; {error.remedy}"
    # An agent would take a crash for a reason to go on, or to stop, and neither is telos's word.
    except Exception as error:
        back, message = "", f"telos did not judge the work: {type(error).__name__}: {error}"
    print(json.dumps(_reply(agent, back, one_line(message))))
    return 0


def _decide(agent: str, event: _Stop) -> tuple[str, str]:
    """The text with which the agent is sent back, or else one for its user."""
    where = Path(event.cwd or next(iter(event.workspace_roots), "."))
    # Cursor runs Claude Code's hooks as well as its own.
    is_repeated = agent == "claude" and event.loop_count is not None and is_installed(where, "cursor")
    if is_repeated or event.status not in (None, "completed"):
        return "", ""
    session = event.session_id or event.conversation_id or ""
    verdict, findings = stop(where, session, was_sent_back=bool(event.stop_hook_active or event.loop_count))
    if findings:
        return _sent_back(findings), ""
    return "", _for_the_user(verdict)


def _reply(agent: str, back: str, message: str) -> dict[str, str]:
    fields = {"systemMessage": message}
    if agent == "cursor":
        fields = {"followup_message": back}
    elif back:
        fields = {"decision": "block", "reason": back}
    return {name: value for name, value in fields.items() if value}


def _sent_back(findings: list[Finding]) -> str:
    lines = ["telos ran the tests, and this change is blocked."]
    for finding in findings[:_FINDINGS]:
        subject = ": ".join(filter(None, (finding.path, finding.message)))
        lines.append(f"- {one_line(subject)[: 2 * _LINE_CHARS]} ({one_line(finding.remedy.partition('; or ')[0])})")
        if finding.output:
            lines += [line[:_LINE_CHARS] for line in quoted(finding.output, _OUTPUT_LINES)]
    if findings[_FINDINGS:]:
        lines.append(f"- and {count(len(findings) - _FINDINGS, 'more finding')}")
    lines.append(
        "Mend the code, and do not weaken or skip a test. `telos check --worktree` shows the whole verdict. "
        "If the fault is not yours to mend, say so and stop."
    )
    return "\n".join(lines)


def _for_the_user(verdict: Verdict) -> str:
    if verdict.findings:
        return f"telos: {sentence(verdict)} {verdict.findings[0].message[:_LINE_CHARS]}. See `telos check --worktree`."
    if verdict.lines and verdict.lines.unpinned:
        return f"telos: ready. {headline(verdict.lines).partition(';')[0]}; `telos check --worktree` lists the rest."
    return ""
