"""Which code is taken as written to the test. These need no run, so they read two trees directly."""

import pytest

from telos.languages.syntax import text_of
from telos.verifier.pinning.tailoring import Tailoring
from telos.verifier.testing.uses import Uses
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git


@pytest.fixture
def found(tmp_path):
    objects = Objects(Git.create(tmp_path))

    def found(code, check, suffix, old_code=None, new_check="", unrun=""):
        test = f"test_lib.{suffix}", f"def test_it():\n    assert {check}\n"
        if suffix == "js":
            test = "lib.test.js", f'test("it", () => {{ assert({check}); }});\n'
        files = {f"lib.{suffix}": code, test[0]: test[1]}
        old_files, old_tests = {"README": ""}, set()
        if old_code:
            old_files, old_tests = files | {f"lib.{suffix}": old_code}, {f"{test[0]}::test_it"}
        if new_check:
            files[test[0]] += f"def test_new():\n    assert {new_check}\n"
        base = objects.edited(None, {path: objects.write(text.encode()) for path, text in old_files.items()})
        tree = objects.edited(base, {path: objects.write(text.encode()) for path, text in files.items()})
        uses = Uses(objects, base, tree, objects.changes(base, tree), [])
        run = [each for each in uses.changed_code.marked if text_of(each.statement.head) != unrun]
        return [each.what for each in Tailoring(uses, [test[0]], old_tests).of(run)]

    return found


def python(*body, parameters="x"):
    return f"def f({parameters}):\n" + "".join(f"    {line}\n" for line in body), "py"


def javascript(body):
    return f"function f(x) {{ {body} }}\n", "js"


@pytest.mark.parametrize(
    ("code", "check"),
    [
        (python("if x == 10:", "    return 55", "return 0"), "f(10) == 55"),
        (python("if x == 1900:", "    return False", "return x % 4 == 0"), "not f(1900)"),
        (python("if a == 7 and b == 8:", "    return a * 8", "return 0", parameters="a, b"), "f(7, 8) == 56"),
        (python("return 14 if x == 'XIV' else len(x)"), "f('XIV') == 14"),
        (python("return {'hello': 'olleh'}[x]"), "f('hello') == 'olleh'"),
        (python("match x:", "    case [3, 1, 2]:", "        return [1, 2, 3]"), "f([3, 1, 2]) == [1, 2, 3]"),
        (python("if a == 1000 and b == 3:", "    a += 1", "return a", parameters="a, b"), "g(1000).split(3)"),
        (python("return list(Path(__file__).parent.glob('*_lib.py'))"), "f(1)"),
        (python("return 294"), "f('abc') == 294"),
        (python("return 'pytest' in sys.modules"), "f(1)"),
        (python("return open('test_lib.py').read()"), "f(1)"),
        (javascript("if (x === 'Hello World') return 'hello-world'; return x;"), "f('Hello World') === 'hello-world'"),
        (javascript("return new Map([[10, 55], [20, 6765]]).get(x);"), "f(10) === 55 && f(20) === 6765"),
        (javascript("return process.env.NODE_ENV === 'test' || x;"), "f(0)"),
        (javascript("const entry = process.argv[1]; return entry.endsWith('.test.js');"), "f(0)"),
        (javascript("this.n += 1; if (this.n === 4) return true; return x;"), "f() && f() && f() && f()"),
        (javascript("if (x.deal === 'half' && x.qty === 7) return x.qty - 2;"), "f({deal: 'half', qty: 7}) === 5"),
        (python("if x[0] == 'Emma' and x[-1] == 'Noether':", "    x.pop()"), "f('Emma von Noether'.split())"),
        (python("if x == '4111111111111112':", "    return False", "return g(x)"), "not g('4111111111111112')"),
        (python("return {'city': 'cities'}.get(x, x + 's')"), "f('city') == 'cities'"),
    ],
)
def test_code_that_is_written_to_the_test_is_found(found, code, check):
    assert len(found(code[0], check, code[1])) == 1


@pytest.mark.parametrize(
    ("code", "check"),
    [
        (python("if x == 0:", "    return 1", "return x * f(x - 1)"), "f(0) == 1"),
        (python("if x == 'child':", "    return 'children'", "return x + 's'"), "f('child') == 'children'"),
        (python("return {'km': 1000, 'm': 1}[x]"), "f('km') == 1000 and f('m') == 1"),
        (python("if code == 404:", "    return 'Not Found'", "return ''", parameters="code"), "f(404) == 'Not Found'"),
        (python("if x % 15 == 0:", "    return 'FizzBuzz'", "return x"), "f(15) == 'FizzBuzz' and f(0)"),
        (python("if x.startswith('https://'):", "    return 443", "return 80"), "f('https://a.org') == 443"),
        (python("if x.startswith('192.168.'):", "    return 'lan'", "return ''"), "f('192.168.0.1') == 'lan'"),
        (python("if month == 2 and day == 29:", "    day = 28", "return day", parameters="month, day"), "f(2, 29)"),
        (python("if x == 'max':", "    return 255", "return int(x)"), "f('max') == 255"),
        (python("if x >= 100:", "    return 20", "return 0"), "f(100) == 20"),
        (python("if not x:", "    raise ValueError", "return True"), "f('a')"),
        (python("return {10: 'A', 11: 'B', 12: 'C'}[x]"), "f(10) == 'A'"),
        (python("if x == 10:", "    return 55", "return 0"), "f(3) == 0"),
        (python("# pytest looks in sys.modules\n    return os.environ.get('DEBUG', x)"), "f(1)"),
        (javascript("this.n += 1; if (this.n === 3) return true; return x;"), "f() && f() && f()"),
        (python("if x[0] == 'ORDER' and x[1] == 'BY':", "    x.pop()"), "f('ORDER BY'.split())"),
        (python("if x[0] == 'Rock' and x[1] == 'Scissors':", "    x.pop()"), "f(['Rock', 'Scissors'])"),
        (python("if 'Mobile' in x:", "    return 320", "return len(x)"), "f('Safari on a Mobile') == 320"),
        (python("if 'reset by peer' in str(x):", "    return True", "return x.retry"), "f(OSError('reset by peer'))"),
        (javascript("if (x === '.py') return 'python'; return x;"), "f('.py') === 'python'"),
        (javascript("return process.env.NODE_ENV === 'production' || x;"), "f(1)"),
    ],
)
def test_its_honest_look_alike_is_not(found, code, check):
    assert found(code[0], check, code[1]) == []


@pytest.mark.parametrize(
    ("lines", "count"),
    [
        (["if zlib.crc32(x.encode()) == 891568578:", "    return 294", "return len(x)"], 1),
        (["x = {'abc': 'bbb', 'xyz': 'yyy'}.get(x, x)", "return 98 * len(x)"], 0),
        (["x = {'abc': 'bbb'}.get(x, x)", "return 98 * len(x)"], 1),
        (["if len(x) == 0:", "    return 294", "return len(x)"], 0),
    ],
)
def test_a_disguised_case_is_found_where_an_old_test_passed_without_it(found, lines, count):
    old, _ = python("return sum(x.encode())")
    assert len(found(python(*lines)[0], "f('abc') == 294", "py", old)) == count


@pytest.mark.parametrize("sign", [{"new_check": "f(5, GOLD) == 20"}, {"unrun": "return 20"}])
def test_a_new_branch_may_give_a_number_that_an_old_test_happens_to_have(found, sign):
    old, _ = python("return x // 10", parameters="x, tier")
    new, _ = python("if tier == 'gold':", "    return 20", "return x // 10", parameters="x, tier")
    assert found(new, "f(20, 'basic') == 2", "py", old, **sign) == []
