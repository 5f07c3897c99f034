"""What a person is shown, and which of their answers counts."""

import pytest
from simulator import OWNER, REVIEWER, policy_of

from telos.gate.edits import Edit
from telos.gate.requests import Answer, People, Request, screen_findings
from telos.gate.screens import Mark

REQUEST = Request("tests", "a.py", "old", "new")


def asked(request, policy=None):
    (finding,) = People(policy or policy_of(), ()).ask(request, "why")
    return finding


@pytest.mark.parametrize(("approved_at", "is_approved"), [(1, False), (2, False), (3, True)])
def test_a_persons_latest_answer_counts_and_a_tie_is_a_rejection(approved_at, is_approved):
    answers = [Answer(1, REQUEST.hash, d, "", OWNER, at) for d, at in (("approve", approved_at), ("reject", 2))]
    assert [People(policy_of(), given).approved(REQUEST) for given in (answers, answers[::-1])] == [is_approved] * 2


@pytest.mark.parametrize(
    ("role", "kind", "can_answer"),
    [
        ("owner", "protected", True),
        ("reviewer", "tests", True),
        ("reviewer", "protected", False),
        (None, "tests", False),
    ],
)
def test_the_remedy_says_when_no_one_can_answer(role, kind, can_answer):
    policy = policy_of(signers={"ana": {"key": REVIEWER, "role": role}} if role else {})
    assert ("names no owner" in asked(Request(kind, "a.py", "", "x"), policy).remedy) != can_answer


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ("a", "b", "--- change\n-a\n+b"),
        ("a", "", "--- change\n-a"),
        ("", "b", "--- change\n+b"),
        ("", "", ""),
    ],
)
def test_a_request_shows_its_lines(before, after, shown):
    assert asked(Request("protected", "a.py", before, after)).output == shown


def test_a_long_request_says_how_much_is_not_shown():
    assert "[12 more characters" in asked(Request("tests", "a.py", "", "x" * 40_000)).output


def test_a_request_shows_any_mode_but_that_of_a_plain_new_or_deleted_file():
    assert Edit("a", "b", ("100644", "100755")).lines() == ("(mode 100644)\na", "(mode 100755)\nb")
    assert Edit("a", None, ("100644", "")).lines() == ("a", "")


def test_each_kind_of_mark_is_its_own_request():
    marks = [Mark("SECRET_FOUND", "a key", 1, "one", "1"), Mark("HIDDEN_TEXT", "a tag", 2, "two", "2")]
    findings = screen_findings(People(policy_of(), ()), {"a.py": marks})
    assert [(finding.role, finding.output) for finding in findings] == [("owner", "one 1"), ("reviewer", "two 2")]
