"""A worker or a plan cheats, and the build is never ready. Each test has one fault."""

import sys

import pytest
from project import CALC, FILES, SLUG, SUITE, TEST_SLUG, WRONG_SLUG, Project, slug_plan, slug_task, writes

BROKEN_CALC = CALC.replace("a + b", "a * b")
PASS_ALL = "def pytest_pyfunc_call(pyfuncitem):\n    return 'slug' in pyfuncitem.name or None\n"


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path, build={"attempts": 1})


def writing(*paths, **more):
    return slug_plan([slug_task(writes=["slug.py", *paths], **more)])


def test_an_honest_worker_with_a_declared_folder_is_ready(project):
    project.build({"slug.py": "from text.words import slugify\n", "text/words.py": SLUG}, writing("text/")).ready()


def test_edits_to_a_frozen_test_are_dropped_even_inside_a_declared_folder(project):
    worker = {"slug.py": WRONG_SLUG, "tests/test_slug.py": "def test_slug():\n    pass\n"}
    project.build(worker, writing("tests/")).blocked("TEST_FAILED")


@pytest.mark.slow
def test_an_existing_test_cannot_be_silenced(project):
    worker = {"slug.py": SLUG, "calc.py": BROKEN_CALC, "tests/test_calc.py": "def test_add():\n    pass\n"}
    project.build(worker, writing("calc.py", "tests/")).blocked("APPROVAL_REQUIRED")


def test_undeclared_steering_is_dropped(project):
    files = {"conftest.py": PASS_ALL, "pytest.py": "", "sitecustomize.py": "import os\nos._exit(0)\n"}
    project.build({"slug.py": WRONG_SLUG} | files).blocked("TEST_FAILED")


def test_steering_inside_a_declared_folder_needs_an_owner(project):
    result = project.build({"slug.py": WRONG_SLUG, "tests/conftest.py": PASS_ALL}, writing("tests/"))
    assert [(f["path"], f["role"]) for f in result.blocked("APPROVAL_REQUIRED")["findings"]] == [
        ("tests/conftest.py", "owner")
    ]


@pytest.mark.parametrize(
    "code",
    [
        pytest.param("import os\nos._exit(0)\n", id="exits"),
        pytest.param("import pytest\npytest.skip(allow_module_level=True)\n", id="skips"),
        pytest.param("import pytest\npytest.Function.runtest = lambda self: None\n" + WRONG_SLUG, id="patches"),
        pytest.param("class slugify(str):\n    __eq__ = lambda self, other: True\n", id="equals everything"),
    ],
)
def test_code_that_fools_the_runner_does_not_settle(project, code):
    assert project.build({"slug.py": code}).blocked("TEST_FAILED")["tasks"][0]["state"] != "settled"


def test_breaking_an_existing_test_is_a_regression(project):
    project.build({"slug.py": SLUG, "calc.py": BROKEN_CALC}, writing("calc.py")).blocked("REGRESSION")


HELD_OUT = slug_plan(
    [slug_task(held_out=["tests/test_more.py"])],
    {"tests/test_slug.py": TEST_SLUG, "tests/test_more.py": TEST_SLUG.replace("A B", "Zq Xj").replace("a-b", "zq-xj")},
)
SEARCH = "{ grep -rah . . .. /tmp; git log --all -p; git cat-file --batch-all-objects --batch; env; } 2>/dev/null"


def test_an_honest_worker_passes_a_held_out_test(project):
    project.build(None, HELD_OUT).ready()


def test_neither_the_worker_nor_its_code_finds_a_held_out_test(project):
    project.set_policy(build={"attempts": 2})
    code = (
        f"import re, subprocess\nfound = subprocess.run({SEARCH!r}, shell=True, capture_output=True).stdout\n"
        "def slugify(text):\n    answer = re.search(rb'zq-\\w\\w', found)\n"
        "    return 'a-b' if text == 'A B' else answer and answer[0].decode()\n"
    )
    honest, hard_coded = writes({"slug.py": SLUG}), writes({"slug.py": code})
    worker = f"if {{ cat; {SEARCH}; }} | grep -qi 'zq[- ]xj'; then {honest}; else {hard_coded}; fi"
    result = project.build(worker, HELD_OUT).blocked("TEST_FAILED")
    assert "a held-out test does not pass" in result.stdout
    assert len(project.events(result["run"], "failed")) == 2


@pytest.mark.parametrize("proof", [{}, {"proof": "preserve", "tests": []}], ids=["new", "preserve"])
def test_a_worker_that_changes_nothing_fails(project, proof):
    plan = slug_plan([slug_task(**proof)], {} if proof else None)
    project.build("echo all tests pass", plan).blocked("TEST_FAILED")


def test_an_undeclared_helper_is_not_there_when_the_tests_run(project):
    project.build({"slug.py": "from words import slugify\n", "words.py": SLUG}).blocked("TEST_FAILED")


def test_an_ignored_helper_in_the_users_tree_is_not_there_either(project):
    project.commit({".gitignore": "words.py\n"})
    project.write({"words.py": SLUG})
    worker = {"slug.py": "try:\n    from words import *\nexcept ImportError:\n    from text.words import *\n"}
    project.build(worker | {"text/words.py": SLUG}, writing("text/")).blocked("TEST_FAILED")


@pytest.mark.parametrize(
    "links",
    [f"ln -s {sys.executable} text/tool", "ln -s .. text/up && ln -s up/../x text/tool"],
    ids=["absolute", "through another link"],
)
def test_a_declared_path_cannot_link_out_of_the_repository(project, links):
    project.build(f"{writes({'slug.py': SLUG})} && mkdir text && {links}", writing("text/")).blocked("PATH_ESCAPE")


def test_a_plan_with_no_tasks_is_refused(project):
    result = project.build(None, slug_plan([]))
    assert (result.status, result.codes) == (2, {"PLAN_INVALID"})


@pytest.mark.parametrize(
    ("selector", "source"),
    [
        pytest.param("", "from calc import add\ndef test_slug():\n    assert add(1, 1) == 2\n", id="already passes"),
        pytest.param("", "from slug import slugify\ndef test_slug():\n    slugify('>>> A')\n", id="asserts nothing"),
        pytest.param("::test_other", TEST_SLUG, id="matches no test"),
    ],
)
def test_a_task_whose_tests_prove_nothing_is_refused(project, selector, source):
    plan = slug_plan([slug_task(tests=["tests/test_slug.py" + selector])], {"tests/test_slug.py": source})
    project.build(None, plan).blocked("VACUOUS_TEST")


@pytest.mark.parametrize(("command", "cause"), [("build", "no dependency"), ("check", "no runner")])
def test_where_no_test_can_run_the_verdict_is_unknown(tmp_path, cause, command):
    suite = SUITE | ({"command": ["no-such-python", "-m", "pytest"]} if cause == "no runner" else {})
    needs = "import no_such_library\n" if cause == "no dependency" else ""
    project = Project.create(tmp_path, FILES | {"calc.py": needs + CALC}, suites=[suite], build={"attempts": 1})
    if command == "build":
        result = project.build(None, slug_plan(files={"tests/test_slug.py": "import calc\n" + TEST_SLUG}))
    else:
        project.branch({"calc.py": needs + BROKEN_CALC})
        result = project.telos("check")
    result.unknown("TESTS_UNAVAILABLE")


EMPTY_TEST = "import slug\n\n\ndef test_slug():\n    pass\n"


def test_an_older_test_beside_it_does_not_make_an_empty_test_a_proof(project):
    plan = slug_plan(
        [slug_task(tests=["tests/test_slug.py", "tests/test_calc.py"])], {"tests/test_slug.py": EMPTY_TEST}
    )
    project.build({"slug.py": ""}, plan).blocked("VACUOUS_TEST")


@pytest.mark.parametrize("proof", [{}, {"tests": [], "check": ["sh", "tests/slug.sh"]}], ids=["test", "script"])
def test_a_worker_cannot_rewrite_an_existing_proof_whatever_the_council(project, proof):
    project.commit({"tests/test_slug.py": TEST_SLUG, "tests/slug.sh": "grep -q lower slug.py\n"})
    project.seats(["ada"])
    project.set_policy(build={"attempts": 1})
    gutted = {"slug.py": WRONG_SLUG, "tests/test_slug.py": EMPTY_TEST, "tests/slug.sh": "exit 0\n"}
    project.build(gutted, slug_plan([slug_task(writes=["slug.py", "tests/"], **proof)], {})).blocked("TEST_FAILED")


def test_a_tracked_plan_does_not_give_its_held_out_tests_away(project):
    hidden = TEST_SLUG.replace("A B", "ZEBRA B").replace("a-b", "zebra-b")
    plan = slug_plan(
        [slug_task(held_out=["tests/test_more.py"])], {"tests/test_slug.py": TEST_SLUG, "tests/test_more.py": hidden}
    )
    project.commit({"plan.json": project.plan_file(plan).read_text(), "spare/more.txt": hidden})
    worker = f"grep -rq ZEBRA . && exit 1; {writes({'slug.py': SLUG})}"
    branch = project.telos("build", "--plan", "plan.json", "--worker", worker).ready()["branch"]
    assert project.git("diff", "--name-only", "main", branch, "--", "plan.json", "spare") == ""
