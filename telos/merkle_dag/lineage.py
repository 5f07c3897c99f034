"""A plan's edges and hashes. The compiler makes them, and the gate makes them again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from . import limits
from .documents import Malformed, parse
from .hashing import canonical, digest
from .paths import folders_of
from .plan import Node, Obligation, Plan, Task, file_of
from .tree import Entry, bound


class _Writers:
    """The latest writer of each declared path."""

    def __init__(self) -> None:
        self.latest: dict[str, str] = {}
        self.below: dict[str, set[str]] = defaultdict(set)

    def overlapping(self, path: str) -> Iterator[tuple[str, str]]:
        name = path.removesuffix("/")
        for other in (name, *(folder[:-1] for folder in folders_of(name)), *self.below.get(name, ())):
            if other in self.latest:
                yield other, self.latest[other]

    def add(self, path: str, task: str) -> None:
        name = path.removesuffix("/")
        for inner in self.below.pop(name, ()):
            self.latest.pop(inner, None)
        self.latest[name] = task
        for folder in folders_of(name):
            self.below[folder[:-1]].add(name)


def parents_of(tasks: Sequence[Task]) -> dict[str, set[str]]:
    """Finds each task's parents.

    They are the tasks that it needs, the earlier writers of what it writes, and the writers of what it only reads.
    """
    parents = {task.id: set(task.needs) for task in tasks}
    if len(tasks) == 1:
        # A certify run's one task can write tens of thousands of paths, and they give it no edge.
        return parents
    writers = _Writers()
    for task in tasks:
        parents[task.id].update(writer for path in task.writes for _, writer in writers.overlapping(path))
        for path in task.writes:
            writers.add(path, task.id)
    for task in (task for task in tasks if task.reads):
        shared = {other for path in task.writes for other, _ in writers.overlapping(path)}
        parents[task.id].update(
            w for path in task.reads for other, w in writers.overlapping(path) if other not in shared
        )
    return parents


class Frozen:
    """Says which frozen files belong to a task. Those that no task names are shared by all."""

    def __init__(self, tasks: Iterable[Task], files: Iterable[str]) -> None:
        self._named: dict[str, list[str]] = defaultdict(list)
        for path in files:
            for name in (path, *(folder[:-1] for folder in folders_of(path))):
                self._named[name].append(path)
        tasks = list(tasks)
        owned = {path for task in tasks for path in self.of(task)}
        self.shared = sorted(path for path in files if path not in owned)
        self.held_out = {path for task in tasks for path in self.picked(task.held_out)}

    def picked(self, selectors: Iterable[str]) -> list[str]:
        return [path for selector in selectors for path in self._named.get(file_of(selector).removesuffix("/"), ())]

    def of(self, task: Task) -> list[str]:
        return self.picked((*task.tests, *task.held_out))


def obligation_hash(obligation: Obligation) -> str:
    return digest("obligation", [obligation.concern, obligation.check, obligation.result])


def hashed(plan: Plan, tasks: Sequence[Task]) -> Plan:
    """`plan` with these tasks, parents first, and every hash computed afresh. Raises KeyError if out of order."""

    def contents(paths: Iterable[str]) -> Mapping[str, object]:
        return {path: bound(files[path]) for path in paths}

    files: Mapping[str, Entry] = plan.files
    parents = parents_of(tasks)
    frozen = Frozen(tasks, files)
    shared = digest("spec", {"files": contents(frozen.shared), "suites": plan.suites})
    effective: dict[str, str] = {}
    nodes = []
    for task in tasks:
        spec = digest("spec", {"task": task, "tests": contents(frozen.of(task)), "shared": shared})
        lineage = sorted(effective[parent] for parent in parents[task.id])
        effective[task.id] = digest("effective", {"spec": spec, "parents": lineage})
        nodes.append(Node(task, spec, effective[task.id], tuple(sorted(parents[task.id]))))
    whole = {
        "goal": plan.goal,
        "tasks": sorted(effective.values()),
        "files": plan.files,
        "retires": plan.retires,
        "suites": plan.suites,
        "obligations": plan.obligations,
        "change": plan.change,
    }
    if plan.asks:
        whole["asks"] = plan.asks
    return msgspec.structs.replace(plan, hash=digest("plan", whole), nodes=tuple(nodes))


def ancestors(nodes: Mapping[str, Node], task: str) -> list[str]:
    """The ids of all that `task` is built on, parents before their children."""
    found: dict[str, None] = {}
    stack = [(parent, False) for parent in nodes[task].parents]
    while stack:
        name, is_expanded = stack.pop()
        if is_expanded:
            found[name] = None
        elif name not in found:
            stack += [(name, True), *((parent, False) for parent in nodes[name].parents)]
    return list(found)


def plan_bytes(plan: Plan) -> bytes:
    return msgspec.json.format(canonical(plan), indent=1) + b"\n"


def plan_from(data: bytes) -> Plan:
    """A stored plan, but only if its bytes are exactly what compiling its tasks gives. Raises `Malformed`."""
    try:
        if len(data) > limits.PLAN_BYTES:
            raise ValueError
        plan = msgspec.json.decode(data, type=Plan)
        is_whole = 0 < len({task.id for task in plan.tasks}) == len(plan.nodes) <= limits.TASKS
        if is_whole and plan_bytes(hashed(plan, plan.tasks)) == data:
            return plan
        cause = "its hashes do not match its content"
    except KeyError:
        cause = "a task comes before one that it depends on"
    except (ValueError, RecursionError) as error:
        cause = f"it is not a plan: {error}"
    try:
        parse(data, toml=False, limit=limits.PLAN_BYTES)
    except Malformed as error:
        cause = str(error)
    raise Malformed(cause)
