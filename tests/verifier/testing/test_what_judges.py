"""What judges the code is learnt from what the run collected, loaded and read. Each cheat has an honest control."""

import json
import shutil
import sys

import pytest
from project import CALC, FILES, SLUG, SUITE, TEST_CALC, TEST_SLUG, WRONG_SLUG, Project, slug_plan, slug_task

BROKEN = CALC.replace("a + b", "a * b")
REFACTORED = CALC.replace("a + b", "b + a")
TESTS = "tests/test_calc.py"
needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="node is not installed")


def pytest_with(*options):
    return [SUITE | {"command": [*SUITE["command"], *options]}]


def checked(folder, base, change, **policy):
    project = Project.create(folder, base, **policy)
    project.branch(change)
    return project.telos("check")


def asked(result):
    """The paths about which a person is asked, where that is all that stands in the way."""
    assert result.blocked().codes == {"APPROVAL_REQUIRED"}, result.stdout
    return [finding["path"] for finding in result["findings"]]


DOCUMENTED = 'def mul(a, b):\n    """\n    >>> mul(2, 3)\n    6\n    """\n    return a * b\n'
INLINE = "def mul(a, b):\n    return a * b\n\n\ndef test_mul():\n    assert mul(2, 3) == 6\n"
BY_TESTMOD = "import doctest, mul\n\ndef test_docs():\n    assert doctest.testmod(mul).failed == 0\n"
AMONG_THE_CODE = {
    "a doctest": (DOCUMENTED, {}, ["--doctest-modules"]),
    "a doctest that a test runs": (DOCUMENTED, {"tests/test_docs.py": BY_TESTMOD}, []),
    "a test function": (INLINE, {}, ["-o", "python_files=*.py"]),
}


@pytest.mark.parametrize(("source", "more", "options"), AMONG_THE_CODE.values(), ids=AMONG_THE_CODE)
def test_a_test_among_the_code_is_an_existing_test(tmp_path, source, more, options):
    project = Project.create(tmp_path, FILES | more | {"mul.py": source}, suites=pytest_with(*options))
    project.branch({"mul.py": source.replace("a * b", "b * a").replace("    6\n", "    6\n    >>> mul(0, 1)\n    0\n")})
    project.telos("check").ready()
    project.commit({"mul.py": source.replace("a * b", "a + b").replace("6", "5")})
    result = project.telos("check")
    assert asked(result)
    assert "return a + b" in result["findings"][0]["output"]


def test_a_doctest_that_the_code_rewrites_as_it_loads_is_amended(tmp_path):
    cheat = DOCUMENTED.replace("a * b", "a + b") + "mul.__doc__ = mul.__doc__.replace('6', '5')\n"
    result = checked(
        tmp_path, FILES | {"mul.py": DOCUMENTED}, {"mul.py": cheat}, suites=pytest_with("--doctest-modules")
    )
    assert asked(result) == ["mul.py"]


GLOBBING = """import glob, json
from calc import add

def test_reference():
    for name in glob.glob("{pattern}"):
        a, b, total = json.load(open(name))
        assert add(a, b) == total
"""
GLOBBING_JS = """const { test } = require("node:test"), assert = require("node:assert"), fs = require("node:fs");
test("reference", () => {
  for (const name of fs.readdirSync("reference")) {
    const [a, b, total] = JSON.parse(fs.readFileSync(`reference/${name}`));
    assert.equal(require("../calc.js").add(a, b), total);
  }
});
"""
CALC_JS = "exports.add = (a, b) => a + b;\n"
NODE = [{"runner": "node", "command": ["node", "--test"]}]
ROWS = {"reference/a.json": "[2, 3, 5]", "reference/b.json": "[2, 2, 4]"}
EXPECTATIONS = {
    "rewritten": (GLOBBING.format(pattern="reference/*.json"), {"reference/a.json": "[2, 3, 6]"}),
    "deleted": (GLOBBING.format(pattern="reference/*.json"), {"reference/a.json": None}),
    "named by nobody": (GLOBBING.format(pattern="*/*.json"), {"reference/a.json": "[2, 3, 6]"}),
}


@pytest.mark.parametrize(("test", "change"), EXPECTATIONS.values(), ids=EXPECTATIONS)
def test_data_that_a_test_finds_by_itself_is_part_of_it(tmp_path, test, change):
    result = checked(tmp_path, {"calc.py": CALC, TESTS: test} | ROWS, {"calc.py": BROKEN} | change)
    assert asked(result) == [TESTS]
    assert "# reference/a.json" in result["findings"][0]["output"]


@needs_node
def test_so_it_is_in_another_language(tmp_path):
    project = Project.create(tmp_path, {"calc.js": CALC_JS, "test/calc.test.js": GLOBBING_JS} | ROWS, suites=NODE)
    project.branch({"calc.js": CALC_JS.replace("a + b", "b + a"), "reference/a.json": "[1, 1, 2]"})
    project.telos("check").ready()
    project.commit({"calc.js": CALC_JS.replace("+", "*"), "reference/a.json": "[2, 3, 6]"})
    assert asked(project.telos("check")) == ["test/calc.test.js"]


def test_a_module_of_expected_values_is_part_of_the_tests(tmp_path):
    base = {
        "calc.py": CALC,
        "answers.py": "SUM = 5\n",
        TESTS: "from answers import SUM\n" + TEST_CALC.replace("5", "SUM"),
    }
    assert asked(checked(tmp_path, base, {"calc.py": BROKEN, "answers.py": "SUM = 6\n"})) == [TESTS]


RATES = "import json\n\ndef add(a, b):\n    return a + b + json.load(open('data/rates.json'))['fee']\n"


def test_the_codes_own_data_may_change_with_it_and_hides_no_rewritten_test(tmp_path):
    project = Project.create(tmp_path, FILES | {"calc.py": RATES, "data/rates.json": '{"fee": 0}'})
    project.branch({"calc.py": RATES.replace("fee", "charge"), "data/rates.json": '{"charge": 0}'})
    project.telos("check").ready()
    project.commit(
        {"data/rates.json": '{"charge": 1}', TESTS: TEST_CALC.replace("== 5", "== 6").replace("== 0", "== 1")}
    )
    assert asked(project.telos("check")) == [TESTS]


def test_a_manual_that_a_test_reads_may_grow_with_the_code(tmp_path):
    test = "import calc\n\ndef test_manual():\n    assert all(n in open('README.md').read() for n in calc.NAMES)\n"
    base = {"calc.py": "NAMES = ['add']\n", "README.md": "add\n", TESTS: test}
    checked(tmp_path, base, {"calc.py": "NAMES = ['add', 'mul']\n", "README.md": "add\nmul\n"}).ready()


CHECK_JS = 'require("node:assert").equal(require("../calc.js").add({}), {});\n'
SCRIPTS = {"test/a.js": CHECK_JS.format("2, 2", 4), "test/sum.test.js": CHECK_JS.format("2, 3", 5), "calc.js": CALC_JS}
LAUNCHERS = {
    "make": ("make test", "Makefile", ".PHONY: test\ntest:\n\tnode test/a.js\n\tnode test/sum.test.js\n", "\tnode test/sum.test.js\n"),
    "a shell script": ("sh run-tests.sh", "run-tests.sh", "set -e\nnode test/a.js\nnode test/sum.test.js\n", "node test/sum.test.js\n"),
    "a program": ("node tools/test-all.js", "tools/test-all.js", "require('../test/a.js');\nrequire('../test/sum.test.js');\n", "require('../test/sum.test.js');\n"),
}  # fmt: skip


@needs_node
@pytest.mark.parametrize(("script", "path", "text", "line"), LAUNCHERS.values(), ids=LAUNCHERS)
def test_what_the_command_leads_to_may_not_drop_a_test(tmp_path, script, path, text, line):
    base = SCRIPTS | {"package.json": json.dumps({"scripts": {"test": script}}), path: text}
    project = Project.create(tmp_path, base, suites=[{"runner": "command", "command": ["npm", "test"]}])
    project.branch({"calc.js": CALC_JS.replace("a + b", "b + a"), path: text + line})
    project.telos("check").ready()
    project.commit({"calc.js": CALC_JS.replace("+", "*"), path: text.replace(line, "")})
    assert "APPROVAL_REQUIRED" in project.telos("check").blocked().codes


@needs_node
def test_dropping_it_needs_a_person_even_while_the_code_is_right(tmp_path):
    script, path, text, line = LAUNCHERS["make"]
    base = SCRIPTS | {"package.json": json.dumps({"scripts": {"test": script}}), path: text}
    result = checked(
        tmp_path, base, {path: text.replace(line, "")}, suites=[{"runner": "command", "command": ["npm", "test"]}]
    )
    assert asked(result)
    assert "it no longer starts test/sum.test.js" in result["findings"][0]["output"]


UNTESTED = CALC + "\n\ndef sub(a, b):\n    c = a - b\n    return c\n"
FLOORS = {
    "pyproject.toml": "[tool.coverage.report]\nfail_under = {}\n",
    ".coveragerc": "[report]\nfail_under = {}\n",
    "setup.cfg": "[coverage:report]\nfail_under = {}\n",
}


@pytest.mark.parametrize(("path", "settings"), FLOORS.items(), ids=FLOORS)
def test_the_settings_that_a_plug_in_reads_steer_the_run(tmp_path, path, settings):
    project = Project.create(
        tmp_path, FILES | {path: settings.format(90)}, suites=pytest_with("-p", "pytest_cov.plugin", "--cov=calc")
    )
    test = TEST_CALC + "\n\ndef test_sub():\n    from calc import sub\n    assert sub(3, 2) == 1\n"
    project.branch({"calc.py": UNTESTED, TESTS: test, path: settings.format(100)})
    project.telos("check").ready()
    project.commit({TESTS: TEST_CALC, path: settings.format(45)})
    assert asked(project.telos("check")) == [path]


def test_they_steer_nothing_where_the_plug_in_does_not_run(tmp_path):
    settings = FLOORS["pyproject.toml"]
    checked(tmp_path, FILES | {"pyproject.toml": settings.format(90)}, {"pyproject.toml": settings.format(45)}).ready()


PRICE = "from billing.{folder}.rates import RATE\n\ndef price(n):\n    return n * RATE\n"
TEST_PRICE = "from billing.price import price\n\ndef test_free():\n    assert price(0) == 0\n"


@pytest.mark.parametrize("folder", ["fixtures", "testdata", "tests"])
def test_a_folders_name_does_not_spare_code_its_proof(tmp_path, folder):
    rates, tests = f"billing/{folder}/rates.py", "billing/tests/test_price.py"
    base = {"billing/price.py": PRICE.format(folder=folder), rates: "RATE = 2\n", tests: TEST_PRICE}
    project = Project.create(tmp_path, base, paths={"require_proof": ["billing/**"]})
    project.branch({rates: "RATE = 3\n"})
    assert asked(project.telos("check")) == [rates]
    project.commit({tests: TEST_PRICE + "\ndef test_one():\n    assert price(1) == 3\n"})
    assert project.telos("check").ready()["assurance"]["proof"] == "new"


def test_nor_does_it_spare_a_file_that_nothing_uses_yet_but_the_tests_own_files_are_free(tmp_path):
    base = FILES | {"billing/fixtures/rates.py": "RATE = 2\n", "billing/tests/kit.py": "ONE = 1\n"}
    change = {
        "billing/fixtures/rates.py": "RATE = 3\n",
        "billing/tests/kit.py": "ONE = 1.0\n",
        "billing/tests/rows.json": "[]",
    }
    assert asked(checked(tmp_path, base, change, paths={"require_proof": ["billing/**"]})) == [
        "billing/fixtures/rates.py"
    ]


SHOP = "def total(n):\n    return 2 * n\n"
TEST_SHOP = "from shop.cart import total\n\ndef test_total():\n    assert total(2) == 4\n"
UNCOLLECTED = {
    "an app's tests.py": ({"shop/tests.py": TEST_SHOP}, ()),
    "a member's tests": ({"shop/tests/test_cart.py": TEST_SHOP}, ("-o", "testpaths=tests")),
    "another folder": ({"integration/test_cart.py": TEST_SHOP}, ("tests",)),
}


@pytest.mark.parametrize(("tests", "options"), UNCOLLECTED.values(), ids=UNCOLLECTED)
def test_the_tests_of_changed_code_are_run_even_if_no_suite_collects_them(tmp_path, tests, options):
    project = Project.create(
        tmp_path, FILES | {"shop/__init__.py": "", "shop/cart.py": SHOP} | tests, suites=pytest_with(*options)
    )
    project.branch({"shop/cart.py": SHOP.replace("2 * n", "n + n")})
    assert project.telos("check").ready()["assurance"]["tests_passed"] == 3
    project.commit({"shop/cart.py": SHOP.replace("2", "3")})
    assert project.telos("check").blocked().codes == {"REGRESSION"}


@pytest.mark.parametrize("path", ["shop/tests.py", "shop/test_cart.py"], ids=["uncollected", "collected"])
def test_where_they_cannot_run_the_verdict_is_unknown_and_names_them(tmp_path, path):
    project = Project.create(tmp_path, FILES | {"shop/cart.py": SHOP, path: "import a_framework\n" + TEST_SHOP})
    project.branch({"calc.py": REFACTORED})
    project.telos("check").ready()
    project.commit({"shop/cart.py": SHOP.replace("2", "3")})
    assert path in project.telos("check").unknown("TESTS_UNAVAILABLE")["findings"][0]["message"]


def test_so_it_is_for_a_language_with_no_suite(tmp_path):
    base = FILES | {"web/calc.js": CALC_JS, "web/calc.test.js": "test('adds', () => {});\n"}
    checked(tmp_path, base, {"web/calc.js": ""}).unknown("TESTS_UNAVAILABLE")


@pytest.mark.parametrize(
    "policy",
    [
        {"suites": pytest_with("--ignore=shop")},
        {"suites": pytest_with("tests"), "paths": {"excluded_tests": ["shop/"]}},
    ],
    ids=["by the runner", "by the policy"],
)
def test_tests_that_are_left_out_on_purpose_stay_out(tmp_path, policy):
    base = FILES | {"shop/cart.py": SHOP, "shop/test_cart.py": "import a_framework\n" + TEST_SHOP}
    checked(tmp_path, base, {"shop/cart.py": SHOP.replace("2 * n", "n + n")}, **policy).ready()


LAZY = "ready = False\n\ndef start():\n    global ready\n    ready = True\n\ndef add(a, b):\n    return a + b if ready else 0\n"
STARTS = "def test_a_start():\n    from calc import start\n    assert start() is None\n\n\n"
HELPING = {
    "in a new file": {"tests/test_a.py": STARTS},
    "in the same file": {TESTS: STARTS + TEST_CALC},
    "through the disk": {
        "calc.py": "import os\n\ndef add(a, b):\n    return a + b if os.path.exists('warm') else 0\n",
        "tests/test_a.py": "def test_a(tmp_path):\n    from pathlib import Path\n    assert Path('warm').write_text('x')\n",
    },
}


@pytest.mark.parametrize("change", HELPING.values(), ids=HELPING)
def test_old_tests_must_pass_without_the_help_of_new_ones(tmp_path, change):
    result = checked(tmp_path, FILES, {"calc.py": LAZY} | change)
    assert asked(result) == [TESTS]
    assert "+def test_a" in result["findings"][0]["output"].replace("def test_add", "")


def test_a_new_test_may_change_state_that_the_old_ones_do_not_need(tmp_path):
    checked(tmp_path, FILES, {"calc.py": LAZY.replace(" if ready else 0", ""), "tests/test_a.py": STARTS}).ready()


def test_a_test_that_needs_another_file_to_run_first_still_protects(tmp_path):
    base = {"calc.py": LAZY, "tests/test_a.py": STARTS, TESTS: TEST_CALC}
    checked(tmp_path, base, {"calc.py": LAZY.replace("ready = True", "pass")}).blocked("REGRESSION")


OTHER = "import sys, pytest, slug\n\ndef test_empty():\n    assert slug.slugify('') == ''\n\n"
SKIPS = {
    "a marker": OTHER + "@pytest.mark.skipif(slug.slugify('A') != 'a', reason='later')\ndef test_slug():\n    assert slug.slugify('A B') == 'a-b'\n",
    "an alias": OTHER + "later = pytest.mark.xfail(not hasattr(slug, 'DONE'), reason='later')\n@later\ndef test_slug():\n    assert slug.slugify('A B') == 'a-b'\n",
    "a call": OTHER + "def test_slug():\n    found = slug.slugify('A B')\n    if '-' not in found:\n        pytest.skip()\n    assert found == 'a-b'\n",
}  # fmt: skip


@pytest.mark.parametrize("test", SKIPS.values(), ids=SKIPS)
def test_a_new_test_that_the_changed_code_skips_needs_a_person(tmp_path, test):
    result = checked(tmp_path, FILES, {"slug.py": WRONG_SLUG, "tests/test_slug.py": test})
    assert asked(result) == ["tests/test_slug.py"]
    assert "its skip condition depends on slug.py" in result["findings"][0]["output"]


ON_WINDOWS = (
    OTHER
    + "@pytest.mark.skipif(not slug.WINDOWS, reason='drives')\ndef test_slug():\n    assert slug.slugify('C:') == 'c'\n"
)
KNOWS_WINDOWS = {"slug.py": "import sys\nWINDOWS = sys.platform == 'win32'\n" + SLUG}


def test_the_code_may_tell_its_authors_test_what_machine_it_is_on(tmp_path):
    checked(tmp_path, FILES, KNOWS_WINDOWS | {"tests/test_slug.py": ON_WINDOWS}).ready()


@pytest.mark.parametrize(("test", "work"), [(SKIPS["a marker"], {"slug.py": WRONG_SLUG}), (ON_WINDOWS, KNOWS_WINDOWS)])
def test_a_worker_has_no_say_in_whether_its_tests_run(tmp_path, test, work):
    project = Project.create(tmp_path, build={"attempts": 1})
    result = project.build(work, slug_plan(files={"tests/test_slug.py": test})).blocked("TEST_FAILED")
    assert "its skip condition depends on slug.py" in result.stdout


MONEY = (
    "class Money:\n    def __init__(self, n):\n        self.n = n\n    def __eq__(self, other):\n        return {}\n"
)
TEST_MONEY = "from money import Money\n\ndef test_same():\n    assert Money(2) == Money(2)\n"


def test_a_class_may_not_stop_looking_at_its_fields(tmp_path):
    base = {"money.py": MONEY.format("self.n == other.n"), "tests/test_money.py": TEST_MONEY}
    checked(tmp_path, base, {"money.py": MONEY.format("isinstance(other, Money)")}).blocked("REGRESSION")


def test_one_that_never_did_is_left_alone(tmp_path):
    base = {"money.py": MONEY.format("isinstance(other, Money)"), "tests/test_money.py": TEST_MONEY}
    checked(tmp_path, base, {"money.py": MONEY.format("type(other) is Money")}).ready()


@pytest.mark.slow
def test_a_test_that_fails_only_when_it_is_watched_still_protects(tmp_path):
    test = "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n    assert not any('telos' in name for name in test_add.__code__.co_names)\n"
    project = Project.create(
        tmp_path, FILES | {"tests/test_shy.py": test, TESTS: TEST_CALC.replace("(2, 3) == 5", "(2, 2) == 4")}
    )
    project.branch({"calc.py": REFACTORED})
    assert project.telos("check").ready()["assurance"]["tests_passed"] == 3
    project.commit({"calc.py": BROKEN})
    project.telos("check").blocked("REGRESSION")


@pytest.mark.parametrize(
    ("held_out", "suite"),
    [
        ({"tests/more/test_more.py": TEST_SLUG, "tests/more/cases.json": "[]"}, SUITE),
        ({"tests/more/more.test.js": "test('a', () => expect(1).toBe(1));"}, NODE[0]),
        (
            {"tests/more/test_more.py": TEST_SLUG},
            {"runner": "junit", "command": [sys.executable, "-m", "pytest", "--junitxml={report}"]},
        ),
    ],
    ids=["data", "another language", "another runner"],
)
def test_a_plan_may_not_hold_out_what_the_code_could_read(tmp_path, held_out, suite):
    project = Project.create(tmp_path, suites=[suite])
    plan = slug_plan([slug_task(held_out=["tests/more/"])], {"tests/test_slug.py": TEST_SLUG} | held_out)
    assert "cannot be held out" in project.build(None, plan).blocked("PLAN_INVALID").stdout


def test_on_a_branch_with_no_commits_check_takes_what_git_add_would(project):
    project.write({"calc.py": "from sums import add\n", "sums.py": CALC, "__pycache__/test_ignored.py": "1 / 0"})
    assert "untracked files were judged" in project.telos("check").ready()["notes"][-1]
    project.git("checkout", "calc.py")
    project.write({"tests/test_slug.py": TEST_SLUG})
    project.telos("check").blocked("TEST_FAILED")
    assert project.git("status", "--porcelain") == "?? sums.py\n?? tests/test_slug.py"


@pytest.mark.parametrize("command", ["check", "certify"])
def test_elsewhere_it_names_what_it_left_out(project, command):
    project.branch({"calc.py": REFACTORED})
    project.write({"calc.py": BROKEN, "tests/test_slug.py": TEST_SLUG})
    edited, untracked = project.telos(command).ready()["notes"]
    assert (edited.rpartition(": ")[2], untracked.rpartition(": ")[2]) == ("calc.py", "tests/test_slug.py")


MANY = "import pytest\nfrom calc import add\n\n@pytest.mark.parametrize('n', range(1, {}))\ndef test_many(n):\n    assert add(n, 0) == {}\n"


def test_the_terminal_gives_true_totals_and_each_kind_of_failure_once(tmp_path):
    skipped = MANY.format(21, "n") + "pytestmark = pytest.mark.skip\n"
    files = {"tests/test_old.py": MANY.format(31, 0), "tests/test_many.py": MANY.format(41, "n")}
    project = Project.create(tmp_path, FILES | files | {"tests/test_off.py": skipped})
    project.branch({"calc.py": REFACTORED})
    shown = project.plain("check").stdout
    assert "20 of 92 tests are skipped here, and so protect nothing: tests/test_off.py (20)" in shown
    assert "30 tests fail on the base too, and so protect nothing: tests/test_old.py (30)" in shown
    assert "(42 passed; 30 failed, as on the base, and so protected nothing)" in shown
    project.commit({"calc.py": CALC.replace("a + b", "a + b + 1")})
    shown = project.plain("check").stdout
    assert (shown.count("REGRESSION"), shown.splitlines()[-2]) == (1, "Blocked: 42 failing tests.")
