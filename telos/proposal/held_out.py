"""Which tests can be held out: only those that the code under test cannot read while they run."""

from collections.abc import Iterator

from telos.languages.registry import traits_of
from telos.merkle_dag.plan import Plan, file_of
from telos.verifier.project import Project, by_suite

from .plans import tests_of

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
