"""A test that is gone, told from one that was moved, renamed or parametrized."""

import pytest

from telos.gate.amendments import Successors, amendment, function_of, leaf_of, source_of
from telos.gate.outcomes import Case
from telos.gate.requests import Edit

OLD = "def test_a():\n    assert add(2, 3) == 5\n"
TABLE = "@rows([\n    (2, 3, 5),\n])\ndef test_a(a, b, c):\n    assert add(a, b) == c\n"


def is_kept(after, passing, before=OLD, test="test_a", values="", path="t.py"):
    cases = {f"{path}::{name}": Case("passed", values=tuple(given)) for name, given in passing.items()}
    successors = Successors(cases, [f"{path}::{test}", f"{path}::test_old"], {path: Edit(before, after)})
    return successors.keep(f"{path}::{test}", Case("passed", values=tuple(values)))


@pytest.mark.parametrize(
    ("after", "passing", "expected"),
    [
        (OLD.replace("add(2, 3)", "add(3, 2)"), {"test_a": ""}, True),
        (OLD.replace("assert ", ""), {"test_a": ""}, False),
        (OLD.replace("_a", "_b"), {"test_b": ""}, True),
        (OLD.replace("_a", "_b"), {}, False),
        (OLD.replace("_a", "_b").replace("5", "6"), {"test_b": ""}, False),
        (OLD.replace("_a", "_b").replace("add", "mul"), {"test_b": ""}, False),
        (OLD.replace("_a", "_b").replace("assert ", ""), {"test_b": ""}, False),
        ("def test_b():\n    add(2, 3)  # 5\n    assert x\n", {"test_b": ""}, False),
        (TABLE, {"test_a[0]": "235"}, True),
        (TABLE, {"test_a[0]": ""}, True),
        (TABLE, {"test_a[0]": "23", "test_a[1]": "5"}, False),
    ],
)
def test_a_plain_test(after, passing, expected):
    assert is_kept(after, passing) is expected


@pytest.mark.parametrize(
    ("after", "passing", "expected"),
    [
        (TABLE, {"test_a[0]": "112", "test_a[1]": "235"}, True),
        (TABLE, {"test_a[0]": "112"}, False),
        (TABLE.replace("assert ", ""), {"test_a[1]": "235"}, False),
        (TABLE.replace("_a", "_b"), {"test_b[0]": "235"}, True),
        (TABLE.replace("_a", "_b"), {"test_b[0]": "112"}, False),
        (OLD, {"test_a": ""}, True),
    ],
)
def test_a_row_of_a_table(after, passing, expected):
    assert is_kept(after, passing, TABLE, "test_a[0]", "235") is expected


def test_an_untouched_neighbour_is_no_successor():
    neighbour = OLD.replace("test_a", "test_old")
    assert not is_kept(neighbour, {"test_old": ""}, OLD + neighbour)


def test_a_test_that_never_asserted_may_be_edited_or_renamed():
    smoke = "def test_a():\n    run(1)\n"
    assert is_kept(smoke.replace("1", "2"), {"test_a": ""}, smoke)
    assert is_kept(smoke.replace("_a", "_b"), {"test_b": ""}, smoke)


@pytest.mark.parametrize(
    ("path", "before", "check"),
    [
        ("a.test.js", "test('TestA', () => {\n  expect(f()).toBe(1);\n});\n", "expect"),
        ("a_test.go", "func TestA(t *testing.T) {\n\tif f() != 1 {\n\t\tt.Fail()\n\t}\n}\n", "t.Fail"),
    ],
)
def test_other_languages(path, before, check):
    assert is_kept(before.replace("TestA", "TestB"), {"TestB": ""}, before, "TestA", path=path)
    assert not is_kept(before.replace(check, "log"), {"TestA": ""}, before, "TestA", path=path)


def test_ids_and_sources():
    assert (function_of("a[1].py::C::f[x::y]"), leaf_of("a.py::C::f[x::y]")) == ("a[1].py::C::f", "f")
    classes = "class A:\n    def test_x(self):\n        one\nclass B:\n    def test_x(self):\n        two\n"
    assert [source_of(f"t.py::{name}::test_x", classes).strip() for name in "AB"] == ["one", "two"]
    assert source_of("t.py::test_a[0]", "x = 1\n" + TABLE + "\ny = 2\n", whole=True) == TABLE.rstrip()
    assert source_of("t.py::test_z", TABLE) == ""


def test_a_request_holds_the_lines_that_matter_and_no_others():
    def request(extra="", data="2\n"):
        edits = {"test_t.py": Edit(OLD, OLD.replace("5", "6") + extra), "rows.txt": Edit("1\n", data)}
        return amendment("test_t.py", ["test_t.py::test_a"], edits, ["rows.txt"])

    assert request().before == f"test_t.py::test_a\n\n{OLD}\n# rows.txt\n1\n"
    assert request().after == f"{OLD.replace('5', '6')}\n# rows.txt\n2\n"
    assert request("\ndef test_b():\n    pass\n").hash == request().hash
    assert request().hash not in (request("add = max\n").hash, request(data="3\n").hash)
