"""Plans between their written and their compiled form."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec

from telos.council.edits import with_more
from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.review.rules import PlanTests, apply_rules
from telos.gate.verdict import Finding
from telos.languages.outlines import asserts_something
from telos.languages.registry import runner_problems
from telos.merkle_dag import limits
from telos.merkle_dag.compiler import compile_plan, problems_of
from telos.merkle_dag.documents import Malformed, checked, parse
from telos.merkle_dag.lineage import Frozen
from telos.merkle_dag.paths import folders_of, path_problem
from telos.merkle_dag.plan import FileSource, Node, Plan, PlanSource, Task, file_of
from telos.merkle_dag.tree import EXECUTABLE, FILE, Entry
from telos.workspace.git.objects import TREE, Item, Objects, item_of


def read_limited(path: Path, limit: int) -> bytes:
    """One byte past the limit is enough to refuse a file."""
    try:
        with open(path, "rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise Malformed(f"{path} cannot be read: {error.strerror}") from None


def load_plan(objects: Objects, tree: str, path: Path) -> Plan:
    try:
        data = read_limited(path, limits.PLAN_BYTES)
        is_json = path.suffix == ".json" or data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
        source = checked(parse(data, toml=not is_json, limit=limits.PLAN_BYTES), PlanSource)
        return compiled(objects, tree, source, path.parent)
    except Malformed as error:
        raise Invalid(
            Code.PLAN_INVALID, str(path), error.problems, "mend the plan; `docs/plans.md` has its format"
        ) from None


def compiled(objects: Objects, tree: str, source: PlanSource, beside: Path | None = None) -> Plan:
    """Stores the frozen files and compiles. Raises `Malformed`."""
    if problems := list(runner_problems(source.suites)):
        raise Malformed(*problems_of(source), *problems)
    if any(problems_of(source)):
        return compile_plan(source, {})
    if clashes := list(_clashes(objects, tree, source)):
        raise Malformed(*clashes)
    return compile_plan(source, {file.path: _stored(objects, tree, file, beside) for file in source.files})


def _clashes(objects: Objects, tree: str, source: PlanSource) -> Iterator[str]:
    for file in source.files:
        item = objects.locate(tree, file.path)
        if item and item.mode == TREE:
            yield f"the frozen file {file.path!r} is a folder in the repository"
        yield from (
            f"{f[:-1]!r} is no folder, so it cannot hold {file.path!r}"
            for f in folders_of(file.path)
            if objects.find(tree, f)
        )


def _stored(objects: Objects, tree: str, file: FileSource, beside: Path | None) -> Entry:
    if file.content is not None:
        content = file.content.encode()
    elif beside is None or not (beside / (file.source or "")).resolve().is_relative_to(beside.resolve()):
        raise Malformed(f"the frozen file {file.path!r} comes from {file.source!r}, which is not beside the plan")
    else:
        content = read_limited(beside / (file.source or ""), limits.FROZEN_FILE_BYTES)
    if len(content) > limits.FROZEN_FILE_BYTES:
        raise Malformed(f"the frozen file {file.path!r} passes the limit of {limits.FROZEN_FILE_BYTES:,} bytes")
    old = objects.find(tree, file.path)
    if file.append and not (old and old.mode in (FILE, EXECUTABLE)):
        raise Malformed(f"the frozen file {file.path!r} is not in the repository, so nothing can be appended to it")
    if file.append and old:
        return objects.hashed(with_more(objects, old, content))
    mode = FILE
    if file.executable or (old and old.mode == EXECUTABLE):
        mode = EXECUTABLE
    return objects.hashed(objects.write(content, as_path=file.path, mode=mode))


def source_of(objects: Objects, plan: Plan, *, contents: bool = True) -> PlanSource:
    """A compiled plan as it would be written."""
    files = tuple(
        FileSource(path, objects.text(item) if contents else None, executable=entry.mode == EXECUTABLE)
        for path, entry in plan.files.items()
        if (item := item_of(entry))
    )
    return PlanSource(plan.goal, tuple(plan.tasks), files, plan.retires, plan.suites, plan.obligations, plan.asks)


def as_appended(objects: Objects, tree: str, file: FileSource) -> FileSource:
    """A frozen file that only adds to the end of the one in `tree`, as just that addition. Any other as it is."""
    old = objects.find(tree, file.path)
    if old is None or file.content is None or not (text := objects.text(old)) or not file.content.startswith(text):
        return file
    return msgspec.structs.replace(file, content=file.content.removeprefix(text), append=True)


def as_toml(source: PlanSource) -> str:
    # Prompts hold this text, and tomlkit, which edits the policy in place, would lay it out differently.
    import tomli_w

    plain = msgspec.to_builtins(source)
    text = tomli_w.dumps(plain, multiline_strings=True)
    if tomllib.loads(text) == msgspec.json.decode(msgspec.json.encode(plain)):
        return text
    # A multi-line string cannot hold a carriage return.
    return tomli_w.dumps(plain)


def tests_of(objects: Objects, tree: str, frozen: Mapping[str, Entry], tasks: Iterable[Task]) -> PlanTests:
    """What lies under each path that a task names as a test, with the frozen files in place."""
    selectors = {selector for task in tasks for selector in (*task.tests, *task.held_out)}
    by_folder = Frozen([], frozen)
    files: dict[str, dict[str, str]] = {}
    for path in set(map(file_of, selectors)):
        items = objects.below(tree, path)
        items |= {name: Item(frozen[name].mode, frozen[name].object) for name in by_folder.picked([path])}
        files[path] = {name: objects.text(item).removeprefix("\ufeff") for name, item in items.items()}
    asserting = (selector for selector in selectors if _asserts(selector, files[file_of(selector)]))
    return PlanTests(files, frozenset(asserting))


def _asserts(selector: str, texts: Mapping[str, str]) -> bool:
    return any(asserts_something(path, text, selector.partition("::")[2]) for path, text in texts.items())


def rule_findings(objects: Objects, tree: str, plan: Plan) -> list[Finding]:
    if plan.is_from_diff:
        return apply_rules(plan, PlanTests(), frozenset())
    named = (path for path in plan.paths if not path.endswith("/"))
    folders = frozenset(path for path in named if (item := objects.locate(tree, path)) and item.mode == TREE)
    return apply_rules(plan, tests_of(objects, tree, plan.files, plan.tasks), folders)


def rule_findings_despite(objects: Objects, tree: str, source: PlanSource) -> list[Finding]:
    """What the rules say of the well-formed parts of a plan that does not compile."""
    tasks = (t for t in source.tasks if not any(map(path_problem, (*t.writes, *map(file_of, t.tests + t.held_out)))))
    files = {
        file.path: objects.hashed(objects.write((file.content or "").encode()))
        for file in source.files
        if not path_problem(file.path)
    }
    return rule_findings(objects, tree, Plan(1, "", source.goal, tuple(Node(task, "", "") for task in tasks), files))


def differences(old: Plan, new: Plan) -> list[str]:
    """What a revision changed, and which tasks' work that invalidates."""
    before = {node.task.id: node for node in old.nodes}
    after = {node.task.id: node for node in new.nodes}
    lines = []
    if old.goal != new.goal:
        lines.append("the goal changed")
    lines += [
        f"the frozen file {p} changed" for p in sorted({*old.files, *new.files}) if old.files.get(p) != new.files.get(p)
    ]
    lines += [f"task {name} is gone" for name in before if name not in after]
    for name, node in after.items():
        if name not in before:
            lines.append(f"task {name} is new")
        elif node.spec != before[name].spec:
            lines.append(f"task {name} changed, which invalidates its work")
        elif node.effective != before[name].effective:
            lines.append(f"task {name} is invalidated by a change to a task before it")
    return lines
