"""Suites for Python projects."""

import re
from pathlib import Path

from telos.languages.layout import is_test_file
from telos.languages.manifests import under, within
from telos.languages.projects import confined, folders_with, outermost
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files

from . import install
from .dependencies import declared
from .rules import is_requirements

__all__ = ["declared", "suites"]

_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile")
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
_COLLECTED = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_DEFINES_TESTS = re.compile(r"(?m)^\s*(async )?def test")


def suites(files: Files, root: Path) -> list[Suite]:
    if not install.setup(files, "") or not _tests(files, ""):
        marked = folders_with(files.paths, lambda name: name in _MARKS or is_requirements(name))
        projects = outermost([folder for folder in marked if install.setup(files, folder)])
        if found := [_suite(files, root, folder) for folder in projects if _tests(files, folder)]:
            return found
    if _tests(files, ""):
        return [_suite(files, root, "")]
    return []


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
    setup = install.setup(files, folder)
    command = (_interpreter(root / folder, setup), "-m", "pytest", *_collection_options(files, folder))
    env = {}
    if _is_src_layout(under(files, folder)) and not install.is_installable(files, folder):
        env["PYTHONPATH"] = "src"
    return confined(Suite("pytest", command, setup=setup, env=env), folder)


def _interpreter(project: Path, setup: str) -> str:
    """The Python that `setup` installs, or else that of the user's own environment if it has pytest."""
    if setup:
        return ".venv/bin/python"
    for name in (".venv", "venv"):
        if any((project / name).glob("lib/*/site-packages/pytest")):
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
