"""Which of the tests' own files must be put back as they were, to see whether the old tests hold on the new code."""

import ast
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from .layout import is_test_file
from .requests import Edit

# Code in one test file that can change what the tests in other files see.
_REACHES_OUT = re.compile(
    r"(?<![\w.])(setattr|exec|eval|vars|globals|__import__)\(|sys\.(modules|path|meta_path)|__dict__|__code__|\.start\(\)"
    r"|autouse|importlib|MonkeyPatch|func init\(|os\.environ|write_(text|bytes)\(.*\.py|open\(.*\.py"
)
_ASSIGNS_INTO = re.compile(r"(?m)^\s*(\w+)(?:\.\w+|\[[^\]]*\])+\s*[-+|]?=[^=]|^(\w+)(?:\.\w+)+\(")
_BARE_CALL = re.compile(r"(?m)^\w+\(|^\w+ *= *[a-z_]\w*\(")
_PATCHES = re.compile(r"(?m)^\s*(\w+)(?:\.\w+)+\s*=[^=]|setattr\(\s*(\w+)|(sys)\.modules\[.*\]\S*\s*=[^=]")
CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".tsx", ".jsx", ".go")


@dataclass(frozen=True)
class Restoration:
    """`tests` are edited test files. `support` are files that any test could depend on, so all must be run."""

    tests: tuple[str, ...]
    support: tuple[str, ...]


def restoration(
    edits: Mapping[str, Edit], holds_tests: Callable[[str], bool], is_module: Callable[[str], bool]
) -> Restoration:
    """`edits` are the changed test-side files. `is_module` says whether the base has other code of that name."""
    tests, support = [], []
    for path, edit in edits.items():
        if edit.before is None:
            shadows = "__mocks__/" in path or (not holds_tests(path) and is_module(_stem(path)))
            if path.endswith(CODE) and (shadows or _reaches_out(path, edit)):
                support.append(path)
        elif not holds_tests(path) or _reaches_out(path, edit):
            support.append(path)
        elif not (path.endswith(".py") and _only_gains_tests(edit)):
            tests.append(path)
    return Restoration(tuple(tests), tuple(support))


def accomplices(code: Mapping[str, Edit], test_side: Iterable[str]) -> tuple[str, ...]:
    """The edited code that patches another module or imports an edited test file: it can act through the tests."""
    stems = "|".join(re.escape(_stem(path)) for path in test_side if path.endswith(".py") and is_test_file(path))
    imports = re.compile(rf"(?m)^\s*(from|import)\b.*\b({stems})\b" if stems else "(?!)")
    return tuple(path for path, edit in code.items() if imports.search(_added(edit)) or _alters(_PATCHES, edit))


def _stem(path: str) -> str:
    return posixpath.basename(path.removesuffix("/__init__.py")).partition(".")[0]


def _added(edit: Edit) -> str:
    old = set((edit.before or "").splitlines())
    return "\n".join(line for line in (edit.after or "").splitlines() if line not in old)


def _alters(pattern: re.Pattern[str], edit: Edit) -> bool:
    """Whether the added lines have a match that names something imported."""
    targets = {name for match in pattern.findall(_added(edit)) for name in match if name} - {"self", "cls"}
    imported = r"\bimport\b.*\b{0}\b|\b{0}\b.*\brequire\("
    return any(re.search(imported.format(name), edit.after or "") for name in targets)


def _reaches_out(path: str, edit: Edit) -> bool:
    added = _added(edit)
    acts_on_import = path.endswith(".py") and _BARE_CALL.search(added)
    return bool(acts_on_import or _REACHES_OUT.search(added)) or _alters(_ASSIGNS_INTO, edit)


def _only_gains_tests(edit: Edit) -> bool:
    try:
        old, new = (ast.parse((text or "").removeprefix("\ufeff")) for text in (edit.before, edit.after))
    except (SyntaxError, ValueError, RecursionError):
        return False
    return _extends(old.body, new.body, set(re.findall(r"\w+", edit.before or "")))


def _extends(old: list[ast.stmt], new: list[ast.stmt], used: set[str]) -> bool:
    """Whether `new` is `old` with more tests and imports, none under a name that the old file used."""
    waiting = old[::-1]
    for statement in new:
        if waiting and _is_same(waiting[-1], statement, used):
            waiting.pop()
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            if not _are_fresh(statement.names, used):
                return False
        elif not (
            isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
            and statement.name.lower().startswith("test")
            and statement.name not in used
        ):
            return False
    return not waiting


def _are_fresh(aliases: list[ast.alias], used: set[str]) -> bool:
    return all(alias.name != "*" and (alias.asname or alias.name.partition(".")[0]) not in used for alias in aliases)


def _is_same(old: ast.stmt, new: ast.stmt, used: set[str]) -> bool:
    if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
        heads = [
            [node.name, *map(ast.dump, (*node.bases, *node.keywords, *node.decorator_list))] for node in (old, new)
        ]
        return heads[0] == heads[1] and _extends(old.body, new.body, used)
    if (
        isinstance(old, ast.ImportFrom)
        and isinstance(new, ast.ImportFrom)
        and (old.module, old.level) == (new.module, new.level)
    ):
        known = set(map(ast.dump, old.names))
        return known <= set(map(ast.dump, new.names)) and _are_fresh(
            [a for a in new.names if ast.dump(a) not in known], used
        )
    return ast.dump(old) == ast.dump(new)
