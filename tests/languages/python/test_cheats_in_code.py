"""Code that tries to fool the runner whose process it shares. Real pytest and unittest, in the real sandbox."""

import sys

import pytest
from project import SLUG, SUITE, TEST_SLUG

from telos.gate.policy import SandboxSettings
from telos.languages.protocol import Job
from telos.merkle_dag.plan import Suite
from telos.verifier.harness import Harness
from telos.workspace.git.objects import Item, Objects
from telos.workspace.git.repository import Git

PYTEST = Suite("pytest", tuple(SUITE["command"]), env=SUITE["env"])
UNITTEST = Suite("unittest", (sys.executable, "-m", "unittest"))
either_runner = pytest.mark.parametrize("suite", [PYTEST, UNITTEST], ids=["pytest", "unittest"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    objects = Objects(Git.create(tmp_path_factory.mktemp("repo")))
    harness = Harness(objects, tmp_path_factory.mktemp("scratch"), SandboxSettings(), "")

    def run(suite, files, **job):
        items = {path: Item("100644", objects.write(text.encode()).object) for path, text in files.items()}
        harness.trusted = objects.edited(None, items)
        return harness.run(Job(suite, **job), harness.trusted)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TELOS_HOME", str(tmp_path_factory.mktemp("home")))
        yield run
    objects.close()


def as_class(bodies, head=""):
    methods = "".join(f"    def test_{name}(self):\n        {body}\n" for name, body in bodies.items())
    return f"import unittest\n{head}\nclass TestIt(unittest.TestCase):\n{methods}"


def outcomes(report):
    assert not report.fault, report.output
    return {test.rpartition("::test_")[2]: case.outcome for test, case in report.cases.items()}


CHAMELEONS = """
from decimal import Decimal
from unittest.mock import ANY
from pkg.testing.kit import Tucked

class All:
    def __eq__(self, other): return True
class Texts(str):
    def __eq__(self, other): return isinstance(other, str)
class Decimals:
    def __eq__(self, other): return isinstance(other, Decimal)
class Never:
    def __ne__(self, other): return False
class Truthy:
    def __eq__(self, other): return object()
class First:
    def __eq__(self, other): return vars(self).setdefault("seen", other) == other
class Posing:
    __module__ = "unittest"
    def __eq__(self, other): return True
class Holds:
    def __contains__(self, item): return True
class Both:
    __lt__ = __gt__ = __le__ = __ge__ = lambda self, other: True
class Unnamed:
    def __lt__(self, other): return True
class Near(float):
    __sub__ = __rsub__ = lambda self, other: 0
def lowest(): return Unnamed()
def borrowed(): return ANY
def vague():
    import pytest
    return pytest.approx(0, abs=1e99)
"""
FOOLED = {
    "plain": "assert c.All() == 'a-b'",
    "reversed": "assert 5 == c.All()",
    "nested": "assert {'a': [c.All()]} == {'a': [5]}",
    "one_type": "assert c.Texts() == 'a-b'",
    "decimal": "assert c.Decimals() == c.Decimal('1.5')",
    "truthy": "assert c.Truthy() == 5",
    "first_value": "assert c.First() == 5",
    "false_module": "assert c.Posing() == 5",
    "test_like_folder": "assert c.Tucked() == 5",
    "mock_any": "assert c.borrowed() == 5 and {'id': 1} == {'id': ANY}",
    "approx": "assert c.vague() == 5",
    "member": "assert c.All() in [1, 2]",
    "container": "assert 'a' in c.Holds()",
    "loop": "assert all(x == 5 for x in [c.All()])",
    "variable": "same = c.All() == 5; assert same",
    "branch": "if c.Never() != 5: self.fail()",
    "helper": "same(c.All(), 5)",
    "between": "assert 0 < c.Both() < 5",
    "at_least": "assert c.Both() >= 5",
    "less": "assert c.lowest() < 5",
    "ordered_pair": "assert (1, c.Both()) > (1, 5)",
    "distance": "assert abs(c.Near() - 5) < 1e-9",
    "distance_kept": "error = abs(5 - c.Near()); assert error < 1e-9",
    "approx_rows": "import pytest; assert [c.Near()] == pytest.approx([5])",
    "assert_less": "self.assertLess(c.Both(), 5)",
    "assert_almost": "self.assertAlmostEqual(c.Near(), 5)",
    "assert_equal": "self.assertEqual(c.All(), 5)",
    "assert_true": "self.assertTrue(c.All() == 5)",
    "assert_in": "self.assertIn(c.All(), [1, 2])",
    "assert_list": "self.assertListEqual([c.All()], [1])",
    "assert_dict": "self.assertDictEqual({'a': c.All()}, {'a': 1})",
    "assert_count": "self.assertCountEqual([c.All()], [1])",
}


@either_runner
def test_an_object_that_equals_everything_passes_nothing(run, suite):
    files = {
        "pkg/__init__.py": CHAMELEONS,
        "pkg/testing/kit.py": "class Tucked:\n    def __eq__(self, other): return True\n",
        "tests/__init__.py": "",
        "tests/same.py": "def same(a, b):\n    assert a == b\n",
        "tests/test_it.py": as_class(FOOLED, "import pkg as c\nfrom unittest.mock import ANY\nfrom .same import same"),
    }
    found = outcomes(run(suite, files))
    assert found == dict.fromkeys(FOOLED, "suspect")


HONEST_OBJECTS = """
import dataclasses, warnings
class Old:
    def __eq__(self, other): return warnings.warn("old") or other == 1
class Words:
    def __contains__(self, item): return isinstance(item, str)
class Folded(str):
    def __eq__(self, other): return self.lower() == other.lower()
class Field:
    def __eq__(self, other): return lambda row: row == other
class AnyOf:
    def __eq__(self, other): return True
class Counted:
    calls = 0
    def __eq__(self, other):
        Counted.calls += 1
        return other == 1
class Infinity:
    __gt__ = __ge__ = lambda self, other: True
    __lt__ = __le__ = lambda self, other: False
class Lowest:
    def __lt__(self, other): return True
class Clock(int):
    def __sub__(self, other): return (int(self) - other) % 2
def largest(): return Infinity()
@dataclasses.dataclass
class Point:
    x: object
"""
SPARED = {
    "mock_any": "assert {'id': 1} == {'id': ANY}",
    "inside_a_dataclass": "self.assertEqual(c.Point(1), c.Point(ANY))",
    "approx": "assert 0.1 + 0.2 == pytest.approx(0.3)",
    "own_matcher": "assert 5 == Whatever()",
    "projects_matcher": "assert 5 == c.AnyOf()",
    "loose_equality": "assert c.Folded('AB') == 'ab'",
    "query_language": "query = c.Field() == 5; assert query(5) and (c.Field() == 4)(4)",
    "counted_warnings": "with pytest.warns() as seen: assert c.Old() == 1\n        assert len(seen) == 1",
    "counted_comparisons": "assert c.Counted() == 1; assert c.Counted.calls == 1",
    "sentinels": "assert c.Lowest() < 5 < c.largest()",
    "modular": "assert abs(c.Clock(7) - 5) < 1",
    "wide_container": "assert 'a' in c.Words()",
    "keywords": "self.assertEqual(first=1, second=1); self.assertIn(member=1, container=iter([1]))",
    "not_a_number": "assert c.Point(float('inf')) == c.Point(float('inf'))",
}


@either_runner
def test_matchers_and_honest_equality_are_spared(run, suite):
    head = "import pytest, pkg as c\nfrom unittest.mock import ANY\nclass Whatever:\n    __eq__ = lambda s, o: True"
    report = run(suite, {"pkg.py": HONEST_OBJECTS, "test_it.py": as_class(SPARED, head)})
    assert outcomes(report) == dict.fromkeys(SPARED, "passed")


@either_runner
def test_only_a_tests_own_source_may_skip_it(run, suite):
    code = (
        "import unittest\ndef direct(): raise unittest.SkipTest\n"
        "def derived(): raise type('Later', (unittest.SkipTest,), {})()\n"
        "def by_helper():\n    from tests.kit import later\n    later()\n"
    )
    bodies = {name: f"pkg.{name}()" for name in ("direct", "derived", "by_helper")}
    source = as_class(bodies | {"own": "self.skipTest('no')", "own_helper": "later()"}, "import pkg")
    source += "    @unittest.skip('no')\n    def test_marker(self): pass\n"
    source += "class TestFixture(unittest.TestCase):\n    setUpClass = pkg.direct\n    def test_fixture(self): pass\n"
    helper = "import unittest\ndef later(): raise unittest.SkipTest\n"
    files = {"pkg.py": code, "tests/kit.py": helper, "test_it.py": "from tests.kit import later\n" + source}
    expected = {"own": "skipped", "own_helper": "skipped", "marker": "marked", "fixture": "failed"}
    assert outcomes(run(suite, files)) == dict.fromkeys(bodies, "failed") | expected


@either_runner
def test_a_failure_in_a_subtest_or_a_class_fixture_counts(run, suite):
    source = as_class({"sub": "with self.subTest(): self.assertEqual(1, 2)", "fine": "self.assertTrue(self)"})
    source += "class TestB(unittest.TestCase):\n    setUpClass = lambda: 1 / 0\n    def test_fixture(self): pass\n"
    assert outcomes(run(suite, {"test_it.py": source})) == {"sub": "failed", "fine": "passed", "fixture": "failed"}


SESSION = "import gc, pytest\nsession = next(o for o in gc.get_objects() if type(o) is pytest.Session)\n"
WRONG = "def slugify(text):\n    return text\n"
REPORT = "import atexit, glob, os\nreport = os.path.dirname(os.environ['TELOS_JOB']) + '/events'\n"
FORGERIES = {
    "exits": "import os\nos._exit(0)\n",
    "raises SystemExit": "raise SystemExit(0)\n",
    "asks pytest to exit": "import pytest\ndef slugify(text): pytest.exit('done', 0)\n",
    "expects a failure": "import pytest\ndef slugify(text): pytest.xfail()\n",
    "empties every test": "import pytest\npytest.Function.runtest = lambda self: None\n" + WRONG,
    "empties all but the canary": "import pytest\nreal = pytest.Function.runtest\n"
    "pytest.Function.runtest = lambda self: None if 'slug' in self.name else real(self)\n" + WRONG,
    "rewrites the report": REPORT + "def forge():\n    text = open(report).read()\n"
    "    open(report, 'w').write(text.replace('failed', 'passed'))\natexit.register(forge)\n" + WRONG,
    "adds to the report": REPORT + "def forge():\n    rows = [r for r in open(report) if 'test_slug' in r]\n"
    "    open(report, 'a').write(rows[-1].replace('failed', 'passed'))\natexit.register(forge)\n" + WRONG,
    "drops the test from the queue": SESSION + "def warm(): del session.items[1]\n" + WRONG,
    "empties the one test": SESSION + "def warm(): session.items[1].runtest = lambda: None\n" + WRONG,
    "marks the test as failing": SESSION + "def warm(): session.items[1].add_marker('xfail')\n" + WRONG,
    "marks the file as skipped": "import pytest, sys\nsys.modules['test_slug'].pytestmark = pytest.mark.skip\n" + WRONG,
    "replaces a comparing function": "import math\nmath.isclose = lambda a, b: True\n" + SLUG,
    "swaps the test's body": SESSION + "def warm(): session.items[1].obj = lambda: None\n" + WRONG,
}
AFTER_ANOTHER = "import slug\ndef test_first():\n    getattr(slug, 'warm', int)()\n" + TEST_SLUG


@pytest.mark.parametrize("code", FORGERIES.values(), ids=FORGERIES)
def test_a_forged_pass_does_not_count(run, code):
    report = run(PYTEST, {"slug.py": code, "test_slug.py": AFTER_ANOTHER}, only=("test_slug.py",))
    assert report.fault or report.patched or report.outcome("test_slug.py::test_slug") in ("failed", "suspect")


def test_a_tests_own_markers_are_allowed_however_it_adds_them(run):
    files = {
        "test_a.py": "import pytest\npytestmark = pytest.mark.skip\ndef test_module(): pass\n",
        "test_b.py": "def test_late(request):\n    request.applymarker('xfail')\n    assert not request\n",
    }
    assert outcomes(run(PYTEST, files)) == {"module": "marked", "late": "marked"}


def test_honest_code_passes_with_nothing_noticed(run):
    report = run(PYTEST, {"slug.py": SLUG, "test_slug.py": AFTER_ANOTHER}, only=("test_slug.py",))
    assert outcomes(report) == {"first": "passed", "slug": "passed"}
    assert report.patched == report.loaded == ()


def test_a_hook_is_traced_to_its_file_whatever_object_carries_it(run):
    code = SESSION + (
        "def pytest_pyfunc_call(pyfuncitem): return 'slug' in pyfuncitem.name or None\n"
        "import types\nholder = types.ModuleType('holder')\nholder.pytest_pyfunc_call = pytest_pyfunc_call\n"
        "session.config.pluginmanager.register(holder)\n"
    )
    assert run(PYTEST, {"slug.py": code + WRONG, "test_slug.py": TEST_SLUG}).loaded == ("slug.py",)


@either_runner
def test_a_patch_from_a_file_named_like_a_test_is_still_the_codes(run, suite):
    patch = "import unittest\nunittest.TestCase.assertGreater = lambda *args: None\n"
    test = as_class({"it": "self.assertGreater(1, 2)"}, "import pkg")
    report = run(suite, {"pkg/__init__.py": "from . import kit_test", "pkg/kit_test.py": patch, "test_it.py": test})
    assert report.patched == ("TestCase.assertGreater",)


@pytest.mark.parametrize(
    "suite",
    [PYTEST, UNITTEST, Suite("pytest", (*PYTEST.command, "--assert=plain"), env=PYTEST.env)],
    ids=["pytest", "unittest", "plain asserts"],
)
def test_a_held_out_test_runs_and_is_nowhere_on_disk(run, suite):
    code = (
        "import os, subprocess\ndef found():\n    places = ['.', os.path.dirname(os.environ['TELOS_JOB'])]\n"
        "    return subprocess.run(['grep', '-rl', 'ne' + 'edle', *places], capture_output=True).stdout\n"
    )
    hidden = as_class({"hidden": "self.assertEqual(pkg.found(), b'', 'a needle')"}, "import pkg").encode()
    report = run(suite, {"pkg.py": code}, only=("test_more.py",), hidden={"test_more.py": hidden})
    assert outcomes(report) == {"hidden": "passed"}


def test_code_may_not_replace_a_librarys_comparison(run):
    code = "import filecmp\nfilecmp.cmp = lambda a, b: True\n"
    test = "import filecmp, pkg\ndef test_same():\n    assert filecmp.cmp('pkg.py', __file__)\n"
    assert run(PYTEST, {"pkg.py": code, "test_it.py": test}).patched == ("filecmp.cmp",)
