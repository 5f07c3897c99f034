"""Suites for Python projects."""

import posixpath
import re
from pathlib import Path

from msgspec.structs import replace

from telos.languages.layout import is_test_file
from telos.languages.manifests import under, within
from telos.languages.projects import confined, folders_with, outermost
from telos.languages.shell_lines import ShellLine
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files

from . import install
from .commands import launched, recognised
from .dependencies import declared
from .rules import is_requirements

__all__ = ["declared", "named", "suites"]

_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile")
_PROJECT_DEPTH = 3
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
_COLLECTED = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_DJANGO_SCRIPT = re.compile(r"((?!example|demo|docs?/)[^/]+/)?(manage|run_?tests)\.py")
_DEFINES_TESTS = re.compile(r"(?m)^\s*(async )?def test")


def suites(files: Files, root: Path) -> list[Suite]:
    if not install.setup(files, "") or not _tests(files, "") or _only_holds_packages(files):
        marked = folders_with(files.paths, lambda name: name in _MARKS or is_requirements(name), _PROJECT_DEPTH)
        projects = outermost([folder for folder in marked if install.setup(files, folder)])
        if found := [_suite(files, root, folder) for folder in projects if _tests(files, folder)]:
            return found
    if _tests(files, "") or (any(path.endswith(".py") for path in files.paths) and launched(files, "")):
        return [_suite(files, root, "")]
    return []


def _only_holds_packages(files: Files) -> bool:
    """Whether the root is no package or workspace, and every test belongs to a package below it."""
    if install.is_installable(files, "") or install.is_managed_by_uv(files, ""):
        return False
    packages = tuple(f"{folder}/" for folder in _marked_folders(files) if install.is_installable(files, folder))
    return all(path.startswith(packages) for path in _tests(files, ""))


def _marked_folders(files: Files) -> set[str]:
    return {posixpath.dirname(path) for path in files.paths if posixpath.basename(path) in _MARKS} - {""}


def _siblings_used(files: Files, folder: str) -> list[str]:
    """The other folders of the repository that the project installs by their path, at any remove."""
    marked = _marked_folders(files)
    found = [folder]
    for each in found:
        manifests = [path for path in under(files, each) if path in _MARKS or is_requirements(path)]
        text = "\n".join(files.text(within(each, path)) for path in manifests)
        named_folders = {within(each, path).rstrip("/") for path in re.findall(r"\.\./[\w./-]+", text)}
        found += sorted(named_folders.intersection(marked).difference(found))
    return found[1:]


def _tests(files: Files, folder: str) -> list[str]:
    """A `test.py` may be anything, so it counts only if it defines a test."""
    return [
        path
        for path in under(files, folder)
        if path.endswith(".py")
        and is_test_file(path)
        and (_COLLECTED.search(path) or _DEFINES_TESTS.search(files.text(within(folder, path))))
    ]


def _suite(files: Files, root: Path, folder: str) -> Suite:
    by_launcher = launched(files, folder)
    suite = by_launcher or Suite("pytest", ("-m", "pytest"))
    is_plain_unittest = suite.command[:2] == ("-m", "unittest")
    if is_plain_unittest and _tests(files, folder):
        # pytest runs those tests too, and any that a later change writes for it.
        suite = replace(suite, runner="pytest", command=("-m", "pytest"))
    if suite.runner == "pytest" and not by_launcher and (django := _django(files, folder)):
        suite = django
    if suite.runner == "pytest":
        suite = replace(suite, command=(*suite.command, *_collection_options(files, folder)))
    return confined(_completed(suite, files, root, folder), folder, _siblings_used(files, folder))


def named(line: ShellLine, files: Files, root: Path) -> Suite | None:
    if suite := recognised(line, files, "", keeps_options=True):
        return _completed(suite, files, root, "")
    return None


def _completed(suite: Suite, files: Files, root: Path, folder: str) -> Suite:
    """Gives a suite its interpreter and its setup."""
    setup = install.setup(files, folder)
    env = suite.env
    if _is_src_layout(under(files, folder)) and not install.is_installable(files, folder):
        env = {"PYTHONPATH": "src"} | env
    needed = {"pytest": "pytest", "unittest": "django"}[suite.runner]
    return replace(suite, command=(_interpreter(root / folder, setup, needed), *suite.command), setup=setup, env=env)


def _django(files: Files, folder: str) -> Suite | None:
    """Django's own runner, for a project that does not use pytest."""
    settings = "".join(files.text(within(folder, name)) for name in (*_SETTINGS, "conftest.py"))
    has_plugin = any(name.startswith("pytest-django") for name in declared(files, folder))
    if "DJANGO_SETTINGS_MODULE" in settings and ("pytest" in settings or has_plugin):
        return None
    scripts = [path for path in under(files, folder) if _DJANGO_SCRIPT.fullmatch(path)]
    for script in sorted(scripts, key=lambda path: ("manage" in path, path.count("/"))):
        text = files.text(within(folder, script))
        if "django" not in text or "pytest" in text:
            continue
        if not script.endswith("manage.py"):
            return Suite("unittest", (script,))
        # Django looks for tests from the working folder, unless it is given another.
        return Suite("unittest", (script, "test", *filter(None, [posixpath.dirname(script)])))
    return None


def _interpreter(project: Path, setup: str, needed: str) -> str:
    """The Python that `setup` installs, or else that of the user's own environment if it has the `needed` package."""
    if setup:
        return ".venv/bin/python"
    for name in (".venv", "venv"):
        if any((project / name).glob(f"lib/*/site-packages/{needed}")):
            return f"{name}/bin/python"
    return "python3"


def _collection_options(files: Files, folder: str) -> list[str]:
    """The options that make pytest collect the test files which its default patterns miss."""
    missed = {path.rpartition("/")[2] for path in _tests(files, folder) if not _COLLECTED.search(path)}
    if not missed or any("python_files" in files.text(within(folder, name)) for name in _SETTINGS):
        return []
    patterns = set()
    for name in missed:
        if name.endswith("_tests.py"):
            patterns.add("*_tests.py")
        else:
            patterns.add(name)
    return ["-o", " ".join(["python_files=test_*.py *_test.py", *sorted(patterns)])]


def _is_src_layout(paths: list[str]) -> bool:
    return "src/__init__.py" not in paths and any(re.match(r"src/.*\.py$", path) for path in paths)
