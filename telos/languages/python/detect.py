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
    return [_suite(files, root, "")] if _tests(files, "") else []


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
    paths = under(files, folder)
    setup = install.setup(files, folder)
    owned = (name for name in (".venv", "venv") if any((root / folder / name).glob("lib/*/site-packages/pytest")))
    environment = ".venv" if setup else next(owned, "")
    command = [f"{environment}/bin/python" if environment else "python3", "-m", "pytest"]
    missed = {path.rpartition("/")[2] for path in _tests(files, folder) if not _COLLECTED.search(path)}
    if missed and not any("python_files" in files.text(within(folder, name)) for name in _SETTINGS):
        patterns = sorted({"*_tests.py" if name.endswith("_tests.py") else name for name in missed})
        command += ["-o", " ".join(["python_files=test_*.py *_test.py", *patterns])]
    is_src_layout = "src/__init__.py" not in paths and any(re.match(r"src/.*\.py$", path) for path in paths)
    env = {"PYTHONPATH": "src"} if is_src_layout and not install.is_installable(files, folder) else {}
    return confined(Suite("pytest", tuple(command), setup=setup, env=env), folder)
