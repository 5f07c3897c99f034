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
from telos.merkle_dag import limits
from telos.merkle_dag.documents import schema_of
from telos.merkle_dag.hashing import Shape
from telos.merkle_dag.plan import Suite
from telos.workspace.lab import network_variables
from telos.workspace.runners.protocol import Job
from telos.workspace.sandbox.ports import own_ports
from telos.workspace.site import Progress, Site
from telos.workspace.threads import together

from .enrolling import policy_in
from .opening import Where, controller_keys, open_site, silent
from .outcome import as_verdict


class Echo(Shape, frozen=True):
    decision: str
    rationale: str = ""


@as_verdict
def doctor(
    where: Where = ".", *, base: str | None = None, host_ports: Sequence[int] = (), progress: Progress = silent
) -> Verdict:
    """The notes say what works, and the findings what does not."""
    with open_site(where, base, progress, writes=False, needs_policy=False, host_ports=host_ports) as site:
        suites = site.suites(site.lab.trusted)
        checks: list[Callable[[], str | Finding]] = [partial(_policy, site), partial(_sandbox, site)]
        # The test calls count against the caps as a run of their own.
        run, seats = f"doctor-{os.urandom(6).hex()}", (*site.policy.reviewers, *site.policy.teams.values())
        checks += [partial(_seat, site, run, name) for name in dict.fromkeys(seats)]
        checks += [partial(_suite, site, suite) for suite in suites]
        results = list(dict.fromkeys(together(partial(_tried, check) for check in checks)))
        notes = [*(result for result in results if isinstance(result, str)), *_advice(site, suites)]
        findings = tuple(result for result in results if isinstance(result, Finding))
        return Verdict(merge_status="unknown" if findings else None, findings=findings, notes=tuple(notes))


def _tried(check: Callable[[], str | Finding]) -> str | Finding:
    try:
        return check()
    except TelosError as error:
        return finding_of(error)


def _policy(site: Site) -> str:
    if (site.git.root / FILE).exists():
        policy_in(site.git.root / FILE)
    if not site.objects.find(site.lab.trusted, FILE):
        raise Unavailable(
            Code.NO_POLICY, f"{site.base_name} has no {FILE}", f"commit {FILE} straight to it; `telos init` writes one"
        )
    controller_keys(site)
    return f"keys: the policy on {site.base_name} trusts this machine's signing key"


def _sandbox(site: Site) -> str:
    site.lab.prove_sandbox()
    site.lab.prove_network()
    ports = sorted({*site.lab.mounts.settings.host_ports, *own_ports(network_variables())})
    reached = ", ".join(map(str, ports)) or "none"
    return f"sandbox: it runs a command and confines it; ports of this machine that a setup reaches: {reached}"


def _seat(site: Site, run: str, name: str) -> str | Finding:
    if not site.policy.is_model(name):
        return f"seat {name}: needs no key"
    question = Question(
        "doctor", "This is a test of the connection.", "Answer with the decision `approve`.", schema_of(Echo)
    )
    try:
        reply = Meter(site, run).ask(name, question)
    except NoAnswer as error:
        if name in site.policy.council.advisory:
            return f"seat {name}: gave no answer, but is only advisory ({error.cause}; {error.remedy})"
        return Finding(Code.SEAT_UNAVAILABLE, f"the seat {name} gave no answer: {error.cause}", error.remedy)
    return f"seat {name}: answers, as {reply.model}"


def _suite(site: Site, suite: Suite) -> str | Finding:
    report = site.lab.run(Job(suite), site.lab.trusted)
    outcomes = [case.outcome for case in report.cases.values()]
    if report.works:
        return (
            f"suite {suite.label}: {outcomes.count('passed')} pass in the sandbox, and {outcomes.count('failed')} fail"
        )
    remedy = "mend its `command`, give it a `setup` that installs what it needs, or list its tools in `sandbox.mount`"
    cause = f"the suite {suite.label} does not work in the sandbox: {report.fault or 'no test passed'}"
    return Finding(Code.TESTS_UNAVAILABLE, cause, remedy, output=report.output[-limits.FAILURE_CHARS :])


def _advice(site: Site, suites: list[Suite]) -> Iterator[str]:
    if not suites:
        yield "suites: no tests were found yet; a plan can bring its own"
    if not site.policy.keys("owner"):
        yield "people: no owner can answer requests yet; name one with `telos signer add NAME KEY.pub --role owner`"
