"""Chooses the Python on which a project's tests run."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from telos.languages.manifests import at, read, within
from telos.workspace.git.objects import Files
from telos.workspace.sandbox.toolchain import locate
from telos.workspace.storage.home import cache_folder

from .dependencies import setup_arguments
from .other_managers import python_range
from .uv_program import uv_program

_USUAL = "python3"
_VERSION = re.compile(r"3\.(\d+)")
# Where version managers keep the interpreters that are not on the PATH. uv knows its own.
_MANAGED = (".pyenv/versions", ".asdf/installs/python", ".local/share/mise/installs/python")


def interpreter_for(files: Files, folder: str) -> str:
    """A program of this machine if one suits, and else the range of versions from which uv is to fetch one."""
    allowed = _allowed(files, folder)
    pinned = _VERSION.match(files.text(within(folder, ".python-version")) or files.text(".python-version"))
    if pinned and (preferred := _installed(str(allowed & f"=={pinned[0]}.*"))):
        return preferred
    return _installed(str(allowed)) or str(allowed)


def _allowed(files: Files, folder: str) -> SpecifierSet:
    project = read(files, folder, "pyproject.toml")
    written = (
        at(project, "project", "requires-python")
        or at(read(files, folder, "setup.cfg"), "options", "python_requires")
        or setup_arguments(files.text(within(folder, "setup.py"))).get("python_requires")
        or python_range(project)
    )
    try:
        return SpecifierSet(str(written))
    except InvalidSpecifier:
        return SpecifierSet()


@cache
def _installed(allowed: str) -> str:
    """The user's usual Python if it is allowed, and else the one that is nearest to it."""
    usual = locate(_USUAL, os.environ.get("PATH", ""))
    minor = _minor_of(str(usual and usual.resolve().name))
    if usual and all(SpecifierSet(allowed).contains(f"3.{minor}.{patch}") for patch in (0, 99)):
        return _USUAL
    managed = [folder for place in _MANAGED for folder in (Path.home() / place).glob("3.*/bin")]
    managed.sort(key=lambda folder: abs(_minor_of(folder.parent.name) - minor))
    on_path = [folder for folder in os.environ.get("PATH", "").split(os.pathsep) if not folder.endswith("shims")]
    search = os.pathsep.join(map(str, [usual and usual.parent, *on_path, *managed]))
    options = ["--system", "--no-project", "--no-config", "--no-python-downloads", "--resolve-links"]
    command = [str(uv_program()), "python", "find", *options, "--cache-dir", str(cache_folder() / "interpreters")]
    # It runs from the root folder, so that no file of the change picks the program.
    found = subprocess.run(
        [*command, "--", allowed or "3"], cwd="/", env=os.environ | {"PATH": search}, capture_output=True, text=True
    )
    return found.stdout.strip()


def _minor_of(name: str) -> int:
    version = _VERSION.search(name)
    if version is None:
        return 0
    return int(version[1])
