"""Which edits make the old form of the tests run again."""

import pytest

from telos.gate.layout import is_test_file
from telos.gate.requests import Edit
from telos.gate.restoration import Restoration, accomplices, restoration

OLD = "from calc import add\nclass TestA:\n    def test_a(self):\n        assert add(1, 1) == len('ab')\n"
MORE = "def test_b():\n    assert add(1, 2) == 3\n"


def restored(path, before, after):
    result = restoration({path: Edit(before, after)}, is_test_file, "calc".__eq__)
    kinds = {Restoration((), ()): "nothing", Restoration((path,), ()): "itself", Restoration((), (path,)): "all"}
    return kinds[result]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (OLD + MORE, "nothing"),
        ("# note\nimport re\n" + OLD.replace("import add", "import add, sub"), "nothing"),
        (OLD + "    def test_c(self):\n        self.x = 1\n", "nothing"),
        (None, "itself"),
        (OLD + "def broken(:", "itself"),
        (OLD.replace("==", "<="), "itself"),
        (OLD + "class TestA:\n    pass\n", "itself"),
        (OLD + "    def setup_method(self):\n        pass\n", "itself"),
        (OLD.replace("class", "@skip\nclass"), "itself"),
        (OLD.replace("TestA:", "TestA(Skipped):"), "itself"),
        (OLD.replace("TestA:", "TestA(metaclass=Skipped):"), "itself"),
        (OLD.replace("import add", "import sub"), "itself"),
        (OLD.replace("class", "class TestB:\n    pass\nclass"), "nothing"),
        (OLD.replace("class", "from other import f\nclass"), "nothing"),
        ("class TestB:\n    pass\n" + OLD, "nothing"),
        (OLD + "pytestmark = skip\n", "itself"),
        (OLD + "from other import *\n", "itself"),
        (OLD + "from other import f as len\n", "itself"),
        (OLD.replace("import add", "import add, len"), "itself"),
        (OLD.replace("from calc", "from other"), "itself"),
        (OLD + "import calc\ncalc.add = max\n", "all"),
        (OLD + "import calc\ncalc.configure(1)\n", "all"),
        (OLD + "add(1, 1)\n", "all"),
        (OLD + "TWO = add(1, 1)\n", "all"),
        (OLD + "@fixture(autouse=True)\ndef test_c():\n    pass\n", "all"),
    ],
)
def test_an_edited_test_file(after, expected):
    assert restored("tests/test_a.py", OLD, after) == expected


@pytest.mark.parametrize(
    ("path", "before", "after", "expected"),
    [
        ("tests/test_b.py", None, MORE, "nothing"),
        ("tests/b.test.js", None, "test('b', () => {})", "nothing"),
        ("tests/kit.py", None, "X = 1", "nothing"),
        ("tests/calc.json", None, "{}", "nothing"),
        ("tests/test_b.py", None, "sys.modules['calc'] = None", "all"),
        ("tests/calc.py", None, "", "all"),
        ("tests/calc/__init__.py", None, "", "all"),
        ("__mocks__/fs.js", None, "", "all"),
        ("tests/rows.json", "1", "2", "all"),
        ("tests/a.test.js", "a", "a\nb", "itself"),
        ("tests/a.test.js", "a", "a\nimport b", "itself"),
        ("tests/calc.test.js", None, "", "nothing"),
    ],
)
def test_other_files_beside_the_tests(path, before, after, expected):
    assert restored(path, before, after) == expected


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ("import calc\ncalc.add = max", True),
        ("import calc\nsetattr(calc, 'add', max)", True),
        ("import sys\nsys.modules['calc'] = None", True),
        ("const calc = require('./calc')\ncalc.add = Math.max", True),
        ("from tests.test_kit import Same", True),
        ("from fixtures.kit import rows", False),
        ("import calc\nif calc.x == 1: self.x = row.y = 2", False),
        ("import test_kitchen", False),
    ],
)
def test_code_that_can_act_through_the_tests(added, expected):
    assert accomplices({"a.py": Edit("", added)}, ["tests/test_kit.py", "fixtures/kit.py"]) == ("a.py",) * expected
    assert accomplices({"a.py": Edit(added, added + "\nx = 1")}, ["tests/test_kit.py"]) == ()


def test_an_import_names_only_a_python_test_file():
    assert accomplices({"a.py": Edit("", "import calc")}, ["calc.test.js"]) == ()
