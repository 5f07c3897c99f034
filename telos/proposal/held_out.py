"""Which tests can be held out, and which files must then be kept from workers and from the breakout."""

from collections.abc import Iterator

from telos.languages.registry import traits_of
from telos.merkle_dag.lineage import Frozen
from telos.merkle_dag.plan import Plan, file_of
from telos.verifier.project import Project, by_suite
from telos.workspace.git.objects import Item

from .plans import tests_of
from .run import OpenRun

# Names the input that is the plan's own file, where the repository tracks that.
PLAN_FILE = "plan file:"
REMEDY = (
    "hold out only `.py` files that pytest or unittest runs, with their data inside them; list others under `tests`"
)


def held_out_problems(project: Project, tree: str, plan: Plan) -> Iterator[str]:
    """Python tests are compiled from memory. Any other file must be on the disk while its test runs."""
    tasks = [task for task in plan.tasks if task.held_out]
    if not tasks:
        return
    suites = project.suites(tree, [plan])
    sources = tests_of(project.objects, tree, plan.files, tasks)
    for task in tasks:
        texts = {path: text for selector in task.held_out for path, text in sources.files[file_of(selector)].items()}
        for path, text in texts.items():
            runners = [suites[index] for index in by_suite(suites, [path])]
            is_in_memory = path.endswith(".py") and all(traits_of(suite).is_instrumented for suite in runners)
            if text and not is_in_memory:
                yield f"task {task.id}: {path} cannot be held out, since the code under test could read that file"


def existing_held_out(run: OpenRun) -> dict[str, Item]:
    """The held-out tests that are in the repository already."""
    paths = {file_of(selector) for task in run.plan.tasks for selector in task.held_out}
    return {name: item for path in paths for name, item in run.project.objects.below(run.start, path).items()}


def held_out_copies(run: OpenRun) -> set[str]:
    """The files of the start that hold a held-out test: itself, a copy of it, or the plan's own file."""
    plan = run.plan
    objects = run.project.objects
    found = set(existing_held_out(run))
    if frozen := Frozen(plan.tasks, plan.files).held_out:
        secret = {plan.files[path].object for path in frozen if objects.size(plan.files[path].object)}
        found |= {path for path, item in objects.listing(run.start).items() if item.object in secret}
        found |= {name.removeprefix(PLAN_FILE) for name in run.history.opened.inputs if name.startswith(PLAN_FILE)}
    return found


def without_held_out(run: OpenRun, tree: str) -> str:
    hidden = Frozen(run.plan.tasks, run.plan.files).held_out | held_out_copies(run)
    return run.project.objects.edited(tree, dict.fromkeys(hidden))
