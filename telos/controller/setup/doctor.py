"""`doctor`: tries each thing that a build needs, and says how to mend what does not work."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from telos.connectors.protocol import NoAnswer, Question
from telos.council.metering import Meter
from telos.gate.codes import Code
from telos.gate.errors import TelosError, Unavailable
from telos.gate.policy import FILE
from telos.gate.verdict import Finding, Verdict, finding_of
from telos.languages.protocol import Job
from telos.merkle_dag import limits
from telos.merkle_dag.documents import schema_of
from telos.merkle_dag.hashing import Shape
from telos.merkle_dag.plan import Suite
from telos.verifier.harness import network_variables
from telos.verifier.opening import Where, controller_keys, open_project, silent
from telos.verifier.outcome import as_verdict
from telos.verifier.project import Progress, Project
from telos.workspace.sandbox.ports import own_ports
from telos.workspace.threads import together

from .policy_file import policy_in


class Echo(Shape, frozen=True):
    decision: str
    rationale: str = ""


@as_verdict
def doctor(
    where: Where = ".", *, base: str | None = None, host_ports: Sequence[int] = (), progress: Progress = silent
) -> Verdict:
    """The notes say what works, and the findings what does not."""
    with open_project(where, base, progress, writes=False, needs_policy=False, host_ports=host_ports) as project:
        suites = project.suites(project.harness.trusted)
        checks: list[Callable[[], str | Finding]] = [partial(_policy, project), partial(_sandbox, project)]
        # The test calls count against the caps as a run of their own.
        run = f"doctor-{os.urandom(6).hex()}"
        seats = (*project.policy.reviewers, *project.policy.teams.values())
        checks += [partial(_seat, project, run, name) for name in dict.fromkeys(seats)]
        checks += [partial(_suite, project, suite) for suite in suites]
        results = list(dict.fromkeys(together(partial(_tried, check) for check in checks)))
        notes = [*(result for result in results if isinstance(result, str)), *_advice(project, suites)]
        findings = tuple(result for result in results if isinstance(result, Finding))
        if findings:
            return Verdict(merge_status="unknown", findings=findings, notes=tuple(notes))
        return Verdict(merge_status=None, notes=tuple(notes))


def _tried(check: Callable[[], str | Finding]) -> str | Finding:
    try:
        return check()
    except TelosError as error:
        return finding_of(error)


def _policy(project: Project) -> str:
    if (project.git.root / FILE).exists():
        policy_in(project.git.root / FILE)
    if not project.objects.find(project.harness.trusted, FILE):
        raise Unavailable(
            Code.NO_POLICY,
            f"{project.base_name} has no {FILE}",
            f"commit {FILE} straight to it; `telos init` writes one",
        )
    controller_keys(project)
    return f"keys: the policy on {project.base_name} trusts this machine's signing key"


def _sandbox(project: Project) -> str:
    project.harness.prove_sandbox()
    project.harness.prove_network()
    ports = sorted({*project.harness.mounts.settings.host_ports, *own_ports(network_variables())})
    reached = ", ".join(map(str, ports)) or "none"
    return f"sandbox: it runs a command and confines it; ports of this machine that a setup reaches: {reached}"


def _seat(project: Project, run: str, name: str) -> str | Finding:
    if not project.policy.is_model(name):
        return f"seat {name}: needs no key"
    question = Question(
        "doctor", "This is a test of the connection.", "Answer with the decision `approve`.", schema_of(Echo)
    )
    try:
        reply = Meter(project, run).ask(name, question)
    except NoAnswer as error:
        if name in project.policy.council.advisory:
            return f"seat {name}: gave no answer, but is only advisory ({error.cause}; {error.remedy})"
        return Finding(Code.SEAT_UNAVAILABLE, f"the seat {name} gave no answer: {error.cause}", error.remedy)
    return f"seat {name}: answers, as {reply.model}"


def _suite(project: Project, suite: Suite) -> str | Finding:
    report = project.harness.run(Job(suite), project.harness.trusted)
    outcomes = [case.outcome for case in report.cases.values()]
    if report.works:
        return (
            f"suite {suite.label}: {outcomes.count('passed')} pass in the sandbox, and {outcomes.count('failed')} fail"
        )
    remedy = "mend its `command`, give it a `setup` that installs what it needs, or list its tools in `sandbox.mount`"
    cause = f"the suite {suite.label} does not work in the sandbox: {report.fault or 'no test passed'}"
    return Finding(Code.TESTS_UNAVAILABLE, cause, remedy, output=report.output[-limits.FAILURE_CHARS :])


def _advice(project: Project, suites: list[Suite]) -> Iterator[str]:
    if not suites:
        yield "suites: no tests were found yet; a plan can bring its own"
    if not project.policy.keys("owner"):
        yield "people: no owner can answer requests yet; name one with `telos signer add NAME KEY.pub --role owner`"
