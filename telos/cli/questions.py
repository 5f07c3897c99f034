"""Lets a user at a terminal answer a run's questions, so that it goes on."""

import sys
from collections.abc import Callable

from telos.gate.codes import Code
from telos.gate.verdict import Verdict

from .output import say
from .text import harmless, quoted


def with_answers(verdict: Verdict, resume: Callable[[str, str], Verdict], *, as_json: bool) -> Verdict:
    """`resume` takes the run and an answer. With nobody to ask, or an empty answer, the question stays open."""
    if as_json or not (sys.stdin.isatty() and sys.stdout.isatty()):
        return verdict
    while verdict.run and (question := next((f for f in verdict.findings if f.code == Code.QUESTION), None)):
        heading, _, rows = question.message.partition("\n")
        say([harmless(heading[0].upper() + heading[1:]), *quoted(rows)])
        print("Your answer (or nothing, to stop): ", end="", flush=True)
        answer = sys.stdin.readline().strip()
        if not answer:
            break
        verdict = resume(verdict.run, answer)
    return verdict
