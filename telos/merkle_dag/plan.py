"""The shapes of a plan: as it is handed in, and as it is compiled."""

from typing import Annotated, Literal

from msgspec import Meta, field

from .hashing import Shape
from .tree import Entry

Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=80)]
Text = Annotated[str, Meta(min_length=1)]
Command = Annotated[tuple[str, ...], Meta(min_length=1)]
Proof = Literal["new", "preserve"]


class Suite(Shape, frozen=True):
    """One way to run a project's tests."""

    runner: str
    command: Command
    name: str = ""
    setup: str = ""
    cwd: str = ""
    paths: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    timeout: Annotated[int, Meta(ge=1, le=86_400)] = 3600
    split: bool = False

    @property
    def label(self) -> str:
        if self.name:
            return self.name
        if self.cwd:
            return f"{self.runner} in {self.cwd}"
        return self.runner


class Task(Shape, frozen=True):
    """One piece of work: the paths that it may write, and what proves it."""

    id: Name
    requirements: Text
    writes: tuple[str, ...]
    tests: tuple[str, ...] = ()
    held_out: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    team: str = ""
    proof: Proof = "new"
    check: tuple[str, ...] = ()
    verifies: tuple[str, ...] = ()


class Obligation(Shape, frozen=True):
    """A reviewer's concern, and the test that must pass to answer it."""

    concern: Text
    check: Text
    result: Literal["passed"] = "passed"


class Ask(Shape, frozen=True):
    """One thing that the user asked for: the task and the test that answer it, or else why it is `left_out`."""

    asked: Text
    task: str = ""
    test: str = ""
    left_out: str = ""


class FileSource(Shape, frozen=True):
    """A frozen file: its `content`, or the file beside the plan that it comes `from`.

    With `append`, that text goes at the end of the file that the repository has.
    """

    path: str
    content: str | None = None
    source: str | None = field(default=None, name="from")
    executable: bool = False
    append: bool = False


class PlanSource(Shape, frozen=True):
    """A plan as a person or a model writes it."""

    goal: Text
    tasks: tuple[Task, ...]
    files: tuple[FileSource, ...] = ()
    retires: tuple[str, ...] = ()
    suites: tuple[Suite, ...] = ()
    obligations: tuple[Obligation, ...] = ()
    asks: tuple[Ask, ...] = ()


class Node(Shape, frozen=True):
    """A task with its place in the graph."""

    task: Task
    spec: str
    effective: str
    parents: tuple[str, ...] = ()


class Plan(Shape, frozen=True):
    """A compiled plan, as stored in `plan.json`. Parents come before their children."""

    format: Literal[1]
    hash: str
    goal: str
    nodes: tuple[Node, ...]
    files: dict[str, Entry] = field(default_factory=dict)
    retires: tuple[str, ...] = ()
    suites: tuple[Suite, ...] = ()
    obligations: tuple[Obligation, ...] = ()
    # The tree hash of the work, where the work came before the plan.
    change: str = ""
    asks: tuple[Ask, ...] = ()

    @property
    def is_from_diff(self) -> bool:
        """Whether it describes work that was already there, as the plan of `certify` or `check` does."""
        return bool(self.change)

    @property
    def tasks(self) -> list[Task]:
        return [node.task for node in self.nodes]

    @property
    def paths(self) -> list[str]:
        """All that the plan may write."""
        return sorted({*self.files, *(path for task in self.tasks for path in task.writes)})


def file_of(selector: str) -> str:
    """The file or folder that a test's id or selector names."""
    return selector.partition("::")[0]
