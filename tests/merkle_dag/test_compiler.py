"""The plan compiler: edges, hashes, and all that it refuses."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from simulator import entry

from telos.gate.errors import Refused
from telos.gate.ledger.stored import read_plan
from telos.merkle_dag import limits
from telos.merkle_dag.compiler import compile_plan
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.hashing import digest
from telos.merkle_dag.lineage import Frozen, ancestors, obligation_hash, plan_bytes
from telos.merkle_dag.paths import covers, folders_of, link_escapes, path_problem
from telos.merkle_dag.plan import FileSource, Obligation, PlanSource, Suite, Task
from telos.merkle_dag.tree import EXECUTABLE, Artifact, composed, tree_hash


def task(name, *writes, **fields):
    return Task(name, "do it", writes or (name,), **fields)


def compiled(*tasks, files=None, goal="goal", **fields):
    files = files or {}
    source = PlanSource(goal, tasks, tuple(FileSource(path, text) for path, text in files.items()), **fields)
    return compile_plan(source, {path: entry(text) for path, text in files.items()})


def parents(*tasks):
    return {node.task.id: "".join(node.parents) for node in compiled(*tasks).nodes}


def changed(old, new):
    before = {node.task.id: node.effective for node in old.nodes}
    assert old.hash != new.hash
    return "".join(node.task.id for node in new.nodes if before[node.task.id] != node.effective)


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([task("a", needs=("b",)), task("b")], {"b": "", "a": "b"}),
        ([task("a", reads=("x",)), task("b", "x")], {"b": "", "a": "b"}),
        ([task("a", reads=("d/x",)), task("b", "d/")], {"b": "", "a": "b"}),
        ([task("a", reads=("d/",)), task("b", "d/e/x")], {"b": "", "a": "b"}),
        ([task("c", "x"), task("b", "x"), task("a", "x")], {"c": "", "b": "c", "a": "b"}),
        ([task("a", "x", reads=("x",)), task("b", "x", reads=("x",))], {"a": "", "b": "a"}),
        (
            [task("a", "d/x"), task("b", "d/y"), task("c", "d/"), task("e", "d/x")],
            {"a": "", "b": "", "c": "ab", "e": "c"},
        ),
        ([task("a", "d/x"), task("b", "dx", reads=("d/y",))], {"a": "", "b": ""}),
    ],
)
def test_edges_and_order(tasks, expected):
    assert list(parents(*tasks).items()) == list(expected.items())


CHAIN = (
    task("a"),
    task("b", needs=("a",), tests=("t/b.py::test",), held_out=("h/",)),
    task("c", needs=("b",)),
    task("d"),
)
FILES = {"t/b.py": "one", "h/b.py": "two", "fixture": "three"}


def test_a_change_invalidates_its_descendants_and_no_others():
    plan = compiled(*CHAIN, files=FILES)
    for field, value in (
        ("requirements", "other"),
        ("team", "ops"),
        ("proof", "preserve"),
        ("check", ("true",)),
        ("reads", ("r",)),
    ):
        assert changed(plan, compiled(CHAIN[0], replace(CHAIN[1], **{field: value}), *CHAIN[2:], files=FILES)) == "bc"
    for path, invalidated in (("t/b.py", "bc"), ("h/b.py", "bc"), ("fixture", "abcd")):
        assert changed(plan, compiled(*CHAIN, files=FILES | {path: "edited"})) == invalidated
    assert changed(plan, compiled(*CHAIN, files=FILES, suites=(Suite("go", ("go",)),))) == "abcd"
    assert changed(plan, compiled(*CHAIN, files=FILES, goal="other")) == ""
    assert changed(plan, compiled(*CHAIN, files=FILES, retires=("t/old.py",))) == ""


def test_ancestors_come_parents_first_and_once():
    plan = compiled(task("a"), task("b", needs=("a",)), task("c", needs=("a",)), task("d", needs=("b", "c")), task("e"))
    line = ancestors({node.task.id: node for node in plan.nodes}, "d")
    assert line[0] == "a" and sorted(line) == ["a", "b", "c"]


def test_frozen_files_are_owned_shared_or_held_out():
    frozen = Frozen(CHAIN, FILES)
    assert (frozen.of(CHAIN[1]), frozen.shared, frozen.held_out) == (["t/b.py", "h/b.py"], ["fixture"], {"h/b.py"})


@given(st.data())
def test_the_order_of_independent_tasks_changes_no_hash(data):
    names = [f"t{n}" for n in range(data.draw(st.integers(1, 8)))]
    tasks = [
        task(name, needs=tuple(data.draw(st.sets(st.sampled_from(names[:n]))) if n else ()))
        for n, name in enumerate(names)
    ]
    plan = compiled(*tasks)
    assert compiled(*data.draw(st.permutations(tasks))) == plan == read_plan(plan_bytes(plan))


@given(
    st.lists(
        st.tuples(
            *[st.sets(st.sampled_from(["x", "d/", "d/x", "d/e/", "d/e/x"]), min_size=n, max_size=2) for n in (1, 0)]
        ),
        min_size=1,
        max_size=6,
    )
)
def test_a_compiled_plan_reads_back_and_orders_all_writers_of_a_path(declared):
    tasks = [
        task(f"t{9 - n}", *sorted(writes), reads=tuple(sorted(reads))) for n, (writes, reads) in enumerate(declared)
    ]
    try:
        plan = compiled(*tasks)
    except Malformed as error:
        assert "cycle" in str(error) and any(t.reads for t in tasks)
        return
    assert read_plan(plan_bytes(plan)) == plan
    nodes = {node.task.id: node for node in plan.nodes}
    for n, later in enumerate(tasks):
        for earlier in tasks[:n]:
            if any(covers(a.writes, path) for a, b in ((earlier, later), (later, earlier)) for path in b.writes):
                assert earlier.id in ancestors(nodes, later.id)


OBLIGATION = Obligation("leak", "t/a.py::test_leak")


def test_an_obligation_is_listed_by_its_meaning():
    plan = compiled(task("a", tests=("t/",), verifies=("leak",)), obligations=(OBLIGATION,))
    assert plan.tasks[0].verifies == (obligation_hash(OBLIGATION),)
    assert plan == compiled(*plan.tasks, obligations=(OBLIGATION, OBLIGATION))
    assert obligation_hash(OBLIGATION) not in {
        obligation_hash(replace(OBLIGATION, **{f: "x"})) for f in ("concern", "check")
    }


@pytest.mark.parametrize(
    ("tasks", "fields", "problem"),
    [
        ([], {}, "no tasks"),
        ([task("a")] * (limits.TASKS + 1), {}, "limit"),
        ([task("a"), task("a")], {}, "duplicate id"),
        ([task("a", needs=("a",))], {}, "cycle: the tasks a "),
        ([task("a", needs=("b",)), task("b", reads=("a",)), task("c")], {}, "cycle: the tasks a, b "),
        ([task("a", needs=("b",))], {}, "needs 'b'"),
        ([Task("a", "do it", ())], {}, "writes nothing"),
        ([task("a", "../w")], {}, "'../w' leaves"),
        ([task("a", reads=("../r",))], {}, "'../r' leaves"),
        ([task("a", tests=("/t::x",))], {}, "'/t' is absolute"),
        ([task("a", held_out=("t*",))], {}, "glob"),
        ([task("a", check=("\0",))], {}, "NUL"),
        ([task("a")], {"files": (FileSource("a", ""),)}, "which is frozen"),
        ([task("a")], {"files": (FileSource("f", ""),) * 2}, "duplicate file"),
        ([task("a")], {"files": (FileSource("f/", ""),)}, "is a folder"),
        ([task("a")], {"files": (FileSource(".git/f", ""),)}, "never be declared"),
        ([task("a")], {"files": (FileSource("f", ""), FileSource("f/g", ""))}, "inside another"),
        ([task("a")], {"files": (FileSource("f"),)}, "exactly one"),
        ([task("a")], {"files": (FileSource("f", "", "g"),)}, "exactly one"),
        ([task("a", tests=("f",), held_out=("f",))], {"files": (FileSource("f", ""),)}, "both shown and held out"),
        ([task("a")], {"retires": ("../t",)}, "retires"),
        ([task("a")], {"suites": (Suite("go", ("go",), cwd="../x"),)}, "cwd"),
        ([task("a")], {"suites": (Suite("go", ("go",), setup="\0"),)}, "NUL"),
        ([task("a")], {"suites": (Suite("go", ("\0",)),)}, "suite go: it holds a NUL"),
        (
            [task("a")],
            {"suites": (Suite("go", ("go",), cwd="web", env={"\0": ""}),)},
            "suite go in web: it holds a NUL",
        ),
        ([task("a")], {"suites": (Suite("go", ("go",), "api", env={"A": "\0"}),)}, "suite api: it holds a NUL"),
        ([task("a")], {"suites": (Suite("go", ("go",), paths=("!",)),)}, "pattern"),
        ([task("a", tests=("t/a.py",))], {"obligations": (OBLIGATION,)}, "no task both"),
        ([task("a", tests=("t/a",), verifies=("leak",))], {"obligations": (OBLIGATION,)}, "no task both"),
        ([task("a", verifies=("other",))], {}, "no obligation"),
    ],
)
def test_what_is_refused(tasks, fields, problem):
    with pytest.raises(Malformed) as refusal:
        compile_plan(PlanSource("goal", tuple(tasks), **fields), {})
    assert [problem in found for found in refusal.value.problems] == [True]


@pytest.mark.parametrize(
    "path",
    [
        "",
        "/x",
        "~/x",
        "C:/x",
        "a/../b",
        "./a",
        "a//b",
        ".git",
        "a/.Git/b",
        "GIT~1/b",
        ".git. /b",
        ".g\u200cit/b",
        ".git::$x",
        ".TELOS/x",
        "a?",
        "[a-z].py",
        "a\\b",
        "a\nb",
        "x" * 256,
        "a/" + "x" * 256,
        "x/" * 3000,
    ],
)
def test_paths_that_cannot_be_declared(path):
    assert path_problem(path)


@pytest.mark.parametrize(
    "path", ["a", "a/", ".github/x", ".gitignore", "docs/.telos/x", "pages/[id].tsx", "-a b", "é", "x" * 255]
)
def test_paths_that_can(path):
    assert path_problem(path) is None


@pytest.mark.parametrize(
    ("links", "escapes"),
    [
        ({"d/l": "/etc"}, True),
        ({"d/l": "../../x"}, True),
        ({"d/l": "../.git/config"}, True),
        ({"d/l": "up/../x", "d/up": ".."}, True),
        ({"d/l": "./m", "d/m": "/etc"}, True),
        ({"d/l": "../x"}, False),
        ({"d/l": "no/such//file"}, False),
        ({"d/l": "l"}, False),
    ],
)
def test_links(links, escapes):
    assert link_escapes("d/l", links) is escapes


def test_a_tree_hash_binds_path_content_and_mode_and_not_order():
    one, two = Artifact("a", None, entry("x")), Artifact("b", entry("y"))
    variants = [
        replace(one, path="c"),
        replace(one, after=entry("z")),
        replace(one, after=entry("x", EXECUTABLE)),
        replace(one, before=entry("w")),
        one,
    ]
    assert len({tree_hash([variant, two]) for variant in variants}) == len(variants)
    assert tree_hash([one, two]) == tree_hash([two, one])
    assert composed([one, two, Artifact("a", entry("x"), entry("z"))]) == [Artifact("a", None, entry("z")), two]


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        (lambda n: n[::-1], "comes before"),
        (lambda n: (), "hashes"),
        (lambda n: (*n, n[-1]), "hashes"),
        (lambda n: n[:-1], "hashes"),
    ],
)
def test_a_stored_plan_must_be_whole_and_in_order(nodes, cause):
    plan = compiled(*CHAIN)
    with pytest.raises(Refused, match=cause) as refusal:
        read_plan(plan_bytes(replace(plan, nodes=nodes(plan.nodes))))
    assert refusal.value.code == "PLAN_TAMPERED"


def test_a_task_lists_only_the_obligations_that_it_names_and_runs():
    ours, theirs, other = Obligation("leak", "a.py::x"), Obligation("leak", "b.py::x"), Obligation("race", "a.py::y")
    plan = compiled(
        task("a", tests=("a.py", "z.py"), verifies=("leak",)),
        task("b", held_out=("b.py::x",), verifies=("leak",)),
        task("c", tests=("a.py",), verifies=("race",)),
        obligations=(ours, theirs, other),
    )
    assert [t.verifies for t in plan.tasks] == [(obligation_hash(o),) for o in (ours, theirs, other)]
    with pytest.raises(Malformed, match="lists 'race'"):
        compiled(task("a", tests=("a.py",), verifies=("leak",)), obligations=(ours, other))


def test_what_is_a_set_is_stored_sorted():
    names = tuple("abcdefgh")
    obligations = tuple(Obligation(name, "t.py") for name in names)
    last = task("z", tests=("t.py",), verifies=names, needs=names)
    plan = compiled(*map(task, names), last, retires=names[::-1], obligations=obligations)
    hashes = sorted(map(obligation_hash, obligations))
    assert (plan.retires, plan.nodes[-1].parents) == (names, names)
    assert list(plan.tasks[-1].verifies) == [*map(obligation_hash, plan.obligations)] == hashes
    lineage = {"spec": plan.nodes[-1].spec, "parents": sorted(node.effective for node in plan.nodes[:-1])}
    assert plan.nodes[-1].effective == digest("effective", lineage)


def test_a_plan_may_have_as_many_tasks_as_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "TASKS", 2)
    assert len(compiled(task("a"), task("b")).nodes) == 2


def test_a_folder_does_not_hold_itself():
    assert list(folders_of("a/b/c/")) == ["a/", "a/b/"]


def test_a_python_suite_may_be_split():
    assert compiled(task("a"), suites=(Suite("pytest", ("pytest",), split=True),)).suites[0].split
