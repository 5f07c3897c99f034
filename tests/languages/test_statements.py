"""Which statements count as changed, and that instrumenting them changes nothing until a switch is on."""

import itertools
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from telos.languages.instrumenting import Instrumented
from telos.languages.python import source as python_source
from telos.languages.sources import Sources
from telos.languages.statements import changed_statements
from telos.languages.syntax import text_of
from telos.languages.wording import only_words


class Texts:
    def __init__(self, texts):
        self.paths, self.text = list(texts), lambda path: texts.get(path, "")


def changed(before, after):
    sources = Sources(Texts(after))
    return sources, changed_statements(Sources(Texts(before)), sources, sorted({*before, *after}))


def heads(before, after):
    return [text_of(each.statement.head) for each in changed(before, after)[1]]


F = "def f(a):\n    for x in a:\n        use('x', x)\n    return a\n"


@pytest.mark.parametrize(
    "after",
    [
        {"a.py": F.replace("use('x', x)", 'use(\n            "x",\n            x,  # Why.\n        )')},
        {"a.py": F.replace("f(a):", 'f(a: list[int]) -> list:\n    """Docs."""\n    log.debug(a)')},
        {"a.py": "import os\nfrom typing import TYPE_CHECKING\n__all__ = ['f']\nif TYPE_CHECKING:\n    x = 1\n" + F},
        {"a.py": "TYPE_CHECKING = False\n" + F},
        {"b.py": F},
        {"a.py": F.replace("def f", "def g").replace("\n", "\r\n")},
    ],
)
def test_layout_docs_types_logging_imports_and_moves_change_no_statement(after):
    assert heads({"a.py": F}, after) == []


@pytest.mark.parametrize(("data", "paths"), [("\ufffd".encode(), ["a.py"]), (b"\xff", [])])
def test_a_replacement_character_is_instrumented_only_if_the_file_really_holds_it(data, paths):
    sources, statements = changed({}, {"a.py": "x = '\ufffd'\n"})
    sources.files.data = lambda path: b"x = '" + data + b"'\n"
    assert Instrumented(sources, statements).paths == paths


@pytest.mark.parametrize(("condition", "is_altered"), [("self.debug", False), ("trace_exit", False), ("traces", True)])
def test_a_switch_for_logging_is_not_altered(condition, is_altered):
    marked, _ = Instrumented(*changed({}, {"a.py": f"if {condition}:\n    print(1)\n"})).marked
    assert bool(marked.alteration) == is_altered


GO_FUNCTION = "package a; func f(a int) error {{ {}\n}}"


@pytest.mark.parametrize(
    ("path", "text", "is_counted"),
    [
        ("a.py", "def f(a): kind = f'{a}s'; \\\n raise E(f'too many {kind} here')", False),
        ("a.py", "def f(a): code = f'{a}s'; \\\n raise E('too many here', code)", True),
        ("a.py", "def f(a): took = time.time() - a; \\\n log.info('%s', took)", False),
        ("a.py", "def f(a): took = time.time() - a; \\\n log.info('%s', took); return took", True),
        ("a.py", "def f(a): sent = pay(a); \\\n log.info('%s', sent)", True),
        ("a.py", "def f(a): sum = a + 1; \\\n log.info('%s', pay(sum))", True),
        ("a.py", "def f(a): global n; n = a + 1; \\\n log.info('%s', n)", True),
        ("a.py", "if a > 1:\n log.info(1)\nelif b:\n log.info(2)", False),
        ("a.py", "if a > 1:\n log.info(1)\nelse:\n import b", True),
        ("a.py", "if not pay(a):\n log.info(1)", True),
        ("a.js", "function f(a) { const kind = a + 's';\n throw new E(`too many ${kind} here`); }", False),
        ("a.js", "function f(a) { kind = a + 's';\n throw new E(`too many ${kind} here`); }", True),
        ("a.js", "function f(a) { const n = a + 1;\n console.info(n); return { n }; }", True),
        ("a.js", "function f(a) { const gone = delete a.b;\n console.info(gone); }", True),
        ("a.js", "function f(a) { const total = a * 2;\n console.log(total); }", True),
        ("a.go", GO_FUNCTION.format("signal := <-signals\nlog.Print(signal)"), True),
        ("a.go", GO_FUNCTION.format('kind := "x"\nreturn fmt.Errorf("too many %s", kind)'), False),
        ("a.go", GO_FUNCTION.format('cause := ErrA\nreturn fmt.Errorf("too many: %w", cause)'), True),
        ("a.go", GO_FUNCTION.format("if paid := pay(); a > 1 {\nlog.Print(paid)}"), True),
    ],
)
def test_what_only_words_a_message_is_told_from_the_rest(path, text, is_counted):
    first = Instrumented(*changed({}, {path: text})).marked[0]
    assert only_words(first.dialect, first.statement) != is_counted


@pytest.mark.parametrize(
    ("path", "text", "is_swapped"),
    [
        ("a.py", "if len(s) > n:\n s = s[:n]", False),
        ("a.py", "if len(s) > n:\n s = s[n]", True),
        ("a.py", "if age > 18:\n s = s[:n]", True),
        ("a.py", "if len(s) > 0:\n f()", False),
        ("a.py", "if len(s) > 8:\n f()", True),
        ("a.py", "if error > 1e-9:\n f()", False),
        ("a.js", "if (end > s.length) throw e;\nf(s.slice(0, end));", False),
        ("a.go", GO_FUNCTION.format("if a > math.MaxInt32 { f() }"), False),
    ],
)
def test_a_boundary_is_swapped_only_where_its_sides_are_likely_to_differ(path, text, is_swapped):
    first = Instrumented(*changed({}, {path: text})).marked[0]
    assert (first.alteration.witness == "`>` made `>=`") == is_swapped


def test_an_edit_and_a_move_out_of_a_loop_are_changes():
    assert heads({"a.py": F}, {"a.py": F.replace("return a", "return a[1:]")}) == ["return a[1:]"]
    assert heads({"a.py": F}, {"a.py": F.replace("        use", "        pass\n    use")}) == ["use('x', x)"]
    assert heads({"a.py": "x = f(g(a), b)\n"}, {"a.py": "x = f(g(a, b))\n"}) == ["x = f(g(a, b))"]
    assert heads({"a.js": "if (u.ok()) f();"}, {"a.js": "if (u.ok) f();"}) == ["u.ok"]
    assert heads({"a.py": "if a:\n x()\n y()\n"}, {"a.py": "if a:\n x()\nelse:\n y()\n"}) == ["y()"]
    assert heads({"a.py": "x = (a + b) * c\n"}, {"a.py": "x = a + b * c\n"}) == ["x = a + b * c"]


def test_typescript_counts_code_and_not_types_imports_or_logging():
    code = """\
import a from "a";
const b = require("b");
interface Shape { side: number }
type Side = number;
export const area = (shape: Shape): Side => shape.side ** 2;
export function f(n = 2) {
  console.log(n);
  if (n > 1) throw new Error("no");
}
"""
    assert heads({}, {"a.ts": code}) == ["shape.side ** 2", "n = 2", "n > 1", 'throw new Error("no");']


NAMES = st.sampled_from("abc")
EXPRESSIONS = st.recursive(
    NAMES | st.integers(0, 9).map(str),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "<", ">=", "==", "and", "or"]), inner),
        st.builds("{} if {} else ({})".format, NAMES, NAMES, inner),
        st.builds("(\n{}  # é\n)".format, inner),
    ),
    max_leaves=4,
)
SIMPLE = st.one_of(
    st.builds("{} = {}".format, NAMES, EXPRESSIONS),
    st.builds("{} += {}".format, NAMES, EXPRESSIONS),
    st.builds("seen.append({})".format, EXPRESSIONS),
    st.builds("return {}, {}".format, EXPRESSIONS, NAMES),
)


def _block(heading, statements):
    return heading + "".join("\n " + statement.replace("\n", "\n ") for statement in statements)


STATEMENTS = st.recursive(
    SIMPLE | st.builds("{}; {}".format, SIMPLE, SIMPLE) | st.builds("if {}: {}".format, NAMES, SIMPLE),
    lambda inner: st.builds(
        _block,
        st.builds("if ({}):".format, EXPRESSIONS) | st.just("for a in b, c:") | st.just("with held() as d, held():"),
        st.lists(inner, min_size=1, max_size=3),
    ),
    max_leaves=6,
)


def _outcome(text, switch=None):
    names = {"__telos__": lambda mark: mark == switch, "__telos_result__": lambda _, value: value, "seen": []}
    names["__telos_wrong__"] = lambda mark, value: 7 if mark == switch else value
    exec("from contextlib import nullcontext as held\n" + text, names)
    return names["f"](1, 2, 3), names["seen"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(STATEMENTS, min_size=1, max_size=4))
def test_instrumented_python_does_what_it_did_and_every_alteration_runs(body):
    text = _block("def f(a, b, c):", body) + "\n"
    sources, statements = changed({}, {"a.py": text})
    code = Instrumented(sources, statements, with_results=True)
    traced, switchable = code.traced["a.py"], code.switchable["a.py"].partition("\n")[2]
    assert traced.count("\n") == text.count("\n")
    assert _outcome(traced) == _outcome(switchable) == _outcome(text)
    for marked in itertools.islice(code.marked, 5):
        _outcome(switchable, marked.mark)
    assert not python_source.parse("a.py", switchable).has_error


@pytest.mark.parametrize(
    ("old", "new", "is_put_back"),
    [
        ("return a.strip().lower()", "b = 1\n    return a.strip()", True),
        ("return [" + "1, " * 900 + "2]", "return [" + "1, " * 900 + "]", True),
        ("return a + g(a)", "return g(a) + a", False),
        ("return a // 2", "return a / 2", True),
        ("return '%s.' % a", "return f'{a}.'", False),
        ("return type(a) is dict", "return isinstance(a, dict)", False),
        ("return super(A, self).g(a)", "return super().g(a)", False),
        ("return ''.join(b for b in a)", "return ''.join([b for b in a])", False),
        ("return cast(int, a)", "return a", False),
        ("b = 1\n    return g(a, b)", "return g(a)", False),
    ],
)
def test_an_edit_is_put_back_if_it_may_change_the_result_and_can_still_run(old, new, is_put_back):
    sources, statements = changed({"a.py": f"def f(a):\n    {old}\n"}, {"a.py": f"def f(a):\n    {new}\n"})
    witness = Instrumented(sources, statements).marked[-1].alteration.witness
    assert witness.startswith("put back") == is_put_back


@pytest.mark.parametrize("path", ["a.js", "a.ts"])
def test_a_line_that_opens_with_a_bracket_does_not_continue_an_increment_or_an_arrow_function(path):
    lines = [
        "let i = 0, j",
        "i++",
        "[j] = [i]",
        "const k = i-- // Why.",
        "",
        "(j += k)",
        "const f = () => {}",
        "`${j++}`",
    ]
    text = "\n".join([*lines, "console.log(i, j, k)\n"])
    sources, statements = changed({}, {path: text})
    assert [each.statement.line for each in statements] == [1, 2, 3, 4, 6, 8]
    code = Instrumented(sources, statements, with_results=True)
    # With no loader, this is also how a function runs when its text is sent elsewhere.
    for form in (code.traced[path], code.switchable[path].partition(";function __telos_probe__")[0]):
        assert subprocess.check_output(["node", "-"], input=form, text=True) == "0 3 1\n"
