"""The rules that `agy` applies to a plan."""

import pytest
from msgspec.structs import replace

from telos.gate.review.rules import PlanTests, apply_rules, judgment_of
from telos.languages.outlines import asserts_something
from telos.merkle_dag import limits
from telos.merkle_dag.plan import Node, Plan, Task
from telos.merkle_dag.tree import Entry

TEST, SOURCE = "t/test_a.py", "def test_a():\n    assert f()\ndef test_b():\n    f()\n"


def broken(source=SOURCE, frozen=False, folders=(), change="", **fields):
    task = replace(Task("a", "do it", ("a.py",), (TEST,)), **fields)
    files = {TEST: Entry("", "100644", "0" * 40)} if frozen else {}
    plan = Plan(1, "", "goal", (Node(task, "", ""),), files, change=change)
    own = [selector for selector in (*task.tests, *task.held_out) if selector.startswith(TEST)]
    asserting = frozenset(selector for selector in own if asserts_something(TEST, source, selector.partition("::")[2]))
    return apply_rules(plan, PlanTests({TEST: {TEST: source}, "none.py": {}}, asserting), frozenset(folders))


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"writes": ("t/",), "frozen": True},
        {"writes": ("t/",), "proof": "preserve"},
        {"tests": (), "proof": "preserve"},
        {"tests": (), "check": ("true",)},
        {"tests": (), "held_out": (TEST,)},
        {"tests": (TEST + "::test_a", TEST + "::test_b")},
        {"source": SOURCE.ljust(limits.FROZEN_FILE_BYTES, "#")},
        {"tests": (), "change": "derived from a diff"},
        {"requirements": "x" * limits.REQUIREMENTS_CHARS},
    ],
)
def test_a_sound_task_is_approved(fields):
    assert judgment_of(broken(**fields)).decision == "approve"


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"writes": (".git/x",)}, "PATH_ESCAPE", "inside .git"),
        ({"writes": (".telos/x",), "change": "derived from a diff"}, "PATH_ESCAPE", "inside .git"),
        ({"folders": ["a.py"]}, "PLAN_INVALID", "is a folder"),
        ({"writes": ("t/",)}, "PLAN_INVALID", "rewrite its own test"),
        ({"writes": ("t/",), "tests": (), "held_out": (TEST,)}, "PLAN_INVALID", "rewrite its own test"),
        ({"tests": ("none.py",)}, "VACUOUS_TEST", "matches no test file"),
        ({"held_out": ("none.py",), "proof": "preserve"}, "VACUOUS_TEST", "matches no test file"),
        ({"tests": ()}, "VACUOUS_TEST", "nothing proves it"),
        ({"tests": (TEST + "::test_b",)}, "VACUOUS_TEST", "assert nothing"),
        ({"requirements": " "}, "PLAN_INVALID", "blank"),
        ({"requirements": "x" * (limits.REQUIREMENTS_CHARS + 1)}, "PLAN_INVALID", "limit"),
        ({"source": SOURCE + "#" * limits.FROZEN_FILE_BYTES}, "PLAN_INVALID", "limit"),
    ],
)
def test_each_broken_rule_is_a_concern(fields, code, words):
    (finding,) = broken(**fields)
    judgment = judgment_of([finding])
    assert (finding.code, judgment.decision) == (code, "revise")
    assert words in judgment.concerns[0].claim
    assert judgment.concerns[0].scope == (finding.path or "a")
