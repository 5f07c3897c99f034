"""Turns a plan as written into a plan with edges and hashes, or lists all that is wrong with it."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import msgspec

from . import limits
from .documents import Malformed
from .lineage import Frozen, hashed, obligation_hash, parents_of
from .paths import folders_of, path_problem, suite_problems
from .plan import Obligation, Plan, PlanSource, Task, file_of
from .tree import Entry


def compile_plan(source: PlanSource, files: Mapping[str, Entry]) -> Plan:
    """Compiles a plan. `files` holds the content of the frozen files. Raises `Malformed`."""
    tasks = [_with_hashes(task, source.obligations) for task in source.tasks]
    if problems := [*problems_of(source), *unanchored(tasks, source.obligations)]:
        raise Malformed(*problems)
    order = _order(parents_of(tasks))
    by_id = {task.id: task for task in tasks}
    obligations = tuple(sorted(set(source.obligations), key=obligation_hash))
    retires = tuple(sorted(set(source.retires)))
    plan = Plan(1, "", source.goal, (), dict(files), retires, source.suites, obligations, asks=source.asks)
    return hashed(plan, [by_id[name] for name in order])


def _order(edges: Mapping[str, set[str]]) -> list[str]:
    """The tasks in order: parents come first, and ties are broken by id."""
    sorter = TopologicalSorter(edges)
    try:
        sorter.prepare()
    except CycleError as error:
        raise Malformed(f"a cycle: the tasks {', '.join(sorted(set(error.args[1])))} wait on each other") from None
    order = []
    ready: list[str] = []
    while sorter.is_active():
        for task in sorter.get_ready():
            heapq.heappush(ready, task)
        order.append(heapq.heappop(ready))
        sorter.done(order[-1])
    return order


def _with_hashes(task: Task, obligations: Sequence[Obligation]) -> Task:
    """`verifies` may name an obligation by its concern, since a writer cannot be asked to compute a hash."""
    if not task.verifies:
        return task
    named = {obligation_hash(o) for o in obligations if o.concern in task.verifies and _runs(task, o.check)}
    others = set(task.verifies) - {o.concern for o in obligations}
    return msgspec.structs.replace(task, verifies=tuple(sorted(named | others)))


def _runs(task: Task, test: str) -> bool:
    own = (selector.removesuffix("/") for selector in (*task.tests, *task.held_out))
    return any(
        test == selector or test.startswith((selector + "::", selector + "/", selector + "[")) for selector in own
    )


def unanchored(tasks: Sequence[Task], obligations: Sequence[Obligation]) -> Iterator[str]:
    """An obligation needs a task that lists it and runs its test."""
    known = {obligation_hash(obligation): obligation for obligation in obligations}
    listing = [task for task in tasks if task.verifies]
    for identity, obligation in known.items():
        if not any(identity in task.verifies and _runs(task, obligation.check) for task in listing):
            yield f"no task both runs {obligation.check} and lists {obligation.concern!r} in `verifies`"
    for task in listing:
        yield from (f"task {task.id}: verifies {v!r}, which is no obligation" for v in task.verifies if v not in known)


def problems_of(source: PlanSource) -> Iterator[str]:
    """Everything that is wrong with a plan, except for faults in its graph."""
    if not source.tasks:
        yield "it has no tasks"
    if len(source.tasks) > limits.TASKS:
        yield f"it has more than the limit of {limits.TASKS:,} tasks"
        return
    ids = Counter(task.id for task in source.tasks)
    yield from (f"duplicate id: {count} tasks are called {name!r}" for name, count in ids.items() if count > 1)
    paths = Counter(file.path for file in source.files)
    yield from _file_problems(source, paths)
    frozen = Frozen(source.tasks, paths)
    for task in source.tasks:
        yield from (f"task {task.id}: {problem}" for problem in _task_problems(task, ids, paths, frozen))
    yield from (f"retires {t!r}, which {problem}" for t in source.retires if (problem := path_problem(file_of(t))))
    yield from suite_problems(source.suites)
    yield from _ask_problems(source)


def _ask_problems(source: PlanSource) -> Iterator[str]:
    tasks = {task.id: task for task in source.tasks}
    for ask in source.asks:
        subject = f"the ask {ask.asked[:80]!r}"
        if bool(ask.task) == bool(ask.left_out):
            yield f"{subject} needs exactly one of `task` and `left_out`"
        elif ask.task and ask.task not in tasks:
            yield f"{subject} names {ask.task!r}, which is no task"
        elif ask.task and ask.test and not _has_test(tasks[ask.task], ask.test):
            yield f"{subject} names the test {ask.test!r}, which is not among the tests of the task {ask.task}"


def _has_test(task: Task, test: str) -> bool:
    return _runs(task, test) or test in map(file_of, (*task.tests, *task.held_out))


def _file_problems(source: PlanSource, paths: Counter[str]) -> Iterator[str]:
    yield from (f"duplicate file: {path!r} is frozen {count} times" for path, count in paths.items() if count > 1)
    for file in source.files:
        if problem := path_problem(file.path):
            yield f"the frozen file {file.path!r} {problem}"
        elif file.path.endswith("/"):
            yield f"the frozen file {file.path!r} is a folder"
        if any(folder[:-1] in paths for folder in folders_of(file.path)):
            yield f"the frozen file {file.path!r} lies inside another frozen file"
        if (file.content is None) == (file.source is None):
            yield f"the frozen file {file.path!r} needs exactly one of `content` and `from`"


def _task_problems(task: Task, ids: Counter[str], files: Counter[str], frozen: Frozen) -> Iterator[str]:
    if not task.writes:
        yield "it writes nothing"
    for path in (*task.writes, *task.reads, *map(file_of, (*task.tests, *task.held_out))):
        if problem := path_problem(path):
            yield f"the path {path!r} {problem}"
    yield from (f"it needs {name!r}, which is no task" for name in task.needs if name not in ids)
    yield from (f"it writes {path!r}, which is frozen" for path in task.writes if path in files)
    yield from (f"{path!r} is both shown and held out" for path in frozen.picked(task.tests) if path in frozen.held_out)
    if any("\0" in word for word in task.check):
        yield "its check holds a NUL character"
