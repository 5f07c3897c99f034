"""A run's work so far as one commit, and what the tests say of it."""

from collections.abc import Mapping
from dataclasses import replace as with_fields

from telos.controller import runs
from telos.gate.audit import tree_findings
from telos.gate.ledger.evidence import in_order
from telos.gate.testing.steps import judge_tests
from telos.gate.verdict import Finding
from telos.proposal.run import OpenRun
from telos.verifier.change import Change
from telos.verifier.testing.gather import tested
from telos.workspace.git.objects import Item, item_of

from .commit_message import commit_message


def commit_of(run: OpenRun, evidence: dict[str, Item], author: Mapping[str, str] | None = None) -> str:
    objects = run.project.objects
    opened = run.history.opened
    changes = {artifact.path: item_of(artifact.after) for artifact in run.history.artifacts(run.plan)}
    tree = objects.edited(objects.tree_of(opened.start), changes | evidence)
    return objects.commit(tree, [opened.start], commit_message(run.history.run, run.plan), author)


def change_of(run: OpenRun) -> Change:
    return Change.of(run.project, commit_of(run, {}))


def test_whole(run: OpenRun) -> list[Finding]:
    """The gate's steps that rest on the tests, taken before a breakout is paid for."""
    change = change_of(run)
    facts = change.facts(change.evidence)
    if findings := list(tree_findings(facts)):
        return findings
    every = [*in_order(change.evidence), runs.so_far(run)]
    people = with_fields(run.people, answers=[*run.people.answers, *facts.answers])
    results = tested(run.project, change.judged, every)
    run.lines = results.pinning.lines
    return list(judge_tests(people, every, facts, results, []))
