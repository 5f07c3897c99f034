"""A seat's record, as the ledgers give it."""

from collections import Counter

import pytest
from simulator import Simulator

from telos.gate.ledger.events import Carried
from telos.gate.review.judgment import Concern
from telos.gate.review.standing import Group, Standing, standing_of, tally

GROUP = Group("claude", "m1", "review", "backend", "data")


def test_each_concern_counts_once_for_its_first_seat_by_its_first_outcome():
    true, false, held, open_ = (Concern("plan", claim, kind="hold") for claim in "abcd")
    first = Simulator().review("claude", "approve", true, false, held, open_, call={"model": "m1"})
    first.review("codex", "approve", true)
    for concern, state in [(true, "unresolved"), (true, "verified"), (true, "dismissed"), (false, "dismissed")]:
        first.dispose(concern, state, risk="data", team="backend")
    first.hold(held, "data", team="backend")
    later = Simulator(nonce="later").append(Carried((first.history.concerns[held.id],))).expire(held)
    assert tally([first.history, later.history]) == {
        GROUP: Counter(raised=3, verified=1, dismissed=1, expired=1),
        GROUP._replace(team="", risk=""): Counter(raised=1),
    }
    assert tally([later.history]) == tally([later.hold(held).history]) == {}


@pytest.mark.parametrize(
    ("standing", "scale", "wants_second"),
    [
        (Standing(9, 4), 1.0, False),
        (Standing(5, 5), 1.5, True),
        (Standing(5, 0, 3, 2), 0.5, False),
        (Standing(8, 6, 1, 1), 1.25, True),
        (Standing(8, 5, 3), 1.125, False),
    ],
)
def test_five_outcomes_move_the_scale_between_a_half_and_one_and_a_half(standing, scale, wants_second):
    assert (standing.scale, standing.wants_second_reviewer) == (scale, wants_second)


@pytest.mark.parametrize("field", ["risk", "team", "role"])
def test_a_group_with_under_five_outcomes_falls_back_to_a_coarser_one(field):
    near = {GROUP._replace(**{field: "other"}): Counter(dismissed=6)}
    assert standing_of(near | {GROUP: Counter(verified=5)}, GROUP) == Standing(verified=5)
    assert standing_of(near | {GROUP: Counter(verified=4)}, GROUP) == Standing(verified=4, dismissed=6)


@pytest.mark.parametrize("field", ["model", "seat"])
def test_a_new_model_or_seat_starts_at_the_default(field):
    assert standing_of({GROUP: Counter(verified=9)}, GROUP._replace(**{field: "new"})) == Standing()
