"""`approve`: a person signs their approval of requests."""

from collections.abc import Sequence

from telos.gate.verdict import Verdict
from telos.verifier.opening import Where, silent
from telos.verifier.outcome import as_verdict
from telos.verifier.project import Progress

from .answers import answer


@as_verdict
def approve(
    requests: Sequence[str],
    reason: str,
    *,
    key: Where | None = None,
    base: str | None = None,
    where: Where = ".",
    progress: Progress = silent,
) -> Verdict:
    """The verdict's findings are the requests that were approved, with the lines that were signed for."""
    return answer(requests, "approve", reason, key=key, base=base, where=where, progress=progress)
