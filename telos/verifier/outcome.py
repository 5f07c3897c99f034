"""However an operation ends, its caller gets a verdict."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from msgspec.structs import replace

from telos.gate.codes import Code
from telos.gate.errors import Invalid, TelosError
from telos.gate.screens import masked
from telos.gate.verdict import Finding, Verdict, finding_of, status_of

P = ParamSpec("P")


def verdict_of(error: TelosError | OSError) -> Verdict:
    if isinstance(error, OSError):
        remedy = "free some disk space or mend the permission, then run this again; no finished work is lost"
        return Verdict(merge_status="unknown", findings=(Finding(Code.STORAGE_UNAVAILABLE, str(error), remedy),))
    findings = (finding_of(error),)
    if isinstance(error, Invalid):
        return Verdict(merge_status="error", findings=findings)
    return Verdict(merge_status=status_of(findings), findings=findings)


def screened(finding: Finding) -> Finding:
    return replace(finding, message=masked(finding.message), output=finding.output and masked(finding.output))


def as_verdict(operation: Callable[P, Verdict]) -> Callable[P, Verdict]:
    @wraps(operation)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> Verdict:
        try:
            verdict = operation(*args, **kwargs)
        except (TelosError, OSError) as error:
            verdict = verdict_of(error)
        return replace(verdict, findings=tuple(map(screened, verdict.findings)))

    return guarded
