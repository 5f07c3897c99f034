"""Grants, quorums, halts and signed merges."""

import ast
from datetime import UTC, date, datetime, time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from simulator import REVIEWER, Simulator, codes, entry, plan_of, policy_of

import telos
from telos.gate.authority import denial, in_quorum
from telos.gate.decide import BUILT_IN_SUITE
from telos.gate.edits import Edit
from telos.gate.policy import is_current
from telos.gate.requests import People
from telos.merkle_dag.hashing import canonical, content_hash
from telos.merkle_dag.plan import Suite, Task
from telos.merkle_dag.tree import Artifact, tree_hash


@given(st.dates(date(1970, 1, 1), date(2400, 12, 31)))
def test_a_day_ends_at_midnight(day):
    midnight = datetime.combine(day, time(), UTC).timestamp() + 86_400
    assert is_current(day.isoformat(), midnight - 1) and not is_current(day.isoformat(), midnight)


def test_the_trust_core_takes_only_the_calendar_from_datetime():
    top = Path(telos.__file__).parent
    sources = [*top.glob("gate/**/*.py"), *top.glob("merkle_dag/**/*.py")]
    nodes = [node for path in sources for node in ast.walk(ast.parse(path.read_text()))]
    imports = {ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)}
    assert {line for line in imports if "datetime" in line} == {"from datetime import date"}
    assert "today" not in {node.attr for node in nodes if isinstance(node, ast.Attribute)}


LAST_SECOND = datetime(2027, 1, 1, 23, 59, 59, tzinfo=UTC).timestamp()


def ending(name, **tables):
    policy = policy_of(**tables)
    return replace(policy, signers=policy.signers | {name: replace(policy.signers[name], until="2027-01-01")})


def codes_by_time(run):
    """On the key's last day, after it, and for a caller who gives no time."""
    return [codes(run.done(facts=run.facts(**time))) for time in ({"now": LAST_SECOND}, {"now": LAST_SECOND + 1}, {})]


def test_the_gate_refuses_a_controller_past_its_last_day():
    run = Simulator(ending("ci")).honest()
    assert codes_by_time(run) == [[], ["UNKNOWN_SIGNER"], ["TIME_UNAVAILABLE"]]
    assert run.done().merge_status == "unknown"
    assert codes_by_time(Simulator(ending("ana")).honest()) == [[], [], []]


def test_the_gate_counts_no_answer_from_a_person_past_their_last_day():
    run = Simulator(ending("ana", merge={"person_from": "application"})).honest()
    (request,) = (finding.request for finding in run.done().findings)
    assert codes_by_time(run.answer(request)) == [[], ["APPROVAL_REQUIRED"], ["TIME_UNAVAILABLE"]]
    run.answer(request, key=REVIEWER).answer(request, "reject")
    assert codes_by_time(run) == [["NOT_AUTHORIZED"], [], ["TIME_UNAVAILABLE", "NOT_AUTHORIZED"]]


@pytest.mark.parametrize(
    ("name", "action", "path", "is_allowed"),
    [
        ("ann", "build", "src/a.py", True),
        ("ann", "build", "src/", True),
        ("ann", "build", "docs/a.md", True),
        ("ann", "build", "docs/", False),
        ("ann", "build", "lib/a.py", False),
        ("ann", "review", "src/a.py", False),
        ("old", "build", "src/a.py", False),
        ("broken", "build", "src/a.py", False),
        ("eve", "build", "src/a.py", False),
        ("eve", "review", "src/a.py", True),
    ],
)
def test_a_grant(name, action, path, is_allowed):
    grants = [
        {"seat": "ann", "paths": ["/src/", "*.md"]},
        {"seat": "old", "until": "1970-01-01"},
        {"seat": "broken", "paths": ["!"]},
    ]
    assert (denial(policy_of(grants=grants), name, action, [path], 1e6) is None) == is_allowed
    assert denial(policy_of(), name, action, [path], 1e6) is None


def test_the_gate_holds_planners_reviewers_and_builders_to_their_grants():
    def verdict(*grants, planner=None):
        run = Simulator(policy_of(grants=[{"seat": "worker"}, *grants]))
        return codes(
            (run.draft(planner, run.plan.hash).draft("claude", run.plan.hash) if planner else run).honest().done()
        )

    assert verdict() == verdict({"seat": "claude", "actions": ["review"]}) == []
    assert verdict({"seat": "claude", "actions": ["review"], "paths": ["docs/"]}) == ["NOT_AUTHORIZED"]
    assert verdict({"seat": "codex", "actions": ["plan"]}, planner="codex") == []
    assert verdict({"seat": "codex"}, planner="codex") == ["NOT_AUTHORIZED"]
    assert codes(Simulator(policy_of(grants=[{"seat": "other"}])).honest().done()) == ["NOT_AUTHORIZED"]


def test_a_quorum_counts_distinct_providers_that_approve():
    twin = {"twin": {"provider": "anthropic", "model": "other"}}
    policy = policy_of(("claude", "twin", "agy"), ("grok",), seats=twin, quorum=[{"providers": 2}])
    ruling = Simulator(policy).reviewed().decide()
    assert (ruling.decision, ruling.reviews) == (None, {"grok": 0})
    assert Simulator(policy).reviewed().review("grok").decide().decision == "authorized"
    assert Simulator(policy).reviewed().review("grok", "reject").decide().decision == "blocked"


@pytest.mark.parametrize(
    ("risk", "decision"), [("application", "authorized"), ("payments", "blocked"), ("privacy", "blocked")]
)
def test_a_quorum_rises_with_the_risk(risk, decision):
    policy = policy_of(quorum=[{"providers": 1}, {"risk": "payments", "providers": 2}], risk={"paths": {risk: ["*"]}})
    assert Simulator(policy).reviewed().decide().decision == decision


def test_a_merge_of_high_risk_needs_its_quorum_of_distinct_people():
    def run_at(risk):
        return Simulator(
            policy_of(merge={"person_from": "payments"}, quorum=[{"people": 2}], risk={"paths": {risk: ["*"]}})
        ).honest()

    assert codes(run_at("deployment").done()) == []
    run = run_at("payments")
    (finding,) = run.done().findings
    assert finding.output.endswith("Add slugify\nslug.py\ntests/test_slug.py")
    assert codes(run.answer(finding.request).answer(finding.request).done()) == ["APPROVAL_REQUIRED"]
    assert codes(run.answer(finding.request, key=REVIEWER).done()) == []


@pytest.mark.parametrize(
    ("design", "found"),
    [
        ("## slug\n- `app/slug.py`\n", ["DESIGN_MISMATCH"]),
        ("## other\n- `slug.py`\n", ["DESIGN_MISMATCH"]),
        ("## slug\n- `slug.py`\n", []),
    ],
)
def test_the_evidence_of_a_forge_meets_the_market_gate(design, found):
    files = dict.fromkeys(("app/tests/workstreams.json", "app/tests/check_design.py"), "assert it")
    task = Task("slug", "build it", ("app/slug.py",), ("app/tests/check_design.py",))
    run = Simulator(None, plan_of(task, files=files)).honest()
    assert codes(run.done(facts=run.facts(designs={"app/DESIGN.md": design}))) == found


def test_a_halt_passes_nothing_but_a_change_to_the_policy():
    assert codes(Simulator(policy_of(halt="incident")).honest().done()) == ["HALTED"]
    run = Simulator(
        policy_of(halt="incident"), plan_of(Task("lift", "lift", ("telos.toml",), proof="preserve"))
    ).honest()
    assert codes(run.done(facts=run.facts(tested=run.tested(edits={"telos.toml": Edit("a", "b")})))) == [
        "APPROVAL_REQUIRED"
    ]


def test_only_the_suite_that_the_controller_vouched_for_needs_no_owner():
    suite = Suite("pytest", ("pytest",), setup="pip install pytest")
    for vouched, decision in ((canonical(suite), "authorized"), (b"another", "human-review-required")):
        run = Simulator(None, plan_of(suites=(suite,)), inputs={BUILT_IN_SUITE: content_hash(vouched)})
        assert run.reviewed().decide().decision == decision


def test_grants_bind_neither_the_rules_nor_the_author_of_certified_work():
    work = Artifact("a.py", None, entry("x"))
    plan = plan_of(Task("change", "x", ("a.py",), proof="preserve"), change=tree_hash([work]))
    run = Simulator(policy_of(grants=[{"seat": "agy"}]), plan).reviewed().authorized()
    assert codes(run.settle("change", artifacts=(work,), worker="author").passed().closed().done()) == []


def test_a_seat_with_no_grant_to_review_is_not_counted_in_the_quorum():
    policy = policy_of(advisory=["grok"], quorum=[{"providers": 2}], grants=[{"seat": "grok"}])
    assert Simulator(policy).reviewed().review("grok").decide().decision == "blocked"


def test_a_quorum_that_is_met_asks_no_more_seats():
    assert (
        Simulator(policy_of(advisory=["grok"], quorum=[{"providers": 1}])).reviewed().decide().decision == "authorized"
    )


def test_the_riskiest_run_sets_how_many_people_must_agree():
    policy = policy_of(quorum=[{"risk": "application", "people": 2}], risk={"paths": {"documentation-only": ["*"]}})
    low, high = Simulator(policy).council, Simulator(policy).review("claude", risk="data").council
    needed = [in_quorum(People(policy, ()), councils).needed for councils in ([], [low], [low, high])]
    assert needed == [1, 1, 2]
    policy = policy_of(quorum=[{"people": 1}, {"people": 3}])
    assert in_quorum(People(policy, ()), [Simulator(policy).council]).needed == 3
