"""Findings, and the verdict that they add up to."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from telos.merkle_dag.hashing import Shape

from .codes import Code, Kind
from .errors import TelosError

MergeStatus = Literal["ready", "blocked", "unknown", "error"]
Decision = Literal["authorized", "revise", "blocked", "human-review-required"]
State = Literal["not_run", "survives", "not_tried"]
TaskState = Literal["pending", "settled", "failed"]


class Finding(Shape, frozen=True):
    """Why a change is not ready. `output` is a test's failure, or the lines that a person is asked about."""

    code: Code
    message: str
    remedy: str
    task: str | None = None
    path: str | None = None
    test: str | None = None
    request: str | None = None
    role: Literal["owner", "reviewer"] | None = None
    output: str | None = None
    # The further tests that this finding stands for, beside `test`.
    other_tests: tuple[str, ...] = ()

    @property
    def tests(self) -> tuple[str, ...]:
        """Every test that it stands for."""
        return tuple(filter(None, (self.test, *self.other_tests)))

    @property
    def blocks(self) -> bool:
        return Code(self.code).kind is not Kind.UNKNOWN

    @property
    def awaits_person(self) -> bool:
        return self.code == Code.APPROVAL_REQUIRED

    @property
    def is_answerable(self) -> bool:
        """Whether it is a request that nobody has rejected. A screen's finding is one, though most are to be mended."""
        return self.request is not None and self.code != Code.NOT_AUTHORIZED


def finding_of(error: TelosError, path: str | None = None) -> Finding:
    return Finding(error.code, error.message, error.remedy, path=path)


def status_of(findings: Iterable[Finding]) -> MergeStatus:
    kinds = {finding.blocks for finding in findings}
    if True in kinds:
        return "blocked"
    if kinds:
        return "unknown"
    return "ready"


class TaskStatus(msgspec.Struct, frozen=True):
    id: str
    state: TaskState


class Assurance(msgspec.Struct, frozen=True):
    """What a verdict rests on."""

    proof: Literal["new", "preserve"]
    tests_by_author: bool
    model_reviewers: tuple[str, ...]
    hmac_checked: bool
    breakout: str | None = None
    tests_passed: int = 0
    # The requests that people answered.
    answered: tuple[str, ...] = ()
    # The tests that fail on the base too, and so protect nothing.
    tests_failing: int = 0


class Unpinned(Shape, frozen=True):
    """A changed statement that a person must read, from `line` to `last_line`. `witness` says why, for people."""

    path: str
    line: int
    state: State
    witness: str
    last_line: int


class Lines(msgspec.Struct, frozen=True):
    """What the tests pin, counted in statements. `unpinned` is sorted by path and line."""

    changed: int = 0
    pinned: int = 0
    unpinned: tuple[Unpinned, ...] = ()


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    """What the commands print with `--json`. `merge_status` is null where no change was judged."""

    format: Literal[1] = 1
    merge_status: MergeStatus | None
    run: str | None = None
    branch: str | None = None
    plan_hash: str | None = None
    decision: Decision | None = None
    tasks: tuple[TaskStatus, ...] = ()
    assurance: Assurance | None = None
    # It is null where no tests were run.
    lines: Lines | None = None
    findings: tuple[Finding, ...] = ()
    # What is worth knowing and does not block.
    notes: tuple[str, ...] = ()
