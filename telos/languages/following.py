"""Follows a suite while it runs: how many tests are done, which have failed, and where one hangs.

All of this is only shown. The verdict rests on the report that the runner gives at its end.
"""

import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from telos.merkle_dag import limits
from telos.workspace.sandbox.sandbox import Sandbox

from .registry import runner_for

# A runner's probe appends to these files of the exchange folder.
_EVENTS = "events"
_STACK = "stack"


class Step(msgspec.Struct):
    """A line of the events. A runner whose lines have another form has a `step_of` function that reads one."""

    event: Literal["planned", "running", "case"]
    id: str = ""
    outcome: str = ""
    names: tuple[str, ...] = ()


@dataclass
class Headway:
    seconds: float = 0
    # The part of that time since the tests were loaded.
    testing_seconds: float = 0
    done: int = 0
    # It is 0 where the runner does not say.
    planned: int = 0
    failed: list[str] = field(default_factory=list)
    # The test that has been running for longest, once that is long, and where it is if the runner can tell.
    stalled: str = ""
    stack: str = ""


def step_of(line: bytes) -> Step | None:
    try:
        return msgspec.json.decode(line, type=Step)
    except (msgspec.DecodeError, UnicodeError):
        return None


class Follower:
    def __init__(self, sandbox: Sandbox, show: Callable[[Headway], None]) -> None:
        self._sandbox, self._show = sandbox, show
        self._read_step: Callable[[bytes], Step | None] = getattr(runner_for(sandbox.suite), "step_of", step_of)
        self.standing = Headway()
        self._start = self._loaded = self._last_step = time.monotonic()
        self._read = {_EVENTS: 0, _STACK: 0}
        self._running: dict[str, float] = {}

    def look(self, send: Callable[[int], None]) -> None:
        """`send` gives a signal to every process of the sandbox."""
        now = time.monotonic()
        for step in filter(None, map(self._read_step, self._new_lines(_EVENTS))):
            self._take(step, now)
        standing = self.standing
        standing.seconds, standing.testing_seconds = now - self._start, now - self._loaded
        # Before its first test, a runner may hang while it loads them.
        test, since = next(iter(self._running.items()), ("the runner, outside any test", self._last_step))
        stack = b"\n".join(self._new_lines(_STACK)).decode(errors="replace")
        if now - since < limits.STALLED_SECONDS or not self._read[_EVENTS]:
            standing.stalled = standing.stack = ""
        elif standing.stalled != test:
            standing.stalled, standing.stack = test, ""
            # A program that has not asked for this signal ignores it, and a probe answers with its stack.
            send(signal.SIGURG)
        else:
            standing.stack = standing.stack or _own_frames(stack, self._sandbox.root)
        self._show(standing)

    def _new_lines(self, name: str) -> list[bytes]:
        whole, newline, _ = self._sandbox.tail(name, self._read[name]).rpartition(b"\n")
        self._read[name] += len(whole + newline)
        return whole.splitlines()

    def _take(self, step: Step, now: float) -> None:
        self._last_step = now
        if step.event == "planned":
            self.standing.planned = len(step.names)
            self._loaded = now
        elif step.event == "running":
            self._running[step.id] = now
        else:
            self._running.pop(step.id, None)
            self.standing.done += 1
            if step.outcome == "failed":
                self.standing.failed.append(step.id)

    def last_seen(self) -> str:
        """What to tell of a run that was stopped."""
        test = self.standing.stalled or next(iter(self._running), "")
        if not test:
            return ""
        return f"It was stopped in {test}.\n{self.standing.stack}"


def _own_frames(stack: str, root: str) -> str:
    """Of the stacks that pass through the project, the frames from the innermost to the project's outermost."""
    kept = []
    for thread in stack.split("\n\n"):
        frames = [line.strip() for line in thread.splitlines() if line.startswith(" ")]
        own = [index for index, frame in enumerate(frames) if f"{root}/" in frame and "-packages/" not in frame]
        if own:
            kept += frames[: own[-1] + 1][-limits.STACK_FRAMES :]
    return "\n".join(kept).replace(f"{root}/", "")
