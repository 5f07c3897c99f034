"""`build`: takes an idea, a plan or an earlier run through the whole pipeline."""

from collections.abc import Sequence

from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.verdict import Verdict
from telos.verifier.opening import Where, silent
from telos.verifier.outcome import as_verdict
from telos.verifier.project import Progress

from .start import JOBS, Terms, start_or_resume


@as_verdict
def build(
    idea: str | None = None,
    *,
    plan: Where | None = None,
    run: str | None = None,
    answer: str | None = None,
    follow_up: bool = False,
    worker: str | None = None,
    jobs: int = JOBS,
    executor: str | None = None,
    host_ports: Sequence[int] = (),
    terms: Terms | None = None,
    base: str | None = None,
    where: Where = ".",
    progress: Progress = silent,
) -> Verdict:
    """Runs or resumes the whole pipeline from HEAD, onto a new branch. Give one of `idea`, `plan` and `run`.

    `answer` answers the run's open question. A `follow_up` goes on the branch that is checked out.
    """
    if jobs < 1:
        raise Invalid(Code.USAGE, "--jobs", ["it must be at least 1"], "leave it out")
    return start_or_resume(
        idea,
        plan,
        run,
        terms or Terms(),
        where=where,
        base=base,
        progress=progress,
        host_ports=host_ports,
        worker=worker,
        jobs=jobs,
        executor=executor,
        answer=answer,
        follow_up=follow_up,
        stop_at_decision=False,
    )
