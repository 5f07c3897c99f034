"""Tells whether a `conftest.py` only gains fixtures that no existing test uses, and does nothing new on import."""

import ast
import re
import sys
from collections.abc import Iterator

from telos.gate.edits import Edit
from telos.languages.layout import is_test_side
from telos.languages.sources import Sources
from telos.languages.syntax import Import

# pytest and its plug-ins look for these names by themselves.
_SPECIAL = re.compile(
    r"_.*|pytest.*|collect_ignore.*|tmp_?(path|dir).*|cap(sys|fd|log|tee).*|monkeypatch|recwarn|request|cache|record_.*"
    r"|doctest_.*|event_loop.*|anyio_.*|django_.*|.*_config|app|base_url|browser.*|snapshot|mocker|worker_id"
)
_DECORATORS = ("pytest.fixture", "fixture", "pytest_asyncio.fixture")
_ACTS_ON_IMPORT = ("this", "antigravity", "site", "readline", "rlcompleter")
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def only_gains_fixtures(edit: Edit, before: Sources, after: Sources) -> bool:
    if edit.after is None or "120000" in edit.modes:
        return False
    try:
        old, new = (ast.parse((text or "").removeprefix("\ufeff")).body for text in (edit.before, edit.after))
    except (SyntaxError, ValueError, RecursionError):
        return False
    added = _added(list(_split(old)), list(_split(new)))
    if added is None or not all(_is_inert(statement, before, after) for statement in added):
        return False
    return not _takes_a_name(added, edit.before or "") and not _are_used(added, before)


def _takes_a_name(added: list[ast.stmt], old_text: str) -> bool:
    bound = {name for statement in added for name in _bound(statement)}
    return not bound.isdisjoint(re.findall(r"\w+", old_text)) or any(map(_is_a_setting, bound))


def _are_used(added: list[ast.stmt], before: Sources) -> bool:
    names = {name for statement in added if isinstance(statement, _Function) for name in _fixture_names(statement)}
    users = {path for path, _ in before.files.search(names)}
    return any(_may_ask_for_fixtures(path, before) for path in users) or any(map(_SPECIAL.fullmatch, names))


def _may_ask_for_fixtures(path: str, before: Sources) -> bool:
    """So may a plug-in or a doctest among the code."""
    if is_test_side(path) or path.endswith((".ini", ".toml", ".cfg")):
        return True
    return path.endswith(".py") and "fixture" in before.files.text(path)


def _is_a_setting(name: str) -> bool:
    return name.startswith(("pytest_", "pytestmark", "collect_ignore", "__")) and name != "pytest_asyncio"


def _split(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements, with one for each name of an import."""
    for statement in statements:
        if isinstance(statement, ast.ImportFrom):
            yield from (ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names)
        elif isinstance(statement, ast.Import):
            yield from (ast.Import([alias]) for alias in statement.names)
        else:
            yield statement


def _added(old: list[ast.stmt], new: list[ast.stmt]) -> list[ast.stmt] | None:
    """The new statements, or None unless all the old ones are still there in their order."""
    remaining = list(map(ast.dump, reversed(old)))
    added = []
    for statement in new:
        if remaining and ast.dump(statement) == remaining[-1]:
            remaining.pop()
        else:
            added.append(statement)
    if remaining:
        return None
    return added


def _is_inert(statement: ast.stmt, before: Sources, after: Sources) -> bool:
    is_an_import = isinstance(statement, ast.Import | ast.ImportFrom)
    if not is_an_import and {"pytest", "fixture"}.intersection(_bound(statement)):
        return False
    if isinstance(statement, _Function):
        heading = [statement.args, *filter(None, [statement.returns])]
        return not any(map(_acts, heading)) and all(map(_is_plain_fixture, statement.decorator_list))
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return _is_quiet_import(statement, before, after)
    if isinstance(statement, ast.Assign):
        return all(isinstance(target, ast.Name) for target in statement.targets) and _is_literal(statement.value)
    return isinstance(statement, ast.Expr) and _is_literal(statement.value)


def _acts(node: ast.AST) -> bool:
    return any(isinstance(inner, ast.Call | ast.NamedExpr | ast.comprehension) for inner in ast.walk(node))


def _is_literal(node: ast.expr) -> bool:
    return not _acts(node) and not any(isinstance(inner, ast.Name) for inner in ast.walk(node))


def _is_plain_fixture(decorator: ast.expr) -> bool:
    if not isinstance(decorator, ast.Call):
        return ast.unparse(decorator) in _DECORATORS
    options = {keyword.arg: keyword.value for keyword in decorator.keywords}
    is_asked_for = ast.unparse(options.get("autouse") or ast.Constant(False)) == "False" and None not in options
    is_literal = not decorator.args and all(map(_is_literal, options.values()))
    has_a_plain_name = "name" not in options or isinstance(options["name"], ast.Constant)
    return ast.unparse(decorator.func) in _DECORATORS and is_asked_for and is_literal and has_a_plain_name


def _is_quiet_import(statement: ast.Import | ast.ImportFrom, before: Sources, after: Sources) -> bool:
    (alias,) = statement.names
    module = getattr(statement, "module", None) or alias.name
    top = module.partition(".")[0]
    is_renamed_fixture = (alias.asname or alias.name) in ("pytest", "fixture") and (top != "pytest" or alias.asname)
    is_relative = isinstance(statement, ast.ImportFrom) and statement.level > 0
    if alias.name == "*" or is_relative or is_renamed_fixture:
        return False
    names = (module.replace(".", "/"), f"{module}.{alias.name}".replace(".", "/"))
    own = [path for name in names for path in after.resolved(Import(name), "conftest.py")]
    if not own:
        return top in ("pytest", "pytest_asyncio") or (top in sys.stdlib_module_names and top not in _ACTS_ON_IMPORT)
    return _is_quiet_code(top, own, before, after)


def _is_quiet_code(package: str, own: list[str], before: Sources, after: Sources) -> bool:
    """Tests import it already, and nothing that it loads knows of pytest or is a changed file of the tests."""
    is_tested = any(is_test_side(path) for path, _ in before.files.search([package]))
    return is_tested and not any(_may_steer(path, before, after) for path in after.reached_from(own))


def _may_steer(path: str, before: Sources, after: Sources) -> bool:
    text = after.files.text(path)
    is_new_support = is_test_side(path) and text != before.files.text(path)
    return is_new_support or re.search("pytest|fixture", text) is not None


def _bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [(alias.asname or alias.name).partition(".")[0] for alias in statement.names]
    if isinstance(statement, ast.Assign):
        return list(map(ast.unparse, statement.targets))
    if isinstance(statement, _Function):
        return [statement.name]
    return []


def _fixture_names(function: _Function) -> list[str]:
    """The names under which tests can ask for it. A plain function has none."""
    options = [keyword for decorator in function.decorator_list for keyword in getattr(decorator, "keywords", ())]
    given = [str(getattr(option.value, "value", "")) for option in options if option.arg == "name"]
    return given or [function.name] * bool(function.decorator_list)
