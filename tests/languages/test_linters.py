"""Which formatters and linters a project lists, and what a source file defines."""

from dataclasses import dataclass

import pytest

from telos.council.excerpts import in_brief
from telos.languages.linters import linters_of
from telos.languages.symbols import symbols_of


@dataclass
class Texts:
    texts: dict

    @property
    def paths(self):
        return list(self.texts)

    def text(self, path):
        return self.texts.get(path, "")


HOOKS = "repos:\n- repo: r\n  rev: abc  # frozen: v0.9.1\n  hooks:\n  - id: ruff-format\n  - id: codespell\n"
NOX = "def typing(session):\n    session.install('mypy==1.8')\n    session.run('mypy', 'src')\n"
CI = "jobs:\n  a:\n    steps:\n    - run: pip install black\n    - run: uv run --with isort black --check .\n"
SCRIPTS = '{"scripts": {"lint": "eslint . && prettier -c src", "build": "tsc", "types": "tsc -p a.json"}}'


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ({"tox.ini": "[testenv:a]\ncommands =\n  isort --check-only .\n  pytest\n"}, ["fixes `isort .`"]),
        ({"tox.toml": "env.a.commands = [['python', '-m', 'flake8']]"}, ["reads_alone `flake8`"]),
        ({"noxfile.py": NOX}, ["checks `mypy src` mypy==1.8"]),
        ({".github/workflows/a.yml": CI}, ["formats `black .`"]),
        (
            {"Makefile": "lint:\n\t@sh ci/lint.sh\nx:\n\tsh ci/lint.sh x\n", "ci/lint.sh": "x"},
            ["checks `sh ci/lint.sh`"],
        ),
        ({"package.json": SCRIPTS}, ["checks `eslint .`", "formats `prettier --write src`", "checks `tsc -p a.json`"]),
        ({"go.mod": "module m"}, ["formats `gofmt -w`"]),
        (
            {".pre-commit-config.yaml": HOOKS, "Makefile": "a:\n\truff format\n"},
            ["formats `ruff format --force-exclude` ruff==0.9.1"],
        ),
        ({"tox.ini": "[broken", ".pre-commit-config.yaml": "[", "noxfile.py": "def", "package.json": "[]"}, []),
    ],
)
def test_each_list_of_checks_is_read(texts, expected, line_end):
    files = Texts({path: text.replace("\n", line_end) for path, text in texts.items()})
    assert [" ".join((each.role, each.label, *each.listed.packages)) for each in linters_of(files)] == expected


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.py", "N = 1\nclass A:\n    @property\n    def b(self):\n        c = 1\n", ["N 1-1", "A 2-5", "A.b 3-5"]),
        ("a.ts", "/** Doc. */\nexport const f = () => {\n  const g = 1;\n};\n", ["f 1-4"]),
        ("a.js", "class A {\n  b() {}\n}\n", ["A 1-3", "A.b 2-2"]),
        ("a.go", "package a\n\n// F does.\nfunc F() {}\n\ntype T int\n", ["F 3-4", "T 6-6"]),
        ("a.rs", "impl<T> A<T> {\n    #[inline]\n    fn b() {}\n}\n", ["A 1-4", "A.b 2-3"]),
        ("a.rb", "class A\n  def b\n  end\nend\n", ["A 1-4", "A.b 2-3"]),
        ("A.java", "class A {\n  void b() {}\n}\n", ["A 1-3", "A.b 2-2"]),
    ],
)
def test_definitions_are_found_with_their_lines(path, text, expected):
    assert [f"{'.'.join(each.names)} {each.line}-{each.last_line}" for each in symbols_of(path, text)] == expected


def test_of_a_long_file_the_method_that_is_named_most_exactly_is_shown():
    text = "".join(f"class C{n}:\n    def get(self):\n        return {n}  # {'x' * 900}\n" for n in range(40))
    brief = in_brief("a.py", text, "Change `C30.get`")
    assert "return 30 " in brief and "return 29 " not in brief and "C39.get 119" in brief
