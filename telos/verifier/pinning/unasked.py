"""Finds the statements behind a change of behaviour that an old test rejects, and that no test asks for.

That is how a fix looks when it is undone together with its test. One small alteration cannot show it, since other tests
may well depend on the same statement.
"""

from collections.abc import Iterator, Sequence

from telos.gate.testing.outcomes import BAD
from telos.gate.testing.outline import leaf_of
from telos.gate.testing.suite_runs import SuiteRuns
from telos.gate.verdict import Unpinned
from telos.languages.instrumenting import Instrumented, Marked
from telos.languages.layout import is_test_file
from telos.languages.protocol import Job
from telos.languages.registry import compiles_tests_with_code, runner_for
from telos.languages.statements import beside_deletions
from telos.merkle_dag import limits
from telos.merkle_dag.plan import file_of
from telos.verifier.harness import Harness
from telos.verifier.testing.uses import Uses

from .tracing import NOBODY, traced_job


def unasked_statements(
    harness: Harness, uses: Uses, runs: SuiteRuns, code: Sequence[str]
) -> Iterator[tuple[Marked, Unpinned]]:
    """`code` is the changed files that are not tests. A statement beside a deletion stands for what was deleted."""
    rejecting = _rejecting_tests(runs)[: limits.EDITED_TESTS]
    if not rejecting or any(map(compiles_tests_with_code, code)) or _is_asked_for(harness, uses, runs, code):
        return
    beside = beside_deletions(uses.before, uses.after, uses.code_paths)
    # The changed statements come first, and so keep the marks that they have in the reading list.
    changed = uses.changed_statements
    heads = {each.statement.head for each in changed}
    others = {each.statement.head: each for each in beside if each.statement.head not in heads}
    suspects = Instrumented(uses.after, [*changed, *others.values()])
    if not suspects.marked:
        return
    reached = harness.run(traced_job(runs.suite, suspects, rejecting), runs.old_tree).trace.reached
    witnesses: dict[int, str] = {}
    for test in reversed(rejecting):
        for who in (test, file_of(test), NOBODY):
            witnesses |= dict.fromkeys(reached.get(who, ()), test)
    for marked in suspects.marked:
        if marked.mark in witnesses and marked.path in code:
            what = "the change put back"
            if marked.mark > len(changed):
                what = "what is deleted here put back"
            witness = f"{what}, which only the old form of {leaf_of(witnesses[marked.mark]) or 'the suite'} notices"
            statement = marked.statement
            yield marked, Unpinned(marked.path, statement.line, "survives", witness, statement.last_line)


def _rejecting_tests(runs: SuiteRuns) -> list[str]:
    """The tests that pass on the base, and that fail with the new code only in the form that the change takes away."""
    if runs.old_form is None or not runs.change.works:
        return []
    failing = (test for test in runs.existing if runs.as_it_was(test) == "failed" and not runs.passed_again(test))
    return [test for test in failing if runs.outcome_on_base(test) == "passed" and runs.change.outcome(test) not in BAD]


def _is_asked_for(harness: Harness, uses: Uses, runs: SuiteRuns, code: Sequence[str]) -> bool:
    """Whether a test that passes now does not with the old code. Only an edited one could, or its support."""
    files = uses.after.files
    old_code = files.objects.edited(files.tree, {path: uses.changes[path][0] for path in code})
    owns = runner_for(runs.suite).owns
    edited = tuple(path for path, (_, new) in uses.changes.items() if new and is_test_file(path) and owns(path))
    passing = [test for test, case in runs.change.cases.items() if case.outcome == "passed"]
    if edited:
        report = harness.run(Job(runs.suite, edited, seconds=limits.PATIENCE_SECONDS), old_code)
        if any(report.outcome(test) != "passed" for test in passing if file_of(test) in edited):
            return True
    if not runs.support:
        return False
    report = harness.run(Job(runs.suite, runs.scope), old_code)
    return any(report.outcome(test) != "passed" for test in passing)
