"""Whether a test's source could fail on a wrong answer."""

from textwrap import indent

import pytest

from telos.languages.outlines import asserts_something

HELPERS = "def same(a, b):\n    assert a == b\ndef check_nothing():\n    check_nothing()\n"


def source(body):
    return f"{HELPERS}def test_it(self):\n{indent(body, '    ')}\n"


@pytest.mark.parametrize(
    "body",
    [
        "assert f() == 1",
        "assert x == y",
        "assert False",
        "assert True and f()",
        "self.assertEqual(f(), 1)",
        "self.assertEqual(x, y)",
        "self.assertNotEqual(x, x)",
        "self.assertTrue(x)",
        "mock.assert_called_once()",
        "mock.assert_called_with(1)",
        "with pytest.raises(E):\n    f()",
        "if f():\n    raise E",
        "same(f(), 1)",
        "run(command, check=True)",
        "if x:\n    return\nassert f()",
        "if False:\n    pass\nelse:\n    assert f()",
        "for x in [1]:\n    assert f(x)",
        "try:\n    assert f()\nexcept KeyError:\n    pass",
        "try:\n    assert f()\nexcept Exception:\n    raise",
        "try:\n    f()\nexcept Exception:\n    pytest.fail()",
        "with suppress(KeyError):\n    assert f()",
        "for x in rows:\n    assert f(x)",
        "assert f() == f()",
        "assert x == x == y",
        "self.assertGreater(x)",
        "self.assert_all_called()",
        "self.fail('why')",
        "def callback(x):\n    assert x\nf(callback)",
        "@given(1)\ndef inner(x):\n    assert x",
    ],
)
def test_a_check_that_can_fail_counts(body):
    assert asserts_something("test_a.py", source(body))


@pytest.mark.parametrize(
    "body",
    [
        "f()",
        "f('>>> ')",
        "assert True",
        "assert 1 == 1",
        "assert x == x",
        "assert f() or True",
        "assert (f(), 'why')",
        "self.assertTrue(True)",
        "self.assertTrue(f() or 1, why)",
        "self.assertEqual(1, 1)",
        "self.assertEqual(x, x)",
        "check_nothing()",
        "return\nassert f()",
        "if False:\n    assert f()",
        "while 0:\n    assert f()",
        "for x in []:\n    assert f(x)",
        "try:\n    assert f()\nexcept:\n    pass",
        "try:\n    assert f()\nexcept AssertionError:\n    pass",
        "with suppress(Exception):\n    assert f()",
        "with lock, suppress(Exception):\n    assert f()",
        "try:\n    assert f()\nexcept KeyError:\n    pass\nexcept Exception:\n    pass",
        "run(command, shell=True)",
        "self.assertIn('a', 'ab')",
        "def never():\n    assert f()",
    ],
)
def test_a_check_that_cannot_fail_does_not(body):
    assert not asserts_something("test_a.py", source(body))


def test_a_name_picks_one_test_of_the_file():
    text = "def test_a():\n    f()\nclass TestB:\n    def test_b(self):\n        assert f()\n"
    assert not asserts_something("test_a.py", text, "test_a[1]")
    assert asserts_something("test_a.py", text, "TestB::test_b[x::y]")
    assert asserts_something("test_a.py", text)


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.py", "assert f()", True),
        ("a.py", "f()", False),
        ("a.py", "def main():\n    assert f()", True),
        ("a.py", "'''>>> f()\n1'''", True),
        ("a.py", "\ufeffdef test_a():\n    assert True", False),
        ("a.py", "new syntax: assert f()", True),
        ("a.py", "new syntax: f()", False),
        ("a.md", ">>> f()\n1", True),
        ("a.test.js", "expect(f()).toBe(1)", True),
        ("a.test.js", "const assert = require('assert')\n// expect\nf()", False),
        ("a_test.go", "t.Fatal(x)", True),
        ("a_test.go", "t.Log(x)", False),
    ],
)
def test_scripts_doctests_and_other_languages(path, text, expected):
    assert asserts_something(path, text) is expected
