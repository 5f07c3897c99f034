"""Tries each alteration in a forked copy of one started runner. PYTEST_DONT_REWRITE

Trials share one collection of the tests. One whose statement runs while the tests are imported gets its own.
"""

from __future__ import annotations

import json
import os
import resource
import select
import signal
import sys
import time
from contextlib import suppress
from typing import Any, Callable

import telos_origin
from telos_origin import JOB, emit, selectors_of
from telos_trace import MARKS

_TRIALS: list[dict[str, Any]] = JOB["trials"]
_IGNORED = frozenset(JOB["ignored"])
_END = time.monotonic() + JOB["seconds"]
_LAST_START = time.monotonic() + JOB["window"]
_CONFIRMED = -3
# The events of a run that confirms a catch are reported under this number, which is no trial's.
_REPEAT = -1
_TICK_SECONDS = 0.1
_WORKING_FACTOR = 6
_SPARE_BYTES = 1024**3
# Tests replace the clock, and only the parent of a trial reads this one.
_now = time.monotonic


class _Collection:
    """The numbers of the trials that this process collects the tests for."""

    own: list[int] = []  # noqa: RUF012


def fork_for_each_collection() -> None:
    """Returns only in a child, which goes on to collect the tests of its trials."""
    if not _TRIALS:
        return
    assert MARKS
    sys.dont_write_bytecode = False
    warm = [index for index, trial in enumerate(_TRIALS) if not trial.get("is_cold")]
    cold = [[index] for index, trial in enumerate(_TRIALS) if trial.get("is_cold")]
    loaded = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
    if not loaded.isdisjoint(JOB["marked"]):
        # The runner has imported marked code as its own plug-in, so it is too late to alter what ran then.
        cold = []
    for own in filter(None, [warm, *cold]):
        if _is_in_time(own) and _is_child_for(own, is_cold=own is not warm):
            return
    os._exit(0)


def _is_in_time(own: list[int]) -> bool:
    if _now() < _LAST_START or 0 in own:
        return True
    for index in own:
        emit("put off", trial=index)
    return False


def _is_child_for(own: list[int], *, is_cold: bool) -> bool:
    assert MARKS
    _Collection.own = own
    telos_origin.select([selector for index in own for selector in _TRIALS[index]["tests"]])
    if is_cold:
        return _is_child_trying(own[0], _TRIALS[own[0]])
    MARKS.share({})
    child = os.fork()
    if child:
        os.waitpid(child, 0)
    return not child


def _is_child_trying(index: int, trial: dict[str, Any]) -> bool:
    """The parent waits for the trial, and reports how it ended."""
    assert MARKS
    # The trial holds one end of this open until it ends, and so wakes its parent.
    ended, ending = os.pipe()
    child = os.fork()
    if not child:
        os.setpgid(0, 0)
        telos_origin.LABEL["trial"] = index
        MARKS.begin(str(index))
        MARKS.share(trial["switch"])
        _limit_memory()
        return True
    os.close(ending)
    if _ends_in_time(child, ended, trial["patience"]):
        emit("tried", trial=index)
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    with suppress(OSError):
        os.waitpid(child, 0)
    os.close(ended)
    return False


def _ends_in_time(child: int, ended: int, patience: float) -> bool:
    """Time in which the trial works, or waits for a core, counts for less, so that load seldom ends one."""
    while patience > 0 and _now() < _END:
        # A process that the trial forked may hold the pipe open after it.
        if select.select([ended], [], [], _TICK_SECONDS)[0] or os.waitpid(child, os.WNOHANG)[0]:
            return True
        if _is_working(child):
            patience -= _TICK_SECONDS / _WORKING_FACTOR
        else:
            patience -= _TICK_SECONDS
    return False


def _is_working(child: int) -> bool:
    with suppress(OSError), open(f"/proc/{child}/stat") as status:
        return status.read().rpartition(") ")[2].startswith("R")
    return False


def _limit_memory() -> None:
    """An alteration that eats memory fails its own test, and spares the other trials."""
    with suppress(OSError, ValueError), open("/proc/self/statm") as status:
        used = int(status.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (used + _SPARE_BYTES, used + _SPARE_BYTES))


def try_each(tests: list[Any], id_of: Callable[[Any], str], run_until_failure: Callable[[list[Any]], None]) -> None:
    """Runs this process's trials on the collected tests, and ends it. With no trials it returns at once."""
    if not _TRIALS:
        return
    by_selector: dict[str, list[Any]] = {}
    for test in tests:
        if id_of(test) not in _IGNORED:
            for selector in selectors_of(id_of(test)):
                by_selector.setdefault(selector, []).append(test)
    forks = _Forks(run_until_failure, {id_of(test): test for test in tests})
    for index in _Collection.own:
        trial = _TRIALS[index]
        own = {id(test): test for selector in trial["tests"] for test in by_selector.get(selector, ())}
        if trial.get("is_cold"):
            forks.run_and_exit(list(own.values()))
        elif forks.is_spoilt:
            emit("put off", trial=index)
        elif _is_in_time([index]):
            forks.search(index, list(own.values()))
    os._exit(0)


class _Forks:
    """Runs collected tests in children of this process."""

    def __init__(self, run_until_failure: Callable[[list[Any]], None], by_id: dict[str, Any]) -> None:
        self._run_until_failure, self._by_id = run_until_failure, by_id
        # Whether each test that was asked about passes every time with no alteration.
        self._is_steady: dict[str, bool] = {}
        self._have_passed: set[str] = set()
        # A trial has left something on the disk that fails a test with no alteration.
        self.is_spoilt = False

    def run_and_exit(self, tests: list[Any]) -> None:
        try:
            self._run_until_failure(tests)
            emit("finished")
        finally:
            os._exit(0)

    def search(self, index: int, tests: list[Any]) -> None:
        """A catch is confirmed on the spot, which spares another start of the runner."""
        assert MARKS
        trial = _TRIALS[index]
        failed = [test for test, outcome in self._outcomes(index, trial, tests).items() if outcome == "failed"]
        if len(failed) != 1 or failed[0] not in self._by_id or not trial["switch"].get("mark"):
            return
        if not self._always_ends_as("passed", {**trial, "switch": {}}, failed[0], 1):
            self._note_if_spoilt(index, failed[0])
        elif JOB["repeats"] and self._confirms(trial, failed[0]):
            MARKS.begin(f"{index} {failed[0]}")
            MARKS.hit(_CONFIRMED)

    def _note_if_spoilt(self, index: int, test: str) -> None:
        """The test fails with no alteration. If it passed here before, this trial and the rest need a new copy."""
        # The first alteration had a new copy. If it too were put off, the rounds might never end.
        is_first = _TRIALS[index]["switch"] == _TRIALS[_Collection.own[0]]["switch"]
        if test in self._have_passed and not is_first:
            self.is_spoilt = True
            emit("put off", trial=index)

    def _confirms(self, trial: dict[str, Any], test: str) -> bool:
        altered, unaltered = JOB["repeats"]
        if test not in self._is_steady:
            self._is_steady[test] = self._always_ends_as("passed", {**trial, "switch": {}}, test, unaltered - 1)
        return self._is_steady[test] and self._always_ends_as("failed", trial, test, altered)

    def _always_ends_as(self, outcome: str, trial: dict[str, Any], test: str, times: int) -> bool:
        return all(self._outcomes(_REPEAT, trial, [self._by_id[test]]) == {test: outcome} for _ in range(times))

    def _outcomes(self, index: int, trial: dict[str, Any], tests: list[Any]) -> dict[str, str]:
        """What a child reports of these tests, by their ids."""
        with open(JOB["report"], "rb") as log:
            log.seek(0, os.SEEK_END)
            if _is_child_trying(index, trial):
                self.run_and_exit(tests)
            outcomes = {}
            with suppress(ValueError):
                events = map(json.loads, log)
                outcomes = {event["id"]: event["outcome"] for event in events if event["event"] == "case"}
        self._have_passed.update(test for test, outcome in outcomes.items() if outcome == "passed")
        return outcomes
