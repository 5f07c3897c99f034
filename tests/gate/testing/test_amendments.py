"""A test that is gone, told from one that was moved, renamed or parametrized."""

import pytest

from telos.gate.edits import Edit
from telos.gate.testing import amendments
from telos.gate.testing.amendments import Successors
from telos.gate.testing.outcomes import Case
from telos.gate.testing.outline import function_of, leaf_of
from telos.languages.outlines import outline_of, outlined

OLD = "def test_a():\n    assert add(2, 3) == 5\n"
TABLE = "@rows([\n    (2, 3, 5),\n])\ndef test_a(a, b, c):\n    assert add(a, b) == c\n"


def source_of(test, text, whole=False):
    written = outline_of(test.partition("::")[0], text).find(test)
    return written.whole if whole else written.body


def amendment(path, tests, edits, support):
    return amendments.amendment(path, tests, {name: outlined(name, edit) for name, edit in edits.items()}, support)


def is_kept(after, passing, before=OLD, test="test_a", values="", path="t.py"):
    cases = {f"{path}::{name}": Case("passed", values=tuple(given)) for name, given in passing.items()}
    successors = Successors(
        cases, [f"{path}::{test}", f"{path}::test_old"], {path: outlined(path, Edit(before, after))}
    )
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
        ("def test_b():\n    assert_equal(add(2, 3), 5)\n", {"test_b": ""}, True),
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
        ("a_test.go", "package a\nfunc TestA(t *testing.T) {\n\tif f() != 1 {\n\t\tt.Fail()\n\t}\n}\n", "t.Fail"),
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


def body(*lines, name="test_a"):
    return f"def {name}():\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (["assert f('ab')"], ['assert f("ab"), why'], True),
        (["assert f('ab')"], ["assert f('xb')"], False),
        (["assert f('ab')"], ["assert f('ax')"], False),
        (["assert f('ab')"], ["assert f('a\\x62')"], True),
        (["assert f(`ab`)"], ["assert f('ab')"], True),
        (["self.assertEqual(f(1), 2)"], ["assert f(1) == 2"], True),
        (["assert f(1)  # old"], ["assert f(1)"], True),
        (["assert f(1)", "assert f(2)"], ["assert f(1)"], False),
        (["assert x"], ["assert  x"], True),
        (["assert x"], ["assert y"], False),
    ],
)
def test_a_renamed_test_keeps_each_lines_values_or_else_its_very_code(old, new, expected):
    assert is_kept(body(*new, name="test_b"), {"test_b": ""}, body(*old)) is expected


def test_a_row_that_stays_may_have_its_body_edited():
    assert is_kept(TABLE.replace("add(", "plus("), {"test_a[0]": "235"}, TABLE, "test_a[0]", "235")
    assert is_kept(body("assert x == 7"), {"test_a": ""}, body("assert f(x)"), values="7")


def test_a_row_is_not_kept_by_another_function_with_the_same_values():
    other = TABLE.replace("_a", "_b").replace("add(", "mul(")
    assert not is_kept(other, {"test_b[0]": "235"}, TABLE, "test_a[0]", "235")


def test_a_row_is_not_kept_by_a_literal_in_its_own_functions_other_rows():
    table = TABLE.replace("== c", "== c, 5")
    assert not is_kept(table, {"test_a[1]": "23"}, table, "test_a[0]", "235")


def test_a_neighbour_that_gains_the_case_is_a_successor():
    neighbour = body("assert add(0, 0) == 0", name="test_old")
    assert is_kept(neighbour + "    assert add(2, 3) == 5\n", {"test_old": ""}, OLD + neighbour)
    table = TABLE.replace("test_a", "test_old")
    assert is_kept(table, {"test_old": "235"}, OLD + table)


def test_a_test_with_no_source_is_followed_by_its_name():
    assert is_kept("", {"New::test_a": ""}, "", "Old::test_a")
    assert not is_kept("", {"New::test_b": ""}, "", "Old::test_a")
    assert is_kept("", {"test_a": ""})


def test_a_helper_in_the_file_may_assert_for_a_python_test_and_a_neighbour_for_none():
    assert is_kept("def same(a):\n    assert a\n" + body("same(1)"), {"test_a": ""})
    js = "test('a', () => {\n  expect(1);\n});\ntest('b', () => {\n  expect(2);\n});\n"
    assert not is_kept(js.replace("expect(1)", "log(1)"), {"a": ""}, js, "a", path="a.test.js")


@pytest.mark.parametrize(
    ("above", "own"),
    [("", "@a\n@b\n"), ("", "@a\n\n"), ("x = 1\n", ""), ("class A:\n    @a\n    def f(): pass\n", "")],
)
def test_a_tests_source_starts_at_its_own_decorators(above, own):
    assert source_of("t.py::test_a", above + own + OLD, whole=True) == (own + OLD).rstrip()


def test_a_tests_source_ends_with_its_own_block():
    js = "describe('d', () => {\n  test('a', () => {\n    f();\n  });\n});\n"
    assert source_of("a.js::d::a", js) == "    f();\n  });"
    assert source_of("t.py::test_a", "def test_a(): f()\nx = 1\n") == "def test_a(): f()"
    twice = OLD + body("last")
    assert source_of("t.py::test_a", twice) == source_of("t.py::Missing::test_a", twice) == "    last"


def test_a_request_is_the_same_in_any_order_and_shows_each_side_alone():
    edits = {
        "test_t.py": Edit(OLD + "x = 1\n", None),
        "added.txt": Edit(None, "new\n"),
        "test_gone.py": Edit("old = 1\n", None),
        "kit.txt": Edit(OLD, OLD.replace("5", "6")),
    }
    tests, support = ["test_t.py::test_a", "test_t.py::test_z"], ["added.txt", "kit.txt", "test_gone.py"]
    request = amendment("test_t.py", tests, edits, support)
    assert request == amendment("test_t.py", tests[::-1], edits, support[::-1])
    assert request.before.endswith(f"{OLD}\n# kit.txt\n    assert add(2, 3) == 5\n\n\n# test_gone.py\nold = 1\n")
    assert request.after == "# added.txt\nnew\n\n\n# kit.txt\n    assert add(2, 3) == 6\n"


def test_blank_lines_are_no_part_of_a_request():
    requests = {
        amendment("test_t.py", [], {"test_t.py": Edit("", text + OLD)}, ()) for text in ("x = 1\n", "\nx = 1\n")
    }
    assert len(requests) == 1


def test_a_helper_may_move_out_of_the_file_of_a_test_that_stays_the_same():
    test = body("same(1)")
    assert is_kept("from kit import same\n" + test, {"test_a": ""}, "def same(a):\n    assert a\n" + test)


def test_a_source_is_found_by_its_innermost_name_and_in_its_own_class():
    assert source_of("t.py::test_z::test_a", body("outer", name="test_z") + body("inner")) == "    inner"
    classes = "".join(f"class {name}:\n    def test_x(self):\n        {name}\n" for name in "ABC")
    assert source_of("t.py::B::test_x", "\n" + classes).strip() == "B"
    assert source_of("t.py::B::test_gone", classes) == ""
