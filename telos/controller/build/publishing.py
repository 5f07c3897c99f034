"""Puts a closed run on its branch: a new one or, for a follow-up, the one that it began on."""

import re
import textwrap

from msgspec.structs import replace

from telos.controller import runs
from telos.gate.ledger.evidence import RUNS
from telos.gate.verdict import Verdict
from telos.proposal.run import OpenRun
from telos.verifier.change import Change
from telos.verifier.verify import judge
from telos.workspace.git import fast_forward
from telos.workspace.git.branches import commit_on, create_branch, hand_over, user_as_author

from .candidate import commit_of

_SLUG_CHARS = 48


def publish(run: OpenRun, verdict: Verdict | None) -> Verdict:
    """Commits the run, unless that is done already, and judges what the branch holds."""
    project = run.project
    branch, tip = _branch(run)
    if tip is None or tip == run.history.opened.start:
        tip = _commit(run, verdict, branch, tip)
    if verdict is None:
        change = Change.of(project, tip)
        verdict = judge(change, change.evidence, list(run.people.answers))
        if missing := runs.uncommitted_answers(project, change.new, verdict):
            commit_on(project.objects, branch, tip, missing, "Add people's answers")
    notes = tuple(dict.fromkeys((*run.notes, *verdict.notes)))
    verdict = replace(verdict, run=run.history.run, branch=branch, notes=notes)
    runs.raise_requests(project, verdict)
    return verdict


def _branch(run: OpenRun) -> tuple[str, str | None]:
    """The run's branch, and its tip if it exists."""
    if followed := runs.settings(run.journal).get("branch"):
        tip = _tip_of(run, followed)
        if tip and (tip == run.history.opened.start or _holds_the_run(run, tip)):
            return followed, tip
        run.notes.append(f"{followed} has moved since this follow-up began, so it has a branch of its own")
    branch = f"telos/{_slug(run.plan.goal)}"
    tip = _tip_of(run, branch)
    if tip and not _holds_the_run(run, tip):
        branch += f"-{run.history.run}"
        tip = _tip_of(run, branch)
    return branch, tip


def _slug(goal: str) -> str:
    words = " ".join(re.findall(r"[a-z0-9]+", goal.partition("\n")[0].lower()))
    first_line = next(iter(textwrap.wrap(words, _SLUG_CHARS)), "change")
    return first_line.replace(" ", "-")


def _tip_of(run: OpenRun, branch: str) -> str | None:
    return run.project.git.maybe("rev-parse", "--verify", "--quiet", f"refs/heads/{branch}")


def _holds_the_run(run: OpenRun, commit: str) -> bool:
    objects = run.project.objects
    return objects.locate(objects.tree_of(commit), f"{RUNS}/{run.history.run}") is not None


def _commit(run: OpenRun, verdict: Verdict | None, branch: str, tip: str | None) -> str:
    project = run.project
    commit = commit_of(run, runs.evidence_files(run, verdict), user_as_author(project.git))
    if tip is None:
        create_branch(project.objects, branch, commit, run.history.opened.start)
    else:
        fast_forward.advance(hand_over(project.git, commit, tip), branch, tip, commit, "telos: built")
    return commit
