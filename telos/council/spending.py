"""Records what all of a user's processes have spent and reserved. The record is stored beside the keys."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from telos.gate.codes import Code
from telos.gate.errors import Unavailable
from telos.gate.ledger.history import History
from telos.gate.policy import FILE, Budget
from telos.gate.review.judgment import Call
from telos.workspace.storage.home import keys_folder, locked, write_whole

OUT_OF_BUDGET = Code.BUDGET_UNAVAILABLE
_POLL_SECONDS = 0.05
# Sums are rounded to this many places, so that ten calls of 0.1 fit under a cap of 1.
_PLACES = 9


class Reservation(msgspec.Struct):
    """`accounts` are its run, its day and its month. It is settled for whatever `dollars` its holder leaves in it."""

    accounts: dict[str, str]
    dollars: float


class _Book(msgspec.Struct):
    spent: dict[str, float] = {}
    open: dict[str, Reservation] = {}

    def settle(self, name: str, reservation: Reservation) -> None:
        self.open.pop(name, None)
        for account in reservation.accounts.values():
            self.spent[account] = round(self.spent.get(account, 0) + reservation.dollars, _PLACES)
        (_folder() / name).unlink(missing_ok=True)


def dollars(amount: float) -> str:
    if 0 < amount < 0.01:
        return f"${amount:.4f}"
    return f"${amount:,.2f}"


def unpriced_seats(calls: Iterable[Call]) -> tuple[str, ...]:
    return tuple(sorted({call.seat for call in calls if call.cost is None and call.provider != "rules"}))


def cost_in_words(cost: float, unpriced: Sequence[str]) -> str:
    if not unpriced:
        return dollars(cost)
    seats = ", ".join(unpriced)
    if cost:
        return f"{dollars(cost)}, and the calls of {seats}, for which no price is set"
    return f"not known, since no price is set for {seats}"


def run_cost(history: History) -> float:
    """The ledger has the calls that were answered. The book, on the machine that paid, has the others too."""
    recorded = round(sum(call.cost or 0.0 for call in history.calls), _PLACES)
    with suppress(Unavailable, OSError):
        return max(recorded, _read().spent.get(history.run, 0))
    return recorded


@contextmanager
def reserved(budget: Budget, run: str, worst: float, waiting: Callable[[], None]) -> Iterator[Reservation]:
    """Holds `worst` dollars under every cap. Waits while only what others have reserved is in the way."""
    if not worst:
        yield Reservation({}, 0)
        return
    name = f"{os.urandom(8).hex()}.held"
    with ExitStack() as held:
        while True:
            now = time.gmtime()
            accounts = {"run": run, "day": time.strftime("%Y-%m-%d", now), "month": time.strftime("%Y-%m", now)}
            reservation = Reservation(accounts, worst)
            with _opened() as book:
                if _fits(book, budget, reservation):
                    held.enter_context(locked(_folder() / name))
                    book.open[name] = reservation
                    break
            waiting()
            time.sleep(_POLL_SECONDS)
        try:
            yield reservation
        finally:
            with _opened() as book:
                book.settle(name, reservation)


def _fits(book: _Book, budget: Budget, wanted: Reservation) -> bool:
    """Raises if it would not fit even were every open reservation to cost nothing."""
    fits = True
    for period, cap in (("run", budget.run), ("day", budget.day), ("month", budget.month)):
        if cap is None:
            continue
        account = wanted.accounts[period]
        spent = book.spent.get(account, 0)
        if round(spent + wanted.dollars, _PLACES) > cap:
            later = ""
            if period != "run":
                later = f", or wait for the next {period} (UTC)"
            raise Unavailable(
                OUT_OF_BUDGET,
                f"the cap of {dollars(cap)} for a {period} is reached: {dollars(spent)} is spent, "
                f"and the next call could cost {dollars(wanted.dollars)}",
                f"raise `{period}` under [budget] in {FILE} on the base{later}; a paused run then goes on with "
                "`telos build --run RUN`, or `telos certify`, and pays for no answer twice",
            )
        others = sum(other.dollars for other in book.open.values() if other.accounts[period] == account)
        fits &= round(spent + others + wanted.dollars, _PLACES) <= cap
    return fits


def _folder() -> Path:
    return keys_folder() / "spending"


def _read() -> _Book:
    path = _folder() / "book.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Book)
    except FileNotFoundError:
        return _Book()
    except msgspec.DecodeError as error:
        remedy = "restore it, or delete it to count from zero"
        raise Unavailable(OUT_OF_BUDGET, f"the record of spending, {path}, is damaged: {error}", remedy) from None


@contextmanager
def _opened() -> Iterator[_Book]:
    """Locks and yields the book. A killed process's reservation is charged in full, since it may have been billed."""
    for folder in (keys_folder(), _folder()):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with locked(_folder()):
        book = _read()
        before = msgspec.json.encode(book)
        for name, reservation in list(book.open.items()):
            with suppress(BlockingIOError), locked(_folder() / name, wait=False):
                book.settle(name, reservation)
        try:
            yield book
        finally:
            if (after := msgspec.json.encode(book)) != before:
                write_whole(_folder() / "book.json", after)
