"""Where a command works: the repository, its base, the base's policy, and the harness that runs its tests."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from telos.gate.codes import Code
from telos.gate.errors import Refused, Unavailable
from telos.gate.facts import Tested
from telos.gate.policy import FILE, Policy
from telos.gate.requests import Answer
from telos.gate.testing.pinning import Pinning
from telos.gate.testing.suite_runs import Weakening
from telos.languages.registry import runner_for, traits_of
from telos.merkle_dag.hashing import content_hash
from telos.merkle_dag.paths import matcher
from telos.merkle_dag.plan import Plan, Suite, file_of
from telos.workspace.git.checkout import check_out
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.storage.store import Store

from .harness import Harness

# Is told the subject (such as "task slug") and what it is doing, and whether that is its last word.
Progress = Callable[[str, str, bool], None]


class Tick(str):
    """A state that only says how far the work has come, so a log may leave most of them out."""


@dataclass
class Project:
    objects: Objects
    harness: Harness
    store: Store
    base_name: str
    base: str
    policy: Policy
    progress: Progress
    # In a replay this gives the time of the record that is being derived.
    clock: Callable[[], float] = time.time
    # A build judges the same tree twice, and alters it only once.
    pinnings: dict[str, tuple[Pinning, list[Weakening]]] = field(default_factory=dict)
    # What the tests gave, by all that decides it, for a command that judges one change more than once.
    tried: dict[str, tuple[Tested, list[str]]] = field(default_factory=dict)
    # The answers that the reviews of a pull request give.
    reviews: Sequence[Answer] = ()
    _base_files: Path | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _detected: dict[str, list[Suite]] = field(default_factory=dict)

    @property
    def git(self) -> Git:
        return self.objects.git

    def require_running(self) -> None:
        """Raises if an owner has halted all work: in the base's policy, or by a signed word in this clone."""
        if self.policy.halt:
            raise Refused(
                Code.HALTED, f"an owner has halted all work: {self.policy.halt}", f"an owner takes `halt` out of {FILE}"
            )
        if stored := self.store.halts():
            from telos.workspace.storage.signatures import opened

            words = [opened(name, data) for name, data in stored.items()]
            last = max((w for w in words if w.key in self.policy.keys("owner")), key=lambda w: w.at, default=None)
            if last and last.decision == "approve":
                raise Refused(
                    Code.HALTED,
                    f"an owner has halted all work: {last.reason}",
                    "an owner runs `telos halt --lift --reason TEXT`",
                )

    def charter(self, seat: str) -> str:
        """The text of a seat's charter, from the base."""
        settings = self.policy.seat(seat)
        if settings is None or not settings.charter:
            return ""
        path = settings.charter
        if not self.objects.find(self.harness.trusted, path):
            raise Unavailable(
                Code.SEAT_UNAVAILABLE, f"the charter of {seat}, {path}, is not on the base", "commit it there"
            )
        return self.objects.files(self.harness.trusted).text(path)

    def charter_hash(self, seat: str) -> str:
        text = self.charter(seat)
        if not text:
            return ""
        return content_hash(text.encode())

    def code_of(self, commit: str) -> str:
        """A commit's tree without the evidence."""
        return self.objects.without_evidence(self.objects.tree_of(commit))

    def base_files(self) -> Path:
        with self._lock:
            if self._base_files is None:
                folder = self.harness.folder() / "base"
                check_out(self.objects, self.harness.trusted, folder)
                self._base_files = folder
            return self._base_files

    def suites(self, tree: str, plans: Iterable[Plan] = ()) -> list[Suite]:
        """The plans' own suites, then the policy's. With none there, those found in the base, or else in `tree`."""
        own = [suite for plan in plans for suite in plan.suites]
        known = list(self.policy.suites) or self._detect(self.harness.trusted)
        if not known and not own:
            known = self._detect(tree)
        return [suite for index, suite in enumerate(own) if suite not in (*known, *own[:index])] + known

    def _detect(self, tree: str) -> list[Suite]:
        from telos.languages import detect

        if tree not in self._detected:
            self._detected[tree] = detect.suites(self.objects.files(tree), self.git.root)
        return self._detected[tree]


def by_suite(suites: list[Suite], selectors: Iterable[str]) -> dict[int, list[str]]:
    """Which suite, by its index, runs each selector."""
    routed: dict[int, list[str]] = {}
    for selector in selectors:
        path = file_of(selector)
        able = [(_distance(suite, path), index) for index, suite in enumerate(suites) if _can_run(suite, path)]
        if able:
            _, nearest = min(able)
            routed.setdefault(nearest, []).append(selector)
    return routed


def _can_run(suite: Suite, path: str) -> bool:
    is_within = suite.cwd in ("", ".") or f"{path}/".startswith(suite.cwd.removesuffix("/") + "/")
    is_folder = "." not in path.rpartition("/")[2]
    return is_within and (runner_for(suite).owns(path) or (is_folder and traits_of(suite).names_tests))


def _distance(suite: Suite, path: str) -> tuple[bool, bool, int]:
    """A suite whose `paths` name the file is nearest, then one with no `paths`. A deeper `cwd` breaks a tie."""
    is_named = matcher(suite.paths)(path)
    return not is_named, bool(suite.paths) and not is_named, -len(suite.cwd)
