"""`check --pull-request`: judges a pull request, and takes its approving reviews as answers."""

import re
from collections.abc import Set
from contextlib import suppress
from dataclasses import replace as with_fields

from msgspec.structs import replace

from telos.connectors.hosts.protocol import Host
from telos.connectors.hosts.rest import HostFault
from telos.controller.people.reviews import Reviews
from telos.gate.codes import Code
from telos.gate.errors import TelosError, Unavailable
from telos.gate.requests import Answer
from telos.gate.verdict import Finding, Verdict, status_of
from telos.verifier.opening import policy_at
from telos.verifier.project import Project
from telos.workspace.git import refs

from .pipeline import judge_work, rehearsal

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_REMEDIES = {
    "github": "run the job again. Reading a team takes the token of an App or a person that can read the organization",
    "gitlab": "run the job again, with an access token of the scope `api` in TELOS_GITLAB_TOKEN",
}


def judge_pull_request(project: Project, host: Host, rev: str | None) -> Verdict:
    head = _head(project, host, rev)
    trial, keys = rehearsal(project)
    verdict, _ = judge_work(trial, keys, head, None)
    raised = set(_requests(verdict))

    def raised_at(commit: str) -> Set[str] | None:
        if commit == head:
            return raised
        return _raised_at(project, host, commit)

    base = project.harness.trusted
    stated = policy_at(project.objects, base, project.base_name) or project.policy
    reviews = Reviews(host, stated, project.objects.files(base), raised_at)
    if not reviews.count_here:
        return verdict
    answers: list[Answer] = []
    faults: dict[str, str] = {}
    # An answer may let the judgment go on to where it raises further requests.
    while more := [answer for answer in _answers(reviews, verdict, faults) if answer not in answers]:
        answers += more
        answered = with_fields(trial, policy=reviews.with_reviewers(trial.policy, answers), reviews=answers)
        verdict, _ = judge_work(answered, keys, head, None)
        raised.update(_requests(verdict))
    findings = [_as_on_the_host(finding, reviews, faults, host) for finding in verdict.findings]
    notes = (*verdict.notes, *(note for note in reviews.notes if findings))
    return replace(verdict, merge_status=status_of(findings), findings=tuple(findings), notes=notes)


def _requests(verdict: Verdict) -> list[str]:
    return [finding.request for finding in verdict.findings if finding.request]


def _answers(reviews: Reviews, verdict: Verdict, faults: dict[str, str]) -> list[Answer]:
    """`faults` gains each request about which the host could not tell, with the cause."""
    found = []
    for finding in verdict.findings:
        if finding.request and finding.is_answerable and finding.request not in faults:
            try:
                found += reviews.answers(finding)
            except HostFault as fault:
                faults[finding.request] = str(fault)
    return found


def _as_on_the_host(finding: Finding, reviews: Reviews, faults: dict[str, str], host: Host) -> Finding:
    if finding.request in faults:
        message = f"the reviews that may answer this could not be read: {faults[finding.request]}\n{finding.message}"
        return replace(finding, code=Code.HOST_UNAVAILABLE, message=message, remedy=_REMEDIES[host.name])
    if not finding.is_answerable:
        return finding
    approving = f"{reviews.who(finding)} reads these lines and approves the pull request"
    mending, _, _ = finding.remedy.rpartition("; or ")
    return replace(finding, remedy="; or ".join(filter(None, (mending, approving))))


def _head(project: Project, host: Host, rev: str | None) -> str:
    if rev:
        return refs.revision(project.git, rev)
    with suppress(HostFault):
        if _fetched(project, host, host.head):
            return host.head
    cause = f"the pull request's commit, {host.head[:64]}, could not be fetched"
    raise Unavailable(Code.HISTORY_UNAVAILABLE, cause, "if the branch was pushed again, see the newer job")


def _fetched(project: Project, host: Host, commit: str) -> bool:
    """A commit that was pushed over is in no branch, so it is asked for by its id. False if it is gone."""
    if not _COMMIT.fullmatch(commit):
        return False
    if refs.commit_of(project.git, commit):
        return True
    login, server = host.git_login
    header = {"GIT_CONFIG_KEY_0": f"http.{server}/.extraheader", "GIT_CONFIG_VALUE_0": f"Authorization: Basic {login}"}
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-maintenance", "--no-recurse-submodules")
    env = header | {"GIT_CONFIG_COUNT": "1"}
    has_failed = project.git.attempt("fetch", *options, "origin", commit, env=env).returncode
    if has_failed and project.git.attempt("ls-remote", "origin", "HEAD", env=env).returncode:
        raise HostFault(f"git cannot reach the repository to fetch {commit[:12]}")
    return refs.commit_of(project.git, commit) is not None


def _raised_at(project: Project, host: Host, commit: str) -> Set[str] | None:
    """The requests that an earlier commit raises. No model is asked about it."""
    if not _fetched(project, host, commit):
        return None
    try:
        verdict, _ = judge_work(*rehearsal(project), commit, None, reviewed=False)
    except TelosError:
        return None
    return set(_requests(verdict))
