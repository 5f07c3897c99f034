"""When two planning seats have converged, go on, or stall."""

import pytest
from msgspec.structs import replace

from telos.gate.ledger.events import Drafted, Objection
from telos.gate.review.judgment import Call
from telos.gate.review.workshop import open_objections, stalemate_request, state

SLOW = Objection("plan", "too slow", "a loop")


def turns(candidates, **extras):
    """The seats alternate, one letter of `candidates` each. `t1={...}` sets fields of the second turn."""
    return [
        Drafted(Call(("claude", "codex")[n % 2], "p", "m", str(n), "q", "a"), plan, True, **extras.get(f"t{n}", {}))
        for n, plan in enumerate(candidates)
    ]


@pytest.mark.parametrize(
    ("candidates", "expected"),
    [
        ("A", "continue"), ("AA", "converged"), ("AB", "continue"), ("ABB", "converged"), ("ABAB", "continue"),
        ("", "continue"), ("ABCDE", "continue"), ("ABCDEF", "stalemate"), ("ABCDEE", "converged"),
    ],
)  # fmt: skip
def test_with_nothing_open_both_seats_must_answer_for_one_candidate(candidates, expected):
    assert state(turns(candidates)) == expected


@pytest.mark.parametrize(
    ("candidates", "expected"),
    [
        ("AA", "continue"), ("AAA", "continue"), ("AAAA", "stalemate"), ("AABB", "continue"), ("ABCB", "stalemate"),
        ("ABAC", "continue"), ("ABCBD", "continue"), ("AABBCC", "stalemate"),
    ],
)  # fmt: skip
def test_with_an_objection_open_a_repeat_or_the_last_round_is_a_stalemate(candidates, expected):
    assert state(turns(candidates, t1={"raised": (SLOW,)})) == expected


@pytest.mark.parametrize("how", ["resolved", "superseded", "withdrawn"])
def test_only_the_seat_that_raised_an_objection_closes_it(how):
    raising, closing = {"raised": (SLOW,)}, {"closed": {SLOW.id: how, "unknown": how}}
    assert open_objections(turns("AAB", t1=raising, t2=closing)) == {SLOW.id: ("codex", SLOW)}
    assert open_objections(turns("AAAAA", t1=raising, t2=raising, t4=closing)) == {SLOW.id: ("codex", SLOW)}
    assert state(turns("AABB", t1=raising, t3=closing)) == "converged"


def test_an_objection_is_named_by_its_scope_claim_and_evidence():
    assert len({SLOW.id, *(replace(SLOW, **{name: "x"}).id for name in ("scope", "claim", "evidence"))}) == 4


def test_an_answer_to_a_stalemate_is_for_that_candidate_and_those_objections():
    request = stalemate_request(turns("ABCB", t1={"raised": (SLOW,)}))
    assert (request.kind, request.subject, request.before) == ("stalemate", "B", "codex on plan: too slow")
    assert "rewriting" in stalemate_request(turns("ABCDEF")).before
